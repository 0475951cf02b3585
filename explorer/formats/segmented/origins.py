"""Find where in a text each character of its words came from, after any rewriting."""

from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache

import numpy as np
import regex

from explorer.core.vocabulary import Ints

#: How many characters are compared to get past a difference.
WINDOW = 48
#: Either a character that is often written by its neighbours, as the hyphen in a word is, or any with its marks.
CLUSTER = regex.compile(r"((?<=\S)\s|(?<=\w)\p{P}(?=\w))|(\s|\X)")


def origins(text: str, written: str, write: Callable[[str], str]) -> Ints:
    """The (start, end) in `text` of each character of `written`, which is `write(text)`.

    Each cluster is written alone or between two letters, which predicts nearly all of `written`. The rest is found by
    comparing the two. Here … is always three dots, and two quotes together become one:

    >>> write = lambda text: text.replace(" ", "").replace("…", "...").replace("''", '"')
    >>> origins("a… ''b", 'a..."b', write).tolist()
    [[0, 1], [1, 2], [1, 2], [1, 2], [3, 5], [5, 6]]
    """
    predicted, spans = _predict(text, write)
    found = np.zeros((len(written), 2), np.int64)
    for first, after, start, end, is_same in _blocks(predicted, written):
        if is_same:
            found[start:end] = spans[first:after]
        elif first < after:
            found[start:end] = spans[first, 0], spans[after - 1, 1]
        else:
            # Characters that weren't predicted come from what was thought to be dropped, as a kept space does.
            gap_start = spans[first - 1, 1] if first else 0
            gap_end = max(gap_start, spans[first, 0] if first < len(spans) else len(text))
            if text.startswith(written[start:end], gap_start, gap_end):
                found[start:end] = np.arange(gap_start, gap_start + end - start)[:, None] + (0, 1)
            else:
                found[start:end] = gap_start, gap_end
    return found


def _predict(text: str, write: Callable[[str], str]) -> tuple[str, Ints]:
    """The clusters' own forms end to end, and the span of each character of those."""
    matches = CLUSTER.findall(text)
    clusters = [inside or alone for inside, alone in matches]
    forms = [write(f"a{inside}a")[1:-1] if inside else write(alone) for inside, alone in matches]
    sizes, form_sizes = (np.fromiter(map(len, each), np.int64, len(clusters)) for each in (clusters, forms))
    starts, ends = np.repeat(sizes.cumsum() - sizes, form_sizes), np.repeat(sizes.cumsum(), form_sizes)
    # In a cluster that keeps its length, each character stands for itself.
    keeps_length = np.repeat(sizes == form_sizes, form_sizes)
    places = np.arange(len(starts)) - np.repeat(form_sizes.cumsum() - form_sizes, form_sizes)
    starts = np.where(keeps_length, starts + places, starts)
    return "".join(forms), np.stack([starts, np.where(keeps_length, starts + 1, ends)], axis=1)


def _blocks(predicted: str, written: str) -> Iterator[tuple[int, int, int, int, bool]]:
    """A range of `predicted`, the range of `written` that it became, and whether the two are the same."""
    # A text that repeats itself is the slowest to compare.
    first_match = lru_cache(maxsize=256)(_first_match)
    first = start = 0
    while start < len(written):
        ahead, wanted = predicted[first : first + WINDOW], written[start : start + WINDOW]
        skipped = taken = shared = _shared_length(ahead, wanted)
        if not shared:
            skipped, taken = first_match(ahead, wanted)
        yield first, first + skipped, start, start + taken, shared > 0
        first, start = first + skipped, start + taken


def _first_match(one: str, other: str) -> tuple[int, int]:
    """Where the two agree again, or else their ends."""
    first = SequenceMatcher(None, one, other, autojunk=False).get_matching_blocks()[0]
    return first.a, first.b


def _shared_length(one: str, other: str) -> int:
    if one == other:
        return len(one)
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
