"""How large each token is, in spaces and in other bytes. Normalizers add and drop spaces, so they count apart."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from explorer.core.vocabulary import Ints, edges_of

WHITESPACE = b" \t\n\r\v\f"
IS_NON_SPACE = np.isin(np.arange(256), list(WHITESPACE), invert=True)


def count_non_space(data: bytes) -> int:
    return len(data.translate(None, WHITESPACE))


@dataclass(frozen=True)
class TokenSizes:
    """Per token: its bytes other than ASCII whitespace, and the whitespace before the first and after the last."""

    non_space: Ints
    #: All of a token that is only whitespace.
    leading_spaces: Ints
    trailing_spaces: Ints

    @classmethod
    def of(cls, data: bytes, starts: Ints, ends: Ints) -> Self:
        r"""Of the tokens " the", "  " and ".\n":

        >>> TokenSizes.of(b" the  .\n", np.array([0, 4, 6]), np.array([4, 6, 8]))
        TokenSizes(non_space=array([3, 0, 1]), leading_spaces=array([1, 2, 0]), trailing_spaces=array([0, 0, 1]))
        """
        is_non_space = IS_NON_SPACE[np.frombuffer(data, np.uint8)]
        non_space_at = np.append(np.flatnonzero(is_non_space), len(data))
        non_space_before = edges_of(is_non_space)
        first, after = non_space_before[starts], non_space_before[ends]
        leading = np.minimum(non_space_at[first], ends) - starts
        trailing = np.where(after > first, ends - non_space_at[after - 1] - 1, 0)
        return cls(after - first, leading, trailing)

    @classmethod
    def zeros(cls, count: int) -> Self:
        return cls(*np.zeros((3, count), np.int64))

    def put(self, at: Ints, sizes: Self) -> None:
        self.non_space[at] = sizes.non_space
        self.leading_spaces[at] = sizes.leading_spaces
        self.trailing_spaces[at] = sizes.trailing_spaces
