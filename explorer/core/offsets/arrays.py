"""What the three paths share."""

import numpy as np
from numpy.typing import NDArray

from explorer.core.vocabulary import Bytes, Ints

#: Each token's (start, end) in code points, and in UTF-8 bytes.
Offsets = tuple[Ints, Ints]


def pairs(starts: Ints, ends: Ints) -> Ints:
    # Stored as two rows, which is several times quicker to fill and to search than interleaved pairs.
    return np.stack([starts, ends]).T


def continues_character(data: Bytes) -> NDArray[np.bool_]:
    """Which bytes are not the first of a character in UTF-8."""
    continues: NDArray[np.bool_] = data & 0xC0 == 0x80
    return continues


def distinct(values: NDArray[np.integer]) -> Ints:
    """Each value once, in order. For values that index an array, this is quicker than sorting them."""
    is_present = np.zeros(int(values.max(initial=0)) + 1, bool)
    is_present[values] = True
    return np.flatnonzero(is_present)
