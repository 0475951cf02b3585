"""Give the text's spaces to the tokens that stand for them."""

from collections.abc import Mapping

import numpy as np

from explorer.core.added_token import AddedToken
from explorer.core.offsets.token_sizes import TokenSizes
from explorer.core.vocabulary import Ints, edges_of


def with_held_spaces(tokens: TokenSizes, next_char: Ints, last_end: Ints, space_at: Ints) -> tuple[Ints, Ints]:
    """Each token's start and end, widened by as many spaces as it holds and the text has there.

    Spaces are handed out backwards from the next non-space byte. In "a  b" the tokens are " a" and " b": the text has
    no space for the first, and the second takes the nearer of two.

    >>> tokens = TokenSizes(np.array([1, 1]), np.array([1, 1]), np.array([0, 0]))
    >>> starts, ends = with_held_spaces(tokens, np.array([0, 3, 4]), np.array([0, 1, 4]), np.array([1, 2]))
    >>> starts.tolist(), ends.tolist()
    ([0, 2], [1, 4])
    """
    starts, ends = next_char[:-1].copy(), last_end[1:].copy()
    held_before = edges_of(tokens.leading_spaces + tokens.trailing_spaces)
    held_in_all = held_before[-1]
    if not held_in_all:
        return starts, ends

    # At each boundary: how many spaces the tokens hold from there to the next non-space byte.
    held_before_own = np.where(tokens.non_space > 0, held_before[:-1] + tokens.leading_spaces, held_in_all)
    held_before_next = np.minimum.accumulate(np.append(held_before_own, held_in_all)[::-1])[::-1]
    held_ahead = held_before_next - held_before

    # At each boundary: the text's spaces between the non-space bytes around it, by number, and where it cuts those.
    is_space = np.zeros(max(next_char[-1], last_end[-1], space_at.max(initial=0)) + 1, bool)
    is_space[space_at] = True
    spaces_before = edges_of(is_space)
    first, after = spaces_before[last_end], spaces_before[next_char]
    cut = np.maximum(after - held_ahead, first)

    gains_before = np.flatnonzero((cut < after)[:-1] & (tokens.leading_spaces > 0))
    starts[gains_before] = space_at[cut[gains_before]]
    gains_after = np.flatnonzero((cut > first)[1:] & ((tokens.trailing_spaces > 0) | (tokens.non_space == 0)))
    ends[gains_after] = space_at[cut[gains_after + 1] - 1] + 1
    return starts, ends


def add_stripped_spaces(text: str, ids: Ints, starts: Ints, ends: Ints, added: Mapping[int, AddedToken]) -> None:
    """Widen an lstrip or rstrip token, in place, over the whitespace that it swallowed.

    >>> starts, ends = np.array([0, 3]), np.array([1, 6])
    >>> add_stripped_spaces("a  <m>", np.array([5, 9]), starts, ends, {9: AddedToken("<m>", lstrip=True)})
    >>> starts.tolist()
    [0, 1]
    """
    stripping = [token_id for token_id, token in added.items() if token.lstrip or token.rstrip]
    if not stripping:
        return
    for index in np.flatnonzero(np.isin(ids, stripping)).tolist():
        token = added[int(ids[index])]
        if token.lstrip:
            gap = text[ends[index - 1] if index else 0 : starts[index]]
            starts[index] -= len(gap) - len(gap.rstrip())
        if token.rstrip:
            gap = text[ends[index] : starts[index + 1] if index + 1 < len(ids) else len(text)]
            ends[index] += len(gap) - len(gap.lstrip())
