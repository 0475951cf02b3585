"""Where the ids that another runtime gave for a text first differ from ours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from explorer.core.encoding import Encoding
from explorer.core.errors import ExplorerError
from explorer.core.vocabulary import Ints
from explorer.core.wording import first_few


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
    #: How many tokens that ours start with, such as BOS, theirs lack. `index` is then the next difference, in ours.
    skipped: int = 0

    @property
    def their_index(self) -> int | None:
        return None if self.index is None else self.index - self.skipped


def parting(ours: Encoding, ids: Sequence[int] | Ints) -> Parting:
    """Check another runtime's ids against an encoding of the same text."""
    theirs = np.asarray(ids)
    if theirs.ndim != 1 or not theirs.size or theirs.dtype.kind not in "iu":
        raise ExplorerError("There is no list of ids to check. Give whole numbers, such as 1, 22557, 2.")
    theirs = theirs.astype(np.int64)
    index, tail = common_ends(ours.ids, theirs)
    if index == len(ours) == len(theirs):
        return Parting(ours, theirs, None)
    skipped = _missing_start(ours, theirs)
    if skipped:
        after_start, tail = common_ends(ours.ids[skipped:], theirs)
        index = skipped + after_start
    reason = _reason(ours, theirs, index, skipped, tail)
    if skipped:
        reason = f"Theirs lack {_listed(ours, ours.ids[:skipped])} at the start, and differ again here. {reason}"
    ends = ours.offsets[:, 1]
    char_start = ours.offsets[index, 0] if index < len(ours) else ends.max(initial=0)
    return Parting(ours, theirs, index, int(char_start), reason, skipped)


def _missing_start(ours: Encoding, theirs: Ints) -> int:
    """How many inserted tokens ours start with and theirs don't; or 0 if nothing but inserted tokens differs."""
    inserted = ours.special_tokens_mask == 1
    count = int(np.append(~inserted, True).argmax())
    if not count or theirs[0] == ours.ids[0]:
        return 0
    if np.array_equal(ours.ids[count:], theirs) or np.array_equal(ours.ids[~inserted], theirs):
        return 0
    # Another special token in its place is a difference of its own, unless the text starts with that token.
    first = ours.tokenizer.vocabulary.added.get(int(theirs[0]))
    is_replaced = first is not None and first.special and theirs[0] not in ours.ids[count : count + 1]
    return 0 if is_replaced else count


def _listed(ours: Encoding, ids: Ints) -> str:
    return first_few(ours.tokenizer.convert_ids_to_tokens(ids), 3, separator=" ")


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


def _reason(ours: Encoding, theirs: Ints, index: int, skipped: int, tail: int) -> str:
    tokenizer, vocabulary = ours.tokenizer, ours.tokenizer.vocabulary
    foreign = (theirs < 0) | (theirs >= len(vocabulary)) | ~vocabulary.present.take(theirs, mode="clip")
    if foreign.any():
        return f"This tokenizer has no id {theirs[foreign][0]}, so the ids come from another vocabulary."

    missing, extra = ours.ids[index : len(ours) - tail], theirs[index - skipped : len(theirs) - tail]
    if not len(missing):
        twice = index and extra.tolist() == [ours.ids[index - 1]] and ours.special_tokens_mask[index - 1]
        return f"Theirs have {_listed(ours, extra)} {'twice' if twice else 'in addition'}, and are otherwise the same."
    inserted = ours.special_tokens_mask == 1
    if np.array_equal(ours.ids[~inserted], theirs):
        return f"Theirs lack only what this tokenizer inserts: {_listed(ours, ours.ids[inserted])}."
    if not len(extra):
        return f"Theirs lack {_listed(ours, missing)}, and are otherwise the same."
    framing = [*tokenizer.frame.before, *tokenizer.frame.after]
    our_bytes, their_bytes = (
        b"".join(map(vocabulary.bytes_of, ids[np.isin(ids, framing, invert=True)].tolist())) for ids in (missing, extra)
    )
    if our_bytes == their_bytes:
        return "Theirs spell the same text in other tokens: look at the split pattern, merges and special tokens."
    if our_bytes.split() == their_bytes.split():
        return "Theirs spell the text with other whitespace: look for a space put before it, or a changed line end."
    return "Theirs spell another text: it was normalized differently, or is not the text given here."
