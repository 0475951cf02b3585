"""tokenizer.json in all its shapes, against tokenizers 0.23, which wrote the files that people have."""

import pickle
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.core.added_token import AddedToken
from explorer.core.backend import cutting
from explorer.core.backend.driver import compile_spec
from explorer.core.backend.pipeline import LONG_TEXT
from explorer.core.backend.steps import byte_level_step, metaspace_step, replace_step, sequence, split_step
from explorer.core.vocabulary import BYTE_ALPHABET
from explorer.formats.tiktoken.split_patterns import LLAMA3, TEKKEN
from tests.support import older, tiny
from tests.support.reference import in_reference
from tests.support.spans import assert_spans_hold, pieces

FRAGMENTS = ["the", " fox", " ", "  ", "\n", "né", "中", "🙂", "<s>", "Tok", "12", "3456", "'s", "!!", ".", "a", "\xa0"]
_rng = random.Random(0)
TEXTS = ["", *("".join(_rng.choices(FRAGMENTS, k=_rng.randint(1, 6))) for _ in range(60))]

BYTES, SPACED_BYTES = byte_level_step(use_regex=False), byte_level_step(prefix_space=True)
DIGITS, WORDS = {"type": "Digits", "individual_digits": True}, {"type": "Whitespace"}
FIRST = tiny.METASPACE | {"prepend_scheme": "first"}
BYTE_BPE, UNIGRAM = tiny.byte_bpe()["model"], tiny.unigram()["model"]
LETTER_BPE = {"type": "BPE", "vocab": tiny.numbered(["<unk>", "▁", *tiny.LETTERS, "th"]), "merges": [["t", "h"]]}
WORD_LEVEL = {"type": "WordLevel", "vocab": tiny.numbered(["<unk>", "the", "fox", "a"]), "unk_token": "<unk>"}


def shape(model, *pre_tokenizers, flags=None, **stages):
    size = len(model["vocab"])
    added = [tiny.added("<s>", size, **flags or {}), tiny.added("Tok", size + 1, special=False, **flags or {})]
    return tiny.spec(model, added, pre_tokenizer=sequence("pretokenizers", pre_tokenizers), **stages)


def untyped(step):
    return {key: value for key, value in step.items() if key != "type"}


def clip():
    files = older.word_ends(BYTE_ALPHABET)
    merges = files["merges.txt"].splitlines()[1:]
    model = {"type": "BPE", "vocab": files["vocab.json"], "merges": merges, "end_of_word_suffix": "</w>"}
    return shape(model, split_step(r"\p{L}+|\p{N}|[^\s\p{L}\p{N}]+", "Removed", invert=True), tiny.BYTE_LEVEL)


