"""What OpenAI's two APIs share: content parts, response formats and the choice of tool."""

from typing import Any

from explorer.chat.conversation import Json, Schema, function_of
from explorer.chat.requests.paths import JsonPath, place_of
from explorer.chat.requests.reader import STORED_FILE, ReadBlock, Reader
from explorer.chat.requests.request import Thinking, ToolChoice
from explorer.chat.requests.values import as_list, as_name, as_object, names

FREE_KEYS = names(
    """metadata moderation prompt_cache_key prompt_cache_options prompt_cache_retention safety_identifier service_tier
    store stream stream_options temperature top_logprobs top_p user extra_headers extra_query timeout"""
)
READ_KEYS = names(
    """model tools tool_choice parallel_tool_calls reasoning
    add_generation_prompt continue_final_message chat_template_kwargs documents"""
)
#: Keys that any part may have.
PART_KEYS = names("type prompt_cache_breakpoint cache_control")


def read_part(reader: Reader, part: Json, path: JsonPath) -> None:
    if (known := PARTS.get(as_name(part.get("type", "text" if "text" in part else "")))) is None:
        reader.unknown_block(part, path)
        return
    read_known, keys = known
    read_known(reader, part, path)
    reader.keys(part, path, keys)


def read_format(reader: Reader, given: Any, path: JsonPath) -> None:
    if given and not isinstance(given, dict):
        reader.skip(path, "a response format that is not an object", "key")
    given = as_object(given)
    inner = as_object(given.get("json_schema")) or given
    if given.get("type") == "json_object":
        reader.schema = Schema(as_object(given.get("schema")) or None, place=place_of(path))
    elif given.get("type") == "json_schema":
        name, description = as_name(inner.get("name")), as_name(inner.get("description"))
        strict = inner.get("strict") is True
        reader.schema = Schema(as_object(inner.get("schema")), name, description, strict, place_of(path))
        inner_path = path if inner is given else (*path, "json_schema")
        reader.keys(inner, inner_path, ("type", "name", "description", "schema", "strict"))
    elif given.get("type") == "object":
        # From a Pydantic class, as the SDK's parse() takes it.
        reader.schema = Schema(given, as_name(given.get("title")), strict=True, place=place_of(path))
    elif given and given.get("type") != "text":
        reader.unknown_block(given, path)


def read_settings(reader: Reader) -> None:
    body = reader.body
    effort = as_name(as_object(body.get("reasoning")).get("effort") or body.get("reasoning_effort"))
    if effort:
        reader.thinking = Thinking(effort=effort)
        reader.variables["reasoning_effort"] = effort
    choice, parallel = body.get("tool_choice") or body.get("function_call"), body.get("parallel_tool_calls")
    if choice is not None or parallel is not None:
        reader.tool_choice = _tool_choice(choice, None if parallel is None else bool(parallel))


def _tool_choice(choice: Any, parallel: bool | None) -> ToolChoice:
    tools: list[Any] = []
    if as_object(choice).get("type") == "allowed_tools":
        allowed = as_object(choice.get("allowed_tools")) or choice
        choice, tools = allowed.get("mode"), as_list(allowed.get("tools"))
    if isinstance(choice, dict):
        return ToolChoice("named", (_tool_name(choice),), parallel)
    allowed_names = tuple(_tool_name(as_object(tool)) for tool in tools)
    if choice in ("required", "any"):
        return ToolChoice("required", allowed_names, parallel)
    return ToolChoice("none" if choice == "none" else "auto", allowed_names, parallel)


def _tool_name(tool: Json) -> str:
    return as_name(function_of(as_object(tool.get("custom")) or tool).get("name") or tool.get("type"))


def _text(reader: Reader, part: Json, path: JsonPath) -> None:
    key = "refusal" if part.get("type") == "refusal" else "text"
    reader.text(part.get(key) or "", (*path, key))


def _image(reader: Reader, part: Json, path: JsonPath) -> None:
    given = part.get("image_url")
    if isinstance(given, dict):
        reader.image(given.get("url"), path, "image_url", "url", detail=given.get("detail"))
        reader.keys(given, (*path, "image_url"), ("url", "detail", "format"))
    elif part.get("file_id") and not given:
        reader.image(None, path, "file_id", detail=part.get("detail"), why=STORED_FILE)
    else:
        reader.image(given, path, "image_url", detail=part.get("detail"))


def _file(reader: Reader, part: Json, path: JsonPath) -> None:
    reader.file((as_object(part.get("file")) or part).get("file_data"), "", path)


def _audio(reader: Reader, part: Json, path: JsonPath) -> None:
    reader.recording("audio", path)


def _video(reader: Reader, part: Json, path: JsonPath) -> None:
    reader.recording("video", path)


TEXT_TYPES = names("text input_text output_text summary_text reasoning_text refusal")
#: For each type of part, what reads it and the keys that this accounts for.
PARTS: dict[str, tuple[ReadBlock, frozenset[str]]] = {
    kind: (read_kind, PART_KEYS | names(keys))
    for kinds, read_kind, keys in [
        (TEXT_TYPES, _text, "text refusal annotations logprobs citations"),
        (names("image_url input_image computer_screenshot"), _image, "image_url file_id detail uuid"),
        (names("file input_file"), _file, "file file_data file_id file_url filename detail"),
        (names("input_audio audio audio_url"), _audio, "input_audio audio audio_url file_id format url path"),
        (names("input_video_reference video video_url"), _video, "video video_url video_id file_id execution url path"),
    ]
    for kind in kinds
}
