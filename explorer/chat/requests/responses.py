"""OpenAI's Responses API, which lists one reply's reasoning, text and calls as separate items."""

from typing import Any

from explorer.chat.conversation import Json, UncountedKind
from explorer.chat.requests import chat_completions, openai_common
from explorer.chat.requests.openai_common import read_part
from explorer.chat.requests.paths import JsonPath
from explorer.chat.requests.reader import HOSTED_TOOL, STORED_TURNS, TOOL_CHANGE, ReadBlock, Reader
from explorer.chat.requests.tools import read_tools
from explorer.chat.requests.values import as_list, as_name, as_object, names

READ_KEYS = openai_common.READ_KEYS | names("input instructions max_output_tokens text text_format")
FREE_KEYS = openai_common.FREE_KEYS | names(
    "access_programs background background_options context_management image include max_tool_calls storage_routing"
    " truncation"
)
UNCOUNTED_KEYS: dict[str, tuple[str, UncountedKind]] = {
    "previous_response_id": (STORED_TURNS, "history"),
    "conversation": (STORED_TURNS, "history"),
    "prompt": ("a prompt that the vendor stores", "history"),
}
#: Keys that any item may have.
ITEM_KEYS = names("type id status call_id caller async execution phase created_by")


def read(reader: Reader, items: Any, path: JsonPath) -> None:
    body, base = reader.body, reader.base
    reader.system(body.get("instructions"), (*base, "instructions"), read_part)
    if isinstance(items, str):
        with reader.item("user", path):
            reader.whole_text(items, path)
    else:
        _items(reader, items, path)
    read_tools(reader, body.get("tools"), (*base, "tools"))
    reader.reserve("max_output_tokens")
    openai_common.read_settings(reader)
    text = as_object(body.get("text"))
    reader.keys(text, (*base, "text"), ("format", "verbosity"))
    openai_common.read_format(reader, text.get("format"), (*base, "text", "format"))
    openai_common.read_format(reader, body.get("text_format"), (*base, "text_format"))
    reader.settings(READ_KEYS | FREE_KEYS, UNCOUNTED_KEYS)


def _items(reader: Reader, items: Any, list_path: JsonPath) -> None:
    follows_message = False
    for item, path in reader.items(items, list_path):
        kind = as_name(item.get("type")) or ("item_reference" if item.keys() == {"id"} else "message")
        if kind == "message":
            role = reader.role(item, path)
            with reader.item(role, path, joins=role == "assistant" and not follows_message):
                fields = {key: value for key, value in item.items() if key not in ITEM_KEYS}
                chat_completions.read_fields(reader, fields, path)
        else:
            role, read_item, keys = ITEMS.get(kind, ("assistant", Reader.unknown_block, frozenset(item)))
            with reader.item(role, path, joins=role == "assistant"):
                read_item(reader, item, path)
                reader.keys(item, path, keys | ITEM_KEYS)
                if caller := as_object(item.get("caller")).get("caller_id"):
                    reader.details[-1].refers_to.append(str(caller))
        follows_message = kind == "message"


def _call_id(item: Json) -> Any:
    return item.get("call_id", item.get("id"))


def _function_call(reader: Reader, item: Json, path: JsonPath) -> None:
    reader.call(_call_id(item), item.get("name"), item.get("arguments", item.get("input")))


def _built_in_call(reader: Reader, item: Json, path: JsonPath) -> None:
    """A call such as `shell_call` is named by its type, and the rest of it is its arguments."""
    arguments = {key: value for key, value in item.items() if key not in ITEM_KEYS and key not in CALL_SETTINGS}
    if len(arguments) == 1 and isinstance(only := next(iter(arguments.values())), dict):
        arguments = only
    reader.call(_call_id(item), item["type"].removesuffix("_call"), arguments)


def _output(reader: Reader, item: Json, path: JsonPath) -> None:
    key = "result" if "result" in item else "output"
    with reader.result(_call_id(item) or "", is_error=item.get("status") == "failed"):
        reader.content(item.get(key), (*path, key), read_part)


def _data_output(reader: Reader, item: Json, path: JsonPath) -> None:
    with reader.result(_call_id(item)):
        reader.whole_text(item.get("output"), None)


def _shell_output(reader: Reader, item: Json, path: JsonPath) -> None:
    with reader.result(_call_id(item)):
        reader.content(item.get("output"), (*path, "output"), _streams)


def _streams(reader: Reader, output: Json, path: JsonPath) -> None:
    for key in ("stdout", "stderr", "logs"):
        reader.text(output.get(key) or None, (*path, key))
    if output.get("type") == "image":
        reader.image(output.get("url"), path, "url")
    reader.keys(output, path, ("stdout", "stderr", "outcome", "type", "logs", "url", "created_by"))


def _code_call(reader: Reader, item: Json, path: JsonPath) -> None:
    reader.call(item.get("id"), "code_interpreter", {"code": item.get("code", "")})
    with reader.result(item.get("id")):
        reader.content(item.get("outputs"), (*path, "outputs"), _streams)
        if "outputs" not in item:
            reader.skip(path, "output that the vendor stores", "history")


