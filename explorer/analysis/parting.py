"""Where the ids that another runtime gave for a text first part from ours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from explorer.core.encoding import Encoding
from explorer.core.errors import ExplorerError
from explorer.core.vocabulary import Ints


@dataclass(frozen=True)
class Parting:
    ours: Encoding
    theirs: Ints
    #: The first position at which the two differ, or None if they are the same throughout.
    index: int | None
    #: Where in the text that is.
    char_start: int | None = None
    #: What the difference looks like, as a sentence.
    reason: str = ""


def parting(ours: Encoding, ids: Sequence[int] | Ints) -> Parting:
    """Check another runtime's ids against an encoding of the same text."""
    theirs = np.asarray(ids)
    if theirs.ndim != 1 or not theirs.size or theirs.dtype.kind not in "iu":
        raise ExplorerError("There is no list of ids to check. Give whole numbers, such as 1, 22557, 2.")
    theirs = theirs.astype(np.int64)
    index, tail = common_ends(ours.ids, theirs)
    if index == len(ours) == len(theirs):
        return Parting(ours, theirs, None)
    ends = ours.offsets[:, 1]
    char_start = ours.offsets[index, 0] if index < len(ours) else ends.max(initial=0)
    return Parting(ours, theirs, index, int(char_start), _reason(ours, theirs, index, tail))


def common_ends(a: Ints, b: Ints) -> tuple[int, int]:
    """How many ids two lists share at their start, and how many more at their end.

    >>> common_ends(np.array([1, 1, 5, 2]), np.array([1, 5, 2]))
    (1, 2)
    """
    start = _common_start(a, b)
    return start, _common_start(a[start:][::-1], b[start:][::-1])


def _common_start(a: Ints, b: Ints) -> int:
    size = min(len(a), len(b))
    return int(np.append(a[:size] != b[:size], True).argmax())


def _reason(ours: Encoding, theirs: Ints, index: int, tail: int) -> str:
    tokenizer, vocabulary = ours.tokenizer, ours.tokenizer.vocabulary
    foreign = (theirs < 0) | (theirs >= len(vocabulary)) | ~vocabulary.present.take(theirs, mode="clip")
    if foreign.any():
        return f"This tokenizer has no id {theirs[foreign][0]}, so the ids come from another vocabulary."

    def listed(ids: Ints) -> str:
        return " ".join(tokenizer.convert_ids_to_tokens(ids[:3])) + (f" and {len(ids) - 3:,} more" * (len(ids) > 3))

    missing, extra = ours.ids[index : len(ours) - tail], theirs[index : len(theirs) - tail]
    if not len(missing):
        twice = index and extra.tolist() == [ours.ids[index - 1]] and ours.special_tokens_mask[index - 1]
        return f"Theirs have {listed(extra)} {'twice' if twice else 'in addition'}, and are otherwise the same."
    inserted = ours.special_tokens_mask == 1
    if np.array_equal(ours.ids[~inserted], theirs):
        return f"Theirs lack only what this tokenizer inserts: {listed(ours.ids[inserted])}."
    if not len(extra):
        return f"Theirs lack {listed(missing)}, and are otherwise the same."
    framing = [*tokenizer.frame.before, *tokenizer.frame.after]
    our_bytes, their_bytes = (
        b"".join(map(vocabulary.bytes_of, ids[np.isin(ids, framing, invert=True)].tolist())) for ids in (missing, extra)
    )
    if our_bytes == their_bytes:
        return "Theirs spell the same text in other tokens: look at the split pattern, merges and special tokens."
    if our_bytes.split() == their_bytes.split():
        return "Theirs spell the text with other whitespace: look for a space put before it, or a changed line end."
    return "Theirs spell another text: it was normalized differently, or is not the text given here."
