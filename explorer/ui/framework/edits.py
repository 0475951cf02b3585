"""A long field travels as the one replacement that changed it, counted in UTF-16 units as the browser does."""

from collections.abc import Callable

#: [start, end, inserted]
Edit = tuple[int, int, str]


def apply_edit(text: str, start: int, end: int, inserted: str) -> str:
    """
    >>> apply_edit("🦊ab", 2, 3, "x")
    '🦊xb'
    """
    if text.isascii() and inserted.isascii():
        return text[:start] + inserted + text[end:]
    units, new = (each.encode("utf-16-le", "surrogatepass") for each in (text, inserted))
    return (units[: 2 * start] + new + units[2 * end :]).decode("utf-16-le", "surrogatepass")


def edit_between(before: str, after: str) -> Edit:
    """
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
    for step in (65_536, 4096, 256, 16, 1):
        while length + step <= most and is_same(length, length + step):
            length += step
    return length
