"""How each vendor lays a request out. The sizes of the overheads are checked against real bills elsewhere."""

import base64
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from explorer import ExplorerError
from explorer.chat.hosted import find_model
from explorer.chat.requests import read_request
from tests.support.chats import assistant, calling, result, system, tool, user

MODELS = ["gpt-4o", "gpt-5", "claude-sonnet-4-5", "gemini-2.0-flash", "gemini-2.5-flash", "gemini-3-flash-preview"]
STOP = {"properties": {"town": {"type": "string", "description": "Where to halt"}}, "required": ["town"]}
TRIP = {
    "type": "object",
    "properties": {"stops": {"type": "array", "items": {"$ref": "#/$defs/Stop"}}, "mode": {"enum": ["rail", "sea"]}},
    "required": ["stops"],
    "$defs": {"Stop": STOP},
}


def bill(model, request):
    return find_model(model).count(read_request(request))


def text(model, request, kind=None):
    return "".join(item.text for item in bill(model, request).items if kind in (None, item.kind))


def overhead(model, request, label=None):
    return sum(item.overhead for item in bill(model, request).items if label in (None, item.label))


def with_tool(parameters):
    function = {"name": "plan", "description": "Plan a trip.", "parameters": parameters}
    return {"messages": [user("Go")], "tools": [{"type": "function", "function": function}]}


def claude(*messages, **settings):
    return {"model": "claude-sonnet-4-5", "max_tokens": 10, "messages": list(messages), **settings}


def picture(width, height):
    Image.new("L", (width, height)).save(data := io.BytesIO(), "PNG")
    url = "data:image/png;base64," + base64.b64encode(data.getvalue()).decode()
    return {"type": "image_url", "image_url": {"url": url}}


@pytest.mark.parametrize(("model", "reply"), [("gpt-4o", 3), ("o3", 2), ("gpt-5", 2)])
def test_plain_messages_follow_openais_cookbook(model, reply):
    messages = [system("Be brief."), user("Hi") | {"name": "ada"}]
    assert (text(model, messages), overhead(model, messages)) == ("Be brief.adaHi", 2 * 4 + 1 + reply)


def test_openai_is_shown_nested_types_in_full():
    assert text("gpt-4o", with_tool(TRIP), "tool") == (
        '// Plan a trip.\ntype plan = (_: { stops: {\n// Where to halt\ntown: string,\n}[], mode?: "rail" | "sea" })'
        " => any;\n\n"
    )


def test_gemini_2_5_is_shown_python():
    shown = text("gemini-2.5-pro", with_tool(TRIP), "tool")
    assert "class PlanStops:" in shown and "    town: Where to halt\n" in shown
    assert "    stops: list[PlanStops],\n    mode: Literal['rail', 'sea'] | None = None,\n) -> dict:" in shown


def test_gemini_3_is_shown_a_declaration():
    shown = text("gemini-3-pro-preview", {"messages": [user("Hi")], "tools": [tool()]}, "tool")
    assert shown.replace("＂", "'") == (
        "declaration:look_up{description:'Facts about a city.',"
        "parameters:{properties:{city:{type:'STRING'}},required:['city'],type:'OBJECT'}}"
    )


@pytest.mark.parametrize("model", MODELS)
def test_every_text_of_an_agents_turn_is_counted(model):
    request = with_tool(TRIP)
    request["messages"] = [system("Rules"), user("Question"), calling("c1", "plan", city="Oslo"), result("c1", "Snow")]
    shown = text(model, request)
    assert [word for word in ("Rules", "Question", "Oslo", "Snow", "Where to halt", "rail") if word not in shown] == []


def test_a_response_schema_is_shown_to_openai_without_its_constraints():
    schema = {"properties": {"required": {"type": "string"}}, "required": ["required"], "additionalProperties": False}
    response_format = {"type": "json_schema", "json_schema": {"name": "form", "schema": schema}}
    request = {"messages": [user("Hi")], "response_format": response_format}
    assert text("gpt-4o", request, "schema") == '## form\n\n{"properties":{"required":{"type":"string"}}}'
    assert "additionalProperties" in text("claude-sonnet-4-5", request, "schema")
    assert text("gemini-2.5-flash", request, "schema") == ""


def test_gpt_5s_tools_cost_more_through_chat_completions():
    responses = {"input": [user("Hi")], "tools": [{"type": "function", **tool()["function"]}]}
    assert overhead("gpt-5", {"messages": [user("Hi")], "tools": [tool()]}) - overhead("gpt-5", responses) == 82


