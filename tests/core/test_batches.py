"""Many texts at once, and results that cross processes."""

import pickle

import pytest

from explorer import ExplorerError

TEXTS = ["the fox", "", "né the 🙂", ("the", "foxes")]


def test_a_batch_equals_its_texts_one_by_one(any_tiny):
    alone = [any_tiny.encode(*each) if isinstance(each, tuple) else any_tiny.encode(each) for each in TEXTS]
    for found, wanted in zip(any_tiny.encode_batch(iter(TEXTS)), alone, strict=True):
        assert (found.ids.tolist(), found.offsets.tolist()) == (wanted.ids.tolist(), wanted.offsets.tolist())
    assert any_tiny.encode_batch([]) == []


def test_a_batch_is_padded_to_its_longest(tiny_wordpiece):
    batch = tiny_wordpiece.encode_batch(["the", "the foxes"], padding=True, pad_token="[PAD]")
    assert [each.attention_mask.tolist() for each in batch] == [[1, 1, 1, 0, 0], [1] * 5]


def test_two_words_are_not_a_pair(tiny_wordpiece):
    words, pair = tiny_wordpiece.encode_batch([["the", "fox"], (["the"], ["fox"])], is_split_into_words=True)
    assert (words.sequence_ids, pair.sequence_ids) == ([None, 0, 0, None], [None, 0, None, 1, None])


def test_one_text_is_not_a_batch(tiny_bpe):
    with pytest.raises(ExplorerError, match="list of texts"):
        tiny_bpe.encode_batch("the fox")


def test_count_includes_inserted_tokens(tiny_wordpiece):
    assert (tiny_wordpiece.count("the fox"), tiny_wordpiece.count("the fox", add_special_tokens=False)) == (4, 2)


def test_an_encoding_pickles_with_its_windows(any_tiny):
    encoding = any_tiny.encode("the fox the fox the fox", max_length=4)
    copy = pickle.loads(pickle.dumps(encoding))
    assert copy.tokens == encoding.tokens and len(copy.overflowing) > 0
    assert [each.offsets.tolist() for each in copy.overflowing] == [
        each.offsets.tolist() for each in encoding.overflowing
    ]
