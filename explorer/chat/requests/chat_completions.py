"""OpenAI's Chat Completions, and the lists of messages that transformers and inference servers take."""

from typing import Any

from explorer.chat.conversation import REASONING_KEYS, Json, UncountedKind, function_of, with_function
from explorer.chat.requests import anthropic, openai_common
from explorer.chat.requests.paths import JsonPath
from explorer.chat.requests.reader import HOSTED_TOOL, Reader
from explorer.chat.requests.tools import read_tool, read_tools
from explorer.chat.requests.values import arguments_of, as_list, as_name, as_object, names, objects

REPLY_KEYS = ("max_completion_tokens", "max_tokens", "max_output_tokens")
READ_KEYS = (
    openai_common.READ_KEYS
    | {*REPLY_KEYS}
    | names("messages system instructions functions function_call response_format reasoning_effort thinking")
)
FREE_KEYS = openai_common.FREE_KEYS | names(
    "audio frequency_penalty logit_bias logprobs modalities n prediction presence_penalty seed stop verbosity"
)
#: How vLLM, llama.cpp, Mistral and OpenRouter sample or route.
SERVER_KEYS = names(
    """best_of cache_prompt cache_salt ignore_eos include_stop_str_in_output length_penalty min_p min_tokens mirostat
    mirostat_eta mirostat_tau priority provider random_seed repeat_penalty repetition_penalty skip_special_tokens
    stop_token_ids top_k typical_p usage"""
)
KNOWN_KEYS = READ_KEYS | FREE_KEYS | SERVER_KEYS | {"images"}
UNCOUNTED_KEYS: dict[str, tuple[str, UncountedKind]] = {"web_search_options": (HOSTED_TOOL, "tool")}

ROLES = {role: role for role in ("system", "developer", "user", "assistant", "tool")} | {"function": "tool"}
#: Where a message's text is, in order of choice. Data sets mix ShareGPT's keys with OpenAI's.
CONTENT_KEYS = ("content", "value", "text", "parts", "message", "refusal")
#: A message's keys: those that only some templates read, all that go to a template, and those that no model is shown.
TEMPLATE_KEYS = ("tool_plan", "tools", "functions", "function_calls", "tool_responses")
MESSAGE_KEYS = {*REASONING_KEYS, *TEMPLATE_KEYS} | names("name tool_call_id weight prefix metadata")
HIDDEN_KEYS = names("role tool_calls function_call refusal audio annotations cache_control id type status")
#: Where transformers' and MCP's image parts hold the image.
IMAGE_KEYS = ("image", "url", "path", "base64", "data", "image_url")
MEDIA = ("image", "audio", "video")


def read(reader: Reader, items: Any, path: JsonPath) -> None:
    for key in ("system", "instructions"):
        reader.system(reader.body.get(key), (*reader.base, key), read_part)
    for item, item_path in reader.items(items, path):
        read_message(reader, item, item_path)
    read_settings(reader)


def read_settings(reader: Reader, more_keys: frozenset[str] = frozenset()) -> None:
    body, base = reader.body, reader.base
    read_tools(reader, body.get("tools"), (*base, "tools"), keep_hosted=True)
    if reader.options.tools is None:
        for number, function in enumerate(objects(body.get("functions"), "functions") or []):
            read_tool(reader, {"type": "function", "function": function}, (*base, "functions", number))
    for key in REPLY_KEYS:
        reader.reserve(key)
    if "thinking" in body:
        anthropic.read_settings(reader, {"thinking": body["thinking"]}, base)
    openai_common.read_settings(reader)
    openai_common.read_format(reader, body.get("response_format"), (*base, "response_format"))
    reader.settings(KNOWN_KEYS | more_keys if more_keys else KNOWN_KEYS, UNCOUNTED_KEYS)
    used = {image.path for image in reader.images}
    for number in range(len(as_list(body.get("images")))):
        if (*base, "images", number) not in used:
            reader.skip((*base, "images", number), "an image that no message has a place for", "image")


def read_message(reader: Reader, item: Json, path: JsonPath) -> None:
    role = reader.role(item, path)
    with reader.item(ROLES.get(role.strip().lower(), role), path):
        read_fields(reader, item, path)


