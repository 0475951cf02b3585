import json
from dataclasses import replace

import pytest
import regex

import explorer
from explorer import ExplorerError
from explorer.analysis.extend import extend
from explorer.analysis.health import health
from explorer.analysis.search import details, search
from explorer.analysis.search.catalog import catalog, length_counts, script_counts
from explorer.core import limits
from explorer.core.vocabulary import spell_bytes
from tests.support import tiny

WORDS = [" The", " the", "the", "then", "other", "né", " नम", "१२", "中文", "日の", "aж", "🙂", ";\n", "a" * 40 + "!"]


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    spec = tiny.byte_bpe([spell_bytes(word.encode()) for word in WORDS])
    return explorer.load(tiny.write_folder(tmp_path_factory.mktemp("vocabulary"), spec))


def texts(tokenizer, *query, **options):
    return catalog(tokenizer.engine).texts.take(search(tokenizer, *query, **options)).to_pylist()


def test_text_is_found_in_either_case_and_the_closest_comes_first(tokenizer):
    assert texts(tokenizer, "the") == ["the", " The", " the", "then", "othe", "other"]
    assert texts(tokenizer, "NÉ") == ["né"]


@pytest.mark.parametrize("pattern", ["^;$", "^(?=;).$", "^[];$]$(?<=;)"])
def test_a_dollar_is_a_tokens_very_end_in_either_engine(tokenizer, pattern):
    assert [tokenizer.decode([found]) for found in search(tokenizer, pattern, by="regex")] == [";"]


def test_a_spelling_finds_its_token(tokenizer, tiny_wordpiece, tiny_fallback):
    assert texts(tokenizer, "Ġthe") == [" the"]
    assert texts(tiny_wordpiece, "##es") == ["es"]
    assert texts(tiny_fallback, "<0x0A>") == ["\n"]


@pytest.mark.parametrize(
    "pattern",
    [
        r"^\d+$",
        r"^ ?\w{2,}$",
        r"\W",
        r"[^\w\s]",
        r"[\S]e",
        r"\bné\b",
        r"(.)\1",
        "(?<! )the",
        r"\p{Han}",
        "^a{,2}$",
        "a$",
    ],
)
def test_an_expression_means_what_it_does_in_python(tokenizer, pattern):
    expected = [text for text in texts(tokenizer) if regex.search(pattern.replace("$", r"\Z"), text)]
    assert expected and texts(tokenizer, pattern, by="regex") == expected


def test_a_slow_expression_is_stopped_and_the_next_search_works(tokenizer, monkeypatch):
    assert texts(tokenizer, r"^(a|aa|a+)+\?$", by="regex") == []
    monkeypatch.setattr(limits, "SEARCH_TIME", replace(limits.SEARCH_TIME, value=1))
    with pytest.raises(ExplorerError, match="running time"):
        search(tokenizer, r"^(a|a|aa)+\1\d", by="regex")
    assert texts(tokenizer, "(?<=o)ther", by="regex") == ["other"]


def test_ids_and_filters(tokenizer):
    assert search(tokenizer, "[7, 3 - 5, 99999999]", by="id").tolist() == [3, 4, 5, 7]
    assert search(tokenizer, "1,106", by="id").tolist() == [1, 106]
    assert texts(tokenizer, kind="special") == ["<s>", "<|im_start|>", "<|im_end|>"]
    assert texts(tokenizer, script="devanagari", min_length=2) == [" न", " नम", "१२"]
    assert texts(tokenizer, script="Kana") == ["日の"]
    assert texts(tokenizer, script="Mixed") == ["aж"]
    assert texts(tokenizer, script="Emoji", max_length=1) == ["🙂"]
    assert texts(tokenizer, order="longest")[0] == WORDS[-1]


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        ("(", {"by": "regex"}, "not a regular expression"),
        ("x", {"by": "id"}, "not an id"),
        ("", {"script": "Elvish"}, "Choose one of"),
        ("\ud800", {}, "surrogate"),
        ("a" * 1001, {}, "limit"),
    ],
)
def test_a_bad_search_is_refused(tokenizer, query, options, message):
    with pytest.raises(ExplorerError, match=message):
        search(tokenizer, query, **options)


