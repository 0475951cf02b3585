"""The second path: the text only got a space before it, and other forms of some characters beyond ASCII."""

import unicodedata
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from explorer.core.offsets.arrays import Offsets, continues_character, pairs, running_sum
from explorer.core.offsets.character_sizes import SPACE, CharacterSizes
from explorer.core.offsets.clusters import clusters, distinct_texts
from explorer.core.offsets.token_table import TokenTable
from explorer.core.vocabulary import Bytes, Ints, code_points, edges_of, ranges, utf8_widths


class Edits(NamedTuple):
    """The characters and clusters that change size or compose, in order."""

    byte_starts: Ints
    byte_ends: Ints
    new_sizes: Ints


def find_edits(sizes: CharacterSizes, text: str) -> Edits:
    """Under NFC, "ae" and U+0301 has one edit: bytes 1 to 4 become the 2 bytes of é."""
    codes = code_points(text)
    wide_at = np.flatnonzero(codes > 0x7F)
    wide = codes[wide_at]
    widths, new_widths = utf8_widths(wide), sizes.of_characters(wide)
    growth = np.where(new_widths == SPACE, 1, new_widths) - widths

    # A letter with its marks is one edit only if it changes otherwise than its characters do one by one.
    starts, ends = clusters(wide_at, wide)
    texts, which = distinct_texts(text, codes, starts, ends)
    non_space, spaces, _ = sizes.of_texts(texts)
    cluster_growth = (non_space + spaces - np.array([len(each.encode()) for each in texts], np.int64))[which]
    first, after, growth_before = np.searchsorted(wide_at, starts), np.searchsorted(wide_at, ends), edges_of(growth)
    is_joined = cluster_growth != growth_before[after] - growth_before[first]
    if sizes.composes:
        # o and U+0323 become one letter of the same size.
        composed = [each[0].isascii() and unicodedata.normalize("NFC", each)[0] != each[0] for each in texts]
        is_joined |= np.array(composed, bool)[which]
    growth[ranges(first[is_joined], (after - first)[is_joined])] = 0
    alone = np.flatnonzero(growth)

    # Both kinds in the order of the text, and in bytes.
    starts, ends = np.append(starts[is_joined], wide_at[alone]), np.append(ends[is_joined], wide_at[alone] + 1)
    order, extra_bytes = np.argsort(starts), edges_of(widths - 1)
    starts, ends = (at + extra_bytes[np.searchsorted(wide_at, at)] for at in (starts[order], ends[order]))
    return Edits(starts, ends, ends - starts + np.append(cluster_growth[is_joined], growth[alone])[order])


def edited_offsets(text: str, ids: Ints, table: TokenTable, edits: Edits) -> Offsets | None:
    """A running sum of the tokens' sizes, shifted back at each edit, or None if that doesn't spell the text.

    Here the 3 bytes of ﬁ become the 2 of "fi". The tokens are cut between those, and so both span it:

    >>> from explorer.core.vocabulary import Notation, Vocabulary
    >>> vocabulary = Vocabulary([" f", "in", "e"], Notation(), added={}, unknown_id=None)
    >>> edits = Edits(np.array([0]), np.array([3]), np.array([2]))
    >>> chars, data = edited_offsets("ﬁne", np.array([0, 1, 2]), TokenTable.of(vocabulary), edits)
    >>> chars.tolist(), data.tolist()
    ([[0, 1], [0, 2], [2, 3]], [[0, 3], [0, 4], [4, 5]])
    """
    data = np.frombuffer(text.encode(), np.uint8)
    growth_before = edges_of(edits.new_sizes - (edits.byte_ends - edits.byte_starts))
    edges, first_bytes = running_sum(table.sizes, ids), table.first_bytes.take(ids)
    prefix_size = edges[-1] - len(data) - growth_before[-1]
    has_prefix_space = prefix_size == 1 and first_bytes[0] == ord(" ")
    if (prefix_size and not has_prefix_space) or not edits.new_sizes.all():
        return None
    edges -= prefix_size

    # Shift each boundary between tokens back by the growth of the edits before it.
    first_inside = np.searchsorted(edges, edits.byte_starts + growth_before[:-1], "right")
    first_after = np.searchsorted(edges, edits.byte_ends + growth_before[1:])
    edges -= np.repeat(growth_before.astype(np.int32), np.diff(first_after, prepend=0, append=len(edges)))
    edges[0] = 0

    # The tokens on both sides of a boundary inside an edit span all of that edit.
    inside = ranges(first_inside, first_after - first_inside)
    edit_of_inside = np.repeat(np.arange(len(first_inside)), first_after - first_inside)
    edges[inside] = edits.byte_starts[edit_of_inside]
    byte_offsets = np.stack([edges[:-1], edges[1:]]).T
    byte_offsets[inside - 1, 1] = edits.byte_ends[edit_of_inside]

    # Check each token's first byte against the text, unless it is in an edit or is the added space.
    found = data.take(edges[:-1], mode="clip")
    differs = found != first_bytes
    holds_edit_start = first_inside - 1
    starts_at_edit = holds_edit_start[edges[holds_edit_start] == edits.byte_starts]
    differs[inside] = differs[starts_at_edit] = differs[:prefix_size] = False
    if not _only_changed_form(found[differs], first_bytes[differs]):
        return None
    if len(data) == len(text):
        return byte_offsets, byte_offsets
    chars_before = _characters_before(data)
    char_edges = chars_before.take(edges)
    offsets = pairs(char_edges[:-1], char_edges[1:])
    offsets[inside - 1, 1] = chars_before[edits.byte_ends[edit_of_inside]]
    # A token that starts inside a character starts at that character.
    offsets[:, 0][(continues_character(found) & (edges[:-1] < len(data))).nonzero()] -= 1
    return offsets, byte_offsets


def _only_changed_form(found: Bytes, wanted: Bytes) -> bool:
    """A character beyond ASCII may change and keep its size. Then a first byte stays one, as does a later byte."""
    return not ((found < 0x80) | (found >> 6 != wanted >> 6)).any()


def _characters_before(data: Bytes) -> NDArray[np.int32]:
    """For each byte, and for the end: how many characters start before it."""
    counts = np.empty(len(data) + 1, np.int32)
    counts[0], counts[1:] = 0, ~continues_character(data)
    return np.add.accumulate(counts, out=counts, dtype=np.int32)
