import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.analysis.extend import extend
from explorer.core.vocabulary import spell_bytes
from tests.support import tiny
from tests.support.spans import assert_spans_hold, pieces

FRAGMENTS = ["the", " fox", " ", "\n", "e\u0301", "ﬁ", "中", "🙂", "▁", "<s>", "[UNK]", "</s>", "\0", "ﷺ", "¨", "한"]
texts = st.text() | st.lists(st.sampled_from(FRAGMENTS) | st.characters(codec="utf-8")).map("".join)


def test_spans_slice_the_original_text(tiny_bpe):
    assert pieces(tiny_bpe, "né 🙂") == ["né", " ", "🙂"]


@given(texts, st.booleans())
def test_spans_are_ordered_and_inside_the_text(any_tiny, text, split):
    assert_spans_hold(any_tiny, text, split_special_tokens=split)


@given(texts)
def test_byte_level_spans_rebuild_the_text(tiny_bpe, text):
    encoding, data = tiny_bpe.encode(text), text.encode()
    assert [data[a:b] for a, b in encoding.byte_offsets] == [tiny_bpe.vocabulary.bytes_of(i) for i in encoding.ids]
    assert b"".join(data[a:b] for a, b in encoding.byte_offsets) == data


@given(texts)
def test_fallback_spans_rebuild_the_text(tiny_fallback, text):
    data = text.encode()
    assert b"".join(data[a:b] for a, b in tiny_fallback.encode(text).byte_offsets) == data


def test_tokens_that_share_a_character_each_span_it_and_their_own_bytes(tiny_fallback):
    encoding = tiny_fallback.encode("a中", add_special_tokens=False)
    assert encoding.offsets.tolist() == [[0, 0], [0, 1], [1, 2], [1, 2], [1, 2]]
    assert encoding.byte_offsets.tolist() == [[0, 0], [0, 1], [1, 2], [2, 3], [3, 4]]
    assert list(encoding.kinds) == ["ordinary", "ordinary", "byte", "byte", "byte"]


def test_normalized_text_keeps_its_original_spans(tiny_wordpiece, tiny_unigram):
    assert pieces(tiny_wordpiece, "The\0  FOXes Café中") == ["The", "FOX", "es", "Café", "中"]
    assert pieces(tiny_unigram, "the   fox ﬁe\u0301") == ["the", " fox", " ", "ﬁ", "e\u0301"]


def test_an_unknown_token_spans_what_it_replaces(tiny_wordpiece, tiny_unigram):
    assert pieces(tiny_wordpiece, "☃a a 日本 b☃") == ["☃a", "a", "日", "本", "b☃"]
    assert pieces(tiny_unigram, "a日本b ☃") == ["", "a", "日本", "b", " ", "☃"]


def test_a_typed_unknown_token_is_special_and_not_unknown(tiny_wordpiece):
    assert list(tiny_wordpiece.encode("[UNK] ☃").kinds) == ["inserted", "special", "unknown", "inserted"]


@pytest.mark.parametrize(
    ("normalizer", "text", "expected"),
    [
        ({"type": "Replace", "pattern": {"String": "``"}, "content": '"'}, "a``b", ["a", "``", "b"]),
        ({"type": "Replace", "pattern": {"String": "cat"}, "content": "x"}, "a cat b", ["a", " ", "cat", " ", "b"]),
        ({"type": "NFC"}, "ne\u0301 the", ["ne\u0301", " the"]),
        ({"type": "Strip", "strip_left": True, "strip_right": True}, "  the fox\n", ["the", " fox"]),
    ],
)
def test_characters_normalized_together_share_a_span(tmp_path, normalizer, text, expected):
    tokenizer = explorer.load(tiny.write_folder(tmp_path, tiny.byte_bpe(normalizer=normalizer)))
    assert pieces(tokenizer, text) == expected


def test_a_stripping_token_spans_the_whitespace_it_swallows(tmp_path):
    spec = tiny.byte_bpe()
    spec["added_tokens"][0] |= {"lstrip": True, "rstrip": True}
    assert pieces(explorer.load(tiny.write_folder(tmp_path, spec)), "a  <s>\n b") == ["a", "  <s>\n ", "b"]


@pytest.mark.parametrize("letter", ["ñ", "ł", "¿", "{"])
def test_an_added_letter_is_a_word_of_its_own_beside_unknown_ones(tiny_wordpiece, letter):
    extended, text = extend(tiny_wordpiece, [letter], normalized=False), f"☃{letter}☃ a{letter}{letter} the"
    assert pieces(extended, text) == ["☃", letter, "☃", "a", letter, letter, "the"]
    assert extended.encode(text, add_special_tokens=False).word_ids == list(range(7))
    assert len(extended.engine.stream(text).added_starts) == 3


def test_an_added_token_spans_the_text_that_was_normalized_to_it(tiny_wordpiece, tiny_fallback):
    assert pieces(extend(tiny_wordpiece, ["Zürich"]), "ZURICH, zürich!") == ["ZURICH", ",", "zürich", "!"]
    # The space that goes before the text makes up for the one that the added token takes in.
    assert pieces(extend(tiny_fallback, ["🦊"]), "中文 🦊") == ["", *"中中中文文文", "🦊"]


def test_a_word_that_starts_like_a_continuing_token_keeps_its_place(tmp_path):
    spec = tiny.wordpiece() | {"pre_tokenizer": {"type": "Whitespace"}}
    spec["model"]["vocab"]["###"] = len(spec["model"]["vocab"])
    tokenizer, text = explorer.load(tiny.write_folder(tmp_path, spec)), "#### the ☃ foxes ### a"
    assert pieces(tokenizer, text) == ["###", "#", "the", "☃", "fox", "es", "###", "a"]
    assert tokenizer.encode(text, add_special_tokens=False).word_ids == [0, 0, 1, 2, 3, 3, 4, 5]


def test_a_swallowed_space_is_not_taken_for_the_one_put_before_the_text(tiny_fallback):
    extended = extend(tiny_fallback, ["。"], special=True, rstrip=True)
    assert pieces(extended, "中文。 ") == ["", *"中中中文文文", "。 "]


def test_a_letter_that_composes_to_the_same_size_spans_its_mark(tmp_path):
    spec = tiny.byte_bpe([spell_bytes("\u1ecd".encode())], normalizer={"type": "NFC"})
    tokenizer = explorer.load(tiny.write_folder(tmp_path, spec))
    assert pieces(tokenizer, "ko\u0323 s\u0323!") == ["k", "o\u0323", " ", *["s\u0323"] * 3, "!"]
