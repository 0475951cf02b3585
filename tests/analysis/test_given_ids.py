import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.analysis.given_ids import MARKS, GivenIds, Mark

FRAGMENTS = ["the", " fox", " ", "  ", "\n", "é", "中", "🙂", ".", "x", " the fox" * 9]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=20).map("".join)


@pytest.fixture(scope="module", params=["mistral-tekken", "mistral-v1"])
def real(request):
    return explorer.load(request.param)


def marks(tokenizer, *rows):
    return [MARKS[code] for code in GivenIds(tokenizer, rows).mark_codes]


def ids_of(tokenizer, text):
    return tokenizer.encode(text, add_special_tokens=False).ids.tolist()


@given(texts)
def test_a_tokenizers_own_ids_are_unmarked(real, text):
    assert not any(marks(real, real.encode(text).ids.tolist()))


@given(texts, st.integers(0, 60), st.booleans())
def test_the_stream_adds_up_to_the_text_in_any_windows(any_tiny, text, cut, skip):
    ids = any_tiny.encode(text).ids.tolist()
    found, cut = GivenIds(any_tiny, [ids], skip_special_tokens=skip), min(cut, len(ids))
    whole = found.streamed(slice(0, len(ids)))
    assert "".join(whole) == any_tiny.decode(ids, skip_special_tokens=skip, clean_up_tokenization_spaces=False)
    assert found.streamed(slice(0, cut)) + found.streamed(slice(cut, len(ids))) == whole


def test_only_the_letters_of_a_spelled_word_are_unusual(real):
    letters = [real.engine.token_id(letter) for letter in "berry"]
    before, after = ids_of(real, "I like straw"), ids_of(real, "a very much")[1:]
    assert marks(real, before + letters + after) == [""] * len(before) + [Mark.UNUSUAL] * 5 + [""] * len(after)


def test_a_reply_may_start_without_a_space(real):
    assert marks(real, [real.engine.token_id("Hello"), *ids_of(real, "a world")[1:]]) == ["", ""]


def test_a_character_is_streamed_when_it_is_whole_and_marked_if_it_never_is(tiny_bpe):
    smile, the = ids_of(tiny_bpe, "中"), ids_of(tiny_bpe, "the")
    ids = smile + smile[:2] + the
    assert GivenIds(tiny_bpe, [ids]).streamed(slice(0, 6)) == ["", "", "中", "", "", "\ufffdthe"]
    assert marks(tiny_bpe, ids) == ["", "", "", Mark.INCOMPLETE, Mark.INCOMPLETE, ""]
    assert marks(tiny_bpe, smile[:2], smile[2:]) == [Mark.INCOMPLETE] * 3


def test_ignored_and_foreign_ids_keep_their_places(tiny_bpe):
    ids = [-100, *ids_of(tiny_bpe, "the"), 99999, -1]
    assert marks(tiny_bpe, ids) == [Mark.IGNORED, "", Mark.OUTSIDE, Mark.OUTSIDE]
    assert GivenIds(tiny_bpe, [ids, ids[:2]]).texts == ["the<id 99999><id -1>", "the"]