ROBERTA = {"sep": ["a", 97], "cls": ["b", 98], "trim_offsets": False, "add_prefix_space": False}
SHAPES = {
    "CLIP": clip(),
    "BLOOM": shape(BYTE_BPE, split_step(" ?[^(\\s|[.,!?…。，、।۔،])]+"), BYTES),
    "DeepSeek": shape(BYTE_BPE, split_step(r"\p{N}{1,3}"), split_step("[一-龥]+"), split_step(r" ?\p{L}+|\s+"), BYTES),
    "prefix space": shape(BYTE_BPE, SPACED_BYTES),
    "prefix space after a split": shape(BYTE_BPE, DIGITS, SPACED_BYTES),
    "a split after ByteLevel": shape(BYTE_BPE, tiny.BYTE_LEVEL, {"type": "Punctuation", "behavior": "Contiguous"}),
    "nested sequences": shape(BYTE_BPE, DIGITS, sequence("pretokenizers", [DIGITS, tiny.BYTE_LEVEL])),
    "byte-level Unigram": shape(UNIGRAM | {"vocab": [[letter, -1.0] for letter in BYTE_ALPHABET]}, tiny.BYTE_LEVEL),
    "Metaspace after a split": shape(UNIGRAM, DIGITS, tiny.METASPACE),
    "Metaspace first after a split": shape(UNIGRAM, {"type": "WhitespaceSplit"}, FIRST),
    "an empty split pattern": shape(UNIGRAM, split_step("", literal=True)),
    "WordLevel": shape(WORD_LEVEL, WORDS),
    "BPE with unk": shape(LETTER_BPE | {"unk_token": "<unk>"}, WORDS),
    "BPE that fuses unk": shape(LETTER_BPE | {"unk_token": "<unk>", "fuse_unk": True}, tiny.METASPACE),
    "BPE without unk": shape(LETTER_BPE, WORDS),
    "fallback without bytes": shape(LETTER_BPE | {"unk_token": "<unk>", "byte_fallback": True}, WORDS),
    "an unk that is never needed": shape(BYTE_BPE | {"unk_token": "[UNK]"}, tiny.BYTE_LEVEL),
    "gaps in ids": tiny.spec(WORD_LEVEL | {"vocab": {"<unk>": 0, "the": 7, "a": 90}}, [], pre_tokenizer=WORDS),
    "odd added ids": shape(BYTE_BPE, BYTES) | {"added_tokens": [tiny.added("<s>", 900), tiny.added("the", 5)]},
    "no types": shape(
        untyped(tiny.wordpiece()["model"]),
        WORDS,
        normalizer=untyped(tiny.wordpiece()["normalizer"]),
        post_processor=untyped(tiny.wordpiece()["post_processor"]),
    ),
    "an untyped RoBERTa": shape(BYTE_BPE, tiny.BYTE_LEVEL, post_processor=ROBERTA),
    "stored truncation": shape(BYTE_BPE, BYTES, truncation={"max_length": 2, "strategy": "OnlyFirst", "stride": 0}),
    **{flag: shape(BYTE_BPE, BYTES, flags={flag: True}) for flag in ("lstrip", "rstrip", "single_word", "normalized")},
}
#: There, 0.23 counts characters from the first that it kept.
DROPS_CHARACTERS = "BPE without unk"

ASK_TOKENIZERS = """
from tokenizers import Tokenizer
answer = {}
for name, spec in request["shapes"].items():
    tokenizer = Tokenizer.from_str(json.dumps(spec))
    tokenizer.no_truncation()
    answer[name] = [[each.ids, each.offsets] for each in tokenizer.encode_batch(request["texts"])]
"""


@pytest.fixture(scope="module")
def expected():
    return in_reference(ASK_TOKENIZERS, {"shapes": SHAPES, "texts": TEXTS})


@pytest.fixture
def load(tmp_path):
    return lambda spec, **config: explorer.load(tiny.write_folder(tmp_path, spec, **config))


@pytest.mark.parametrize("name", SHAPES)
def test_a_shape_gives_the_ids_and_spans_of_the_library_that_wrote_it(load, expected, name):
    tokenizer = pickle.loads(pickle.dumps(load(SHAPES[name])))
    for text, (ids, offsets) in zip(TEXTS, expected[name], strict=True):
        encoding = assert_spans_hold(tokenizer, text)
        assert encoding.ids.tolist() == ids, text
        for token_id, ours, theirs in zip(ids, encoding.offsets, offsets, strict=True):
            if tokenizer.vocabulary.bytes_of(token_id).strip() and name != DROPS_CHARACTERS:
                assert text[slice(*ours)].strip() == text[slice(*theirs)].strip(), text


def test_dropped_characters_belong_to_no_token_and_no_word(load):
    tokenizer = load(SHAPES[DROPS_CHARACTERS])
    assert pieces(tokenizer, "中th éa b") == ["th", "a", "b"]
    assert tokenizer.encode("中th éa b").word_ids == [0, 1, 2]


def test_dropout_is_off(load):
    tokenizer = load(shape(BYTE_BPE | {"dropout": 1.0}, tiny.BYTE_LEVEL))
    assert tokenizer.encode(" the").tokens == ["Ġthe"]
    assert "dropout" in tokenizer.info.notes[0]


