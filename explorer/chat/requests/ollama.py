"""Ollama's /api/chat and /api/generate."""

from typing import Any

from explorer.chat.conversation import Json, Schema, UncountedKind
from explorer.chat.requests import chat_completions
from explorer.chat.requests.paths import JsonPath, place_of
from explorer.chat.requests.reader import Reader
from explorer.chat.requests.request import Thinking
from explorer.chat.requests.tools import read_tools
from explorer.chat.requests.values import as_list, as_object, names
from explorer.core.errors import ExplorerError

READ_KEYS = names(
    """model messages prompt system images tools format think options raw
    add_generation_prompt continue_final_message chat_template_kwargs documents"""
)
FREE_KEYS = names("stream keep_alive logprobs top_logprobs truncate shift width height steps")
UNCOUNTED_KEYS: dict[str, tuple[str, UncountedKind]] = {
    "context": ("earlier turns, as ids", "history"),
    "suffix": ("text after the reply, which a chat template has no place for", "other"),
    "template": ("a Go template, which is not rendered", "other"),
}


def read(reader: Reader, items: Any, path: JsonPath) -> None:
    body, base = reader.body, reader.base
    if body.get("raw"):
        raise ExplorerError('This request is "raw", so it has no chat template. Count its prompt as a text.')
    reader.system(body.get("system"), (*base, "system"), chat_completions.read_part)
    if isinstance(items, str):
        with reader.item("user", path):
            _images(reader, body, base)
            reader.whole_text(items, path)
    else:
        for item, item_path in reader.items(items, path):
            _message(reader, item, item_path)
        if body.get("images"):
            reader.skip((*base, "images"), "images that no message has a place for", "image")
    read_tools(reader, body.get("tools"), (*base, "tools"), keep_hosted=True)
    reader.reserve("options", "num_predict")
    window = as_object(body.get("options")).get("num_ctx")
    if isinstance(window, int) and window > 0:
        reader.context_window = window
    reader.settings(READ_KEYS | FREE_KEYS, UNCOUNTED_KEYS)
    if body.get("format"):
        reader.schema = Schema(as_object(body["format"]) or None, place=place_of((*base, "format")))
    if isinstance(think := body.get("think"), bool | str):
        effort = think if isinstance(think, str) else None
        reader.thinking = Thinking("enabled" if think else "disabled", effort=effort)
        reader.variables["enable_thinking"] = bool(think)
        if effort:
            reader.variables["reasoning_effort"] = effort


def _message(reader: Reader, item: Json, path: JsonPath) -> None:
    with reader.item(reader.role(item, path).lower(), path):
        # Ollama puts a message's images ahead of its text.
        _images(reader, item, path)
        fields = {"name" if key == "tool_name" else key: value for key, value in item.items() if key != "images"}
        chat_completions.read_fields(reader, fields, path)


def _images(reader: Reader, holder: Json, path: JsonPath) -> None:
    for number, image in enumerate(as_list(holder.get("images"))):
        reader.image(as_object(image).get("value", image), (*path, "images", number))
