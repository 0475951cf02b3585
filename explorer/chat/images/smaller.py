"""What a smaller image would save."""

from collections.abc import Callable
from typing import NamedTuple

#: Longest sides to try, in pixels.
SIDES = (2048, 1536, 1280, 1024, 768, 512, 384, 256)
#: A size is worth suggesting if it saves this share of the image's tokens.
WORTHWHILE = 0.25


class Smaller(NamedTuple):
    width: int
    height: int
    saved: int


def smaller_size(width: int, height: int, tokens: Callable[[int, int], int | None]) -> Smaller | None:
    """The largest size of the same shape that is worthwhile, or else the largest that saves anything.

    >>> smaller_size(1920, 1080, lambda width, height: width * height // 1000)
    Smaller(width=1536, height=864, saved=746)
    """
    now, longest = tokens(width, height), max(width, height)
    if now is None:
        return None
    saving = []
    for side in SIDES:
        size = max(round(width * side / longest), 1), max(round(height * side / longest), 1)
        if side < longest and (then := tokens(*size)) is not None and then < now:
            saving.append(Smaller(*size, now - then))
            if now - then >= now * WORTHWHILE:
                return saving[-1]
    return saving[0] if saving else None
