import copy
import json
import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from explorer import ExplorerError
from explorer.chat import fit
from explorer.chat.hosted import HostedModel
from explorer.chat.requests import read_examples
from explorer.reports.chat import fit_blocks
from tests.support.chats import AGENT, agent_request, assistant, calling, result, system, user
from tests.support.sdk_types import conforms, request_type
from tests.support.vendor_requests import STEPS, WRITERS, vendor_request

TURNS = st.lists(st.lists(st.sampled_from(STEPS), max_size=3), min_size=1, max_size=4)


@pytest.fixture
def chat(tiny_bpe):
    return lambda given, **options: tiny_bpe.chat(given, **{"template": AGENT} | options)


@pytest.fixture(scope="module", autouse=True)
def any_vocabulary_serves_a_hosted_model():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(HostedModel, "uses", lambda *_: True)
        yield


def mentions(request):
    return Counter(re.findall(r"call_\d{4}|SUMMARY|Be brief", json.dumps(request)))


@pytest.mark.parametrize("shape", WRITERS)
@settings(max_examples=20)
@given(TURNS, st.floats(0.2, 1), st.sampled_from([None, 0, 20]), st.sampled_from([None, "gpt-4o", "gemini-2.5-flash"]))
def test_a_fitted_request_is_valid_pairs_every_call_and_fits_afresh(tiny_bpe, shape, turns, share, reserve, model):
    options = {"assume": 30} | ({"model": model} if model else {"template": AGENT})
    request = vendor_request(shape, turns)
    original = copy.deepcopy(request)
    window = int(len(tiny_bpe.chat(request, **options)) * share) + 64
    fitted = fit(tiny_bpe.chat(request, context_window=window, reserve=reserve, **options))

    assert request == original
    assert conforms(fitted.request, request_type(shape))
    before, after = mentions(request), mentions(fitted.request)
    assert all(after[name] == before[name] or (name.startswith("call") and not after[name]) for name in before)
    assert f"Question {len(turns) - 1}?" in json.dumps(fitted.request)
    afresh = tiny_bpe.chat(fitted.request, context_window=window, **options)
    assert (len(afresh), afresh.reserve, afresh.fits) == (len(fitted.prompt), fitted.prompt.reserve, fitted.fits)
    assert next(m["role"] for m in afresh.conversation.messages if m["role"] != "system") == "user"
    if not fitted.fits:
        assert not fit(afresh).dropped


def test_the_check_against_an_sdks_types_can_fail():
    request = vendor_request("anthropic-beta", [["call"]])
    assert not conforms(request | {"messages": [result("c", "Cold")]}, request_type("anthropic-beta"))
    assert not conforms({"messages": []}, request_type("anthropic-beta"))


@pytest.mark.parametrize("shape", WRITERS)
def test_an_agents_run_is_shortened_though_its_results_come_with_text(chat, shape):
    request = vendor_request(shape, [["call and note"] * 5])
    fitted = fit(chat(request, assume=0), max_tokens=1)
    assert json.dumps(fitted.request).count("Oslo") == 1
    assert not {f"call_{number:04}" for number in range(4)} & set(mentions(fitted.request))


def test_a_lower_bound_is_refused_until_a_size_is_assumed(chat):
    request = vendor_request("responses", [[], ["stored file"], []])
    with pytest.raises(ExplorerError, match=r"input\[4\]\.output\[0\].*assume"):
        fit(chat(request, context_window=100_000))
    assert fit(chat(request, context_window=100_000, assume=10)).dropped == []
    assert "file-1" not in json.dumps(fit(chat(request, context_window=100_000, assume=100_000)).request)


def test_a_reserve_within_the_thinking_budget_is_refused(chat):
    request = {"max_tokens": 4000, "thinking": {"type": "enabled", "budget_tokens": 2000}, "messages": [user("Q")]}
    assert fit(chat(request, context_window=3000, reserve=2500)).request["max_tokens"] == 2500
    with pytest.raises(ExplorerError, match="thinking budget of 2,000"):
        fit(chat(request, context_window=3000, reserve=1000))


