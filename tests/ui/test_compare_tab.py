import json

import pytest

import explorer
from explorer.manager import Manager
from explorer.ui.app import launch
from explorer.ui.tabs.compare import two_texts, two_tokenizers
from tests.support.browser import free_port
from tests.support.typist import Typist, words

pytest.importorskip("ctok")
CLAUDE = "claude-sonnet-4-5"


@pytest.fixture(scope="module")
def url():
    server = launch(Manager(), host="127.0.0.1", port=free_port())
    yield server.url
    server.close()


def number(typist, element_id):
    (element,) = typist.elements(lambda given: given.get("id") == element_id)
    return int(words(element).replace(",", ""))


@pytest.mark.parametrize("longest_at_once", [0, 1000])
def test_claude_is_compared_at_once_or_as_a_job(url, monkeypatch, longest_at_once):
    monkeypatch.setattr("explorer.ui.tabs.tokenizing.SLOW_TEXT", longest_at_once)
    text = "A naïve strawberry 🦊"
    typist = Typist(url).send(tab="compare", compare_b=CLAUDE, text=text)
    typist.send([two_tokenizers.step, 1], tab="compare", compare_mode="ids")
    assert (typist.errors, number(typist, "count-b")) == ("", explorer.load(CLAUDE).count(text))


def test_two_requests_for_claude_are_counted_as_it_bills_them(url):
    old = [{"role": "user", "content": "Hello"}]
    new = [*old, {"role": "assistant", "content": "Hi"}, {"role": "user", "content": "Bye"}]
    fields = {"compare_question": "texts", "compare_old": json.dumps(old), "compare_new": json.dumps(new)}
    typist = Typist(url).send(tab="compare", tokenizer=CLAUDE, **fields).send([two_texts.step, 1], tab="compare")
    assert (typist.errors, number(typist, "count-new")) == ("", len(explorer.load(CLAUDE).chat(new)))


@pytest.mark.parametrize("tab", ["compare", "vocabulary"])
def test_what_needs_ids_refuses_claude_by_name(url, tab):
    typist = Typist(url).send(tab=tab, tokenizer=CLAUDE, compare_question="conversion")
    assert f"{CLAUDE} has no token ids" in words(typist.answer["trees"][tab]["tree"])
