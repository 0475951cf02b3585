import subprocess
import sys
from dataclasses import replace

import pytest

from explorer import ExplorerError
from explorer.chat.hosted import choose_model, families, find_model
from explorer.chat.hosted import model as hosted_model
from explorer.chat.requests import read_request
from explorer.core.info import NativeChat
from tests.support.chats import user


@pytest.fixture
def o200k(tiny_bpe, monkeypatch):
    """Makes tokenizers that pass for o200k."""
    monkeypatch.setitem(hosted_model.PROBE_IDS, "o200k_base", tiny_bpe.engine.encode(hosted_model.PROBE).tolist())

    def make(loaded_as="o200k_base"):
        info = replace(tiny_bpe.info, chat_templates={}, native_chat=NativeChat("openai", loaded_as))
        return replace(tiny_bpe, info=info)

    return make


def test_the_model_is_the_one_given_or_loaded_or_requested(o200k):
    assert choose_model(o200k("gpt-5"), "o3", "gpt-4.1").name == "o3"
    assert choose_model(o200k("gpt-5"), None, "gpt-4.1").name == "gpt-5"
    assert choose_model(o200k(), None, "gpt-4.1").name == "gpt-4.1"


def test_a_template_comes_before_the_requests_model(o200k, tiny_bpe):
    assert choose_model(tiny_bpe, None, "gpt-4.1") is None
    assert choose_model(tiny_bpe, "gpt-4.1", None).name == "gpt-4.1"


def test_an_encoding_alone_has_rules_but_no_window_or_price(o200k):
    model = choose_model(o200k(), None, "gemini-2.5-flash")
    assert (model.name, model.context_window, model.price(1000)) == ("gpt-4o", None, None)


@pytest.mark.parametrize(
    ("name", "message"),
    [("llama-3", "not a hosted model"), ("gpt-4", "Open gpt-4 instead"), ("claude-opus-5", "not the vocabulary")],
)
def test_a_model_that_cannot_count_with_this_tokenizer_is_refused(o200k, name, message):
    with pytest.raises(ExplorerError, match=message):
        choose_model(o200k(), name, None)


@pytest.mark.parametrize(
    ("newer", "latest", "table"),
    [
        ("gpt-9", "gpt-6-astra", families.OPENAI),
        ("gpt-5.9", "gpt-5.6", families.OPENAI),
        ("claude-opus-9", "claude-opus-5", families.ANTHROPIC),
        ("gemini-9-pro", "gemini-3-pro", families.GOOGLE),
    ],
)
def test_a_newer_model_takes_the_latest_rules_and_says_so(newer, latest, table):
    newer, latest, request = find_model(newer), find_model(latest), read_request([user("Hi")])
    assert families.rules_for(newer.parsed, table) == families.rules_for(latest.parsed, table)
    assert "takes the latest" in newer.count(request).notes[1]
    assert ["estimate" in note for note in latest.count(request).notes] == [True]


def test_prices_follow_the_prompts_size():
    from genai_prices import Usage, calc_price

    model = find_model("claude-sonnet-4-5")
    for size in (1_000, 300_000):
        expected = calc_price(Usage(input_tokens=size, output_tokens=500), model.name, provider_id="anthropic")
        assert model.price(size, 500) == (float(expected.input_price), float(expected.output_price))


def test_a_fine_tuned_model_has_its_base_models_window():
    assert find_model("ft:gpt-4o-2024-08-06:org::id").context_window == find_model("gpt-4o").context_window == 128_000


def test_an_unlisted_model_has_no_window_or_price():
    assert (find_model("gpt-9").context_window, find_model("gpt-9").price(1000)) == (None, None)


def test_prices_are_imported_only_when_asked_for():
    code = "import sys, explorer.chat.hosted as h; h.find_model('gpt-5'); sys.exit('genai_prices' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_prompt_adds_up_the_bill_and_prices_it(o200k):
    tokenizer = o200k()
    prompt = tokenizer.chat({"model": "gpt-4o", "messages": [user("the fox")], "max_tokens": 100})
    assert len(prompt) == sum(part.token_count for part in prompt.parts) == tokenizer.count("the fox") + 4 + 3
    assert (prompt.cost(), prompt.reply_cost()) == find_model("gpt-4o").price(len(prompt), 100)
    assert (prompt.context_window, prompt.cost(1e6)) == (128_000, len(prompt))
