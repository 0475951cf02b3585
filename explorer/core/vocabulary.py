"""What each id stands for: its spelling, its bytes and its kind."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from explorer.core.added_token import AddedToken
from explorer.core.cached import cached_property

Ints = NDArray[np.int64]
Bytes = NDArray[np.uint8]


class Kind(StrEnum):
    ORDINARY = "ordinary"
    INSERTED = "inserted"
    SPECIAL = "special"
    ADDED = "added"
    BYTE = "byte"
    UNKNOWN = "unknown"

    @cached_property
    def code(self) -> int:
        """This kind's number in a `kind_codes` array."""
        return KINDS.index(self)


KINDS = list(Kind)


def _byte_alphabet() -> str:
    printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    stand_ins = iter(range(0x100, 0x200))
    return "".join(chr(byte if byte in printable else next(stand_ins)) for byte in range(256))


#: How byte-level vocabularies spell each byte: BYTE_ALPHABET[0x20] is "Ġ".
BYTE_ALPHABET = _byte_alphabet()
BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def utf8_widths(codes: NDArray[np.uint32]) -> Bytes:
    widths: Bytes = (codes > 0x7F).view(np.uint8) + (codes > 0x7FF) + (codes > 0xFFFF) + 1
    return widths


def edges_of(sizes: NDArray[np.integer] | NDArray[np.bool_]) -> Ints:
    """Where each of a row of things starts, and where the last one ends.

    >>> edges_of(np.array([2, 0, 3])).tolist()
    [0, 2, 2, 5]
    """
    edges = np.zeros(len(sizes) + 1, np.int64)
    edges[1:] = sizes
    return np.cumsum(edges, out=edges)


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """Several ranges, end to end.

    >>> ranges(np.array([5, 9, 20]), np.array([2, 0, 3])).tolist()
    [5, 6, 20, 21, 22]
    """
    edges = edges_of(sizes)
    steps: Ints = np.arange(edges[-1])
    return steps + np.repeat(starts - edges[:-1], sizes)


@dataclass(frozen=True)
class Notation:
    """How a vocabulary spells bytes."""

    byte_level: bool = False  # in BYTE_ALPHABET
    byte_fallback: bool = False  # <0x0A> is one byte
    space_mark: str = ""  # ▁
    continuing_prefix: str = ""  # ##
    word_suffix: str = ""  # </w>
    continuing_suffix: str = ""  # @@

    @property
    def marks_words(self) -> bool:
        """Whether a token's spelling, and not a space in it, says where a word starts or ends."""
        return bool(self.continuing_prefix or self.word_suffix or self.continuing_suffix)


class Vocabulary:
    """Indexed by id. An id that no token has is spelled None, and stands for no bytes."""

    def __init__(
        self,
        spellings: Sequence[str | None],
        notation: Notation,
        *,
        added: Mapping[int, AddedToken],
        unknown_id: int | None,
        stands_for: Mapping[int, str] | None = None,
    ) -> None:
        """`stands_for` gives the text of tokens that are spelled otherwise, as ChatGLM spells a newline `<n>`."""
        self._stands_for = stands_for or {}
        self.spellings = spellings
        self.notation = notation
        self.added = added
        self.unknown_id = unknown_id
        self._fallback_ids: list[int] = []
        #: Every token's bytes, end to end, and where each one starts.
        self.blob, self.edges = self._lay_out()
        self.sizes: Ints = np.diff(self.edges)

    def __len__(self) -> int:
        return len(self.spellings)

    def bytes_of(self, token_id: int) -> bytes:
        """The bytes a token stands for: b" the" for both `Ġthe` and `▁the`, b"ing" for `##ing`."""
        return self.blob[self.edges[token_id] : self.edges[token_id + 1]]

    def sum_per_token(self, per_byte: NDArray[np.integer] | NDArray[np.bool_]) -> Ints:
        return np.diff(edges_of(per_byte)[self.edges])

    @property
    def byte_array(self) -> Bytes:
        return np.frombuffer(self.blob, np.uint8)

    @cached_property
    def first_bytes(self) -> Bytes:
        return np.frombuffer(self.blob + b"\0", np.uint8)[self.edges[:-1]]

    @cached_property
    def present(self) -> NDArray[np.bool_]:
        return np.array([spelling is not None for spelling in self.spellings], bool)

    @cached_property
    def kind_codes(self) -> Bytes:
        """A byte token is a fallback such as <0x0A>, or any token that holds part of a character."""
        promised = np.repeat(np.array([1, 0, 2, 3, 4], np.uint8), [0x80, 0x40, 0x20, 0x10, 0x10])
        partial = self.sum_per_token(promised[self.byte_array]) != self.sizes
        partial |= (promised[self.first_bytes] == 0) & (self.sizes > 0)
        codes = np.where(partial, Kind.BYTE.code, Kind.ORDINARY.code).astype(np.uint8)
        codes[self._fallback_ids] = Kind.BYTE.code
        for token_id, token in self.added.items():
            codes[token_id] = (Kind.SPECIAL if token.special else Kind.ADDED).code
        if self.unknown_id is not None:
            codes[self.unknown_id] = Kind.UNKNOWN.code
        return codes

    def _lay_out(self) -> tuple[bytes, Ints]:
        notation = self.notation
        texts = [spelling or "" for spelling in self.spellings]
        if notation.continuing_prefix:
            texts = [text.removeprefix(notation.continuing_prefix) or text for text in texts]
        if suffix := notation.word_suffix or notation.continuing_suffix:
            texts = [text.removesuffix(suffix) for text in texts]
        for token_id, token in self.added.items():
            texts[token_id] = spell_bytes(token.content.encode()) if notation.byte_level else token.content
        for token_id, text in self._stands_for.items():
            texts[token_id] = text
        if notation.byte_fallback and not notation.byte_level:
            for token_id in [n for n, text in enumerate(texts) if "<0x" in text]:
                if match := BYTE_TOKEN.fullmatch(texts[token_id]):
                    self._fallback_ids.append(token_id)
                    texts[token_id] = bytes.fromhex(match[1]).decode(errors="surrogateescape")
        edges = edges_of(np.fromiter(map(len, texts), np.int64, len(texts)))
        joined = "".join(texts)
        if notation.byte_level:
            byte_of = np.full(0x200, ord("?"), np.uint8)
            byte_of[code_points(BYTE_ALPHABET)] = np.arange(256)
            return byte_of.take(code_points(joined), mode="clip").tobytes(), edges
        if notation.space_mark:
            joined = joined.replace(notation.space_mark, " ")
        codes = code_points(joined)
        # A surrogate holds one stray byte, as `surrogateescape` writes it.
        widths = np.where((codes >= 0xD800) & (codes < 0xE000), 1, utf8_widths(codes))
        return joined.encode(errors="surrogateescape"), edges_of(widths)[edges]


def spell_bytes(raw: bytes) -> str:
    """Bytes as a byte-level vocabulary spells them.

    >>> spell_bytes(b" the")
    'Ġthe'
    """
    return raw.decode("latin-1").translate(BYTE_ALPHABET)


def spell_each(data: Bytes, sizes: Ints) -> list[str]:
    """`spell_bytes` for many tokens, whose bytes lie end to end."""
    letters = code_points(BYTE_ALPHABET).take(data).tobytes().decode("utf-32-le")
    return [letters[start:end] for start, end in pairwise(edges_of(sizes).tolist())]
