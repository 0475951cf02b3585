"""ChatGLM3's chat encoding: a role's token and a line of metadata before each message."""

import json
from collections.abc import Iterator

from explorer.chat.conversation import SYSTEM_ROLES, Conversation, function_of, text_of
from explorer.chat.rendered import Control, Rendered
from explorer.core.errors import ExplorerError

ROLES = {role: role for role in ("system", "user", "assistant", "observation")}
ROLES |= {"developer": "system", "tool": "observation"}


def render_chatglm3(conversation: Conversation) -> Rendered:
    return Rendered.of_pieces([Control("[gMASK]"), Control("sop"), *_pieces(conversation)])


def _pieces(conversation: Conversation) -> Iterator[str | Control]:
    messages = list(conversation.messages)
    if conversation.tools:
        if messages[0]["role"] not in SYSTEM_ROLES:
            messages.insert(0, {"role": "system", "content": ""})
        messages[0] = messages[0] | {"tools": [function_of(tool) for tool in conversation.tools]}
    for message in messages:
        if message["role"] not in ROLES:
            raise ExplorerError(f"ChatGLM3 has no role {message['role']!r}. Use system, user, assistant or tool.")
        role, content = ROLES[message["role"]], text_of(message)
        marker, calls = Control(f"<|{role}|>"), message.get("tool_calls", [])
        if role == "system" and "tools" in message:
            content += "\n" + json.dumps(message["tools"], indent=4, ensure_ascii=False)
        if content or not calls:
            yield from (marker, f"{message.get('metadata', '')}\n", content)
        for call in map(function_of, calls):
            given = call["arguments"]
            arguments = ", ".join(f"{k}={v!r}" for k, v in given.items()) if isinstance(given, dict) else given
            yield from (marker, f"{call.get('name', '')}\n", f"```python\ntool_call({arguments})\n```")
    if conversation.add_generation_prompt:
        yield Control("<|assistant|>")
