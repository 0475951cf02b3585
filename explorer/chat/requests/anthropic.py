"""Anthropic's Messages API, also as Bedrock's InvokeModel and Vertex take it."""

from typing import Any

from explorer.chat.conversation import Json, Schema, UncountedKind
from explorer.chat.requests.paths import JsonPath, place_of
from explorer.chat.requests.reader import HOSTED_TOOL, STORED_FILE, STORED_TURNS, TOOL_CHANGE, ReadBlock, Reader
from explorer.chat.requests.request import Thinking, ToolChoice
from explorer.chat.requests.tools import read_tools
from explorer.chat.requests.values import as_name, as_object, names

READ_KEYS = names("messages system model max_tokens tools tool_choice thinking output_config output_format thread")
FREE_KEYS = names(
    """anthropic_beta anthropic_version betas billing_policy cache_control context_management diagnostics
    fallback_credit_token fallbacks inference_geo metadata resumption server_timeout_minutes service_tier speed
    stop_sequences stream temperature top_k top_p user_profile_id workspace_id extra_headers extra_query timeout
    add_generation_prompt continue_final_message chat_template_kwargs documents"""
)
UNCOUNTED_KEYS: dict[str, tuple[str, UncountedKind]] = {
    "mcp_servers": ("tools that an MCP server lists", "tool"),
    "container": ("a container that the vendor stores", "history"),
    "compaction": ("a request for a summary, whose wording only the vendor knows", "other"),
}
#: Keys that any block may have.
BLOCK_KEYS = names("type cache_control citations caller toolset_name")
#: In the result of a tool that the vendor ran, the texts that are its output.
OUTPUT_KEYS = names("stdout stderr text content")


def read(reader: Reader, items: Any, path: JsonPath) -> None:
    body, base = reader.body, reader.base
    reader.system(body.get("system"), (*base, "system"), read_block)
    for item, item_path in reader.items(items, path):
        with reader.item(reader.role(item, item_path), item_path):
            reader.content(item.get("content"), (*item_path, "content"), read_block)
            reader.keys(item, item_path, ("role", "content", "clear_at", "output_config"))
    read_tools(reader, body.get("tools"), (*base, "tools"))
    reader.reserve("max_tokens")
    reader.settings(READ_KEYS | FREE_KEYS, UNCOUNTED_KEYS)
    if as_object(body.get("thread")).get("type") == "continue":
        reader.skip((*base, "thread"), STORED_TURNS, "history")
    if as_object(body.get("resumption")).get("token"):
        reader.skip((*base, "resumption"), "the start of a reply that the vendor stores", "history")
    read_settings(reader, body, base)
    # A transcript in this shape names no model and sets no length.
    reader.takes_prefill = "max_tokens" in body or bool(reader.model)


def read_settings(reader: Reader, settings: Json, path: JsonPath) -> None:
    config, thinking = as_object(settings.get("output_config")), as_object(settings.get("thinking"))
    reader.keys(config, (*path, "output_config"), ("effort", "format", "task_budget"))
    budget = thinking.get("budget_tokens")
    mode, effort = as_name(thinking.get("type")) or None, as_name(config.get("effort")) or None
    reader.thinking = Thinking(mode, budget if isinstance(budget, int) else None, effort)
    formats = {("output_config", "format"): config.get("format"), ("output_format",): settings.get("output_format")}
    for keys, given in formats.items():
        if isinstance(given, dict):
            reader.schema = Schema(as_object(given.get("schema", given)), place=place_of((*path, *keys)))
    if choice := as_object(settings.get("tool_choice")):
        parallel = False if choice.get("disable_parallel_tool_use") else None
        match choice.get("type"):
            case "tool":
                reader.tool_choice = ToolChoice("named", (as_name(choice.get("name")),), parallel)
            case "any":
                reader.tool_choice = ToolChoice("required", (), parallel)
            case "none":
                reader.tool_choice = ToolChoice("none")
            case _:
                reader.tool_choice = ToolChoice("auto", (), parallel)


def read_block(reader: Reader, block: Json, path: JsonPath) -> None:
    if (known := BLOCKS.get(as_name(block.get("type", "text" if "text" in block else "")))) is None:
        reader.unknown_block(block, path)
        return
    read_known, keys = known
    read_known(reader, block, path)
    if extra := {key: value for key, value in block.items() if key not in BLOCK_KEYS}:
        reader.keys(extra, path, keys)


def _text(reader: Reader, block: Json, path: JsonPath) -> None:
    reader.text(block.get("text"), (*path, "text"))


def _image(reader: Reader, block: Json, path: JsonPath) -> None:
    source = as_object(block.get("source"))
    key = next((key for key in ("url", "file_id") if source.get(key)), "data")
    reader.image(source.get(key), path, "source", key, why=STORED_FILE if key == "file_id" else "")


def _document(reader: Reader, block: Json, path: JsonPath) -> None:
    reader.text(block.get("title"))
    reader.text(block.get("context"), (*path, "context"))
    source = as_object(block.get("source"))
    if source.get("type") == "text":
        reader.text(source.get("data"), (*path, "source", "data"))
    elif source.get("type") == "content":
        reader.content(source.get("content"), (*path, "source", "content"), read_block)
    else:
        reader.file(source.get("data"), as_name(source.get("media_type")), path)


