"""Phrases that many messages need."""

from collections.abc import Sequence


def counted(number: int, singular: str, plural: str = "") -> str:
    """A number with its noun.

    >>> counted(1, "token"), counted(1200, "token"), counted(2, "entry", "entries")
    ('1 token', '1,200 tokens', '2 entries')
    """
    if number == 1:
        return f"1 {singular}"
    return f"{number:,} {plural or singular + 's'}"


def shorten(text: str, length: int) -> str:
    """The first `length` characters, and an ellipsis if there were more.

    >>> shorten("strawberry", 5), shorten("straw", 5)
    ('straw…', 'straw')
    """
    if len(text) > length:
        return text[:length] + "…"
    return text


def first_few(names: Sequence[str], shown: int, *, separator: str = ", ") -> str:
    """The first names, and how many more there are.

    >>> first_few(["a", "b", "c", "d"], 2)
    'a, b and 2 more'
    """
    listed = separator.join(names[:shown])
    if len(names) > shown:
        return f"{listed} and {len(names) - shown:,} more"
    return listed
