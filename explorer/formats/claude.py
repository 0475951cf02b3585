"""Claude's token counts, as the ctok package reconstructs them.

Anthropic publishes no vocabulary. ctok finds the cheapest tiling of a text with pieces whose cost it measured, so
the count is Claude's while the cuts may not be, and a piece's number here is only its row in a list.
"""

import re
import sys
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from itertools import chain
from types import ModuleType
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from explorer.core import limits
from explorer.core.cached import cached_property
from explorer.core.engine import Engine, Stream
from explorer.core.errors import ExplorerError
from explorer.core.frame import Frame
from explorer.core.info import Info, NativeChat
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints, Notation, Vocabulary, edges_of
from explorer.sources.hosted_models import ClaudeFiles
from explorer.sources.hosted_names import Version

#: The first model of each of ctok's generations, newest first.
GENERATIONS = ((4, 8), (4, 7), (3, 0))
RECONSTRUCTION = (
    "This is a reconstruction, by the ctok package: Anthropic doesn't publish Claude's tokenizer. "
    "The pieces give Claude's count, but may not be its cuts, and they have no ids."
)
FRAME, WORD_START, WORD_END = "⟨pad⟩", "⟨bow⟩", "⟨eow⟩"
CASE_MARKERS = ("⟨shift⟩", "⟨caps⟩")
_ATOM = re.compile(r"⟨(?:0x([0-9A-F]{2})|[a-z]+)⟩")
_LETTER = "[A-Za-zÀ-ÖØ-öø-ɏΑ-Ρα-ωА-яא-תء-ي]"
#: No piece spans one space between two letters, and none holds it, so the two sides can be counted apart.
_WORD_GAP = re.compile(f" (?<={_LETTER} )(?={_LETTER})")
#: Nor does any piece go on from a newline to something visible.
_LINE_START = re.compile(r"(?<=\n)(?=[\w!-~])")
#: The characters and pieces that each generation remembers, so that a keystroke tiles one word again and no more.
MOST_REMEMBERED = 4_000_000


def build(files: ClaudeFiles) -> Tokenizer:
    version = files.model.version
    if version < GENERATIONS[-1]:
        raise ExplorerError(
            f"{files.name} can't be counted: the reconstruction starts at Claude 3. Name a later model."
        )
    info = Info(
        files.name,
        "reconstruction (ctok)",
        native_chat=NativeChat("anthropic", files.model.name),
        notes=(RECONSTRUCTION,),
    )
    engine = ClaudeEngine(generation_of(version))
    # Read now, so that a missing package is an error in loading.
    _rows(engine.generation)
    return Tokenizer(engine, Frame(), info)


def generation_of(version: Version) -> str:
    """ctok's name for the tokenizer of a version of Claude.

    >>> generation_of((4, 5)), generation_of((5, 0))
    ('3.0', '4.8')
    """
    major, minor = next((first for first in GENERATIONS if version >= first), GENERATIONS[-1])
    return f"{major}.{minor}"


class ClaudeEngine(Engine):
    """A text costs what it does as a message, less the message's frame."""

    algorithm = "reconstruction"
    has_ids = False
    is_slow = True
    runs_on = "ctok"

    def __init__(self, generation: str) -> None:
        self.generation = generation
        self.added_tokens = {}

    def encode(self, text: str, *, split_special_tokens: bool = False) -> Ints:
        if not text:
            return np.zeros(0, np.int64)
        rows = np.fromiter(_tiler(self.generation).tile(text), np.int64)
        # One word's end followed by another's start stands for a space. A case marker may come between them.
        starts_word, ends_word, marks_case = self._markers
        at = np.flatnonzero(~marks_case[rows])
        after_space = at[1:][starts_word[rows[at[1:]]] & ends_word[rows[at[:-1]]]]
        rows[after_space] += len(starts_word)
        return rows

    @cached_property
    def _markers(self) -> NDArray[np.bool_]:
        """For each piece: whether it starts a word, whether it ends one, and whether it only marks case."""
        pieces = _rows(self.generation)
        return np.array([(WORD_START in each, each.endswith(WORD_END), each in CASE_MARKERS) for each in pieces]).T

    def stream(self, text: str, *, split_special_tokens: bool = False) -> Stream:
        rows, vocabulary = self.encode(text), self.vocabulary
        starts_word = np.array([WORD_START in (vocabulary.spellings[row] or "") for row in rows], bool)
        starts_word[:1] = True
        word_starts = edges_of(vocabulary.sizes[rows])[:-1][starts_word]
        return Stream(b"".join(map(vocabulary.bytes_of, rows)), word_starts, np.zeros(0, np.int64))

    def token_id(self, spelling: str) -> int | None:
        return None

    def read_vocabulary(self) -> Vocabulary:
        return _Pieces(list(_rows(self.generation)) * 2, Notation(), added={}, unknown_id=None)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise ExplorerError("Claude's tokenizer isn't published, and only its counts are known. Choose another.")

    decode = spec = with_added_tokens = with_prefix_space = _refuse


