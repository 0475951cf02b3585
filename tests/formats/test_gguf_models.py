"""The normalizer keys, and the models and `pre` types that do more than split. llama.cpp gained these recently."""

from functools import partial
from itertools import product

import pytest

import explorer
from explorer.core.added_token import AddedToken
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import BYTE_ALPHABET
from tests.support import llama_cpp
from tests.support.llama_cpp import (
    BYTE_TOKENS,
    CONTROL,
    write_bert,
    write_bpe,
    write_gguf,
    write_llama,
    write_plamo,
    write_rwkv,
    write_t5,
)
from tests.support.spans import pieces

tokens = partial(llama_cpp.tokens, is_recent=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gguf"


def write_marked(path, pre, **keys):
    spellings = [*BYTE_TOKENS, "a", "b", "▁", "\n", "ab", "▁ab", "\n\n", "<mask>"]
    return write_gguf(path, "gpt2", spellings, merges=["a b", "▁ ab"], pre=pre, types={"<mask>": CONTROL}, **keys)


@pytest.mark.parametrize(
    ("lowercase", "strip_accents", "expected"),
    [
        (None, None, ["▁e", "▁e"]),
        (False, None, ["▁É", "▁E", "\u0301"]),
        (False, True, ["▁E", "▁E"]),
        (True, False, ["▁é", "▁e", "\u0301"]),
    ],
)
def test_bert_follows_the_normalizer_keys(path, lowercase, strip_accents, expected):
    keys = {"normalizer.lowercase": lowercase, "normalizer.strip_accents": strip_accents}
    write_bert(path, ["▁e", "▁E", "▁é", "▁É", "\u0301"], **keys)
    assert tokens(path, "É E\u0301")[1:-1] == expected
    assert "".join(pieces(explorer.load(path), "É E")) == "É E"


@pytest.mark.parametrize(("key", "is_blamed"), [(False, False), (None, True)])
def test_diff_blames_a_cased_bert_only_if_its_key_is_missing(tmp_path, path, key, is_blamed):
    letters = [*"aAbBeEéÉ"]
    (source := tmp_path / "source").mkdir()
    (source / "vocab.txt").write_text(
        "\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{each}" for each in letters)]), "utf-8"
    )
    (source / "tokenizer_config.json").write_text('{"tokenizer_class": "BertTokenizer", "do_lower_case": false}')
    spellings = ["[MASK]", *(f"▁{each}" for each in letters), *letters]
    write_bert(path, spellings, types={"[MASK]": CONTROL}, **{"normalizer.lowercase": key})
    found = explorer.diff(explorer.load(source), explorer.load(path))
    assert ("lowercases" in str(found.findings)) == is_blamed


@pytest.mark.parametrize(("nfc", "expected", "spans"), [(True, ["é"], ["e\u0301"]), (None, [*"e\u0301"], [*"e\u0301"])])
def test_t5_composes_if_asked(path, nfc, expected, spans):
    write_t5(path, dict.fromkeys("ée\u0301", -1), **{"normalizer.nfc": nfc})
    assert tokens(path, "e\u0301")[:-1] == expected
    assert pieces(explorer.load(path), "e\u0301") == spans


def test_bpe_ignores_nfc_and_says_so(path):
    assert tokens(write_bpe(path, **{"normalizer.nfc": True}), "e\u0301") == ["e", "Ì", "ģ"]
    assert any("NFC" in remark for remark in explorer.load(path).info.remarks)


def test_a_key_overrides_the_cleaning_of_spaces(path):
    assert explorer.load(write_bpe(path, pre="llama3", clean_spaces=False)).decode(list(b"a , b")) == "a , b"


def test_scores_may_be_whole_numbers(path):
    spellings = ["<unk>", "<s>", "</s>", *BYTE_TOKENS, "a", "b", "c", "ab", "bc"]
    write_gguf(path, "llama", spellings, scores=[0] * 262 + [-2, -1], add_space_prefix=False)
    assert tokens(path, "abc") == ["<s>", "a", "bc"]


def test_the_first_prepend_scheme_marks_only_the_start(path):
    tokenizer = explorer.load(write_marked(path, "domyn-small", **{"metaspace.prepend_scheme": "first"}))
    assert tokens(path, "ab<mask>ab") == tokens(path, " ab<mask>ab") == ["▁ab", "<mask>", "ab"]
    assert tokens(path, "<mask>ab") == ["<mask>", "ab"]
    assert pieces(tokenizer, "ab ab") == ["ab", " ab"]
    assert tokenizer.decode(tokenizer.encode("ab ab").ids) == "ab ab"
    assert tokenizer.encode("ab", add_prefix_space=False).tokens == ["ab"]


def test_the_first_prepend_scheme_gives_a_byte_level_vocabulary_the_marks_bytes(path):
    assert tokens(write_bpe(path, **{"metaspace.prepend_scheme": "first"}), "ab") == [*"âĸģ", "ab"]
    assert pieces(explorer.load(path), "ab c") == ["", "", "", "ab", " ", "c"]


def test_llama_ignores_the_prepend_scheme(path):
    write_llama(path, {"▁": -1, "a": -1}, **{"metaspace.prepend_scheme": "never"})
    assert tokens(path, "a") == ["<s>", "▁", "a"]


def test_mmbert_marks_each_line(path):
    text = "ab  ab\n\nab <mask>ab\nb"
    assert tokens(write_marked(path, "mmbert"), text) == "▁ab ▁ ▁ab \n\n ▁ab <mask> ▁ab \n ▁ b".split(" ")  # noqa: SIM905
    assert pieces(explorer.load(path), text) == ["ab", " ", " ab", "\n\n", "ab", " <mask>", "ab", "\n", "", "b"]