def _search_result(reader: Reader, block: Json, path: JsonPath) -> None:
    reader.text(block.get("title"))
    reader.text(block.get("source"))
    reader.content(block.get("content"), (*path, "content"), read_block)


def _thinking(reader: Reader, block: Json, path: JsonPath) -> None:
    text = block.get("thinking")
    if isinstance(text, list):
        # Mistral's block of this name holds parts.
        text = "\n".join(as_name(as_object(part).get("text", part)) for part in text)
    reader.reasoning(text, "signed" if block.get("signature") else "plain")
    if block.get("signature") and not text:
        reader.encrypted_reasoning(path)


def _redacted_thinking(reader: Reader, block: Json, path: JsonPath) -> None:
    reader.encrypted_reasoning(path)


def _tool_use(reader: Reader, block: Json, path: JsonPath) -> None:
    reader.call(block.get("id"), block.get("name"), block.get("input"))
    reader.refer_to(as_object(block.get("caller")).get("tool_id"))


def _tool_result(reader: Reader, block: Json, path: JsonPath) -> None:
    with reader.result(block.get("tool_use_id"), is_error=block.get("is_error") is True):
        reader.content(block.get("content"), (*path, "content"), read_block)


def _server_result(reader: Reader, block: Json, path: JsonPath) -> None:
    with reader.result(block.get("tool_use_id")):
        _outputs(reader, block.get("content"), (*path, "content"))


def _outputs(reader: Reader, value: Any, path: JsonPath) -> None:
    """Each text in a record that a tool returned."""
    if isinstance(value, list):
        for number, each in enumerate(value):
            _outputs(reader, each, (*path, number))
    elif as_object(value).get("type") in ("document", "tool_reference"):
        read_block(reader, value, path)
    elif isinstance(value, dict):
        for key, each in value.items():
            if key.startswith("encrypted_") or (key == "content" and value.get("file_type") in ("image", "pdf")):
                reader.skip((*path, key), "output that only the vendor can read")
            elif key not in ("type", "cache_control"):
                _outputs(reader, each, (*path, key))
    elif value not in (None, ""):
        reader.text(value, path if path[-1] in OUTPUT_KEYS else None)


def _tool_reference(reader: Reader, block: Json, path: JsonPath) -> None:
    reader.text(block.get("tool_name"))
    reader.skip(path, "a deferred tool, which the vendor writes out here", "tool")


def _compaction(reader: Reader, block: Json, path: JsonPath) -> None:
    reader.summary()
    reader.text(block.get("content"))
    if block.get("encrypted_content") and not block.get("content"):
        reader.skip(path, "a summary that only the vendor can read", "history")
    if block.get("tool_changes"):
        reader.skip((*path, "tool_changes"), TOOL_CHANGE, "tool")


def _tool_change(reader: Reader, block: Json, path: JsonPath) -> None:
    reader.detail().is_pinned = True
    reader.skip(path, HOSTED_TOOL if block["type"] == "mcp_tool_listing" else TOOL_CHANGE, "tool")


def _upload(reader: Reader, block: Json, path: JsonPath) -> None:
    reader.skip(path, STORED_FILE, "file")


def _fallback(reader: Reader, block: Json, path: JsonPath) -> None:
    """It records which model answered, and is not shown to any."""
    reader.message()


SERVER_RESULTS = """advisor_tool_result bash_code_execution_tool_result code_execution_tool_result
    text_editor_code_execution_tool_result tool_search_tool_result web_fetch_tool_result web_search_tool_result"""
#: For each type of block, what reads it and the keys that this accounts for.
BLOCKS: dict[str, tuple[ReadBlock, frozenset[str]]] = {
    "text": (_text, names("text")),
    "image": (_image, names("source transformations")),
    "document": (_document, names("source title context")),
    "search_result": (_search_result, names("source title content")),
    "thinking": (_thinking, names("thinking signature closed")),
    "redacted_thinking": (_redacted_thinking, names("data")),
    "tool_use": (_tool_use, names("id name input")),
    "server_tool_use": (_tool_use, names("id name input")),
    "mcp_tool_use": (_tool_use, names("id name input server_name")),
    "tool_result": (_tool_result, names("tool_use_id content is_error status")),
    "mcp_tool_result": (_tool_result, names("tool_use_id content is_error")),
    **dict.fromkeys(names(SERVER_RESULTS), (_server_result, names("tool_use_id content"))),
    "tool_reference": (_tool_reference, names("tool_name")),
    "browser_state": (_outputs, names("tabs state_changes")),
    "compaction": (_compaction, names("content encrypted_content signature tool_changes")),
    "tool_addition": (_tool_change, names("tool")),
    "tool_removal": (_tool_change, names("tool")),
    "mcp_tool_listing": (_tool_change, names("mcp_server_name tools")),
    "container_upload": (_upload, names("file_id")),
    "fallback": (_fallback, names("from from_ to trigger")),
}
