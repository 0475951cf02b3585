"""Google's bill. A response schema only constrains the reply, and is nearly always free."""

from collections.abc import Iterable

from explorer.chat.conversation import Json, PartKind, as_text, function_of, is_text, reasoning_of, text_of
from explorer.chat.hosted import gemini_tools, schemas
from explorer.chat.hosted.bill import Bill, BillWriter, calls_of, name_of, parts_of
from explorer.chat.hosted.families import GeminiRules
from explorer.chat.requests import Request

#: The control tokens around a declaration, a call or a result.
MARKERS = 2


def count(request: Request, model_name: str, rules: GeminiRules) -> Bill:
    writer = BillWriter(request, model_name, rules.image)
    for index, function, detail in writer.shown_tools():
        _tool(writer, rules, index, function, detail.output_schema)
    schema = request.conversation.schema
    # responseJsonSchema is free, and so is the older responseSchema from 2.5 on.
    if rules.tools == "strings" and schema and schema.place.endswith(("responseSchema", "response_schema")):
        _each(writer, "schema", None, gemini_tools.schema_strings(schemas.inlined(schema.schema)))
    writer.documents()
    previous_role = None
    for index, message in enumerate(request.conversation.messages):
        # The results of calls made together share a turn.
        if not message["role"] == previous_role == "tool":
            writer.overhead(rules.turn, "turn marker")
        _message(writer, rules, index, message)
        previous_role = message["role"]
    return writer.bill


def _tool(writer: BillWriter, rules: GeminiRules, index: int, function: Json, output_schema: Json | None) -> None:
    if rules.tools == "declarations":
        writer.overhead(MARKERS, "tool markers")
        writer.text("tool", index, gemini_tools.declaration(function, output_schema))
    elif rules.tools == "python":
        writer.text("tool", index, gemini_tools.PythonStub(function, output_schema).text)
    else:
        _each(writer, "tool", index, [name_of(function), schemas.description(function)])
        for schema in (function.get("parameters"), output_schema):
            _each(writer, "tool", index, gemini_tools.schema_strings(schemas.inlined(schema)))


def _message(writer: BillWriter, rules: GeminiRules, index: int, message: Json) -> None:
    writer.text("message", index, as_text(reasoning_of(message) or ""))
    if message["role"] == "tool":
        result = writer.request.detail(index).result
        # A result that is an object is the message's first text, and any others were attached to it.
        attached = [part["text"] for part in parts_of(message) if is_text(part)][1:]
        if result is None:
            result, attached = {"output": text_of(message)}, []
        _call_or_result(writer, rules, index, "response", writer.answered_tool(message), result)
        _each(writer, "message", index, attached)
        writer.images(index)
    else:
        writer.content(index)
    for call in calls_of(message):
        _call_or_result(writer, rules, index, "call", name_of(call), function_of(call).get("arguments") or {})


def _call_or_result(writer: BillWriter, rules: GeminiRules, index: int, verb: str, name: str, value: object) -> None:
    if rules.tools == "strings":
        _each(writer, "message", index, [name, *gemini_tools.strings(value)])
    else:
        writer.overhead(MARKERS, f"{verb} markers")
        writer.text("message", index, f"{verb}:{name}{gemini_tools.literal(value)}")


def _each(writer: BillWriter, kind: PartKind, index: int | None, texts: Iterable[str]) -> None:
    for text in texts:
        writer.text(kind, index, text)
