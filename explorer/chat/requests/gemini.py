"""Gemini's generateContent: the REST API's JSON, or the arguments of the Python SDK. Either spelling of a key works."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from explorer.chat.conversation import Json, Schema
from explorer.chat.requests.paths import JsonPath, place_of
from explorer.chat.requests.reader import STORED_FILE, STORED_TURNS, Reader
from explorer.chat.requests.request import Thinking, ToolChoice
from explorer.chat.requests.tools import read_tools
from explorer.chat.requests.values import as_list, as_name, as_object, json_text, names

#: The REST API has some settings beside the contents and some in generationConfig. The SDK has all in `config`.
READ_KEYS = names(
    """contents model config generation_config system_instruction tools tool_config cached_content continuation_token
    max_output_tokens media_resolution response_format response_json_schema response_mime_type response_schema
    thinking_config add_generation_prompt continue_final_message chat_template_kwargs documents"""
)
FREE_KEYS = names(
    """audio_timestamp audio_transcription_config automatic_continuation automatic_function_calling cache_control
    candidate_count enable_affective_dialog enable_enhanced_civic_answers frequency_penalty generation_output_config
    http_options image_config labels logprobs metadata model_armor_config model_selection_config presence_penalty
    response_logprobs response_modalities routing_config safety_settings seed service_tier should_return_http_response
    speech_config stop_sequences store temperature top_k top_p translation_config"""
)
PART_KEYS = names(
    """text thought thought_signature inline_data file_data media_resolution function_call function_response
    executable_code code_execution_result tool_call tool_response audio_transcription part_metadata media_processing
    video_metadata speech_metadata document_metadata spreadsheet_metadata audio_metadata image_metadata"""
)
ROLES = {"model": "assistant", "function": "user", "tool": "user"}
#: Google's documented stand-ins for a signature, in a history that another model wrote.
NO_SIGNATURE = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")


@dataclass(frozen=True)
class Node:
    """A value and its path, whose keys are looked up in snake_case however they are spelled."""

    value: Any
    path: JsonPath

    def __getitem__(self, name: str) -> "Node":
        given = as_object(self.value)
        key = next((key for key in given if snake_case(key) == name and given[key] is not None), name)
        return Node(given.get(key), (*self.path, key))

    def __bool__(self) -> bool:
        return self.value is not None

    def each(self) -> list["Node"]:
        """The API takes one value in place of a list."""
        if isinstance(self.value, list):
            return [Node(item, (*self.path, number)) for number, item in enumerate(self.value)]
        return [self] if self else []

    def check_keys(self, reader: Reader, known: frozenset[str]) -> None:
        given = as_object(self.value)
        reader.keys(given, self.path, [key for key in given if snake_case(key) in known])


@lru_cache(maxsize=1024)
def snake_case(key: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower()


def read(reader: Reader, items: Any, path: JsonPath) -> None:
    body = Node(reader.body, reader.base)
    holders = [body, body["config"], body["generation_config"]]
    if system := _setting(holders, "system_instruction"):
        with reader.item("system", system.path, is_listed=False):
            _parts(reader, system["parts"] or system)
    follows_part = False
    for content in Node(items, path).each():
        is_part = not (content["parts"] or content["role"])
        role = as_name(content["role"].value).lower() or ("model" if content["function_call"] else "user")
        with reader.item(ROLES.get(role, role), content.path, joins=is_part and follows_part):
            _parts(reader, content if is_part else content["parts"])
            if not is_part:
                content.check_keys(reader, names("role parts"))
        follows_part = is_part
    for holder in holders[1:] if reader.options.is_example else holders:
        holder.check_keys(reader, READ_KEYS | FREE_KEYS)
    _settings(reader, holders)


def _setting(holders: list[Node], name: str) -> Node:
    return next((holder[name] for holder in holders if holder[name]), holders[0][name])


def _settings(reader: Reader, holders: list[Node]) -> None:
    reader.model = reader.model.rpartition("models/")[2]
    tools = _setting(holders, "tools")
    read_tools(reader, as_list(tools.value), tools.path)
    reader.reserve(*map(str, _setting(holders, "max_output_tokens").path[len(reader.base) :]))
    for name in ("cached_content", "continuation_token"):
        if stored := _setting(holders, name):
            reader.skip(stored.path, STORED_TURNS, "history")

    if schema := _setting(holders, "response_json_schema") or _setting(holders, "response_schema"):
        reader.schema = Schema(as_object(schema.value), place=place_of(schema.path))
    elif (media_type := _setting(holders, "response_mime_type")).value == "application/json":
        reader.schema = Schema(None, place=place_of(media_type.path))
    for response_format in _setting(holders, "response_format").each():
        if schema := response_format["text"]["schema"] or response_format["text"]["json_schema"]:
            reader.schema = Schema(as_object(schema.value), place=place_of(schema.path))

    if thinking := _setting(holders, "thinking_config"):
        budget, level = thinking["thinking_budget"].value, as_name(thinking["thinking_level"].value).lower()
        mode = "disabled" if budget == 0 else "enabled"
        reader.thinking = Thinking(mode, budget if isinstance(budget, int) else None, level or None)
    if calling := _setting(holders, "tool_config")["function_calling_config"]:
        allowed = tuple(map(as_name, as_list(calling["allowed_function_names"].value)))
        mode = as_name(calling["mode"].value).lower()
        reader.tool_choice = ToolChoice("required" if mode == "any" else "none" if mode == "none" else "auto", allowed)


def _parts(reader: Reader, parts: Node) -> None:
    for part in parts.each():
        reader.block(part.value, part.path, _part)


def _part(reader: Reader, given: Json, path: JsonPath) -> None:
    part = Node(given, path)
    if part["uri"]:
        # The SDK takes an uploaded file as a part.
        reader.skip(path, STORED_FILE, "file")
        return
    if part["thought"].value:
        reader.reasoning(part["text"].value)
    else:
        reader.text(part["text"].value, part["text"].path)
    if len(given) == 1 and "text" in given:
        return
    if part["inline_data"] or part["file_data"]:
        _media(reader, part)
    if call := part["function_call"]:
        reader.call(call["id"].value, call["name"].value, call["args"].value)
        if call["partial_args"]:
            reader.skip(call["partial_args"].path, "arguments that are still being streamed")
        call.check_keys(reader, names("id name args partial_args will_continue"))
    if code := part["executable_code"]:
        reader.call(code["id"].value, "code_execution", {"code": code["code"].value})
    if (signature := part["thought_signature"]) and signature.value not in NO_SIGNATURE:
        reader.encrypted_reasoning(signature.path)
    if outcome := part["code_execution_result"]:
        with reader.result(outcome["id"].value, name="code_execution"):
            reader.text(outcome["output"].value, outcome["output"].path)
    if response := part["function_response"]:
        _response(reader, response)
    for name in ("tool_call", "tool_response", "audio_transcription"):
        if part[name]:
            reader.skip(part[name].path, "a hosted tool's work, whose wording only the vendor knows", "tool")
    part.check_keys(reader, PART_KEYS)


def _response(reader: Reader, response: Node) -> None:
    result = response["response"]
    with reader.result(response["id"].value, name=response["name"].value):
        reader.detail().result = result.value
        reader.whole_text(json_text(result.value or {}), None)
        for key, value in as_object(result.value).items():
            reader.editable(value, (*result.path, key))
        _parts(reader, response["parts"])
        response.check_keys(reader, names("id name response parts will_continue scheduling"))


def _media(reader: Reader, part: Node) -> None:
    blob = part["inline_data"] or part["file_data"]
    media_type, data = as_name(blob["mime_type"].value), blob["data"] or blob["file_uri"]
    kind = media_type.partition("/")[0]
    if kind == "image":
        body = Node(reader.body, reader.base)
        default = _setting([body["config"], body["generation_config"]], "media_resolution")
        level = as_name((part["media_resolution"]["level"] or default).value).lower().removeprefix("media_resolution_")
        why = "" if part["inline_data"] else "an image behind a URL, which is never fetched"
        keys = map(str, data.path[len(part.path) :])
        reader.image(data.value, part.path, *keys, detail=None if level == "unspecified" else level, why=why)
    elif kind in ("audio", "video"):
        reader.recording(kind, part.path)
    else:
        reader.file(blob["data"].value, media_type, part.path)