def test_a_model_that_is_only_a_vocabulary_looks_words_up(load):
    processor = {key: value for key, value in tiny.template(["$"], ["$"], {"$": 0}).items() if key != "pair"}
    spec = tiny.spec({"vocab": {"$": 0, "a": 1, "b": 2}}, [], pre_tokenizer=split_step(""), post_processor=processor)
    assert load(spec).encode("ba").ids.tolist() == [0, 2, 1, 0]


def test_a_token_matched_in_normalized_text_keeps_its_spelling(load):
    spec = tiny.fallback_bpe()
    spec["added_tokens"].append(tiny.added("<pad>", len(spec["model"]["vocab"]), normalized=True))
    encoding = load(spec, pad_token="<pad>").encode("", padding="max_length", max_length=2)
    assert encoding.tokens == ["<s>", "<pad>"]


def test_a_staged_tokenizer_takes_tokens_and_a_prefix_space(load):
    tokenizer = load(SHAPES["prefix space after a split"])
    assert tokenizer.encode("the1").tokens == ["Ġthe", "Ġ", "1"]
    assert tokenizer.encode("the1", add_prefix_space=False).tokens == ["the", "1"]
    extended = tokenizer.engine.with_added_tokens([AddedToken("!")])
    assert extended.encode("!the").tolist() == [BYTE_BPE["vocab"][token] for token in ("!", "Ġthe")]


def test_a_model_with_no_unknown_token_still_has_spans(load):
    model = {"type": "Unigram", "unk_id": None, "vocab": [["▁", -1.0], ["é", -1.0]]}
    assert pieces(load(tiny.spec(model, [], pre_tokenizer=tiny.METASPACE)), "é é") == ["", "é", " ", "é"]


def test_characters_that_change_size_shift_only_what_follows(load):
    tokenizer = load(tiny.byte_bpe(normalizer={"type": "NFC"}, pre_tokenizer=SPACED_BYTES))
    text = "the \u212b \u0958 fox"
    assert pieces(tokenizer, text) == ["the", " ", *"\u212b" * 2, " ", *"\u0958" * 6, " fox"]
    assert tokenizer.encode(text).byte_offsets[-1].tolist() == [11, 15]


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("a中\0文b 中", ["", "a", "中\0文", "b", " ", "中"]),
        ("e\u0301中a\u0301", ["", "e\u0301", "中a\u0301"]),
        ("中ŉ中", ["", "中ŉ", "ŉ", "中"]),
    ],
)
def test_an_unknown_token_spans_its_run_of_characters(tiny_unigram, text, spans):
    assert pieces(tiny_unigram, text) == spans


@pytest.fixture(scope="module")
def composing(tmp_path_factory):
    spec = tiny.byte_bpe(normalizer={"type": "NFKC"}, pre_tokenizer=SPACED_BYTES)
    return explorer.load(tiny.write_folder(tmp_path_factory.mktemp("nfkc"), spec))


@given(st.lists(st.sampled_from([*FRAGMENTS, "e\u0301", "\u0958", "ﬁ", "¨", "\u0301"]) | st.characters(codec="utf-8")))
def test_a_word_after_any_normalized_text_keeps_its_span(composing, parts):
    assert pieces(composing, "".join(parts) + ". fox the")[-2:] == [" fox", " the"]


def t5(sentinel):
    model = UNIGRAM | {"vocab": [*UNIGRAM["vocab"], [sentinel, 0.0]]}
    added = [tiny.added(sentinel, len(UNIGRAM["vocab"]))]
    return tiny.spec(model, added, normalizer=replace_step(" {2,}", " "), pre_tokenizer=tiny.METASPACE)


def test_t5s_stray_space_is_corrected_and_says_so(load):
    tokenizer = load(t5("<extra_id_0>"))
    assert tokenizer.encode("the <extra_id_0> fox  ").tokens == ["▁the", "<extra_id_0>", "▁fox"]
    assert "stray ▁" in tokenizer.info.notes[0]


def test_another_models_trailing_space_is_left_alone(load):
    tokenizer = load(t5("<mask>"))
    assert (tokenizer.encode("the ").tokens, tokenizer.info.notes) == (["▁the", "▁"], ())


