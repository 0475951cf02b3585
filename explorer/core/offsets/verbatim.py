"""The first path: the tokens' bytes are the text's."""

import numpy as np
from numpy.typing import NDArray

from explorer.core.offsets.arrays import Offsets, continues_character
from explorer.core.offsets.token_table import TokenTable
from explorer.core.vocabulary import Ints


def verbatim_offsets(text: str, ids: Ints, table: TokenTable) -> Offsets | None:
    """A running sum of the tokens' sizes, or None if that doesn't spell the text.

    Here é is cut in two, and both halves span it:

    >>> from explorer.core.vocabulary import Notation, Vocabulary
    >>> vocabulary = Vocabulary(["n", "<0xC3>", "<0xA9>"], Notation(byte_fallback=True), added={}, unknown_id=None)
    >>> chars, data = verbatim_offsets("né", np.array([0, 1, 2]), TokenTable.of(vocabulary))
    >>> chars.tolist(), data.tolist()
    ([[0, 1], [1, 2], [1, 2]], [[0, 1], [1, 2], [2, 3]])
    """
    data = np.frombuffer(text.encode(), np.uint8)
    byte_offsets = _end_to_end(table.sizes.take(ids))
    if not len(ids) or not len(data) or byte_offsets[-1, 1] != len(data):
        return None
    first_bytes = table.first_bytes.take(ids)
    if not np.array_equal(data.take(byte_offsets[:, 0], mode="clip"), first_bytes):
        return None
    if len(data) == len(text):
        return byte_offsets, byte_offsets
    offsets = _end_to_end(table.char_counts.take(ids))
    if offsets[-1, 1] != len(text):
        return None
    # A token that starts inside a character starts at that character.
    offsets[np.flatnonzero(continues_character(first_bytes)), 0] -= 1
    return offsets, byte_offsets


def _end_to_end(sizes: NDArray[np.int32]) -> Ints:
    """The spans of things of these sizes, stored as `pairs` stores them, and with no array made on the way."""
    rows = np.empty((2, len(sizes)), np.int64)
    rows[1] = sizes
    np.cumsum(rows[1], out=rows[1])
    rows[0, :1], rows[0, 1:] = 0, rows[1, :-1]
    return rows.T
