"""DeepSeek V4's chat encoding, which is code in its maker's deepseek-recipe."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from explorer.chat.conversation import REASONING_KEYS, Conversation, Json, as_text, function_of, is_text, text_of
from explorer.chat.rendered import Control, Rendered
from explorer.chat.rendering.encoder import PromptEncoder
from explorer.chat.rendering.layout import Layout, Owner
from explorer.chat.rendering.native import NativeFormat
from explorer.chat.requests import Request
from explorer.core.errors import ExplorerError
from explorer.core.text import utf8
from explorer.core.vocabulary import Ints
from explorer.core.wording import shorten
from explorer.formats.extras import require

NAME = "DeepSeek V4's encoding"
ASSISTANT, END = Control("<｜Assistant｜>"), Control("<｜end▁of▁sentence｜>")
#: An image's data is never passed on. Converting a request doesn't look at it.
ANY_IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


class PlainTextEncoder(PromptEncoder):
    """DeepSeek matches no added token in a message, not even one such as <think> that isn't marked special."""

    def piece_ids(self, pieces: Sequence[str | Control]) -> list[Ints]:
        controls = iter(super().piece_ids([piece for piece in pieces if isinstance(piece, Control)]))
        encode = self.tokenizer.engine.encode_plain
        return [encode(piece) if isinstance(piece, str) else next(controls) for piece in pieces]


class DeepSeekFormat(NativeFormat):
    def __init__(self, encoder: PromptEncoder) -> None:
        native = encoder.tokenizer.info.native_chat
        assert native
        require("deepseek_recipe", NAME)
        super().__init__(PlainTextEncoder(encoder.tokenizer), NAME, DeepSeekRenderer(native.variant))

    def variables(self) -> tuple[str, ...]:
        return "enable_thinking", "reasoning_effort", "tool_choice"

    def lay_out(self, request: Request, *, count_only: bool = False) -> Layout:
        conversation = replace(request.conversation, variables={**_settings(request), **request.conversation.variables})
        return super().lay_out(replace(request, conversation=conversation), count_only=count_only)

    def _why_no_image(self) -> str:
        return f"{NAME} writes only a placeholder for an image"

    def _spans(self, request: Request, rendered: Rendered) -> dict[Owner, tuple[int, int]]:
        schema = request.conversation.schema
        written = as_text(schema.schema) if schema and schema.schema else ""
        start = rendered.text.rfind(f"reply:\n{written}")
        if not written or start < 0:
            return {}
        start += len("reply:\n")
        return {("schema", None): (start, start + len(written))}


@dataclass(frozen=True)
class DeepSeekRenderer:
    #: As deepseek-recipe names it.
    model: str

    def __call__(self, conversation: Conversation) -> Rendered:
        """The library always ends by opening a reply, or inside one. Any other ending is cut from one of those."""
        messages = list(_messages(conversation.messages))
        last = messages[-1] if messages else {}
        is_reply = last.get("role") == "assistant"
        if conversation.continue_final_message or (is_reply and conversation.messages[-1].get("prefix")):
            if not is_reply:
                raise ExplorerError(f"{NAME} can only continue an assistant's message. End with one.")
            if conversation.continue_final_message in REASONING_KEYS:
                last["content"] = ""
            last["prefix"] = True
            return Rendered.of_pieces(self._pieces(conversation, messages))
        if conversation.add_generation_prompt:
            return Rendered.of_pieces(self._pieces(conversation, messages))
        if is_reply and last["content"] and not last.get("tool_calls"):
            # As the model wrote it. As history, it would lose its reasoning.
            last["prefix"] = True
            return Rendered.of_pieces([*self._pieces(conversation, messages), END])
        results = [{"role": "tool", "tool_call_id": call["id"], "content": ""} for call in last.get("tool_calls", ())]
        pieces = self._pieces(conversation, messages + results)
        end = _last_index(pieces, END) + 1 if is_reply else _last_index(pieces, ASSISTANT)
        return Rendered.of_pieces(pieces[:end])

    def _pieces(self, conversation: Conversation, messages: list[Json]) -> list[str | Control]:
        recipe = require("deepseek_recipe", NAME)
        body = json.dumps({"model": self.model, "messages": messages, **_options(conversation)}, ensure_ascii=False)
        try:
            request = recipe.ChatCompletionRequest(utf8(body)).convert(recipe.ConversionOptions())
        except (ValueError, recipe.ConversionError) as error:
            reason = shorten(str(error), 300).rstrip(".")
            raise ExplorerError(f"{NAME} refuses this conversation: {reason}. Correct the request.") from None
        is_first = request.model_version == recipe.ModelVersion.DeepseekV4Pro
        encoding = recipe.DeepseekV4Encoding() if is_first else recipe.DeepseekV41Encoding()
        rendered = encoding.render_conversation(request.conversation)
        text, position = rendered.prompt, 0
        pieces: list[str | Control] = []
        for start, end in rendered.special_ranges:
            pieces += text[position:start], Control(text[start:end])
            position = end
        return [*pieces, text[position:]]


