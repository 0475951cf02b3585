import pickle
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer import ExplorerError
from explorer.formats import claude

FRAGMENTS = ["a", "B", "the", " ", "  ", "\n", "\r", "\t", "'", "s", "1", "(", ".", "é", "e\u0301", "⟨bow⟩", "\ufdd0"]
FRAGMENTS += ["\0", "“", "İ", "中", "🙂", "ДОМА", "\u00a0", "\ue000", "٣", "word after word"]
texts = st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=14).map("".join)


@pytest.fixture(scope="module")
def ctok():
    return pytest.importorskip("ctok", reason="ctok needs Python 3.12")


@pytest.fixture(scope="module")
def sonnet(ctok):
    return explorer.load("claude-sonnet-4-5")


@pytest.mark.parametrize(
    ("name", "version"), [("claude-3-haiku", "3.0"), ("claude-opus-4-7", "4.7"), ("claude-sonnet-5", "5")]
)
@given(text=texts)
def test_tiling_by_words_and_lines_gives_ctoks_own_pieces(ctok, name, version, text):
    expected = [piece for piece in ctok.tokenize(text, version) if piece != "⟨pad⟩"]
    assert explorer.load(name).encode(text).tokens == expected


def test_spans_slice_the_original_text(sonnet):
    text = "Hello, “WORLD” 中\n\n  it's 12"
    spans = [text[a:b] for a, b in sonnet.encode(text).offsets]
    assert [span for span in spans if span] == [
        "Hello",
        ",",
        " “",
        "WORLD",
        "”",
        " ",
        "中",
        "\n\n",
        "  ",
        "it",
        "'s",
        " ",
        "12",
    ]


def test_an_empty_text_has_no_tokens(sonnet):
    assert sonnet.count("") == 0


def test_it_is_labelled_and_has_no_ids(sonnet):
    assert "reconstruction" in sonnet.info.notes[0]
    for needs_ids in (lambda: sonnet.encode("hi").ids, lambda: sonnet.decode([1])):
        with pytest.raises(ExplorerError, match="claude-sonnet-4-5 has no token ids"):
            needs_ids()


def test_it_pickles(sonnet):
    assert pickle.loads(pickle.dumps(sonnet)).encode("Hi there").tokens == sonnet.encode("Hi there").tokens


def test_an_edit_tiles_only_the_word_that_changed(ctok, sonnet, monkeypatch):
    text = "one line of words\n" * 500
    sonnet.count(text + "and the last word")
    tiled, tokenize = [], ctok.tokenize
    monkeypatch.setattr(ctok, "tokenize", lambda text, version: tiled.append(text) or tokenize(text, version))
    sonnet.count(text + "and the last wordq")
    assert tiled == ["wordq"]


def test_what_is_remembered_is_bounded(ctok, monkeypatch):
    monkeypatch.setattr(claude, "MOST_REMEMBERED", 500)
    tiler, text = claude._Tiler("3.0"), "\n".join(f"line {number}" for number in range(300))
    assert len(list(tiler.tile(text))) == ctok.token_count(text) - 7
    assert sum(map(len, tiler._remembered)) <= 500


def test_a_long_unbroken_text_is_refused(sonnet, lower):
    lower("UNBROKEN_TEXT", 50)
    assert sonnet.count("word " * 50) == 51
    with pytest.raises(ExplorerError, match="no break between words"):
        sonnet.count("xq" * 26)


def test_models_before_claude_3_are_refused():
    with pytest.raises(ExplorerError, match="starts at Claude 3"):
        explorer.load("claude-2.1")


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="ctok installs here")
def test_python_3_11_is_told_how_to_get_ctok():
    with pytest.raises(ExplorerError, match=r"needs Python 3\.12.*uv sync -p 3\.12"):
        explorer.load("claude-sonnet-4-5")