def read_fields(reader: Reader, item: Json, path: JsonPath) -> None:
    """The rest of a message, once its role is known."""
    content_key = content_key_of(item)
    if content_key in item:
        _content(reader, item[content_key], (*path, content_key))
    else:
        reader.detail().texts.append((*path, content_key))
    if len(item) == 2 and content_key in item and "role" in item:
        return
    if item.get("refusal") and content_key != "refusal":
        reader.whole_text(item["refusal"], (*path, "refusal"))
    if item.get("audio"):
        reader.recording("audio", (*path, "audio"))
    if isinstance(legacy := item.get("function_call"), dict):
        reader.call(None, legacy.get("name"), legacy.get("arguments"))
    elif legacy:
        reader.skip((*path, "function_call"), "a call that is not an object", "key")
    for number, call in enumerate(objects(item.get("tool_calls"), "tool calls") or []):
        _call(reader, call, (*path, "tool_calls", number))
    # A template may read any key, so even those that are not known go to it.
    if others := {key: value for key, value in item.items() if key != content_key and key not in HIDDEN_KEYS}:
        reader.message().update(others)
        reader.keys(others, path, MESSAGE_KEYS)
        reader.template_keys(others, path, TEMPLATE_KEYS)
        reader.refer_to(others.get("tool_call_id"))
        if any(others.get(key) for key in REASONING_KEYS):
            reader.detail().reasoning = "plain"


def content_key_of(item: Json) -> str:
    if "content" in item:
        return "content"
    by_lower_case = {key.lower(): key for key in item}
    return next((by_lower_case[key] for key in CONTENT_KEYS if key in by_lower_case), "content")


def _content(reader: Reader, given: Any, path: JsonPath) -> None:
    if not isinstance(given, list | dict):
        reader.whole_text(given, path)
        return
    is_result = reader.is_reading("tool")
    if isinstance(given, list) and (not given or any(_is_part(part, is_result) for part in given)):
        reader.content(given, path, read_part)
    elif isinstance(given, list):
        reader.whole_text(given, None)
    elif _is_part(given, is_result=True):
        read_part(reader, given, path)
    else:
        # Some templates take a tool's result as an object.
        reader.message()["content"] = given


def _is_part(part: Any, is_result: bool) -> bool:
    """A list of anything else, such as a tool's rows, is data."""
    if not isinstance(part, dict):
        return isinstance(part, str) and not is_result
    if is_result:
        kind = as_name(part.get("type"))
        return kind in openai_common.PARTS or kind in anthropic.BLOCKS or kind in ("resource", "resource_link")
    return any(key in part for key in ("type", "text", *MEDIA))


def read_part(reader: Reader, part: Json, path: JsonPath) -> None:
    """Gateways take Anthropic's blocks among OpenAI's parts, and transformers has parts of its own."""
    kind = as_name(part.get("type")) or next((key for key in ("text", *MEDIA) if part.get(key) is not None), "")
    if kind == "image" and "source" not in part:
        _image(reader, part, path)
    elif kind in openai_common.PARTS or kind not in anthropic.BLOCKS:
        openai_common.read_part(reader, part | {"type": kind}, path)
    else:
        anthropic.read_block(reader, part, path)


def _image(reader: Reader, part: Json, path: JsonPath) -> None:
    key = next((key for key in IMAGE_KEYS if part.get(key) is not None), None)
    column, number = as_list(reader.body.get("images")), len(reader.images)
    if key is None and number < len(column):
        # A data set keeps its images in a column, and only a placeholder in the message.
        column_path = (*reader.base, "images", number)
        # Parquet holds an image as its bytes or its path.
        stored = as_object(column[number])
        reader.image(stored.get("bytes") or stored.get("path") or column[number], column_path)
        # Dropped with its message, so that later placeholders keep their own images.
        reader.detail().items.append(column_path)
    else:
        reader.image(part.get(key or "image"), path, key or "image")
    reader.keys(part, path, (*IMAGE_KEYS, "type", "mimeType", "index"))


def _call(reader: Reader, call: Json, path: JsonPath) -> None:
    if custom := as_object(call.get("custom")):
        reader.call(call.get("id"), custom.get("name"), custom.get("input"))
    else:
        function = function_of(call)
        written = function.get("arguments")
        reader.add_call(with_function(call, arguments=arguments_of(written)), written)
        if function is not call:
            reader.keys(function, (*path, "function"), ("name", "arguments", "index", "parsed_arguments"))
    reader.keys(call, path, ("id", "type", "index", "function", "custom", "name", "arguments"))