@pytest.mark.parametrize(
    ("first_byte", "pattern", "words", "corrected"),
    [
        (1000, LLAMA3, [0, 0, 1, 1, 2, 3], True),
        (1000, TEKKEN, [0, 0, 1, 1, 2, 3], False),
        (0, LLAMA3, [0, 0, 0, 0, 1, 1], False),
    ],
)
def test_llamas_pattern_is_corrected_only_on_tekkens_vocabulary(load, first_byte, pattern, words, corrected):
    vocab = {letter: first_byte + byte for byte, letter in enumerate(BYTE_ALPHABET)} | {"ĠĠ": 1256, "Ġthe": 1278}
    model = {"type": "BPE", "vocab": vocab, "merges": [["Ġ", "Ġ"]]}
    tokenizer = load(tiny.spec(model, [], pre_tokenizer=sequence("pretokenizers", [split_step(pattern), BYTES])))
    assert tokenizer.encode("abCd12").word_ids == words
    assert any("Tekken" in note for note in tokenizer.info.notes) == corrected


#: The ways in which files turn spaces into ▁.
MARKINGS = {
    "Llama 2": {},
    "Gemma": {"normalizer": cutting.MARK_SPACES, "pre_tokenizer": split_step(" ", "MergedWithPrevious", literal=True)},
    **{each: {"normalizer": None, "pre_tokenizer": metaspace_step("▁", each)} for each in ("first", "always", "never")},
}


@pytest.mark.parametrize(
    ("merges", "settings"),
    [
        ([], {}),
        ([["!", "▁"], ["!▁", "a"]], {}),
        ([["<0x0A>", "▁"]], {}),
        ([["e", "▁"]], {}),
        ([["é", "▁"]], {}),
        ([["<unk>", "▁"]], {"byte_fallback": False}),
        ([], {"byte_fallback": False, "unk_token": None}),
        ([], {"ignore_merges": True}),
    ],
    ids=[
        "plain",
        "a space inside",
        "a byte merges",
        "a letter merges",
        "é merges",
        "unknown merges",
        "characters dropped",
        "whole words",
    ],
)
@pytest.mark.parametrize("marking", MARKINGS)
def test_a_long_text_with_no_word_split_gets_the_ids_of_the_whole(load, monkeypatch, merges, settings, marking):
    spec = tiny.fallback_bpe() | MARKINGS[marking]
    model = spec["model"] | settings
    model["merges"] = merges + model["merges"]
    model["vocab"] = tiny.numbered([*model["vocab"], *map("".join, merges), "▁a", "é"])
    engine = load(spec | {"model": model}).engine
    assert_cut_text_has_the_ids_of_the_whole(engine, monkeypatch)
    if not merges and not settings:
        assert all(len(engine._parts(words * LONG_TEXT)) > 1 for words in ("the fox ", "да нет "))


@pytest.mark.parametrize("content", ["fox", "e f", "中 n", "é", "e▁f", " the", " ", "▁", "<m>", "\n"])
@pytest.mark.parametrize("flags", [{"normalized": False}, {"normalized": True}, {"lstrip": True, "rstrip": True}])
@pytest.mark.parametrize("marking", MARKINGS)
def test_a_long_text_is_not_cut_at_an_added_token(load, monkeypatch, content, flags, marking):
    engine = load(tiny.fallback_bpe() | MARKINGS[marking]).engine.with_added_tokens([AddedToken(content, **flags)])
    assert_cut_text_has_the_ids_of_the_whole(engine, monkeypatch)


def assert_cut_text_has_the_ids_of_the_whole(engine, monkeypatch):
    monkeypatch.setattr(cutting, "WORD_CHARS", 7)
    text = "".join(random.Random(0).choices([*FRAGMENTS, "<m>", "the fox", "z a", "né 中"], k=LONG_TEXT))[:LONG_TEXT]
    whole = compile_spec(engine.spec()).encode(text).tolist()
    assert engine.encode(text).tolist() == engine.encode_batch(["a", text])[1].tolist() == whole
