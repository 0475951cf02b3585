"""What each of llama.cpp's vocabulary models provides to the engine."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.steps import (
    marked_space_decoder,
    prepend_step,
    replace_step,
)
from explorer.core.backend.word_split import MARK
from explorer.core.engine import Engine
from explorer.core.vocabulary import BYTE_ALPHABET, BYTE_TOKEN, Ints, Notation
from explorer.formats.gguf.stretches import Stretch
from explorer.formats.gguf.tokens import BYTE, CONTROL, NORMAL, UNKNOWN, USER_DEFINED

BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
BYTE_OF = {letter: bytes([byte]) for byte, letter in enumerate(BYTE_ALPHABET)}
#: For tokens that are plain text, or single bytes such as <0x0A>.
TEXT_DECODER = ({"type": "ByteFallback"}, {"type": "Fuse"})
NO_IDS = np.zeros(0, np.int64)


class GgufModel(ABC):
    """Encodes the fragments of text between special tokens. It pickles without what it compiled."""

    algorithm: str
    notation = Notation(space_mark=MARK, byte_fallback=True)
    unknown_id: int | None = None
    fuses_unknown = True
    is_slow = False
    #: Runs of newlines that are one token, whatever the merges say.
    whole_runs: Mapping[str, int] = MappingProxyType({})
    #: The text of tokens that are spelled otherwise.
    stands_for: Mapping[int, str] = MappingProxyType({})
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

    def edits_by_context(self, text: str) -> bool:
        """Whether it adds to this text or drops from it in a way that only `stretches` can place."""
        return False

    def stretches(self, fragment: str, *, prefix_space: bool) -> list[Stretch]:
        return [Stretch(0, len(fragment), self.prepare(fragment, prefix_space=prefix_space))]

    def piece(self, spelling: str, kind: int) -> bytes:
        """What a token decodes to, unless it is cut out of texts first."""
        if kind == BYTE and (match := BYTE_TOKEN.fullmatch(spelling)):
            return bytes.fromhex(match[1])
        # A special type gets here only where llama.cpp made the token an ordinary one.
        if kind not in (NORMAL, UNKNOWN, CONTROL, USER_DEFINED):
            return b""
        return self.ordinary_piece(spelling)

    def ordinary_piece(self, spelling: str) -> bytes:
        return spelling.replace(MARK, " ").encode()

    def __getstate__(self) -> dict[str, Any]:
        return Engine.__getstate__(self)  # type: ignore[arg-type]


def marked_spec(model: Model, *, prefix_space: bool) -> Spec:
    """A pipeline that writes ▁ for a space, and perhaps one more before each fragment."""
    mark_spaces = replace_step(" ", MARK, literal=True)
    normalizer = (prepend_step(MARK), mark_spaces) if prefix_space else (mark_spaces,)
    return Spec(model, normalizer, decoder=marked_space_decoder(MARK, byte_fallback=True, strips_first=prefix_space))
