"""Anthropic's bill. Tools and the output schema are JSON, after a preamble of a fixed size."""

from explorer.chat.conversation import SYSTEM_ROLES, Json, PartKind, Uncounted, as_text, function_of, reasoning_of
from explorer.chat.hosted import schemas
from explorer.chat.hosted.bill import Bill, BillWriter, calls_of, name_of, parts_of
from explorer.chat.hosted.families import ClaudeRules
from explorer.chat.requests import Request
from explorer.chat.requests.paths import place_of, value_at
from explorer.chat.requests.values import as_object

IMAGE_MARKERS = 3
#: More for a result that holds images.
IMAGE_RESULT = 11
#: The tags around a tool's JSON.
TOOL_MARKERS = 2
#: The start of a call, which is written for a model that must make one.
FORCED_CALL = 4
TASK_BUDGET = 35
#: The API puts a user's turn before a conversation that opens with the assistant's.
OPENING_TURN = 8
#: More characters than a signature has besides the thinking that it holds.
SIGNATURE_HEADER = 1_000


def count(request: Request, model_name: str, rules: ClaudeRules) -> Bill:
    writer = BillWriter(request, model_name, rules.image)
    writer.overhead(rules.frame, "frame")
    _settings(writer, rules)
    writer.documents()
    messages = request.conversation.messages
    last_summary = max((index for index in range(len(messages)) if request.detail(index).is_summary), default=0)
    previous_speaker = None
    for index, message in enumerate(messages):
        speaker = _speaker(message)
        # A compaction stands for all the turns before it.
        if index < last_summary and speaker != "system":
            writer.skip(index)
            continue
        _turn_markers(writer, rules, index, speaker, previous_speaker)
        _message(writer, rules, index, message)
        previous_speaker = speaker
    if not rules.keeps_thinking:
        writer.drop_finished_reasoning()
    return writer.bill


def _settings(writer: BillWriter, rules: ClaudeRules) -> None:
    request = writer.request
    is_forced = request.tool_choice is not None and request.tool_choice.mode in ("required", "named")
    if request.conversation.tools:
        writer.overhead(rules.forced_tool_preamble if is_forced else rules.tool_preamble, "tool preamble")
        if is_forced:
            writer.overhead(FORCED_CALL, "start of the call")
    if request.tool_choice is not None and request.tool_choice.mode == "named":
        writer.text("template", None, " ".join(request.tool_choice.names))
    for index, function, detail in writer.shown_tools():
        shown = {
            "description": schemas.description(function),
            "name": function.get("name"),
            "parameters": as_object(function.get("parameters")),
        }
        writer.overhead(TOOL_MARKERS, "tool markers")
        writer.text("tool", index, as_text(shown))
        for example in schemas.listing(detail.examples):
            writer.overhead(rules.call, "example markers")
            _arguments(writer, rules, "tool", index, example)
    schema = request.conversation.schema
    if schema is not None and schema.schema is not None:
        writer.overhead(rules.schema_preamble, "schema preamble")
        writer.text("schema", None, as_text(schema.schema))
    # A model that must call a tool doesn't think first.
    if not is_forced:
        thinking = {"enabled": rules.thinking, "adaptive": rules.adaptive_thinking}
        writer.overhead(thinking.get(request.thinking.mode or "", 0), "thinking preamble")
    if as_object(request.body.get("output_config")).get("task_budget"):
        writer.overhead(TASK_BUDGET, "task budget")


def _speaker(message: Json) -> str:
    if message["role"] in SYSTEM_ROLES:
        return "system"
    return "assistant" if message["role"] == "assistant" else "user"


def _turn_markers(writer: BillWriter, rules: ClaudeRules, index: int, speaker: str, previous: str | None) -> None:
    """Neighbouring messages of one speaker are joined into one turn."""
    messages = writer.conversation.messages
    if speaker == previous:
        if "tool" not in (messages[index]["role"], messages[index - 1]["role"]):
            writer.overhead(1, "break between texts")
    elif speaker == "system":
        writer.overhead(rules.system, "system markers")
    elif speaker == "assistant":
        is_prefill = index == len(messages) - 1 and writer.conversation.continue_final_message
        if not is_prefill:
            writer.overhead(rules.exchange, "turn markers")
        if previous is None or (previous == "system" and index == 1):
            writer.overhead(OPENING_TURN, "opening turn")


def _message(writer: BillWriter, rules: ClaudeRules, index: int, message: Json) -> None:
    thinking = reasoning_of(message)
    if thinking and (rules.keeps_thinking or index > writer.last_question):
        writer.overhead(rules.thinking_markers, "thinking markers")
        writer.text("message", index, as_text(thinking))
        _list_summarized_thinking(writer, index)
    writer.content(index, image_markers=IMAGE_MARKERS, separator=1)
    if message["role"] == "tool" and any(part.get("type") == "image" for part in parts_of(message)):
        writer.overhead(IMAGE_RESULT, "result markers")
    calls = calls_of(message)
    if calls:
        writer.overhead(rules.call_round, "call markers")
    for call in calls:
        writer.overhead(rules.call, "call markers")
        writer.text("message", index, name_of(call))
        _arguments(writer, rules, "message", index, function_of(call).get("arguments"))
        if len(calls) > 1:
            # The results of calls made together each repeat the tool's name.
            writer.overhead(rules.parallel_result, "result markers")
            writer.text("message", index, name_of(call))


def _list_summarized_thinking(writer: BillWriter, index: int) -> None:
    """Claude is sent the whole of its thinking, which the signature holds encrypted, and shows a summary if long."""
    for path in writer.request.detail(index).blocks:
        block = as_object(value_at(writer.request.source, path))
        shown, signature = block.get("thinking"), block.get("signature")
        if shown and signature and len(str(signature)) > 2 * len(as_text(shown).encode()) + SIGNATURE_HEADER:
            why = "thinking of which the text is only a summary"
            writer.bill.uncounted.append(Uncounted(place_of(path), why, "reasoning", index))


def _arguments(writer: BillWriter, rules: ClaudeRules, kind: PartKind, index: int, arguments: object) -> None:
    named = arguments if isinstance(arguments, dict) else {"": arguments or ""}
    for name, value in named.items():
        writer.overhead(rules.argument, "argument markers")
        writer.text(kind, index, str(name))
        writer.text(kind, index, as_text(value))