class _Pieces(Vocabulary):
    """Every piece twice: as it is, and then with the space before it."""

    def _lay_out(self) -> tuple[bytes, Ints]:
        each = [_bytes_of(spelling or "") for spelling in self.spellings[: len(self.spellings) // 2]]
        each += [b" " + data for data in each]
        return b"".join(each), edges_of(np.array([len(data) for data in each]))


def _bytes_of(piece: str) -> bytes:
    r"""The text that a piece stands for.

    >>> _bytes_of("⟨shift⟩⟨bow⟩the⟨eow⟩"), _bytes_of("⟨0xF0⟩⟨0x9F⟩")
    (b'the', b'\xf0\x9f')
    """

    def replace(atom: re.Match[str]) -> str:
        return bytes.fromhex(atom[1] or "").decode(errors="surrogateescape")

    return _ATOM.sub(replace, piece).encode(errors="surrogateescape")


@cache
def _rows(generation: str) -> dict[str, int]:
    """Every piece that `ctok.tokenize` can give, and its row."""
    ctok, notation = _ctok(), import_module("ctok.notation")
    pieces: list[str] = []
    for piece, witness in ctok.pieces(generation).items():
        # The first bytes of a character are listed in hex, and a contraction without the end of its word.
        if witness["kind"] == "prefix":
            pieces.append(notation.render_bytes(bytes.fromhex(piece)))
        else:
            pieces.append(piece)
            if piece.startswith("'") and not piece.endswith(WORD_END):
                pieces.append(piece + WORD_END)
    pieces += [notation.render_bytes(bytes([byte])) for byte in range(256)]
    return {piece: row for row, piece in enumerate(dict.fromkeys(pieces))}


class _Tiler:
    """Gives the pieces that ctok gives a whole text, from those of its lines and words, which it remembers."""

    #: What a remembered text takes besides its characters and pieces, in the same unit.
    ENTRY_SIZE = 20

    def __init__(self, generation: str) -> None:
        self._generation = generation
        self._remembered: dict[str, tuple[int, ...]] = {}
        self._size = 0

    def tile(self, text: str) -> Iterator[int]:
        lines = _LINE_START.split(text)
        for number, line in enumerate(lines):
            # ctok treats the two ends of a message specially, so a word stands in for each neighbouring line.
            before, start = ("a\n", 2) if number > 0 else ("", 0)
            after, end = ("a", -1) if number < len(lines) - 1 else ("", None)
            yield from self._recall(before + line + after, self._by_words)[start:end]

    def _by_words(self, line: str) -> tuple[int, ...]:
        return tuple(chain.from_iterable(self._recall(word, self._by_ctok) for word in _WORD_GAP.split(line)))

    def _by_ctok(self, text: str) -> tuple[int, ...]:
        limits.UNBROKEN_TEXT.check(len(text))
        rows = _rows(self._generation)
        return tuple(rows[piece] for piece in _ctok().tokenize(text, self._generation) if piece != FRAME)

    def _recall(self, text: str, tile: Callable[[str], tuple[int, ...]]) -> tuple[int, ...]:
        rows = self._remembered.get(text)
        if rows is None:
            rows = self._remembered[text] = tile(text)
            self._size += len(text) + len(rows) + self.ENTRY_SIZE
            if self._size > MOST_REMEMBERED:
                self._remembered, self._size = {}, 0
        return rows


_tiler = cache(_Tiler)


@cache
def _ctok() -> ModuleType:
    try:
        return import_module("ctok")
    except ImportError:
        if sys.version_info >= (3, 12):
            raise ExplorerError("Claude's counts need the ctok package. Install it: `pip install ctok`.") from None
        raise ExplorerError(
            "Claude's counts need the ctok package, which needs Python 3.12 or later, and this is Python 3.11. "
            "Install Tokenizer Explorer under a later Python, as `uv sync -p 3.12` does, and ctok comes with it."
        ) from None
