"""Find the characters that a normalizer may treat as one: a letter and its combining marks."""

import unicodedata
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from explorer.core.vocabulary import Ints


def clusters(at: Ints, codes: NDArray[np.uint32]) -> tuple[Ints, Ints]:
    """The start and end of each character with its marks, from the places and codes of those beyond ASCII.

    In "ae", U+0301, U+0323 and "ñ", the e and its two marks are one:

    >>> [each.tolist() for each in clusters(np.array([2, 3, 4]), np.array([0x301, 0x323, 0xF1]))]
    [[1], [4]]
    """
    present = distinct(codes)
    combines = np.zeros(present.max(initial=0) + 1, bool)
    combines[present] = [_combines(chr(code)) for code in present.tolist()]
    marks = at[combines.take(codes)]
    begins_run = np.diff(marks, prepend=-2) > 1
    ends_run = np.roll(begins_run, -1)
    return np.maximum(marks[begins_run] - 1, 0), marks[ends_run] + 1


@lru_cache(maxsize=1 << 16)
def _combines(char: str) -> bool:
    hangul_tail = "\u1160" <= char <= "\u11ff" or "\u314f" <= char <= "\u3163" or "\uffc2" <= char <= "\uffdc"
    return hangul_tail or char in "\uff9e\uff9f\u200c\u200d\u0e33\u0eb3" or unicodedata.category(char)[0] == "M"


def distinct_texts(text: str, starts: Ints, ends: Ints) -> tuple[list[str], Ints]:
    """The distinct pieces of text among these spans, and which one each span holds.

    >>> distinct_texts("abcab", np.array([0, 2, 3]), np.array([2, 3, 5]))
    (['ab', 'c'], array([0, 1, 0]))
    """
    numbers: dict[str, int] = {}
    spans = zip(starts.tolist(), ends.tolist(), strict=True)
    which = np.array([numbers.setdefault(text[start:end], len(numbers)) for start, end in spans], np.int64)
    return list(numbers), which


def distinct(values: NDArray[np.integer]) -> Ints:
    return np.flatnonzero(np.bincount(values))