def _last_index(pieces: list[str | Control], control: Control) -> int:
    return len(pieces) - 1 - pieces[::-1].index(control)


def _settings(request: Request) -> Json:
    """What a request sets outside its conversation, as variables."""
    settings: Json = {}
    if request.thinking.mode:
        settings["enable_thinking"] = request.thinking.mode != "disabled"
    if request.thinking.effort:
        settings["reasoning_effort"] = request.thinking.effort
    if choice := request.tool_choice:
        is_named = choice.mode == "named" and choice.names
        settings["tool_choice"] = (
            {"type": "function", "function": {"name": choice.names[0]}} if is_named else choice.mode
        )
    return settings


def _options(conversation: Conversation) -> Json:
    variables: Mapping[str, Any] = conversation.variables
    options = {name: variables[name] for name in ("reasoning_effort", "tool_choice") if name in variables}
    if "enable_thinking" in variables:
        options["thinking"] = {"type": "enabled" if variables["enable_thinking"] else "disabled"}
    if conversation.tools:
        options["tools"] = [{"type": "function", "function": function_of(tool)} for tool in conversation.tools]
    else:
        options.pop("tool_choice", None)
    if (schema := conversation.schema) and schema.schema:
        described = {"name": schema.name or "reply", "schema": schema.schema, "strict": schema.strict}
        options["response_format"] = {"type": "json_schema", "json_schema": described}
    elif schema:
        options["response_format"] = {"type": "json_object"}
    return options


def _messages(messages: Sequence[Json]) -> Iterator[Json]:
    """In DeepSeek's own shape. Ids aren't in the prompt, so a call that lacks one gets one, and its result the same."""
    unanswered: list[str] = []
    for number, message in enumerate(messages):
        role = "system" if message["role"] == "developer" else message["role"]
        written: Json = {"role": role, "content": _content(message)}
        if role == "assistant":
            written["reasoning_content"] = next((message[key] for key in REASONING_KEYS if message.get(key)), None)
            calls = [_call(call, f"call_{number}_{n}") for n, call in enumerate(message.get("tool_calls") or ())]
            unanswered = [call["id"] for call in calls]
            if calls:
                written["tool_calls"] = calls
        elif role == "tool":
            written["tool_call_id"] = answered = message.get("tool_call_id") or next(iter(unanswered), "")
            unanswered = [call_id for call_id in unanswered if call_id != answered]
        yield written


def _content(message: Json) -> str | list[Json]:
    content = message.get("content")
    if not isinstance(content, list):
        return text_of(message) if content is not None else ""
    parts = (part for part in content if is_text(part) or part.get("type") == "image")
    return [{"type": "text", "text": part["text"]} if is_text(part) else ANY_IMAGE for part in parts]


def _call(call: Json, spare_id: str) -> Json:
    function = function_of(call)
    written = {"name": function.get("name", ""), "arguments": as_text(function.get("arguments", {}))}
    return {"id": call.get("id") or spare_id, "type": "function", "function": written}
