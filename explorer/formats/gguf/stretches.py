"""Offsets for the models that add or drop text by its context, which the ids alone don't show."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from explorer.core.vocabulary import Ints, code_points, edges_of, utf8_widths


class Stretch(NamedTuple):
    """Characters that are encoded on their own."""

    start: int
    end: int
    #: The text that the model receives for them, or their one token.
    content: str | int


def encode_stretches(stretches: Sequence[Stretch], encode: Callable[[list[str]], list[Ints]]) -> list[list[int]]:
    texts = list({content for _, _, content in stretches if isinstance(content, str)})
    encoded = {text: ids.tolist() for text, ids in zip(texts, encode(texts), strict=True)}
    return [encoded[content] if isinstance(content, str) else [content] for _, _, content in stretches]


def token_offsets(text: str, stretches: Sequence[Stretch], token_counts: Ints, token_sizes: Ints) -> Ints:
    """Lay each stretch's tokens back from its end, since what was added or dropped is at its start.

    Here the line "bc" got a space before it, and became two tokens of 2 bytes and 1:

    >>> lines = [Stretch(0, 1, "\\n"), Stretch(1, 3, " bc")]
    >>> token_offsets("\\nbc", lines, np.array([1, 2]), np.array([1, 2, 1])).tolist()
    [[0, 1], [1, 2], [2, 3]]
    """
    byte_at = edges_of(utf8_widths(code_points(text)))
    bounds = np.array([(stretch.start, stretch.end) for stretch in stretches], np.int64).reshape(-1, 2)
    first_byte, last_byte = byte_at[np.repeat(bounds, token_counts, axis=0)].T
    edges = edges_of(token_sizes)
    shift = last_byte - np.repeat(edges[np.cumsum(token_counts)], token_counts)
    starts, ends = np.maximum(edges[:-1] + shift, first_byte), np.maximum(edges[1:] + shift, first_byte)
    is_whole_stretch = np.repeat(token_counts == 1, token_counts)
    starts[is_whole_stretch] = first_byte[is_whole_stretch]
    return np.column_stack([np.searchsorted(byte_at, starts, "right") - 1, np.searchsorted(byte_at, ends)])
