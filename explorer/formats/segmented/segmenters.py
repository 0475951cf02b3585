"""The segmenters that need no other library."""

import re
import string
import unicodedata
from dataclasses import dataclass

from explorer.formats.segmented.engine import Segmenter

#: The blocks that BERT counts as Chinese characters.
CHINESE = re.compile(
    "[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df\U0002a700-\U0002ceaf\U0002f800-\U0002fa1f]"
)


class Whitespace(Segmenter):
    does = "cuts at whitespace as Python knows it"

    def __call__(self, text: str) -> list[str]:
        return text.split()


@dataclass(frozen=True)
class WhitespaceKeepingNewline(Segmenter):
    r"""PhoBERT's, BERTweet's and CTRL's.

    >>> WhitespaceKeepingNewline()("a b\n\nc")
    ['a', 'b\n', 'c']
    """

    #: For CTRL, U+001C to U+001F are not whitespace.
    keeps_separators: bool = False

    does = "keeps a newline with the word before it"

    def __call__(self, text: str) -> list[str]:
        return re.findall(r"[\S\x1c-\x1f]+\n?" if self.keeps_separators else r"\S+\n?", text)


@dataclass(frozen=True)
class BasicWords(Segmenter):
    """BERT's rules in Python. Unlike the library's, they apply NFC, write a final sigma, and drop unassigned codes.

    >>> BasicWords(lowercase=True, strips_accents=True, isolates_chinese=True)("Né, 中文!")
    ['ne', ',', '中', '文', '!']
    """

    lowercase: bool
    strips_accents: bool
    isolates_chinese: bool

    does = "cuts words as BERT's Python code does"

    def __call__(self, text: str) -> list[str]:
        text = without_controls(re.sub("[\t\n\r]", " ", text).replace("\ufffd", ""))
        if self.isolates_chinese:
            text = CHINESE.sub(r" \g<0> ", text)
        text = unicodedata.normalize("NFC", text)
        if self.lowercase:
            text = text.lower()
        if self.strips_accents:
            text = without_accents(text)
        return " ".join(cut_at_punctuation(text)).split()


def cut_at_punctuation(text: str) -> list[str]:
    """As in BERT, ASCII's symbols count too.

    >>> cut_at_punctuation("a b, $c")
    ['a b', ',', ' ', '$', 'c']
    """
    others = sorted(char for char in set(text) if not char.isascii() and unicodedata.category(char).startswith("P"))
    return list(filter(None, re.split(f"([{re.escape(string.punctuation)}{''.join(others)}])", text)))


def without_controls(text: str) -> str:
    return _without(text, "C")


def without_accents(text: str) -> str:
    return _without(unicodedata.normalize("NFD", text), "Mn")


def _without(text: str, category: str) -> str:
    return text.translate({ord(char): None for char in set(text) if unicodedata.category(char).startswith(category)})