def test_settings_given_beside_the_request_still_apply(chat):
    prompt = chat([user("Old " * 9), assistant("A"), user("Q")], tools=[{"name": "now"}], enable_thinking=False)
    text = fit(prompt, max_tokens=len(prompt) - 1).prompt.text
    assert "Old" not in text and '"now"' in text and "<think></think>" in text


def test_a_preference_record_loses_a_turn_from_both_of_its_conversations(chat):
    start = [user("Old"), assistant("A"), user("Q")]
    record = {"chosen": [*start, assistant("Good")], "rejected": [*start, assistant("Bad")], "score": 9}
    fitted = fit(chat(read_examples(record)[0]), max_tokens=1)
    assert fitted.request == record | {"chosen": record["chosen"][2:], "rejected": record["rejected"][2:]}


def test_an_image_in_a_column_goes_with_its_message(chat):
    question = user([{"type": "image"}, {"type": "text", "text": "Q"}])
    record = {"messages": [question, assistant("A"), question], "images": ["old.png", "new.png"]}
    assert fit(chat(record, assume=0), max_tokens=1).request == {"messages": [question], "images": ["new.png"]}


def test_fit_drops_no_more_than_it_must(chat):
    given = agent_request(tools=3, turns=12)
    fitted = fit(chat(given, context_window=5000, reserve=500))
    assert fitted.fits and len(fitted.prompt) <= 4500
    assert fitted.dropped == list(range(1, len(fitted.dropped) + 1))
    messages = given["messages"]
    assert messages[len(fitted.dropped) + 1]["role"] == "user"
    last_dropped = max(index for index in fitted.dropped if messages[index]["role"] == "user")
    assert len(chat(given | {"messages": messages[:1] + messages[last_dropped:]})) > 4500


def test_fit_keeps_an_agents_question_and_last_call_and_says_when_that_is_too_much(chat):
    steps = [message for n in "123" for message in (calling(n), result(n, "x" * 50))]
    fitted = fit(chat([system("S"), user("Q"), *steps], context_window=5))
    assert fitted.request == [system("S"), user("Q"), *steps[4:]]
    assert not fitted.fits and fitted.prompt.warnings[0].code == "over-budget"


def test_fit_names_the_reserve_when_that_is_what_fills_the_window(chat):
    fitted = fit(chat({"messages": [user("Q")], "max_tokens": 8192}, context_window=8192))
    assert "and the reply 8,192. Shorten them, or reserve less." in fit_blocks(fitted)[0].text


def test_fit_never_separates_a_call_from_a_late_result(chat):
    messages = [user("An old question."), calling("c"), user("Well?"), result("c", "Warm"), assistant("A"), user("Q")]
    prompt = chat(messages)
    assert fit(prompt, max_tokens=len(prompt) - 1).request == [user("Q")]


def test_an_agent_keeps_its_task_though_its_screenshots_come_as_the_users(chat):
    screenshot = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}]}
    call = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "look", "arguments": "{}"}}]}
    step = [call, result("c", "Done"), screenshot]
    assert fit(chat([user("Book it"), *step * 3], assume=9), max_tokens=1).request == [user("Book it"), *step]


def test_claudes_turn_still_opens_with_its_thinking(chat):
    def step(name, *blocks):
        use = {"type": "tool_use", "id": name, "name": "look", "input": {}}
        return [assistant([*blocks, use]), user([{"type": "tool_result", "tool_use_id": name, "content": "Done"}])]

    first = step("a", {"type": "thinking", "thinking": "Look first.", "signature": "c2ln"})
    fitted = fit(chat([user("Book it"), *first, *step("b"), *step("c")]), max_tokens=1)
    assert fitted.request == [user("Book it"), *first, *step("c")]
