"""Words as MeCab and Sudachi cut them, for Japanese BERT."""

import shlex
import threading
import unicodedata
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from explorer.core.errors import ExplorerError
from explorer.formats.extras import require
from explorer.formats.segmented.engine import Segmenter

MECAB_DICTIONARIES = ("unidic_lite", "ipadic", "unidic")
SUDACHI_DICTIONARIES = ("core", "small", "full")
SUDACHI_MODES = ("A", "B", "C")
#: Sudachi refuses more than 49,149 bytes, and MeCab crashes when a text's total cost overflows.
LONGEST_PASSAGE = 12_000

#: A MeCab tagger has one lattice.
_tagging = threading.Lock()


@dataclass(frozen=True)
class Analyzer(Segmenter):
    dictionary: str
    #: By NFKC.
    normalizes: bool
    lowercase: bool

    def __call__(self, text: str) -> list[str]:
        if self.normalizes:
            text = unicodedata.normalize("NFKC", text)
        words = [word for passage in passages(text) for word in self._analyze(passage) if word]
        return [word.lower() for word in words] if self.lowercase else words

    @abstractmethod
    def _analyze(self, passage: str) -> list[str]: ...


@dataclass(frozen=True)
class Mecab(Analyzer):
    does = "cuts words with MeCab"

    def __post_init__(self) -> None:
        _tagger(self.dictionary)

    @property
    def packages(self) -> list[str]:
        return ["fugashi", self.dictionary]

    def _analyze(self, passage: str) -> list[str]:
        with _tagging:
            return [word.surface for word in _tagger(self.dictionary)(passage)]


@dataclass(frozen=True)
class Sudachi(Analyzer):
    mode: str
    trims_whitespace: bool

    does = "cuts words with Sudachi"

    def __post_init__(self) -> None:
        _sudachi_dictionary(self.dictionary)

    @property
    def packages(self) -> list[str]:
        return ["sudachipy", f"sudachidict_{self.dictionary}"]

    def _analyze(self, passage: str) -> list[str]:
        try:
            # A tokenizer is quick to make, and can't be shared between threads.
            morphemes = _sudachi_dictionary(self.dictionary).tokenizer(self.mode).tokenize(passage)
        except require("sudachipy.errors").SudachiError as error:
            raise ExplorerError(f"Sudachi can't cut this text ({error}). Try a shorter one.") from None
        words = [morpheme.surface() for morpheme in morphemes]
        return [word.strip() for word in words] if self.trims_whitespace else words


@dataclass(frozen=True)
class Resplit(Segmenter):
    """A segmenter's words, as the step after it takes them: WordPiece cuts at whitespace, and characters get NFKC."""

    first: Segmenter
    by_characters: bool

    @property
    def does(self) -> str:  # type: ignore[override]
        return self.first.does

    @property
    def packages(self) -> list[str]:
        return self.first.packages

    def __call__(self, text: str) -> list[str]:
        if self.by_characters:
            return [unicodedata.normalize("NFKC", word) for word in self.first(text)]
        return " ".join(self.first(text)).split()


def passages(text: str, longest: int = LONGEST_PASSAGE) -> Iterator[str]:
    r"""Parts short enough to analyze, which end with a line or else a sentence where they can.

    >>> list(passages("あ\nいう。えおかきくけ", 4))
    ['あ\n', 'いう。', 'えおかき', 'くけ']
    """
    start = 0
    while len(text) - start > longest:
        ends = (text.rfind(mark, start, start + longest) + 1 for mark in "\n。 ")
        end = next(filter(None, ends), start + longest)
        yield text[start:end]
        start = end
    yield text[start:]


@cache
def _tagger(dictionary: str) -> Any:
    fugashi, folder = require("fugashi"), Path(require(dictionary).DICDIR)
    if not folder.is_dir():
        raise ExplorerError(f"The {dictionary} dictionary isn't downloaded. Run `python -m {dictionary} download`.")
    return fugashi.GenericTagger(shlex.join(["-d", str(folder), "-r", str(folder / "mecabrc")]))


@cache
def _sudachi_dictionary(size: str) -> Any:
    sudachi = require("sudachipy")
    require(f"sudachidict_{size}")
    return sudachi.Dictionary(dict=size)
