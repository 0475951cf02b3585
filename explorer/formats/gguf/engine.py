"""What llama.cpp's vocabulary models share: special tokens around the model, and decoding."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from explorer.core.added_token import AddedToken
from explorer.core.backend.driver import LIBRARY
from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.steps import (
    marked_space_decoder,
    prepend_step,
    replace_step,
)
from explorer.core.backend.word_split import MARK
from explorer.core.cached import cached_property
from explorer.core.engine import Engine, Stream
from explorer.core.vocabulary import BYTE_ALPHABET, BYTE_TOKEN, Ints, Notation, Vocabulary, edges_of
from explorer.formats.gguf.partition import Partition, can_overlap
from explorer.formats.gguf.tokens import BYTE, CONTROL, NORMAL, UNKNOWN, USER_DEFINED, Tokens

BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
BYTE_OF = {letter: bytes([byte]) for byte, letter in enumerate(BYTE_ALPHABET)}
NO_IDS = np.zeros(0, np.int64)


class GgufModel(ABC):
    """Encodes the fragments of text between special tokens. It pickles without what it compiled."""

    algorithm: str
    notation = Notation(space_mark=MARK, byte_fallback=True)
    unknown_id: int | None = None
    #: Runs of newlines that are one token, whatever the merges say.
    whole_runs: Mapping[str, int] = MappingProxyType({})
    #: Where `spec` gives other ids than llama.cpp.
    caveat: str | None

    @abstractmethod
    def prepare(self, fragment: str, *, prefix_space: bool) -> str:
        """The text that the model receives."""

    @abstractmethod
    def encode(self, prepared: list[str]) -> list[Ints]: ...

    @abstractmethod
    def spec(self, *, prefix_space: bool) -> Spec: ...

    def words(self, prepared: str) -> tuple[bytes, Ints]:
        """The bytes that a fragment's tokens tile, and where its words start."""
        data = prepared.replace(MARK, " ").encode()
        is_space = np.frombuffer(data, np.uint8) == ord(" ")
        starts = np.ones(len(data), bool)
        starts[1:] = is_space[1:] & ~is_space[:-1]
        return data, np.flatnonzero(starts)

    def __getstate__(self) -> dict[str, Any]:
        return Engine.__getstate__(self)  # type: ignore[arg-type]


