import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import explorer
from explorer import ExplorerError
from explorer.chat import fit
from explorer.chat.requests import read_request
from tests.support.chats import AGENT, assistant, calling, result, system, tool, user

FUNCTION = tool()["function"]
NAMED = {"name": FUNCTION["name"], "description": FUNCTION["description"]}
OLD = "An old question. " * 9
MESSAGES = [user(OLD), calling("c", city="東京"), result("c", "Warm"), assistant("A"), user("Q")]
SHAPES = {
    "messages": {"messages": [system("S"), *MESSAGES], "tools": [tool()], "temperature": 0},
    "batch": {"custom_id": "1", "body": {"messages": [system("S"), *MESSAGES], "functions": [FUNCTION]}},
    "responses": {
        "instructions": "S",
        "input": [
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": OLD}]},
            {"type": "reasoning", "summary": []},
            {"type": "function_call", "call_id": "c", "name": "look_up", "arguments": '{"city":"\\u6771京"}'},
            {"type": "function_call_output", "call_id": "c", "output": "Warm"},
            assistant([{"type": "output_text", "text": "A"}]),
            user("Q"),
        ],
        "tools": [{"type": "function", **FUNCTION}],
    },
    "anthropic": {
        "system": [{"type": "text", "text": "S", "cache_control": {"type": "ephemeral"}}],
        "messages": [
            user(OLD),
            assistant([{"type": "tool_use", "id": "c", "name": "look_up", "input": {"city": "東京"}}]),
            user([{"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "Warm"}]}]),
            assistant("A"),
            user("Q"),
        ],
        "tools": [NAMED | {"input_schema": FUNCTION["parameters"]}],
    },
    "sharegpt": {
        "system": "S",
        "conversations": [
            {"from": "human", "value": OLD},
            {"from": "function_call", "value": '{"name": "look_up", "arguments": {"city": "東京"}}'},
            {"from": "observation", "value": "Warm"},
            {"from": "gpt", "value": "A"},
            {"from": "Human", "value": "Q"},
        ],
        "tools": json.dumps([tool()]),
    },
}


@pytest.fixture
def chat(tiny_bpe):
    return lambda given, **options: tiny_bpe.chat(given, **{"template": AGENT} | options)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_prompt_and_is_fitted_in_its_own(chat, shape):
    given = copy.deepcopy(SHAPES[shape])
    prompt = chat(given)
    assert prompt.text == chat(SHAPES["messages"]).text == chat("\ufeff" + json.dumps(given) + "\r\n").text
    fitted = fit(prompt, max_tokens=len(prompt) - 1)
    assert chat(fitted.request).text == fitted.prompt.text == chat([system("S"), user("Q")], tools=[tool()]).text
    assert fitted.request.keys() == given.keys()
    assert given == SHAPES[shape]


@pytest.mark.parametrize(
    "message",
    [
        {"from": "gpt", "text": "A"},
        {"from": "gpt ", "content": "A"},
        {"role": "assistant", "value": "A"},
        {"role": "assistant", "Content": "A"},
        {"role": "assistant", "parts": [{"text": "A"}]},
        assistant(None, refusal="A"),
        assistant("A", text="not this"),
    ],
)
def test_a_messages_text_is_found_under_its_usual_keys(chat, message):
    assert chat([user("Q"), message]).text == chat([user("Q"), assistant("A")]).text


def test_a_sharegpt_reply_of_weight_0_is_not_learned(chat):
    turns = [{"from": "human", "value": "Q"}, {"from": "gpt", "value": "A", "weight": 0.0}]
    assert not chat({"conversations": turns}).assistant_mask.any()


def test_an_empty_reasoning_field_does_not_hide_a_filled_one(chat):
    assert "<think>T</think>A" in chat([user("Q"), assistant("A", reasoning_content="", reasoning="T")]).text


def test_a_custom_tool_call_keeps_its_name_and_input(chat):
    call = {"id": "c", "type": "custom", "custom": {"name": "sh", "input": "ls"}}
    assert '{"name": "sh", "arguments": "ls"}' in chat([user("Q"), assistant(None, tool_calls=[call])]).text


def test_a_hosted_search_is_part_of_its_reply(chat):
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "T"}]}
    items = [user("Q"), thought, {"type": "web_search_call"}, {"type": "reasoning", "summary": []}, assistant("A")]
    assert chat({"input": items}).text == chat([user("Q"), assistant("A", reasoning_content="T")]).text


def test_a_responses_request_sets_its_effort_and_says_what_the_server_holds(chat):
    request = {"input": "Q", "reasoning": {"effort": "high"}}
    assert chat(request, template="{{ reasoning_effort }}").text == "high"
    assert not chat(request).notes
    assert read_request(request | {"previous_response_id": "resp_1"}).uncounted[0].place == "previous_response_id"