def test_the_counts_cover_every_token(any_tiny):
    engine = any_tiny.engine
    assert sum(script_counts(engine).values()) == sum(length_counts(engine).values()) == any_tiny.vocab_size


def test_a_token_shows_its_parts_and_variants(tokenizer, tiny_unigram):
    token = details(tokenizer, tokenizer.engine.token_id("Ġthe"))
    assert token.data == b" the" and token.tree.id == token.id
    assert [tokenizer.convert_ids_to_tokens([merge.left, merge.right]) for merge in token.merges] == [["Ġth", "e"]]
    assert tokenizer.convert_ids_to_tokens(token.variants) == ["ĠThe", "the"]
    assert details(tiny_unigram, 2).score == -2


def findings(tokenizer):
    return {finding.code: tokenizer.convert_ids_to_tokens(finding.ids) for finding in health(tokenizer)}


def test_parts_of_characters_and_of_words_are_no_faults(tiny_bpe, tiny_unigram, tiny_fallback, tiny_wordpiece):
    assert findings(tiny_bpe) == findings(tiny_unigram) == findings(tiny_fallback) == {}
    assert findings(tiny_wordpiece) == {"unreachable": ["##.", "##,", "##!", "##?"]}


def test_each_fault_is_found(tmp_path):
    spec = tiny.byte_bpe(specials=())
    count = len(spec["model"]["vocab"])
    spec["model"]["vocab"] |= {"xyz": count, "Ġq": count + 5}
    broken = extend(explorer.load(tiny.write_folder(tmp_path, spec)), [" fox"])
    roles = {"pad_token": "a", "eos_token": "a", "bos_token": "<nowhere>"}
    broken = replace(broken, info=replace(broken.info, special_tokens=roles, embedding_size=count + 1))
    assert findings(broken) == {
        "missing_special": [],
        "pad_is_eos": ["a"],
        "past_embeddings": ["Ġq", " fox"],
        "gaps": [],
        "duplicates": ["Ġfox", " fox"],
        "unreachable": ["Ġfox", "xyz", "Ġq"],
    }
    assert f"no token has {count + 1}-{count + 4}. So" in health(broken)[3].message


def test_the_command_searches_describes_and_checks(command, folders):
    def run(*words):
        return command("vocab", "-t", folders["wordpiece"], *words)

    found = json.loads(run("^[a-f]{2,}", "--regex", "--limit", "1", "--json").out)
    assert (found["count"], [token["token"] for token in found["tokens"]]) == (1, ["cafe"])
    assert "Latin" in run("--stats").out and "[UNK]" in run("--show", "1").out
    assert json.loads(run("--health", "--json").out)["findings"][0]["code"] == "unreachable"
    assert [run(*bad).status for bad in (["--show", "999"], ["a", "--health"], ["--limit", "-1"])] == [2, 2, 2]


def test_an_export_holds_every_match_unless_it_is_limited(command, folders):
    def exported(*words):
        return json.loads(command("vocab", "-t", folders["bpe"], "^[a-z]$", "--regex", "--format", *words).out)

    assert exported("ids") == list(range(97, 123))
    assert exported("logit-bias", "--bias", "-100", "--limit", "2") == {"97": -100, "98": -100}
    for bad in (
        ["logit-bias"],
        ["ids", "--bias", "1"],
        ["logit-bias", "--bias", "101"],
        ["logit-bias", "--bias", "nan"],
    ):
        assert command("vocab", "-t", folders["bpe"], "a", "--format", *bad).status == 2


def test_strict_exits_1_only_on_a_fault(command, folders, tmp_path):
    broken = tiny.write_folder(tmp_path, tiny.byte_bpe())
    (broken / "config.json").write_text('{"vocab_size": 10}')
    assert command("vocab", "-t", broken, "--health").status == 0
    assert command("vocab", "-t", broken, "--health", "--strict").status == 1
    assert command("vocab", "-t", folders["wordpiece"], "--health", "--strict").status == 0