@dataclass(eq=False, repr=False)
class GgufEngine(Engine):
    tokens: Tokens
    model: GgufModel
    prefix_space: bool
    #: Whether decoding drops the space that starts a text.
    strips_space: bool
    #: Whether decoding drops the space before punctuation and some contractions.
    cleans_spaces: bool
    runs_on = f"llama.cpp's rules, on {LIBRARY}"

    def __post_init__(self) -> None:
        self.algorithm = self.model.algorithm
        self.added_tokens: Mapping[int, AddedToken] = self.tokens.added

    @cached_property
    def spec_caveat(self) -> str | None:  # type: ignore[override]
        added = list(self.added_tokens.values())
        faults = [
            self.model.caveat,
            can_overlap([token.content for token in added]) and "added tokens that overlap in a text",
            any(token.lstrip or token.rstrip for token in added) and "the whitespace that an added token swallows",
        ]
        listed = ", or on ".join(fault for fault in faults if fault)
        return f"A tokenizer.json can give other ids than llama.cpp on {listed}." if listed else None

    @cached_property
    def _all(self) -> Partition:
        return Partition(self.added_tokens, self.model.whole_runs)

    @cached_property
    def _user_defined(self) -> Partition:
        tokens = {token_id: token for token_id, token in self.added_tokens.items() if not token.special}
        return Partition(tokens, self.model.whole_runs)

    def _partition(self, text: str, split_special_tokens: bool) -> tuple[list[str], list[int]]:
        return (self._user_defined if split_special_tokens else self._all)(text)

    def _prepared(self, fragments: Iterable[str]) -> dict[str, str]:
        distinct = filter(None, dict.fromkeys(fragments))
        return {fragment: self.model.prepare(fragment, prefix_space=self.prefix_space) for fragment in distinct}

    def encode(self, text: str, *, split_special_tokens: bool = False) -> Ints:
        return self.encode_batch([text], split_special_tokens=split_special_tokens)[0]

    def encode_batch(self, texts: Sequence[str], *, split_special_tokens: bool = False) -> list[Ints]:
        cut = [self._partition(text, split_special_tokens) for text in texts]
        prepared = self._prepared(chain.from_iterable(fragments for fragments, _ in cut))
        encoded = dict(zip(prepared, self.model.encode(list(prepared.values())), strict=True)) | {"": NO_IDS}
        return [_interleave(list(map(encoded.__getitem__, fragments)), between) for fragments, between in cut]

    def encode_plain(self, text: str) -> Ints:
        return replace(self, tokens=replace(self.tokens, added={})).encode(text)

    def stream(self, text: str, *, split_special_tokens: bool = False) -> Stream:
        fragments, between = self._partition(text, split_special_tokens)
        words = {fragment: self.model.words(prepared) for fragment, prepared in self._prepared(fragments).items()}
        parts = [(b"", NO_IDS)] * (len(fragments) + len(between))
        parts[::2] = [words.get(fragment, (b"", NO_IDS)) for fragment in fragments]
        whole = np.zeros(1, np.int64)
        parts[1::2] = [(self.vocabulary.bytes_of(token_id), whole) for token_id in between]
        data, starts = zip(*parts, strict=True)
        edges = edges_of(np.array(list(map(len, data))))[:-1]
        return Stream(b"".join(data), np.concatenate(starts) + np.repeat(edges, list(map(len, starts))), edges[1::2])

    def _piece(self, token_id: int) -> bytes:
        spelling = self.tokens.spellings[token_id]
        if token_id in self.added_tokens:
            return spelling.encode()
        kind = self.tokens.types[token_id]
        if kind == BYTE and (match := BYTE_TOKEN.fullmatch(spelling)):
            return bytes.fromhex(match[1])
        # A special type gets here only where llama.cpp made the token an ordinary one.
        if kind not in (NORMAL, UNKNOWN, CONTROL, USER_DEFINED):
            return b""
        if not self.model.notation.byte_level:
            return spelling.replace(MARK, " ").encode()
        return b"".join(
            BYTE_OF.get(letter) or f"[UNK_BYTE_0x{letter.encode().hex()}{spelling}]".encode() for letter in spelling
        )

    def decode(self, ids: Ints) -> str:
        listed = ids.tolist()
        piece_of = {token_id: self._piece(token_id) for token_id in set(listed)}
        pieces = list(map(piece_of.__getitem__, listed))
        if pieces and self.strips_space:
            pieces[0] = pieces[0].removeprefix(b" ")
        text = b"".join(pieces).decode(errors="replace")
        if self.cleans_spaces:
            text = re.sub(r" (?=[?!.,])", "", text).replace(" ' ", "'")
            text = re.sub(r" (?='(?:s|m|re|ve))", "", text)
        return text

    def token_id(self, spelling: str) -> int | None:
        return self.tokens.ids.get(spelling)

    def spec(self) -> Spec:
        return self.model.spec(prefix_space=self.prefix_space).with_added_tokens(self.added_tokens.values())

    def with_added_tokens(self, tokens: Sequence[AddedToken]) -> Self:
        return replace(self, tokens=self.tokens.with_added(tokens))

    def with_prefix_space(self, add: bool) -> Self:
        return replace(self, prefix_space=add)

    def read_vocabulary(self) -> Vocabulary:
        model = self.model
        return Vocabulary(self.tokens.spellings, model.notation, added=self.added_tokens, unknown_id=model.unknown_id)


def marked_spec(model: Model, *, prefix_space: bool) -> Spec:
    """A pipeline that writes ▁ for a space, and perhaps one more before each fragment."""
    mark_spaces = replace_step(" ", MARK, literal=True)
    normalizer = (prepend_step(MARK), mark_spaces) if prefix_space else (mark_spaces,)
    return Spec(model, normalizer, decoder=marked_space_decoder(MARK, byte_fallback=True, strips_first=prefix_space))


def _interleave(encoded: list[Ints], between: list[int]) -> Ints:
    if not between:
        return encoded[0]
    return np.insert(np.concatenate(encoded), np.cumsum(list(map(len, encoded[:-1]))), between)
