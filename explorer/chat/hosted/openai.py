"""OpenAI's bill. Tools and the response schema are written into the system message."""

from typing import Any

from explorer.chat.conversation import SYSTEM_ROLES, Json, as_text
from explorer.chat.hosted import schemas, typescript
from explorer.chat.hosted.bill import Bill, BillWriter, calls_of, compact_json, name_of
from explorer.chat.hosted.families import OpenAiRules
from explorer.chat.requests import Request, Shape, ToolDetail
from explorer.chat.requests.values import as_object

#: Three markers and the role, from OpenAI's cookbook.
MESSAGE = 4
#: These only constrain the reply, and the model isn't shown them.
UNSHOWN_KEYWORDS = ("required", "additionalProperties")


def count(request: Request, model_name: str, rules: OpenAiRules) -> Bill:
    writer = BillWriter(request, model_name, rules.image)
    messages = request.conversation.messages
    _tools(writer, rules)
    _response_format(writer)
    has_system_message = bool(messages) and messages[0]["role"] in SYSTEM_ROLES
    if writer.bill.items and not has_system_message and request.shape != Shape.RESPONSES:
        writer.overhead(MESSAGE, "system message")
    writer.documents()
    for index, message in enumerate(messages):
        _message(writer, rules, index, message)
    if request.conversation.add_generation_prompt:
        writer.overhead(rules.reply, "start of the reply", "generation_prompt")
    context = as_object(request.body.get("reasoning")).get("context")
    if context == "current_turn" or (context != "all_turns" and not rules.keeps_reasoning):
        writer.drop_finished_reasoning()
    if "search-preview" in model_name:
        # These models search for a fee, and what they find isn't billed as tokens.
        writer.bill.free += [item for item in request.uncounted if item.place.endswith("web_search_options")]
    return writer.bill


def _tools(writer: BillWriter, rules: OpenAiRules) -> None:
    namespaces: dict[str, list[tuple[int, Json, ToolDetail]]] = {}
    for index, function, detail in writer.shown_tools():
        namespaces.setdefault(detail.namespace or "functions", []).append((index, function, detail))
    if not namespaces:
        return
    writer.text("template", None, "# Tools\n\n")
    for namespace, members in namespaces.items():
        about = typescript.comment(members[0][2].namespace_description or "")
        writer.text("template", None, f"## {namespace}\n\n{about}namespace {namespace} {{\n\n")
        for index, function, detail in members:
            writer.text("tool", index, typescript.declaration(function))
            if detail.format:
                writer.text("tool", index, as_text(as_object(detail.format).get("definition", detail.format)))
        writer.text("template", None, f"}} // namespace {namespace}")
    is_responses = writer.request.shape == Shape.RESPONSES
    preamble = rules.responses_tools if is_responses else rules.chat_tools
    writer.overhead(preamble + rules.per_tool * sum(map(len, namespaces.values())), "tool preamble")


def _response_format(writer: BillWriter) -> None:
    given = writer.conversation.schema
    if given is None or given.schema is None:
        return
    about = typescript.comment(given.description or "")
    writer.text("template", None, "# Response Formats\n\n")
    writer.text("schema", None, f"## {given.name or 'response'}\n\n{about}{compact_json(_shown(given.schema))}")


def _shown(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_shown(member) for member in schema]
    if not isinstance(schema, dict):
        return schema
    shown = {key: _shown(value) for key, value in schema.items() if key not in UNSHOWN_KEYWORDS}
    if "properties" in schema:
        # A property may itself be called "required".
        shown["properties"] = {name: _shown(member) for name, member in schemas.properties(schema).items()}
    return shown


def _speaks_too(writer: BillWriter, index: int, message: Json) -> bool:
    """Whether a message with calls is also billed as a reply. In Responses even an empty one is, if it was sent."""
    was_sent = writer.request.shape == Shape.RESPONSES and bool(writer.request.detail(index).texts)
    return was_sent or bool(message.get("content"))


def _message(writer: BillWriter, rules: OpenAiRules, index: int, message: Json) -> None:
    calls = calls_of(message)
    if message["role"] in ("tool", "function"):
        writer.overhead(rules.result, "result markers")
        writer.text("message", index, f".{writer.answered_tool(message)}")
        writer.content(index)
    elif not calls or _speaks_too(writer, index, message):
        writer.overhead(MESSAGE, "message markers")
        if message["role"] == "assistant":
            writer.overhead(rules.channel, "message markers")
        if name := message.get("name"):
            writer.overhead(1, "name marker")
            writer.text("message", index, as_text(name))
        writer.content(index)
    if len(calls) > 1 and writer.request.shape != Shape.RESPONSES:
        writer.overhead(rules.parallel_calls, "call markers")
    for call, arguments in zip(calls, writer.request.detail(index).arguments, strict=True):
        writer.overhead(rules.call, "call markers")
        writer.text("message", index, f".{name_of(call)}")
        writer.text("message", index, arguments)