@pytest.mark.parametrize(
    ("model", "choice", "preamble"),
    [("claude-sonnet-4-5", "auto", 496), ("claude-sonnet-4-5", "any", 588), ("claude-opus-4-8", "none", 290)],
)
def test_claudes_tool_preamble_depends_on_the_model_and_the_choice(model, choice, preamble):
    request = claude(user("Hi"), tools=[{"name": "f", "input_schema": {}}], tool_choice={"type": choice})
    assert overhead(model, request, "tool preamble") == preamble


def test_a_deferred_tool_costs_nothing_and_is_noted():
    tools = [{"name": "near", "input_schema": {}}, {"name": "far", "input_schema": {}, "defer_loading": True}]
    found = bill("claude-sonnet-4-5", claude(user("Hi"), tools=tools))
    assert [item.index for item in found.items if item.kind == "tool"] == [0]
    assert "1 deferred tool" in found.notes[-1]


def thought(signature="c2ln"):
    return assistant([{"type": "thinking", "thinking": "Hmm", "signature": signature}, {"type": "text", "text": "A"}])


@pytest.mark.parametrize(("model", "is_kept"), [("claude-sonnet-4-5", False), ("claude-opus-4-5", True)])
def test_only_later_claudes_keep_the_thinking_of_finished_turns(model, is_kept):
    assert ("Hmm" in text(model, claude(user("Q"), thought(), user("Q")))) == is_kept


def test_thinking_that_is_only_summarized_is_uncounted():
    assert bill("claude-opus-4-5", claude(user("Q"), thought(), user("Q"))).uncounted == []
    (item,) = bill("claude-opus-4-5", claude(user("Q"), thought("c2ln" * 1000), user("Q"))).uncounted
    assert item.place == "messages[1].content[0]"


def test_claude_reads_nothing_before_a_compaction():
    summary = assistant([{"type": "compaction", "content": "Summary"}])
    assert text("claude-opus-4-6", claude(user("Old"), summary, user("New"), system="Rules")) == "RulesSummaryNew"


def test_encrypted_reasoning_is_free_once_its_turn_is_over():
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"}
    assert len(bill("gpt-5", {"input": [user("Q"), reasoning, assistant("A"), user("Q")]}).free) == 1
    assert bill("gpt-5", {"input": [user("Q"), reasoning, assistant("A")]}).free == []


def test_images_are_numbered_with_those_that_have_no_size():
    behind_url = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    items = bill("gpt-4o", [user([behind_url, picture(600, 100)])]).items
    assert [(item.index, item.overhead) for item in items if item.kind == "image"] == [(1, 85 + 2 * 170)]


def test_an_image_is_uncounted_for_a_model_that_takes_none():
    (item,) = bill("o3-mini", [user([picture(10, 10)])]).uncounted
    assert item.why == "o3-mini takes no images"


@pytest.mark.parametrize("model", MODELS)
def test_a_schema_may_refer_to_itself(model):
    node = {"properties": {"branches": {"type": "array", "items": {"$ref": "#/$defs/Node"}}}}
    assert "branches" in text(model, with_tool({"$ref": "#/$defs/Node", "$defs": {"Node": node}}))


@pytest.mark.parametrize(("members", "depth", "message"), [("ab", 40, "references written out"), ("a", 2000, "deeply")])
def test_references_that_stand_for_too_much_are_refused(members, depth, message):
    levels = {str(n): {"properties": {name: {"$ref": f"#/$defs/{n + 1}"} for name in members}} for n in range(depth)}
    with pytest.raises(ExplorerError, match=message):
        bill("gpt-4o", with_tool({"$ref": "#/$defs/0", "$defs": levels}))


keywords = st.sampled_from(
    [
        "type",
        "properties",
        "items",
        "required",
        "enum",
        "anyOf",
        "allOf",
        "$ref",
        "description",
        "default",
        "const",
        "a",
    ]
)
leaves = st.sampled_from([None, True, 1, "", "#", "object", "array", "string"])
malformed = st.recursive(leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keywords, inner))


@given(parameters=st.dictionaries(keywords, malformed))
def test_a_malformed_schema_is_still_counted(parameters):
    assert all("plan" in text(model, with_tool(parameters), "tool") for model in MODELS)
