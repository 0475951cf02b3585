"""Render a conversation with a Jinja template, giving each value in the form that the template expects."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from typing import Any

from explorer.chat.conversation import (
    REASONING_KEYS,
    Conversation,
    Json,
    as_text,
    function_of,
    is_text,
    reasoning_of,
    text_of,
    with_function,
)
from explorer.chat.rendered import Rendered
from explorer.chat.rendering.jinja import compile_template
from explorer.core.errors import ExplorerError

CONTINUE_HERE = "CONTINUE_FINAL_MESSAGE_TAG "
PROBE = "Quux"


def render_adapted(
    source: str, special_tokens: Mapping[str, str], now: datetime | None, conversation: Conversation
) -> Rendered:
    """What is optional in a request is filled in only if the template fails without it."""
    messages = [_adapted(source, message) for message in conversation.messages]
    if messages != conversation.messages:
        conversation = replace(conversation, messages=messages)
    for fill in (_with_contents, _with_whole_tools):
        try:
            return _render(source, special_tokens, now, conversation)
        except ExplorerError:
            conversation = fill(conversation)
    return _render(source, special_tokens, now, conversation)


def _render(
    source: str, special_tokens: Mapping[str, str], now: datetime | None, conversation: Conversation
) -> Rendered:
    compiled, messages = compile_template(source), list(conversation.messages)
    if field := conversation.continue_final_message:
        messages[-1] = _tagged(messages[-1], "content" if field is True else field)
    values = {
        **special_tokens,
        **conversation.variables,
        "messages": messages,
        "tools": conversation.tools,
        "documents": conversation.documents,
        "add_generation_prompt": conversation.add_generation_prompt,
    }
    text, generated = compiled.render(values, now)
    if field:
        end = text.rfind(CONTINUE_HERE.strip())
        if end < 0:
            raise ExplorerError("The template drops the final message, so it can't be continued. Check its role.")
        # If the tag lost its space, the template trims, and would have trimmed the message.
        text = text[:end] if text.startswith(CONTINUE_HERE, end) else text[:end].rstrip()
    return Rendered(text, generated if compiled.has_generation else None)


def _adapted(source: str, message: Json) -> Json:
    if not message.keys().isdisjoint(REASONING_KEYS):
        message = {"thinking": ""} | message | dict.fromkeys(("thinking", "reasoning_content"), reasoning_of(message))
    content = message.get("content")
    if isinstance(content, list):
        parts = [part if is_text(part) else {"type": part["type"]} for part in content]
        message = message | {"content": parts if _reads_parts(source, message["role"]) else text_of(message)}
    elif isinstance(content, str) and _reads_only_parts(source, message["role"]):
        message = message | {"content": [{"type": "text", "text": content}]}
    if "tool_calls" in message and _wants_text_arguments(source):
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
        tokens = dict.fromkeys(("bos_token", "eos_token"), "")
        return _render(source, tokens, None, Conversation(messages, add_generation_prompt=False)).text
    except ExplorerError:
        return ""


@lru_cache(maxsize=64)
def _reads_parts(source: str, role: str) -> bool:
    """Whether a list of parts comes out as its text, and not as nothing or as Python's or JSON's spelling of a list."""
    arguments = "{}" if _wants_text_arguments(source) else {}
    text = _trial(source, role, [{"type": "text", "text": PROBE}], arguments)
    return PROBE in text and f"'text': '{PROBE}'" not in text and f'"text": "{PROBE}"' not in text


@lru_cache(maxsize=64)
def _reads_only_parts(source: str, role: str) -> bool:
    """Some vision models' templates, such as SmolVLM's, write nothing for content that is a plain text."""
    arguments = "{}" if _wants_text_arguments(source) else {}
    return PROBE not in _trial(source, role, PROBE, arguments) and _reads_parts(source, role)


@lru_cache(maxsize=16)
def _wants_text_arguments(source: str) -> bool:
    arguments = {"key": PROBE}
    from_object = _trial(source, "tool", "R", arguments)
    if PROBE in from_object and repr(arguments) not in from_object:
        return False
    return as_text(arguments) in _trial(source, "tool", "R", as_text(arguments))
