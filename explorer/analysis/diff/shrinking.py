"""Shrink a text for as long as it keeps a property."""

from collections.abc import Callable, Iterator, Sequence

# Trying every part of a text, or every deletion from it, takes the square of its length.
ALL_PARTS_UP_TO = 12
DELETIONS_UP_TO = 400


def shrink(text: str, keeps: Callable[[list[str]], Sequence[bool]]) -> str:
    """A text made of `text`'s characters, of which none can go. `keeps` judges several texts at a time.

    >>> shrink("the quick brown fox", lambda texts: ["q" in text and "w" in text for text in texts])
    'qw'
    """
    while True:
        for candidates in _rounds(text):
            kept = [candidate for candidate, good in zip(candidates, keeps(candidates), strict=True) if good]
            if kept:
                text = min(kept, key=len)
                break
        else:
            return text


def _rounds(text: str) -> Iterator[list[str]]:
    """Shorter texts, the boldest cuts first."""
    length = len(text)
    if 1 < length <= ALL_PARTS_UP_TO:
        parts = [text[start : start + size] for size in range(1, length) for start in range(length - size + 1)]
        parts += _without(text, 1)
        if length > 2:
            parts += _without(text, 2)
        yield list(dict.fromkeys(parts))
        return
    sizes = [length >> shift for shift in range(1, length.bit_length())]
    for size in sizes:
        yield [text[:-size], text[size:], text[size // 2 : length - (size + 1) // 2]]
    for size in sizes:
        if length // size <= DELETIONS_UP_TO and length <= DELETIONS_UP_TO * 25:
            yield list(dict.fromkeys(_without(text, size)))


def _without(text: str, size: int) -> list[str]:
    return [text[:start] + text[start + size :] for start in range(0, len(text), size)]
