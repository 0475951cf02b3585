"""The first path: the tokens' bytes are the text's."""

import numpy as np

from explorer.core.offsets.arrays import Offsets, continues_character, end_to_end, pairs, running_sum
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
    edges = running_sum(table.sizes, ids)
    if not len(ids) or not len(data) or edges[-1] != len(data):
        return None
    first_bytes = table.first_bytes.take(ids)
    if data.take(edges[:-1], mode="clip").tobytes() != first_bytes.tobytes():
        return None
    byte_offsets = end_to_end(edges)
    if len(data) == len(text):
        return byte_offsets, byte_offsets
    char_edges = running_sum(table.char_counts, ids)
    if char_edges[-1] != len(text):
        return None
    offsets = pairs(char_edges[:-1], char_edges[1:])
    # A token that starts inside a character starts at that character.
    offsets[:, 0][continues_character(first_bytes).nonzero()] -= 1
    return offsets, byte_offsets