@pytest.mark.parametrize(("given", "reserve"), [(20, 20), (20.0, 20), ("20", 20), (-1, 0), (True, 0), (None, 0)])
def test_the_reserve_is_the_requests_own(chat, given, reserve):
    assert chat({"messages": [user("Q")], "max_tokens": given}).reserve == reserve


def test_a_tool_gets_an_empty_description_and_parameters_only_if_the_template_needs_them(chat):
    tools = [{"type": "function", "function": {"name": "now"}}]
    strict = "{% for t in tools %}{{ t.function.name + t.function.description + t.function.parameters.type }}"
    assert chat([user("Q")], tools=tools, template=strict + "{% endfor %}").text == "nowobject"
    assert json.dumps(tools[0]) in chat([user("Q")], tools=tools).text
    assert "description" not in chat([{"name": "now", "description": None, "inputSchema": {}}]).text


def test_an_mcp_tool_list_is_tools(chat):
    listed = {"jsonrpc": "2.0", "result": {"tools": [NAMED | {"inputSchema": FUNCTION["parameters"]}]}}
    assert chat({"messages": [user("")], "tools": listed}).text == chat(listed).text
    assert chat(listed).text == chat([user("")], tools=listed).text == chat([user("")], tools=[tool()]).text


@pytest.mark.parametrize("expression", ["'' + f.arguments", "f.arguments", "f.arguments | tojson"])
@pytest.mark.parametrize("arguments", [{"city": "東京"}, '{"city":"\\u6771\\u4eac"}'])
def test_arguments_take_the_form_that_the_template_expects(chat, expression, arguments):
    template = "{% for m in messages %}{% for c in m.tool_calls %}{% set f = c.function %}"
    template += "{{ " + expression + " }}{% endfor %}{% endfor %}"
    call = {"type": "function", "function": {"name": "f", "arguments": arguments}}
    assert chat([user("Q"), assistant(None, tool_calls=[call])], template=template).text == '{"city": "東京"}'


def test_a_tools_rows_are_data_and_an_unknown_role_is_kept(chat):
    text = chat([{"role": "Narrator", "content": "Q"}, {"role": "Tool", "content": [{"type": "hotel"}]}]).text
    assert "Narrator\nQ" in text and 'tool\n[{"type": "hotel"}]' in text


def test_parts_are_joined_only_for_a_template_that_cannot_read_them(chat):
    parts = [user([{"type": "text", "text": "a"}, {"type": "image_url"}, {"type": "text", "text": "b"}])]
    assert chat(parts, template="{{ messages[0].content }}").text == "a\nb"
    assert (
        chat(parts, template="{% for p in messages[0].content %}{{ p.text or p.type }}{% endfor %}").text == "aimageb"
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ('[\n{"role": "user",}]', "line 2, column 1[67]"),
        ([], "empty"),
        ({"prompt": "Hi"}, "no messages"),
        ({"instruction": "Add", "input": "1 1", "output": "2"}, "instruction record"),
        pytest.param([user("")] * 20_001, "20,000", id="too many"),
        (["Hi"], "Item 0"),
        ([{"content": "Hi"}], "no role"),
        ({"messages": [user("Hi")], "tools": [1]}, "tools must be a list"),
        ("[" * 200 + "]" * 200, "nesting"),
        ([user("\ud800")], "surrogate"),
    ],
)
def test_a_bad_request_is_named(chat, given, message):
    with pytest.raises(ExplorerError, match=message):
        chat(given)


KEYS = "role content type text tool_calls function name arguments id tool_call_id from value input tools messages"
KEYS += " system documents parameters properties summary reasoning_content function_call chat_template_kwargs body"
WORDS = "user assistant tool system text tool_use tool_result function_call reasoning thinking function {} x"
VALUES = st.recursive(
    st.sampled_from([None, 1, True, "", *WORDS.split()]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3),
    max_leaves=6,
)
FIELDS = st.dictionaries(st.sampled_from(KEYS.split()), VALUES, max_size=2)
ODD_MESSAGES = st.lists(st.builds(dict.__or__, st.sampled_from(MESSAGES), FIELDS), min_size=1, max_size=4)


@settings(max_examples=150)
@given(ODD_MESSAGES, FIELDS, st.booleans())
def test_any_json_gives_a_prompt_or_a_message(tiny_bpe, tekken, messages, more, is_native):
    try:
        request = read_request({"messages": messages} | more)
        prompt = tekken.chat(request) if is_native else tiny_bpe.chat(request, template=AGENT)
        assert all(warning.message for warning in prompt.warnings + fit(prompt, max_tokens=5).prompt.warnings)
    except ExplorerError:
        return
    assert sum(part.token_count for part in prompt.parts) == len(prompt.ids)


@pytest.fixture(scope="module")
def tekken():
    return explorer.load("mistral-tekken")
