"""The longest-match engine, against a slow and obvious reference."""

import pickle
import random

import pytest

import explorer
from explorer.core.added_token import AddedToken
from explorer.core.backend.staged import engine_for
from explorer.core.frame import Frame
from explorer.core.info import Info
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import spell_bytes
from explorer.formats.longest_match import LongestMatchEngine, longest_match_spec
from tests.support.spans import assert_spans_hold, pieces

BYTES = [bytes([byte]) for byte in range(256)]


def tokenizer_of(tokens):
    spec = longest_match_spec({spell_bytes(token): n for n, token in enumerate(tokens)})
    engine = LongestMatchEngine(spec.with_added_tokens([AddedToken("<s>", special=True)]))
    return Tokenizer(engine, Frame.around((), ()), Info("tiny", "RWKV"))


def greedily(tokens, data):
    while data:
        longest = max((token for token in tokens if data.startswith(token)), key=len)
        yield tokens.index(longest)
        data = data[len(longest) :]


@pytest.mark.parametrize("seed", range(12))
def test_each_token_is_the_longest_that_fits(seed):
    rng = random.Random(seed)
    text = "".join(rng.choices("ab  \n]é中", k=200))
    data = text.encode()
    found = {data[start : start + rng.randint(2, 6)] for start in rng.sample(range(200), 3 * seed)}
    tokens = BYTES + sorted(found)
    tokenizer, expected = tokenizer_of(tokens), list(greedily(tokens, data))
    assert assert_spans_hold(tokenizer, text).ids.tolist() == expected
    assert engine_for(tokenizer.engine.spec()).encode(text).tolist() == expected
    assert pickle.loads(pickle.dumps(tokenizer)).decode(expected) == text


def test_spans_slice_the_text():
    assert pieces(tokenizer_of([*BYTES, b"ab", b" ab", b"b c"]), "ab ab<s>b cé") == [
        "ab",
        " ab",
        "<s>",
        "b c",
        "é",
        "é",
    ]


def test_a_long_word_is_no_trouble():
    assert tokenizer_of([*BYTES, b"aa"]).count("a" * 200_000) == 100_000


def test_a_byte_with_no_token_is_refused():
    with pytest.raises(explorer.ExplorerError, match="byte 0xc3"):
        tokenizer_of(BYTES[:128]).encode("é")
