"""Encode a long text again after a keystroke, by encoding only what lies around the edit."""

from dataclasses import dataclass

import numpy as np

from explorer.analysis.parting import common_ends
from explorer.core import limits
from explorer.core.encoding import Encoding, Source
from explorer.core.errors import ExplorerError
from explorer.core.inputs import Sizing, assemble
from explorer.core.offsets.alignment import Spans
from explorer.core.offsets.arrays import Pairs
from explorer.core.text import utf8
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints
from explorer.manager.isolation import has_familiar_rules
from explorer.ui.framework import edits

#: A text with fewer characters is encoded whole.
SHORTEST = 20_000
#: How many characters on each side of an edit are encoded with it.
MARGIN = 2000
#: How many tokens on each side of those that changed must be as they were in the whole text.
OVERLAP = 16
UNCUT = Sizing(None, "right", None, 0, None, "right", None)


class Reencoder:
    """Encodes one editor's text, version after version. Each result equals `tokenizer.encode` on the whole text."""

    def __init__(self, tokenizer: Tokenizer, *, add_special_tokens: bool, split_special_tokens: bool | None) -> None:
        self._tokenizer, self._add = tokenizer, add_special_tokens
        self._split = tokenizer.splits_special_tokens(split_special_tokens)
        self._last: tuple[str, Source] | None = None
        self._is_local = _edits_stay_local(tokenizer)

    def encode(self, text: str) -> Encoding:
        source = None
        if self._last and self._is_local and len(text) >= SHORTEST:
            source = self._edited(*self._last, text)
        source = source or self._source(text)
        self._last = text, source
        return assemble(self._tokenizer, [[source]], UNCUT, add_special_tokens=self._add)[0]

    def _source(self, text: str, ids: Ints | None = None) -> Source:
        if ids is None:
            utf8(text)
        return Source(self._tokenizer, text, split_special_tokens=self._split, ids=ids)

    def _edited(self, old_text: str, old: Source, text: str) -> Source | None:
        """None if the edit is large, or if its effect may go beyond the margin, as in a long run of digits."""
        same_start, same_end = edits.common_ends(old_text, text)
        start, left_after = max(same_start - MARGIN, 0), max(same_end - MARGIN, 0)
        if start + left_after < max(len(old_text), len(text)) // 2:
            return None
        try:
            before = self._source(old_text[start : len(old_text) - left_after])
            after = self._source(text[start : len(text) - left_after])
        except ExplorerError:
            # The whole text's error gives the right place.
            return None
        edit = range(same_start - start, len(old_text) - same_end - start)
        splice = _find_splice(old, before, after, start, edit, is_at_end=left_after == 0)
        if splice is None:
            return None
        [old_data], [before_data], [after_data] = old.data, before.data, after.data
        data = b"".join([old_data[: splice.byte_start], after_data, old_data[splice.byte_start + len(before_data) :]])
        limits.TEXT.check(len(data))
        source = self._source(text, splice.joined(old.ids, after.ids))
        source.spans, source.data = splice.joined_spans(old.spans, before, after), [data]
        return source


@dataclass(frozen=True)
class Splice:
    """Tokens of the whole old text, and those of the edited excerpt that take their place."""

    replaced: slice
    inserted: slice
    #: Where the excerpt starts in the text.
    char_start: int
    byte_start: int

    def joined(self, old: np.ndarray, excerpt: np.ndarray) -> np.ndarray:
        return np.concatenate([old[: self.replaced.start], excerpt[self.inserted], old[self.replaced.stop :]])

    def joined_spans(self, old: Spans, before: Source, after: Source) -> Spans:
        old_text, new_text, new = str(before.text), str(after.text), after.spans
        more_chars, more_bytes = len(new_text) - len(old_text), len(new_text.encode()) - len(old_text.encode())
        return Spans(
            self._joined_offsets(old.offsets, new.offsets + self.char_start, more_chars),
            self._joined_offsets(old.byte_offsets, new.byte_offsets + self.byte_start, more_bytes),
            self.joined(old.kind_codes, new.kind_codes),
        )

    def _joined_offsets(self, old: Pairs, excerpt: Pairs, growth: int) -> Pairs:
        # As two rows, which is how the aligner stores them.
        pieces = [old[: self.replaced.start].T, excerpt[self.inserted].T, old[self.replaced.stop :].T]
        rows = np.empty((2, sum(piece.shape[1] for piece in pieces)), np.int32)
        np.concatenate(pieces, axis=1, out=rows)
        rows[:, pieces[0].shape[1] + pieces[1].shape[1] :] += growth
        return rows.T


def _find_splice(
    old: Source, before: Source, after: Source, start: int, edit: range, *, is_at_end: bool
) -> Splice | None:
    """From one excerpt before and after its characters `edit` were replaced.

    Tokens at an excerpt's cut ends can't be trusted, and aren't used.
    """
    head, tail = common_ends(before.ids, after.ids)
    # An unknown token keeps its id when its text changes, so only those outside the edit count as unchanged.
    starts, ends = before.spans.offsets.T
    head, tail = min(head, int(np.sum(ends <= edit.start))), min(tail, int(np.sum(starts >= edit.stop)))
    if (start > 0 and head < 2 * OVERLAP) or (not is_at_end and tail < 2 * OVERLAP):
        return None
    first = head - OVERLAP if start > 0 else 0
    left_out = 0 if is_at_end else tail - OVERLAP
    checked = slice(first, len(before.ids) - left_out)
    spans = before.spans.offsets[checked] + start
    if not len(spans):
        return None

    # Several tokens can start at one character, so the first is counted back from the first that starts later.
    old_first = 0
    if start > 0:
        in_excerpt = int(np.searchsorted(spans[:, 0], spans[0, 0], "right"))
        old_first = int(np.searchsorted(old.spans.offsets[:, 0], spans[0, 0], "right")) - in_excerpt
    replaced = slice(old_first, len(old.ids) if is_at_end else old_first + len(spans))
    if not (
        np.array_equal(old.ids[replaced], before.ids[checked]) and np.array_equal(old.spans.offsets[replaced], spans)
    ):
        return None
    byte_start = int(old.spans.byte_offsets[old_first, 0] - before.spans.byte_offsets[first, 0])
    return Splice(replaced, slice(first, len(after.ids) - left_out), start, byte_start)


def _edits_stay_local(tokenizer: Tokenizer) -> bool:
    """Unigram adds up scores along the whole text, and a pattern that we don't know may look any distance ahead."""
    engine = tokenizer.engine
    return engine.algorithm in ("BPE", "WordPiece") and engine.has_ids and has_familiar_rules(engine)
