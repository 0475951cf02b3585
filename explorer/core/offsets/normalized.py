"""The third path: match a running sum of the characters' non-space bytes with a running sum of the tokens'."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from explorer.core.added_token import AddedToken
from explorer.core.offsets.arrays import Offsets, pairs
from explorer.core.offsets.spaces import add_stripped_spaces, with_held_spaces
from explorer.core.offsets.text_sizes import TextSizes
from explorer.core.offsets.token_sizes import TokenSizes
from explorer.core.vocabulary import Ints, edges_of, utf8_widths


class TokenBoundaries(NamedTuple):
    """For each boundary between tokens, and for both ends."""

    #: How many non-space bytes lie before it.
    bytes_before: Ints
    #: The character that gives the next non-space byte.
    next_char: Ints
    #: The character that gave the last one, or -1, and where its span ends.
    last_char: Ints
    last_end: Ints
    #: By non-space byte, and not by boundary: the character that gives it.
    char_of_byte: Ints


def normalized_offsets(
    characters: TextSizes, tokens: TokenSizes, ids: Ints, added: Mapping[int, AddedToken]
) -> Offsets:
    boundaries = find_boundaries(characters.non_space, tokens.non_space, characters.span_ends)
    starts, ends = with_held_spaces(tokens, boundaries.next_char, boundaries.last_end, characters.space_at)
    add_stripped_spaces(characters.text, ids, starts, ends, added)
    starts = np.maximum.accumulate(starts)
    ends = np.maximum.accumulate(np.maximum(starts, ends))
    offsets = pairs(starts, ends)
    if characters.text.isascii():
        return offsets, offsets
    return offsets, _in_bytes(starts, ends, characters, boundaries)


def find_boundaries(
    character_sizes: NDArray[np.int32], token_sizes: Ints, span_ends: Mapping[int, int]
) -> TokenBoundaries:
    """In "É ﬁn" the characters become 1, 0, 2 and 1 non-space bytes, and the tokens are "e", " f" and "in".

    >>> found = find_boundaries(np.array([1, 0, 2, 1]), np.array([1, 1, 2]), {})
    >>> found.next_char[:-1].tolist(), found.last_end[1:].tolist()  # each token's start and end
    ([0, 2, 2], [1, 3, 4])
    """
    length = len(character_sizes)
    kept = np.flatnonzero(character_sizes)
    char_of_byte = np.append(np.repeat(kept, character_sizes[kept]), length)
    bytes_before = np.minimum(edges_of(token_sizes), len(char_of_byte) - 1)
    last_char = np.where(bytes_before > 0, char_of_byte[bytes_before - 1], -1)
    last_end = last_char + 1
    if span_ends:
        end_of_char = np.arange(1, length + 2)
        end_of_char[list(span_ends)] = list(span_ends.values())
        last_end = np.where(last_char >= 0, end_of_char[last_char], 0)
    return TokenBoundaries(bytes_before, char_of_byte[bytes_before], last_char, last_end, char_of_byte)


def _in_bytes(starts: Ints, ends: Ints, characters: TextSizes, boundaries: TokenBoundaries) -> Ints:
    """Tokens that share a character get their own bytes of it, if it kept its size."""
    bytes_before, next_char, last_char, last_end, char_of_byte = boundaries
    widths = utf8_widths(characters.codes)
    byte_at = edges_of(widths)
    byte_starts, byte_ends = byte_at[starts], byte_at[ends]

    inside = np.flatnonzero((next_char == last_char) & (last_end == last_char + 1))
    kept_size = characters.non_space[next_char[inside]] == widths[next_char[inside]]
    inside = inside[kept_size]
    shared = next_char[inside]
    bytes_into_character = bytes_before[inside] - np.searchsorted(char_of_byte, shared)
    cuts = byte_at[shared] + bytes_into_character

    has_token_before, has_token_after = inside > 0, inside < len(starts)
    byte_ends[inside[has_token_before] - 1] = cuts[has_token_before]
    byte_starts[inside[has_token_after]] = cuts[has_token_after]
    return pairs(byte_starts, np.maximum(byte_starts, byte_ends))
