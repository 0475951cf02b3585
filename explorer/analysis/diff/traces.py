"""What one side makes of a text at each stage, and how to quote that."""

import unicodedata

import numpy as np

from explorer.analysis.diff.symptoms import REFUSED, Side
from explorer.analysis.explain.model_steps import Steps, model_steps
from explorer.analysis.pipeline_tables import label
from explorer.core.offsets.tiling import WHOLE_WORD, tile
from explorer.core.text import visible
from explorer.core.wording import shorten

#: By Unicode's general category, or its first letter.
CLASSES = {
    "L": "letters",
    "M": "combining marks",
    "N": "digits",
    "P": "punctuation or symbols",
    "S": "punctuation or symbols",
    "Z": "whitespace",
    "C": "control or format characters",
    "Cn": "new or unassigned characters",
    "Co": "private-use characters",
}
HAN = "Han characters"
LONGEST_QUOTE = 40
CODE_POINTS_SHOWN = 8


class Trace:
    def __init__(self, side: Side, text: str) -> None:
        self.side, self.label = side, side.label
        self.engine, self.vocabulary = side.tokenizer.engine, side.tokenizer.vocabulary
        self.ids = side.encode([text])[0]
        self.refused = REFUSED in self.ids
        self.stream = self.engine.stream("" if self.refused else text, split_special_tokens=side.splits_special_tokens)
        # A GGUF's WordPiece starts each word with a space mark. That is notation, as ## is, and not part of the text.
        marks = self.stream.word_starts[:0]
        if self.engine.algorithm in WHOLE_WORD and self.vocabulary.notation.space_mark:
            marks = np.setdiff1d(self.stream.word_starts, self.stream.added_starts)
        self.data = np.delete(np.frombuffer(self.stream.data, np.uint8), marks).tobytes()
        self.text = visible(self.data)
        self.word_starts = self.stream.word_starts - np.searchsorted(marks, self.stream.word_starts)

    def spelled(self, token_id: int) -> str:
        return quoted(label(self.vocabulary, token_id))

    def steps(self, start: int, end: int) -> Steps | None:
        """How the model arrived at tokens `start:end`."""
        first, last = tile(self.engine, self.ids, self.stream)[[start, end]].tolist()
        words = [*self.stream.word_starts, len(self.stream.data)]
        data, ids = self.stream.data[first:last], self.ids[start:end].tolist()
        return model_steps(self.engine, data, ids, starts=first in words, ends=last in words)


#: (A, B) and then (B, A), for asking each question both ways round.
BothWays = list[tuple[Trace, Trace]]


def quoted(text: str) -> str:
    r"""A text in a sentence, with what can't be seen spelled out.

    >>> print(quoted("e\u0301 \n"))
    "e\u0301 \n"
    """
    chars = shorten(text, LONGEST_QUOTE)
    return '"' + "".join(ascii(char)[1:-1] if unicodedata.category(char)[0] in "CMZ" else char for char in chars) + '"'


def code_point_names(text: str) -> str:
    names = " ".join(f"U+{ord(char):04X}" for char in text[:CODE_POINTS_SHOWN])
    return f"{names} …" if len(text) > CODE_POINTS_SHOWN else names


def class_of(char: str) -> str:
    if unicodedata.name(char, "").startswith(("CJK UNIFIED", "CJK COMPATIBILITY")):
        return HAN
    category = "Z" if char.isspace() and char not in "\x1c\x1d\x1e\x1f" else unicodedata.category(char)
    return CLASSES.get(category) or CLASSES[category[0]]
