"""What the three paths share."""

import numpy as np
from numpy.typing import NDArray

from explorer.core.vocabulary import Bytes, Ints

#: Each token's (start, end). They may be 32-bit, and a view, until an `Encoding` is asked for them.
Pairs = NDArray[np.signedinteger]
#: In code points, and in UTF-8 bytes.
Offsets = tuple[Pairs, Pairs]
#: More offsets than this are held in half the memory, since they are mostly written out a slice at a time.
MANY_TOKENS = 1_000_000


def pairs(starts: NDArray[np.integer], ends: NDArray[np.integer]) -> Pairs:
    # Stored as two rows, which is several times quicker to fill and to search than interleaved pairs.
    rows: Pairs = np.array([starts, ends], np.int32 if len(starts) > MANY_TOKENS else np.int64)
    return rows.T


def running_sum(sizes_by_id: NDArray[np.int32], ids: Ints) -> NDArray[np.int32]:
    """`edges_of` the tokens' sizes, in half the memory and with no array made on the way."""
    edges = np.zeros(len(ids) + 1, np.int32)
    sizes_by_id.take(ids, out=edges[1:], mode="clip")
    return np.add.accumulate(edges, out=edges, dtype=np.int32)


def end_to_end(edges: NDArray[np.int32]) -> NDArray[np.int32]:
    """The spans between edges, as a read-only view of them.

    >>> end_to_end(np.array([0, 2, 5], np.int32)).tolist()
    [[0, 2], [2, 5]]
    """
    spans: NDArray[np.int32] = np.ndarray((len(edges) - 1, 2), edges.dtype, edges, strides=edges.strides * 2)
    spans.flags.writeable = False
    return spans


def continues_character(data: Bytes) -> NDArray[np.bool_]:
    """Which bytes are not the first of a character in UTF-8: 0x80 to 0xBF, the lowest as signed numbers."""
    continues: NDArray[np.bool_] = data.view(np.int8) < -0x40
    return continues


def distinct(values: NDArray[np.integer]) -> Ints:
    """Each value once, in order. For values that index an array, this is quicker than sorting them."""
    is_present = np.zeros(int(values.max(initial=0)) + 1, bool)
    is_present[values] = True
    return np.flatnonzero(is_present)
