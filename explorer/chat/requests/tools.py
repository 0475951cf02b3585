"""Read tool definitions. Any vendor's may come with any request, so one module knows them all."""

from typing import Any

from explorer.chat.conversation import Json, Uncounted, function_of
from explorer.chat.requests.paths import JsonPath, place_of
from explorer.chat.requests.reader import HOSTED_TOOL, Reader
from explorer.chat.requests.request import ToolDetail
from explorer.chat.requests.values import as_list, as_name, as_object, names, objects
from explorer.core import limits

SCHEMA_KEYS = ("input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema", "parameters")
OUTPUT_KEYS = ("output_schema", "responseJsonSchema", "response_json_schema", "response")
DECLARATION_KEYS = ("functionDeclarations", "function_declarations")
KNOWN_KEYS = {*SCHEMA_KEYS, *OUTPUT_KEYS} | names(
    """type name description strict defer_loading input_examples format function custom
    cache_control allowed_callers eager_input_streaming async behavior
    title annotations outputSchema icons execution _meta return parameter_definitions required"""
)


def is_tool(item: Any) -> bool:
    return isinstance(item, dict) and "role" not in item and any(key in function_of(item) for key in SCHEMA_KEYS)


def read_tools(reader: Reader, given: Any, path: JsonPath, *, keep_hosted: bool = False) -> None:
    """With `keep_hosted`, a tool that is no function still goes to the template, which may know it."""
    if reader.options.tools is not None:
        return
    for number, tool in enumerate(_listed(given)):
        read_tool(reader, tool, (*path, number), keep_hosted=keep_hosted)


def read_given_tools(reader: Reader) -> None:
    """The tools that replace the request's own."""
    reader.tools, reader.tool_details = [], []
    for number, tool in enumerate(_listed(reader.options.tools)):
        read_tool(reader, tool, ("tools", number), keep_hosted=True)


def _listed(given: Any) -> list[Json]:
    """From a list, a request that has one, or an MCP server's answer."""
    if isinstance(given, dict):
        given = as_object(given.get("result", given)).get("tools", given)
    return objects(given, "tools") or []


def read_tool(reader: Reader, tool: Json, path: JsonPath, *, keep_hosted: bool = False) -> None:
    kind = tool.get("type")
    if isinstance(tool.get("function"), dict):
        # Already as templates take it, so it stays exactly as it is.
        reader.keys(tool, path, KNOWN_KEYS)
        _add(reader, tool, tool["function"], (*path, "function"))
    elif kind == "namespace":
        _namespace(reader, tool, path)
    elif isinstance(tool.get("custom"), dict):
        reader.keys(tool, path, KNOWN_KEYS)
        read_function(reader, {"type": "custom"} | tool["custom"], (*path, "custom"))
    elif isinstance(tool.get("toolSpec"), dict):
        _specification(reader, tool, path)
    elif any(tool.get(key) is not None for key in DECLARATION_KEYS):
        _declarations(reader, tool, path)
    elif kind in ("function", "custom") or (kind is None and any(key in tool for key in SCHEMA_KEYS[:-1])):
        read_function(reader, tool, path)
    elif kind is None and "name" in tool:
        # A bare function, which is how some templates want it.
        _add(reader, tool, tool, path)
    elif tool and "cachePoint" not in tool:
        reader.skip(path, HOSTED_TOOL, "tool")
        if keep_hosted:
            _append(reader, tool, ToolDetail("hosted", tool))


def read_function(reader: Reader, given: Json, path: JsonPath, namespace: Json | None = None) -> None:
    """Give templates its name, description and parameters, in the Chat Completions shape."""
    function = {key: given[key] for key in ("name", "description") if given.get(key) is not None}
    if (schema := _first(given, SCHEMA_KEYS)) is not None:
        function["parameters"] = _with_json_types(schema)
    _add(reader, {"type": "function", "function": function}, given, path, namespace)
    for key in ("input_examples", "format", *OUTPUT_KEYS):
        if given.get(key) not in (None, [], {"type": "text"}):
            _vendor_only(reader, (*path, key))


def _add(reader: Reader, shown: Json, given: Json, path: JsonPath, namespace: Json | None = None) -> None:
    reader.keys(given, path, KNOWN_KEYS)
    reader.template_keys(given, path, ["parameter_definitions"])
    if not isinstance(given.get("parameters"), dict):
        reader.template_keys(given, path, ["parameters"])
    namespace = namespace or {}
    is_custom = given.get("type") == "custom" and "input_schema" not in given
    detail = ToolDetail(
        "custom" if is_custom else "function",
        given,
        strict=given.get("strict") is True,
        deferred=given.get("defer_loading") is True,
        examples=given.get("input_examples"),
        format=as_object(given.get("format")) or None,
        output_schema=_first(given, OUTPUT_KEYS),
        namespace=as_name(namespace.get("name")),
        namespace_description=as_name(namespace.get("description")),
    )
    _append(reader, shown, detail)


def _append(reader: Reader, shown: Json, detail: ToolDetail) -> None:
    reader.tools = reader.tools or []
    reader.tools.append(shown)
    reader.tool_details.append(detail)
    limits.CHAT_ITEMS.check(len(reader.tools))


def _namespace(reader: Reader, namespace: Json, path: JsonPath) -> None:
    reader.keys(namespace, path, ("type", "name", "description", "tools"))
    if namespace.get("description"):
        _vendor_only(reader, (*path, "description"))
    for number, member in enumerate(objects(namespace.get("tools"), "tools") or []):
        read_function(reader, function_of(member), (*path, "tools", number), namespace)


def _specification(reader: Reader, tool: Json, path: JsonPath) -> None:
    given = tool["toolSpec"]
    read_function(reader, given | {"inputSchema": as_object(given.get("inputSchema")).get("json")}, (*path, "toolSpec"))
    if tool.get("systemTool"):
        reader.skip((*path, "systemTool"), HOSTED_TOOL, "tool")
    reader.keys(tool, path, ("toolSpec", "systemTool", "cachePoint"))


def _declarations(reader: Reader, tool: Json, path: JsonPath) -> None:
    """One of Gemini's tools holds any number of functions, and any of its hosted tools."""
    for key, value in tool.items():
        if key in DECLARATION_KEYS:
            for number, function in enumerate(objects(as_list(value), "function declarations") or []):
                read_function(reader, function, (*path, key, number))
        elif value is not None:
            reader.skip((*path, key), HOSTED_TOOL, "tool")


def _with_json_types(schema: Any) -> Any:
    """Gemini's schemas spell types in capitals, which templates don't recognize.

    >>> _with_json_types({"type": "ARRAY", "items": {"type": "STRING"}})
    {'type': 'array', 'items': {'type': 'string'}}
    """
    if not as_name(as_object(schema).get("type")).isupper():
        return schema
    changed = schema | {"type": schema["type"].lower()}
    if "items" in schema:
        changed["items"] = _with_json_types(schema["items"])
    if isinstance(schema.get("properties"), dict):
        changed["properties"] = {name: _with_json_types(each) for name, each in schema["properties"].items()}
    return changed


def _vendor_only(reader: Reader, path: JsonPath) -> None:
    reader.vendor_only.append(Uncounted(place_of(path), "a chat template has no place for it", "tool"))


def _first(given: Json, keys: tuple[str, ...]) -> Any:
    return next((given[key] for key in keys if given.get(key) is not None), None)
