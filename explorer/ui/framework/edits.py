"""A long field travels as the one replacement that changed it, counted in UTF-16 units as the browser does."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import accumulate

#: [start, end, inserted]
Edit = tuple[int, int, str]
#: Characters of a long text that are converted at a time.
SLICE = 65_536


def apply_edit(text: str, start: int, end: int, inserted: str) -> str:
    """An edit may cut a surrogate pair in half, so the slices that it touches are edited as UTF-16.

    >>> apply_edit("🦊ab", 2, 3, "x")
    '🦊xb'
    """
    if text.isascii() and inserted.isascii():
        return text[:start] + inserted + text[end:]
    slices = [text[at : at + SLICE] for at in range(0, len(text), SLICE)]
    edges = list(accumulate(map(_units, slices), initial=0))
    first, last = max(bisect_left(edges, start) - 1, 0), bisect_right(edges, end)
    units, new = (each.encode("utf-16-le", "surrogatepass") for each in ("".join(slices[first:last]), inserted))
    edited = units[: 2 * (start - edges[first])] + new + units[2 * (end - edges[first]) :]
    slices[first:last] = [edited.decode("utf-16-le", "surrogatepass")]
    return "".join(slices)


def edit_between(before: str, after: str) -> Edit:
    """The one replacement that turns `before` into `after`.

    >>> edit_between("🦊ab", "🦊xb")
    (2, 3, 'x')
    """
    head, tail = common_ends(before, after)
    start = _units(before[:head])
    return start, start + _units(before[head : len(before) - tail]), after[head : len(after) - tail]


def _units(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def common_ends(a: str, b: str) -> tuple[int, int]:
    """How many characters two texts share at their start, and how many more at their end."""
    shorter = min(len(a), len(b))
    head = _longest(shorter, lambda start, end: a[start:end] == b[start:end])
    tail = _longest(
        shorter - head, lambda start, end: a[len(a) - end : len(a) - start] == b[len(b) - end : len(b) - start]
    )
    return head, tail


def _longest(most: int, is_same: Callable[[int, int], bool]) -> int:
    length = 0
    for step in (SLICE, 4096, 256, 16, 1):
        while length + step <= most and is_same(length, length + step):
            length += step
    return length
