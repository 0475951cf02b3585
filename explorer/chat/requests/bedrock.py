"""Amazon Bedrock's Converse API, in which a block's one key is its type."""

from dataclasses import replace
from typing import Any

from explorer.chat.conversation import Json, Schema, UncountedKind
from explorer.chat.requests import anthropic
from explorer.chat.requests.paths import JsonPath, place_of
from explorer.chat.requests.reader import TOOL_CHANGE, ReadBlock, Reader
from explorer.chat.requests.request import ToolChoice
from explorer.chat.requests.tools import read_tools
from explorer.chat.requests.values import arguments_of, as_list, as_name, as_object, names

READ_KEYS = names(
    """modelId model messages system inferenceConfig toolConfig outputConfig additionalModelRequestFields tools
    add_generation_prompt continue_final_message chat_template_kwargs documents"""
)
FREE_KEYS = names(
    "additionalModelResponseFieldPaths guardrailConfig performanceConfig requestMetadata serviceTier schemaVersion"
)
UNCOUNTED_KEYS: dict[str, tuple[str, UncountedKind]] = {
    "promptVariables": ("a prompt that the vendor stores", "history")
}
TEXT_FORMATS = ("txt", "md", "csv")


def read(reader: Reader, items: Any, path: JsonPath) -> None:
    body, base = reader.body, reader.base
    reader.model = as_name(body.get("modelId")) or reader.model
    reader.takes_prefill = bool(reader.model) or "inferenceConfig" in body
    reader.system(body.get("system"), (*base, "system"), read_block)
    for item, item_path in reader.items(items, path):
        with reader.item(reader.role(item, item_path), item_path):
            reader.content(item.get("content"), (*item_path, "content"), read_block)
            reader.keys(item, item_path, ("role", "content"))
    reader.reserve("inferenceConfig", "maxTokens")
    reader.settings(READ_KEYS | FREE_KEYS, UNCOUNTED_KEYS)
    fields, fields_path = as_object(body.get("additionalModelRequestFields")), (*base, "additionalModelRequestFields")
    anthropic.read_settings(reader, fields, fields_path)
    reader.keys(fields, fields_path, ("thinking", "output_config", "tool_choice", "top_k", "anthropic_beta"))
    read_tools(reader, body.get("tools"), (*base, "tools"))
    _tools(reader, as_object(body.get("toolConfig")), (*base, "toolConfig"))
    _output_config(reader, as_object(body.get("outputConfig")), (*base, "outputConfig"))


def _tools(reader: Reader, config: Json, path: JsonPath) -> None:
    reader.keys(config, path, ("tools", "toolChoice"))
    read_tools(reader, config.get("tools"), (*path, "tools"))
    choice = as_object(config.get("toolChoice"))
    if "tool" in choice:
        reader.tool_choice = ToolChoice("named", (as_name(as_object(choice["tool"]).get("name")),))
    elif choice:
        reader.tool_choice = ToolChoice("required" if "any" in choice else "auto")


def _output_config(reader: Reader, config: Json, path: JsonPath) -> None:
    reader.keys(config, path, ("textFormat", "effort"))
    if given := as_object(as_object(as_object(config.get("textFormat")).get("structure")).get("jsonSchema")):
        name, description = as_name(given.get("name")), as_name(given.get("description"))
        schema = arguments_of(given.get("schema"))
        reader.schema = Schema(as_object(schema), name, description, place=place_of((*path, "textFormat")))
        if not isinstance(schema, dict):
            reader.skip((*path, "textFormat"), "a schema that is not valid JSON")
    if effort := as_name(config.get("effort")):
        reader.thinking = replace(reader.thinking, effort=effort)


def read_block(reader: Reader, block: Json, path: JsonPath) -> None:
    for key, value in block.items():
        if value is None:
            continue
        if key == "text":
            reader.text(value, (*path, key))
        elif key == "json":
            reader.text(value)
        elif key == "image":
            _image(reader, as_object(value), path)
        elif key in ("audio", "video"):
            reader.recording(key, path)
        elif key in BLOCKS and isinstance(value, dict):
            read_known, keys = BLOCKS[key]
            read_known(reader, value, (*path, key))
            reader.keys(value, (*path, key), keys)
        elif key != "cachePoint":
            reader.unknown_block({key: value}, path)


def _image(reader: Reader, image: Json, path: JsonPath) -> None:
    reader.image(as_object(image.get("source")).get("bytes"), path, "image", "source", "bytes")
    reader.keys(image, (*path, "image"), ("format", "source", "error"))


def _document(reader: Reader, document: Json, path: JsonPath) -> None:
    reader.text(document.get("name"))
    reader.text(document.get("context"), (*path, "context"))
    source = as_object(document.get("source"))
    if source.get("text") is not None:
        reader.text(source["text"], (*path, "source", "text"))
    elif source.get("content") is not None:
        reader.content(source["content"], (*path, "source", "content"), read_block)
    else:
        reader.file(source.get("bytes"), "text/plain" if document.get("format") in TEXT_FORMATS else "", path)


def _tool_use(reader: Reader, call: Json, path: JsonPath) -> None:
    reader.call(call.get("toolUseId"), call.get("name"), call.get("input"))


def _tool_result(reader: Reader, result: Json, path: JsonPath) -> None:
    with reader.result(result.get("toolUseId"), is_error=result.get("status") == "error"):
        reader.content(result.get("content"), (*path, "content"), read_block)


def _guarded(reader: Reader, guarded: Json, path: JsonPath) -> None:
    reader.text(as_object(guarded.get("text")).get("text"), (*path, "text", "text"))
    if isinstance(guarded.get("image"), dict):
        _image(reader, guarded["image"], path)


def _reasoning(reader: Reader, reasoning: Json, path: JsonPath) -> None:
    if given := as_object(reasoning.get("reasoningText")):
        reader.reasoning(given.get("text"), "signed" if given.get("signature") else "plain")
    if reasoning.get("redactedContent") or (given.get("signature") and not given.get("text")):
        reader.encrypted_reasoning(path)


def _cited(reader: Reader, cited: Json, path: JsonPath) -> None:
    reader.text(cited.get("title"))
    reader.text(cited.get("source"))
    reader.content(as_list(cited.get("content")), (*path, "content"), read_block)


def _tool_change(reader: Reader, change: Json, path: JsonPath) -> None:
    reader.detail().is_pinned = True
    reader.skip(path, TOOL_CHANGE, "tool")


#: For each type of block that is an object, what reads it and the keys that this accounts for.
BLOCKS: dict[str, tuple[ReadBlock, frozenset[str]]] = {
    "document": (_document, names("name source format context citations")),
    "toolUse": (_tool_use, names("toolUseId name input type")),
    "toolResult": (_tool_result, names("toolUseId content status type")),
    "guardContent": (_guarded, names("text image")),
    "reasoningContent": (_reasoning, names("reasoningText redactedContent")),
    "citationsContent": (_cited, names("content citations")),
    "searchResult": (_cited, names("source title content citations")),
    "toolAddition": (_tool_change, names("tool")),
    "toolRemoval": (_tool_change, names("tool")),
}