def test_an_added_token_spans_the_whitespace_that_it_swallows(path):
    plain = explorer.load(write_marked(path, "mmbert"))
    tokenizer = Tokenizer(plain.engine.with_added_tokens([AddedToken("<r>", rstrip=True)]), plain.frame, plain.info)
    assert pieces(tokenizer, "<r> \nab\nab") == ["<r> \n", "ab", "\n", "ab"]


def test_nemotron_drops_a_non_joiner_after_a_bracket(path):
    assert tokens(write_bpe(path, pre="nemotron-3.5-embed", add_bos_token=False), "[\u200cab") == ["[", "ab"]
    assert pieces(explorer.load(path), "[\u200cab") == ["[\u200c", "ab"]


def test_soprano_lowercases_and_has_an_unknown_token(path):
    write_gguf(path, "gpt2", [*"?abi\u0307 1", "ab"], merges=["a b"], pre="soprano", unknown_token_id=0)
    assert tokens(path, "AB \n x中İ1") == ["ab", " ", "?", "?", "i", "\u0307", "1"]
    assert pieces(explorer.load(path), "AB \n x中İ1") == ["AB", " ", "x", "中", "İ", "İ", "1"]


@pytest.mark.parametrize(("lowercase", "expected"), [(True, ["ab", "中", "a"]), (None, ["A", "b", "中", "a"])])
def test_the_whitespace_model_drops_spaces_and_what_has_no_token(path, lowercase, expected):
    keys = {"merges": ["a b"], "pre": "whitespace", "normalizer.lowercase": lowercase}
    assert tokens(write_gguf(path, "whitespace", [*"aAb中", "ab"], **keys), " Ab  x中\na") == expected
    assert pieces(explorer.load(path), " Ab  x中\na")[-2:] == ["中", "a"]


def test_rwkv_takes_the_longest_token_and_inserts_nothing(path):
    write_rwkv(path, [b"ab", b"abc d", b"\n\n", b"\\'\"", "中".encode()], add_bos_token=True)
    tokenizer, text = explorer.load(path), "abc d\n\nabc<s>\\'\"中é[PAD1]"
    assert pieces(tokenizer, text) == ["abc d", "\n\n", "ab", "c", "<s>", "\\'\"", "中", "é", "é", "[PAD1]"]
    assert tokens(path, "\n\n<s>", split_special_tokens=True) == ["ĊĊ", "<s>"]
    assert tokenizer.decode(tokenizer.encode(text).ids) == text


def test_plamo_takes_the_best_score_and_of_equals_the_longest_first_token(path):
    write_plamo(path, {"a": -1, "b": -1, "ab": -2, "ba": -2, "b a": -1.5, " ": -1}, add_bos_token=True)
    assert tokens(path, "abaab aé")[1:] == ["ab", "a", "a", "b a", "<0xC3>", "<0xA9>"]
    tokenizer = explorer.load(path)
    assert tokenizer.decode(tokenizer.encode("b a▁é").ids) == "<|plamo:bos|>b a▁é"


def test_plamo_2_drops_a_byte_order_mark_at_the_start_of_a_fragment(path):
    text = "\ufeffaa<|plamo:eos|>\ufeffaa\ufeff"
    assert tokens(write_plamo(path, {"a": -1, "\ufeff": -1}), text) == [*"aa", "<|plamo:eos|>", *"aa\ufeff"]
    assert pieces(explorer.load(path), text) == [*"aa", "<|plamo:eos|>", *"aa\ufeff"]


def test_plamo_3_cuts_around_runs_and_markup(path):
    write_plamo(path, {**dict.fromkeys("ab <|>plamo:", -1), "ab": -1, " b": -1, ">b": -1}, version=3)
    assert tokens(path, "aaab aaaab  b") == [*"aa", "ab", *" aaaab  b"]
    assert tokens(path, "<|plamo:a|>b")[-2:] == [">", "b"]
    assert tokens(path, "a\uee00b") == pieces(explorer.load(path), "a\uee00b") == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "finds_untagged", "expected", "spans"),
    [
        (
            "<dna> acgtacNNNNNNCT </dna>",
            False,
            "<dna> ACGTAC <oov> CTAAAA </dna>",
            "<dna>|acgtac|NNNNNN|CT|</dna>",
        ),
        ("ACGTAC</dna>AC", False, "ACGTAC </dna> AC", "ACGTAC|</dna>|AC"),
        ("ACGTAC.", False, "AC G T AC .", "AC|G|T|AC|."),
        ("ACGTAC.", True, "<dna> ACGTAC </dna> .", "|ACGTAC||."),
        ("AC GT AC AC GT AC", True, "<dna> ACGTAC ACGTAC </dna>", "|AC GT AC|AC GT AC|"),
    ],
)
def test_dna_is_cut_into_sixes(path, text, finds_untagged, expected, spans):
    kmers = ["".join(bases) + "\ue000" for bases in product("ACGT", repeat=6)]
    spellings = [*BYTE_ALPHABET, "AC", "<dna>", "</dna>", "<oov>", *kmers]
    write_gguf(path, "hybriddna", spellings, merges=["A C"], pre="qwen2", dna_auto_tags=finds_untagged)
    tokenizer = explorer.load(path)
    assert " ".join(tokens(path, text)).replace("\ue000", "") == expected
    assert "|".join(pieces(tokenizer, text)) == spans
    assert tokenizer.decode(tokenizer.encode(text).ids) == expected.replace(" ", "")
