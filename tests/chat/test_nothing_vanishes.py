"""Whatever a request says is in the prompt or listed, for a template and for each vendor's rules."""

import base64

import pytest

from explorer.chat.hosted import HostedModel
from tests.support.chats import AGENT, assistant, user

WORD = "zebra"
SCHEMA = {"type": "object", "properties": {WORD: {"type": "string"}}}
ATTACHED = {"inlineData": {"mimeType": "text/plain", "data": base64.b64encode(WORD.encode()).decode()}}
REQUESTS = {
    "plan": [user("a"), assistant("b") | {"tool_plan": WORD}],
    "responses": [user("a"), assistant("b") | {"tool_responses": [{"response": WORD}]}],
    "call as text": [user("a"), assistant("b") | {"function_call": WORD}],
    "format as text": {"messages": [user("a")], "response_format": WORD},
    "parameters as text": {"messages": [user("a")], "tools": [{"name": "f", "parameters": WORD}]},
    "Cohere's tool": {"messages": [user("a")], "tools": [{"name": "f", "parameter_definitions": {WORD: {}}}]},
    "beside the request": {"request": {"messages": [user("a")]}, "system": WORD},
    "attached": {"contents": [{"functionResponse": {"name": "f", "response": {"a": 1}, "parts": [ATTACHED]}}]},
}


@pytest.fixture
def chat(tiny_bpe, monkeypatch):
    monkeypatch.setattr(HostedModel, "uses", lambda *_: True)
    return tiny_bpe.chat


@pytest.mark.parametrize("rules", [AGENT, "gpt-4o", "claude-sonnet-4-5", "gemini-2.5-flash"], ids=range(4))
@pytest.mark.parametrize("name", REQUESTS)
def test_a_text_is_either_counted_or_listed(chat, name, rules):
    prompt = chat(REQUESTS[name], **{"template" if rules is AGENT else "model": rules})
    assert (WORD in prompt.text) != prompt.is_lower_bound


def test_a_key_that_the_template_reads_is_counted(chat):
    prompt = chat(REQUESTS["plan"], template="{% for m in messages %}{{ m.content }}{{ m.tool_plan }}{% endfor %}")
    assert (prompt.text, prompt.uncounted) == (f"ab{WORD}", [])


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "gemini-2.5-flash"])
@pytest.mark.parametrize("key", ["reasoning", "thinking"])
def test_reasoning_is_counted_under_any_name(chat, model, key):
    assert WORD in chat([user("a"), assistant("b") | {key: WORD}], model=model).text


def test_openai_is_shown_parameters_that_are_a_union(chat):
    assert WORD in chat([user("a")], tools=[{"name": "f", "parameters": {"anyOf": [SCHEMA]}}], model="gpt-4o").text


def test_ollamas_num_ctx_is_the_window(chat):
    assert chat({"messages": [user("a")], "options": {"num_ctx": 2}}).fits is False
