"""The first path: the tokens' bytes are the text's."""

import numpy as np

from explorer.core.offsets.arrays import Offsets, continues_character, pairs
from explorer.core.vocabulary import Ints, Vocabulary, edges_of


def verbatim_offsets(text: str, ids: Ints, vocabulary: Vocabulary, char_counts: Ints) -> Offsets | None:
    """A running sum of the tokens' sizes, or None if that doesn't spell the text.

    `char_counts` is how many characters start in each token. Here é is cut in two, and both halves span it:

    >>> from explorer.core.vocabulary import Notation
    >>> vocabulary = Vocabulary(["n", "<0xC3>", "<0xA9>"], Notation(byte_fallback=True), added={}, unknown_id=None)
    >>> chars, data = verbatim_offsets("né", np.array([0, 1, 2]), vocabulary, np.array([1, 1, 0]))
    >>> chars.tolist(), data.tolist()
    ([[0, 1], [1, 2], [1, 2]], [[0, 1], [1, 2], [2, 3]])
    """
    data = np.frombuffer(text.encode(), np.uint8)
    byte_edges = edges_of(vocabulary.sizes[ids])
    if byte_edges[-1] != len(data) or not len(data):
        return None
    first_bytes = vocabulary.first_bytes[ids]
    if not np.array_equal(data.take(byte_edges[:-1], mode="clip"), first_bytes):
        return None
    byte_offsets = pairs(byte_edges[:-1], byte_edges[1:])
    if len(data) == len(text):
        return byte_offsets, byte_offsets
    char_edges = edges_of(char_counts[ids])
    if char_edges[-1] != len(text):
        return None
    # A token that starts inside a character starts at that character.
    return pairs(char_edges[:-1] - continues_character(first_bytes), char_edges[1:]), byte_offsets
