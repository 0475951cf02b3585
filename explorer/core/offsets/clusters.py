"""Find the characters that a normalizer may treat as one: a letter and its combining marks."""

import unicodedata
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from explorer.core.offsets.arrays import distinct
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


def distinct_texts(text: str, codes: NDArray[np.uint32], starts: Ints, ends: Ints) -> tuple[list[str], Ints]:
    """The distinct pieces of text among these spans, and which one each span holds. `codes` are the text's.

    >>> distinct_texts("abcab", np.array([97, 98, 99, 97, 98]), np.array([0, 2, 3]), np.array([2, 3, 5]))
    (['c', 'ab'], array([1, 0, 1]))
    """
    # Three code points fit in one number. A longer span, which is rare, is given a negative one.
    lengths, keys = ends - starts, np.zeros(len(starts), np.int64)
    for place in range(3):
        keys |= np.where(place < lengths, codes.take(starts + place, mode="clip").astype(np.int64) + 1, 0) << 21 * place
    long, numbers = np.flatnonzero(lengths > 3), dict[str, int]()
    spans = zip(starts[long].tolist(), ends[long].tolist(), strict=True)
    keys[long] = [~numbers.setdefault(text[start:end], len(numbers)) for start, end in spans]
    different, which = np.unique(keys, return_inverse=True)
    examples = np.zeros(len(different), np.int64)
    examples[which] = np.arange(len(keys))
    return [
        text[start:end] for start, end in zip(starts[examples].tolist(), ends[examples].tolist(), strict=True)
    ], which
