"""Convert between a text's code points and the UTF-16 units that browsers count."""

import numpy as np

from explorer.core.vocabulary import Ints, code_points


class Utf16:
    """
    >>> Utf16("a🦊b").units(np.array([1, 2])).tolist(), Utf16("a🦊b").char(3)
    ([1, 3], 2)
    """

    def __init__(self, text: str) -> None:
        #: Where the characters are that take two units.
        self._astral = np.zeros(0, np.int64) if text.isascii() else np.flatnonzero(code_points(text) > 0xFFFF)

    def units(self, chars: Ints) -> Ints:
        return chars + np.searchsorted(self._astral, chars)

    def char(self, unit: int) -> int:
        return unit - int(np.searchsorted(self._astral + np.arange(len(self._astral)), unit))
