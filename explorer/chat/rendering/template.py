"""Render a conversation with a Jinja template, giving each value in the form that the template expects."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from typing import Any

from explorer.chat.conversation import (
    REASONING_KEYS,
    Conversation,
    Json,
    Rendered,
    as_text,
    function_of,
    is_text,
    text_of,
    with_function,
)
from explorer.chat.rendering.jinja import compile_template
from explorer.chat.requests import media_kind
from explorer.core.errors import ExplorerError

CONTINUE_HERE = "CONTINUE_FINAL_MESSAGE_TAG "
PROBE = "Quux"


class TemplateRenderer:
    """For one request: every rendering of it sees the same clock."""

    def __init__(self, source: str, special_tokens: Mapping[str, Any]) -> None:
        self.compiled = compile_template(source)
        self._source = source
        self._special_tokens = special_tokens
        self._now = datetime.now()

    def __call__(self, conversation: Conversation) -> Rendered:
        conversation = replace(conversation, messages=[self._adapted(message) for message in conversation.messages])
        for fill in (_with_contents, _with_whole_tools):
            if (filled := fill(conversation)) != conversation:
                with suppress(ExplorerError):
                    return self.verbatim(conversation)
                conversation = filled
        return self.verbatim(conversation)

    def verbatim(self, conversation: Conversation) -> Rendered:
        messages = list(conversation.messages)
        if field := conversation.continue_final_message:
            messages[-1] = _tagged(messages[-1], "content" if field is True else field)
        values = {
            **self._special_tokens,
            **conversation.variables,
            "messages": messages,
            "tools": conversation.tools,
            "documents": conversation.documents,
            "add_generation_prompt": conversation.add_generation_prompt,
        }
        text, generated = self.compiled.render(values, self._now)
        if field:
            end = text.rfind(CONTINUE_HERE.strip())
            if end < 0:
                raise ExplorerError("The template drops the final message, so it can't be continued. Check its role.")
            # If the tag lost its space, the template trims, and would have trimmed the message.
            text = text[:end] if text.startswith(CONTINUE_HERE, end) else text[:end].rstrip()
        return Rendered(text, generated if self.compiled.has_generation else None)

    def _adapted(self, message: Json) -> Json:
        if given := [message[key] for key in REASONING_KEYS if key in message]:
            reasoning = max(given, key=bool)
            message = {"thinking": ""} | message | dict.fromkeys(("thinking", "reasoning_content"), reasoning)
        if isinstance(content := message.get("content"), list):
            parts = [part if is_text(part) else {"type": media_kind(part)} for part in content]
            parts = [part for part in parts if part["type"] != "attachment"]
            message = message | {"content": parts if _reads_parts(self._source, message["role"]) else text_of(message)}
        if "tool_calls" in message and _wants_text_arguments(self._source):
            calls = [with_function(c, arguments=as_text(function_of(c)["arguments"])) for c in message["tool_calls"]]
            message = message | {"tool_calls": calls}
        return message


def _with_contents(conversation: Conversation) -> Conversation:
    """OpenAI leaves out the content of a message that only calls tools, and many templates need it."""
    return replace(conversation, messages=[{"content": ""} | message for message in conversation.messages])


def _with_whole_tools(conversation: Conversation) -> Conversation:
    """A function's description and parameters are optional in a request, and not in every template."""

    def whole(tool: Json) -> Json:
        empty = {"description": "", "parameters": {"type": "object", "properties": {}}}
        return with_function(tool, **{key: value for key, value in empty.items() if function_of(tool).get(key) is None})

    return replace(conversation, tools=conversation.tools and list(map(whole, conversation.tools)))


def _tagged(message: Json, field: str) -> Json:
    value = message.get(field)
    if isinstance(value, str):
        fields = REASONING_KEYS if field in REASONING_KEYS else [field]
        return message | {key: value + CONTINUE_HERE for key in fields if key in message}
    if isinstance(value, list) and (texts := [index for index, part in enumerate(value) if is_text(part)]):
        parts = list(value)
        parts[texts[-1]] = value[texts[-1]] | {"text": value[texts[-1]]["text"] + CONTINUE_HERE}
        return message | {field: parts}
    raise ExplorerError(f"The final message has no {field} to continue. Write its start, or don't continue it.")


def _trial(source: str, role: str, content: Any, arguments: Any) -> str:
    """A short conversation with `content` in a message of this role, or "" if the template fails on it."""
    question: Json = {"role": "user", "content": "Q"}
    answer: Json = {"role": "assistant", "content": "A"}
    call = {"id": "call00001", "type": "function", "function": {"name": "f", "arguments": arguments}}
    message: Json = {"role": role, "content": content}
    by_role: dict[str, list[Json]] = {
        "user": [message, answer],
        "assistant": [question, message],
        "tool": [question, answer | {"content": "", "tool_calls": [call]}, message | {"tool_call_id": call["id"]}],
    }
    messages = by_role.get(role, [message, question])
    try:
        renderer = TemplateRenderer(source, dict.fromkeys(("bos_token", "eos_token"), ""))
        return renderer.verbatim(Conversation(messages, add_generation_prompt=False)).text
    except ExplorerError:
        return ""


@lru_cache(maxsize=64)
def _reads_parts(source: str, role: str) -> bool:
    """Whether a list of parts comes out as its text, and not as nothing or as Python's or JSON's spelling of a list."""
    arguments = "{}" if _wants_text_arguments(source) else {}
    text = _trial(source, role, [{"type": "text", "text": PROBE}], arguments)
    return PROBE in text and f"'text': '{PROBE}'" not in text and f'"text": "{PROBE}"' not in text


@lru_cache(maxsize=16)
def _wants_text_arguments(source: str) -> bool:
    arguments = {"key": PROBE}
    from_object = _trial(source, "tool", "R", arguments)
    if PROBE in from_object and repr(arguments) not in from_object:
        return False
    return as_text(arguments) in _trial(source, "tool", "R", as_text(arguments))
