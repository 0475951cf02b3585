"""To Mistral, reasoning is a part of a message's content, which may follow text or be left open."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from explorer.chat.conversation import REASONING_KEYS, Conversation, Json, as_text, is_text, reasoning_of, text_of
from explorer.chat.rendering.mistral.validation import role_of
from explorer.chat.requests import Request
from explorer.chat.requests.paths import value_at


def with_thoughts_in_content(request: Request, roles: Collection[str]) -> Conversation:
    """In messages of these roles, reasoning becomes text parts that also say whether they are `closed`."""
    conversation = request.conversation
    messages = list(conversation.messages)
    for index, message in enumerate(messages):
        if message.keys().isdisjoint(REASONING_KEYS) or role_of(message) not in roles:
            continue
        blocks = [value_at(request.source, path) for path in request.detail(index).blocks]
        parts = _parts(message, blocks)
        if index == len(messages) - 1 and conversation.continue_final_message in REASONING_KEYS:
            last = max(number for number, part in enumerate(parts) if is_thought(part))
            message, parts = {"role": message["role"]}, [*parts[:last], parts[last] | {"closed": False}]
        messages[index] = {key: message[key] for key in message if key not in REASONING_KEYS} | {"content": parts}
    return replace(conversation, messages=messages)


def is_thought(part: Json) -> bool:
    return "closed" in part


def _parts(message: Json, blocks: list[Any]) -> list[Json]:
    """Reading joined a message's thinking blocks, so their order is taken from the `blocks` that were given."""
    reasoning, content = as_text(reasoning_of(message)), message.get("content") or []
    if not isinstance(content, list):
        content = [{"type": "text", "text": text_of(message)}]
    given = [part for part in map(_part, blocks) if part]
    thoughts = [part["text"] for part in given if is_thought(part)]
    if thoughts and "".join(thoughts) == reasoning and [part for part in given if not is_thought(part)] == content:
        return given
    return [_thought(reasoning, closed=True), *content]


def _part(block: Any) -> Json | None:
    if not isinstance(block, dict):
        return None
    if isinstance(block.get("thinking"), str):
        return _thought(block["thinking"], closed=block.get("closed") is not False)
    return {"type": "text", "text": block.get("text")} if is_text(block) else None


def _thought(text: str, *, closed: bool) -> Json:
    return {"type": "text", "text": text, "closed": closed}
