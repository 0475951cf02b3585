"""See what the library's stages do to a text, by running them before a model whose tokens are single bytes.

tokenizers 1.x gives nothing but ids, and has no way to run one stage alone.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, pairwise
from typing import Any

import numpy as np

from explorer.core.added_token import AddedToken
from explorer.core.backend.driver import CANNOT_BUILD, compile_spec
from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.steps import SPELL_BYTES, Step
from explorer.core.vocabulary import BYTE_ALPHABET, Bytes, edges_of

#: Never part of UTF-8, so it can stand between two texts.
SEPARATOR = 0xFF
# The ids of `marking_words`: a byte, plus CONTINUING unless it starts a word, plus ENDING if it ends one.
CONTINUING, ENDING, FIRST_ADDED = 256, 512, 1024


@cache
def _bytes_model() -> Model:
    """A byte's id is its value. It isn't byte-level, which would take an added "é" for one of its own letters."""
    return Model.of("BPE", {f"<0x{byte:02X}>": byte for byte in range(256)}, [], byte_fallback=True)


@cache
def _marking_model() -> Model:
    # Not "##", which an added token could start with, and so take a byte's id.
    prefix, suffix = "\uf8ff#", "#\uf8ff"
    vocab = {letter: byte for byte, letter in enumerate(BYTE_ALPHABET)}
    vocab |= {prefix + spelling: CONTINUING + symbol for spelling, symbol in vocab.items()}
    vocab |= {spelling + suffix: ENDING + symbol for spelling, symbol in vocab.items()}
    return Model.of("BPE", vocab, [], continuing_subword_prefix=prefix, end_of_word_suffix=suffix)


def marking_words(spec: Spec) -> Spec:
    """The pipeline with a model that gives each byte of each word, and marks where the words start and end."""
    pre_tokenizer = spec.pre_tokenizer if spec.is_byte_level else (*spec.pre_tokenizer, SPELL_BYTES)
    return replace(spec, model=_marking_model(), pre_tokenizer=pre_tokenizer, decoder=())


class AddedTokenFinder:
    """Cuts a text at its added tokens, by the library's rules for their flags, and normalizes the rest.

    >>> AddedTokenFinder({7: AddedToken("<s>", rstrip=True)}, [{"type": "Lowercase"}]).split("A<s> B")
    ['a', 7, 'b']
    """

    def __init__(self, tokens: Mapping[int, AddedToken], normalizer: Sequence[Step] = ()) -> None:
        self._tokens, self._normalizer = tokens, tuple(normalizer)
        self._compiled = compile_spec(Spec(_bytes_model(), self._normalizer).with_added_tokens(tokens.values()))
        # Of two tokens that normalize alike, 1.x keeps only one.
        ids = {token.content: token_id for token_id, token in tokens.items()}
        self._real_ids = {symbol: ids[content] for content, symbol in self._compiled.added_ids.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        return AddedTokenFinder, (self._tokens, self._normalizer)

    def split(self, text: str, *, split_special_tokens: bool = False) -> list[str | int]:
        """The id of each added token, and each stretch of text around them that isn't empty."""
        symbols = self._compiled.encode(text, split_special_tokens)
        first, *rest = _separated(np.minimum(symbols, SEPARATOR).astype(np.uint8))
        items: list[str | int] = [first]
        for symbol, stretch in zip(symbols[symbols > SEPARATOR].tolist(), rest, strict=True):
            items += self._real_ids[symbol], stretch
        return [item for item in items if item != ""]

    def normalized_forms(self) -> dict[int, str]:
        return {
            token_id: self._compiled.spelling(symbol) or ""
            for symbol, token_id in self._real_ids.items()
            if self._tokens[token_id].normalized
        }


class Normalizer:
    """Runs normalizer steps alone.

    >>> Normalizer([{"type": "NFKC"}])("ﬁn")
    'fin'
    """

    def __init__(self, steps: Sequence[Step]) -> None:
        self._finder = AddedTokenFinder({}, steps)

    def __call__(self, text: str) -> str:
        return "".join(map(str, self._finder.split(text)))


class Splitter:
    """Runs one pre-tokenizer step that only cuts.

    >>> Splitter({"type": "Whitespace"})(["a b!", "", "c"])
    [['a', 'b', '!'], [], ['c']]
    """

    def __init__(self, step: Step, failure: str = CANNOT_BUILD) -> None:
        self._compiled = compile_spec(marking_words(Spec(_marking_model(), pre_tokenizer=(step,))), failure)

    def __call__(self, texts: Sequence[str]) -> list[list[str]]:
        encoded = self._compiled.encode_words(texts)
        symbols = np.fromiter(chain.from_iterable(encoded), np.int16)
        starts_word = symbols & CONTINUING == 0
        words = _separated(np.insert(symbols.astype(np.uint8), np.flatnonzero(starts_word), SEPARATOR))[1:]
        text_edges = edges_of(np.fromiter(map(len, encoded), np.int64))
        return [words[first:last] for first, last in pairwise(edges_of(starts_word)[text_edges].tolist())]


def _separated(data: Bytes) -> list[str]:
    return data.tobytes().decode(errors="surrogateescape").split(chr(0xDC00 + SEPARATOR))
