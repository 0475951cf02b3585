import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import explorer
from explorer import ExplorerError
from explorer.chat import first, split

PIECES = ["the", " fox", ". ", "\n\n", "\r\n", " ", "né", "e\u0301", "🙂", "中", "。", "<s>", "\u200b"]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(PIECES), max_size=60).map("".join), st.integers(9, 30), st.sampled_from([0, 1, 6]))
def test_chunks_cover_the_text_and_each_fits_alone(any_tiny, text, size, overlap):
    chunks, covered = split(any_tiny, text, max_tokens=size, overlap=overlap), 0
    for chunk in chunks:
        assert chunk.text == text[chunk.char_start : chunk.char_end]
        assert chunk.token_count == len(any_tiny.encode(chunk.text)) <= size
        assert chunk.char_start <= covered < chunk.char_end
        assert overlap or chunk.char_start == covered
        assert len(any_tiny.encode(text[chunk.char_start : covered], add_special_tokens=False)) <= overlap
        covered = chunk.char_end
    assert covered == len(text)


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("aaa bb.\n\ncc. dd ee ff gg hh", "aaa bb.\n\n"),
        ("aaa bb.\r\n\r\nc. dd ee ff gg hh", "aaa bb.\r\n\r\n"),
        ("aaa bb cc. dd ee ff gg hh", "aaa bb cc."),
        ("aaa 3.14 cc dd eeeeee", "aaa 3.14 cc dd"),
        ("中中。中中中中中中", "中中。"),
        ("aaaaaaaaaaaa👍🏽", "aaaaaaaaaaaa"),
        ("🇯🇵🇯🇵🇯🇵", "🇯🇵🇯🇵"),
    ],
)
def test_a_chunk_ends_at_the_best_place(tiny_bpe, text, first):
    assert split(tiny_bpe, text, max_tokens=16)[0].text == first


def test_a_long_run_of_flags_is_cut_between_flags(tiny_bpe):
    chunks = split(tiny_bpe, "a" + "🇩🇪" * 50_000, max_tokens=301, overlap=20)
    assert all(chunk.char_start % 2 == chunk.char_end % 2 == 1 for chunk in chunks[1:])


def test_chunks_overlap_by_whole_words(tiny_bpe):
    chunks = split(tiny_bpe, " the fox" * 4, max_tokens=5, overlap=2)
    assert [chunk.text for chunk in chunks] == [" the fox the fox the", " fox the fox the fox"]


@pytest.mark.parametrize(("size", "overlap", "message"), [(2, 0, "'中'"), (4, 4, "overlap"), (0, 0, "size is 0")])
def test_an_impossible_split_is_refused(tiny_bpe, size, overlap, message):
    with pytest.raises(ExplorerError, match=message):
        split(tiny_bpe, "a中", max_tokens=size, overlap=overlap)


@pytest.mark.parametrize("name", ["mistral-tekken", "mistral-v1"])
def test_the_first_chunk_is_the_longest_start_that_fits(name):
    tokenizer = explorer.load(name)
    text = "Unbelievably, 12345 naïve 東京 foxes jumped.\n\n    internationalization " * 9
    sizes = [len(tokenizer.encode(text[:end])) for end in range(len(text) + 1)]
    for most in range(2, sizes[-1] + 3, 3):
        end = max(end for end, size in enumerate(sizes) if size <= most)
        chunk = first(tokenizer, text, max_tokens=most)
        assert (chunk.text, chunk.token_count) == (text[:end], sizes[end])
    assert first(tokenizer, "a👩‍👩‍👧", max_tokens=6).text == "a"
