import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.core.encoding import Source
from explorer.reports.tokens import token_bytes
from explorer.ui import reencoding
from explorer.ui.reencoding import Reencoder
from tests.support import tiny

BITS = [" ", "  ", "\n", "\r\n", "the", " fox", "es", "né", "e\u0301", "\u0301", "🙂", "🦊", "中", "\0", "'s", "."]
BITS += ["<s>", "</s>", "<|im_", "end|>", "[UNK]", "7", "0" * 150, " " * 150, "a" * 150, "🦊" * 40]
PIECES = st.lists(st.sampled_from(BITS), max_size=3).map("".join)
PROSE = "the fox, né 1987, ate 🙂 foxes.\n" * 8
TEXTS = st.lists(PIECES, min_size=3, max_size=6).map(PROSE.join)
EDITS = st.lists(st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 5, 200]), PIECES), min_size=1, max_size=4)


@pytest.fixture(autouse=True, scope="module")
def small_margins():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reencoding, "SHORTEST", 0)
        patch.setattr(reencoding, "MARGIN", 120)
        patch.setattr(reencoding, "OVERLAP", 4)
        yield


@pytest.fixture(scope="module", params=["bpe", "wordpiece", "fallback", "mistral-tekken", "mistral-v1"])
def tokenizer(request, folders):
    return explorer.load(folders.get(request.param, request.param))


def assert_same(encoding, whole):
    for name in ("ids", "offsets", "byte_offsets", "kind_codes"):
        assert np.array_equal(getattr(encoding, name), getattr(whole, name)), name
    assert token_bytes(encoding) == token_bytes(whole)


@given(text=TEXTS, edits=EDITS, split=st.booleans())
def test_each_version_equals_its_whole_texts_encoding(tokenizer, text, edits, split):
    reencoder = Reencoder(tokenizer, add_special_tokens=True, split_special_tokens=split)
    reencoder.encode(text)
    for share, removed, inserted in edits:
        at = int(share * len(text))
        text = text[:at] + inserted + text[at + removed :]
        assert_same(reencoder.encode(text), tokenizer.encode(text, split_special_tokens=split))


@pytest.mark.parametrize(("was", "now"), [("🦊", "ꙮ"), ("🦊" * 5, "[UNK]")])
@pytest.mark.parametrize("after", [PROSE[:80], PROSE * 9], ids=["near the end", "in the middle"])
def test_an_unknown_token_can_change_and_keep_its_id_and_length(folders, was, now, after):
    tokenizer = explorer.load(folders["wordpiece"])
    reencoder = Reencoder(tokenizer, add_special_tokens=True, split_special_tokens=False)
    reencoder.encode(f"{PROSE * 9}{was} {after}")
    edited = f"{PROSE * 9}{now} {after}"
    assert_same(reencoder.encode(edited), tokenizer.encode(edited))


@pytest.mark.parametrize("at", [0, 5000, 9920])
def test_a_keystroke_encodes_only_its_surroundings(tokenizer, at, monkeypatch):
    text, sizes = PROSE * 40, []

    def spy(tokenizer, text, *, ids, **options):
        sizes.append(len(text) if ids is None else 0)
        return Source(tokenizer, text, ids=ids, **options)

    reencoder = Reencoder(tokenizer, add_special_tokens=True, split_special_tokens=False)
    reencoder.encode(text)
    monkeypatch.setattr(reencoding, "Source", spy)
    reencoder.encode(f"{text[:at]}x{text[at:]}")
    assert 0 < sum(sizes) < 500


def test_a_pattern_that_looks_far_ahead_gets_the_whole_text(tmp_path):
    quoted = {"type": "Replace", "pattern": {"Regex": '"[^"]*"'}, "content": "q"}
    tokenizer = explorer.load(tiny.write_folder(tmp_path, tiny.byte_bpe(normalizer=quoted)))
    reencoder = Reencoder(tokenizer, add_special_tokens=True, split_special_tokens=False)
    reencoder.encode(f'{PROSE * 9}{PROSE}"')
    edited = f'{PROSE * 9}"{PROSE}"'
    assert np.array_equal(reencoder.encode(edited).ids, tokenizer.encode(edited).ids)