def _mcp_call(reader: Reader, item: Json, path: JsonPath) -> None:
    _function_call(reader, item, path)
    reader.refer_to(item.get("approval_request_id"))
    with reader.result(item.get("id"), is_error="error" in item):
        reader.content(item.get("output"), (*path, "output"), read_part)
        reader.text(item.get("error"))


def _mcp_approval(reader: Reader, item: Json, path: JsonPath) -> None:
    with reader.result(item.get("approval_request_id")):
        reader.text(item.get("reason"), (*path, "reason"))


def _stored_result(reader: Reader, item: Json, path: JsonPath) -> None:
    reader.skip(path, "what a hosted tool returned, which the vendor stores", "history")


def _hosted_output(reader: Reader, item: Json, path: JsonPath) -> None:
    with reader.result(_call_id(item)):
        reader.skip(path, "a tool's output, whose wording only the vendor knows", "tool")


def _reasoning(reader: Reader, item: Json, path: JsonPath) -> None:
    parts = as_list(item.get("content") or item.get("summary"))
    reader.reasoning("\n".join(as_name(as_object(part).get("text", part)) for part in parts))
    # A summary is not what the model is sent: the vendor looks the reasoning up by its id.
    if item.get("encrypted_content") or (item.get("id") and not item.get("content")):
        reader.encrypted_reasoning(path)


def _compaction(reader: Reader, item: Json, path: JsonPath) -> None:
    reader.summary()
    reader.skip(path, "a summary that only the vendor can read", "history")


def _reference(reader: Reader, item: Json, path: JsonPath) -> None:
    reader.skip(path, "an item that the vendor stores", "history")


def _tool_change(reader: Reader, item: Json, path: JsonPath) -> None:
    reader.detail().is_pinned = True
    reader.skip(path, HOSTED_TOOL if item["type"] == "mcp_list_tools" else TOOL_CHANGE, "tool")


def _notice(reader: Reader, item: Json, path: JsonPath) -> None:
    reader.skip(path, "a notice to the model, whose wording only the vendor knows")


#: A built-in call's keys that are not its arguments.
CALL_SETTINGS = names("environment pending_safety_checks fingerprint")
#: For each type of item: whose message it is, what reads it, and the keys that this accounts for.
ITEMS: dict[str, tuple[str, ReadBlock, frozenset[str]]] = {
    kind: (role, read_kind, names(keys))
    for kinds, role, read_kind, keys in [
        ("function_call custom_tool_call", "assistant", _function_call, "name arguments input namespace"),
        ("mcp_approval_request", "assistant", _function_call, "name arguments server_label"),
        ("computer_call", "assistant", _built_in_call, "action actions pending_safety_checks"),
        ("shell_call local_shell_call", "assistant", _built_in_call, "action environment"),
        ("apply_patch_call", "assistant", _built_in_call, "operation"),
        ("tool_search_call clock_call", "assistant", _built_in_call, "arguments"),
        ("program", "assistant", _built_in_call, "code fingerprint"),
        ("video_metadata_call", "assistant", _built_in_call, "file_id video_id"),
        (
            "video_read_call",
            "assistant",
            _built_in_call,
            "file_id video_id start_seconds end_seconds modalities compression frames",
        ),
        ("function_call_output custom_tool_call_output", "tool", _output, "output name namespace"),
        ("computer_call_output", "tool", _output, "output acknowledged_safety_checks"),
        ("apply_patch_call_output local_shell_call_output clock_call_output", "tool", _output, "output"),
        ("program_output", "tool", _output, "result"),
        ("shell_call_output", "tool", _shell_output, "output max_output_length"),
        ("video_metadata_call_output", "tool", _data_output, "output"),
        ("video_read_call_output tool_search_output", "tool", _hosted_output, "output tools"),
        ("mcp_approval_response", "tool", _mcp_approval, "approval_request_id approve reason"),
        ("code_interpreter_call", "assistant", _code_call, "code container_id outputs"),
        ("mcp_call", "assistant", _mcp_call, "name arguments server_label approval_request_id error output"),
        ("web_search_call file_search_call", "assistant", _stored_result, "action queries results"),
        (
            "image_generation_call",
            "assistant",
            _stored_result,
            "result action background error output_format quality revised_prompt size svg_usage",
        ),
        ("reasoning", "assistant", _reasoning, "summary content encrypted_content"),
        ("compaction", "system", _compaction, "encrypted_content"),
        ("item_reference", "assistant", _reference, ""),
        ("mcp_list_tools", "assistant", _tool_change, "server_label tools error"),
        ("additional_tools configuration_update", "developer", _tool_change, "role tools reasoning text"),
        ("current_time_reminder reasoning_deadline", "developer", _notice, "current_time deadline reason"),
        ("compaction_trigger", "developer", _notice, ""),
    ]
    for kind in kinds.split()
}
