"""Encode a long prompt again after a keystroke, by encoding only what changed."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from explorer.chat.rendered import Control, Rendered, spelled
from explorer.chat.rendering.encoder import PromptEncoder, encoding_of, joined
from explorer.core.encoding import Encoding, Source
from explorer.core.tokenizer import Tokenizer
from explorer.ui.reencoding import SHORTEST, Reencoder, Splice

Pieces = Sequence[str | Control]


class Encoded(NamedTuple):
    pieces: Pieces
    token_counts: list[int]
    source: Source


class TypingEncoder(PromptEncoder):
    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__(tokenizer)
        self._texts = Reencoder(tokenizer, add_special_tokens=False, split_special_tokens=False)
        self._last: Encoded | None = None

    def encode_text(self, text: str) -> Encoding:
        return self._texts.encode(text)

    def encode_pieces(self, rendered: Rendered) -> Encoding:
        """Each piece is encoded alone, so those that are as they were keep their tokens."""
        pieces, last = rendered.pieces or (), self._last
        if last is None or len(rendered.text) < SHORTEST:
            self._last = self._encoded(pieces)
            return encoding_of(self._last.source, self.tokenizer)
        start = _same_count(last.pieces, pieces)
        kept_after = _same_count(reversed(last.pieces[start:]), reversed(pieces[start:]))
        old_end, new_end = len(last.pieces) - kept_after, len(pieces) - kept_after
        before, after = self._encoded(last.pieces[start:old_end]).source, self._encoded(pieces[start:new_end])
        first_token, head = sum(last.token_counts[:start]), "".join(map(spelled, pieces[:start]))
        splice = Splice(slice(first_token, first_token + len(before.ids)), slice(None), len(head), len(head.encode()))
        ids = splice.joined(last.source.ids, after.source.ids)
        source = Source(self.tokenizer, rendered.text, split_special_tokens=False, ids=ids)
        source.spans = splice.joined_spans(last.source.spans, before, after.source)
        token_counts = [*last.token_counts[:start], *after.token_counts, *last.token_counts[old_end:]]
        self._last = Encoded(pieces, token_counts, source)
        return encoding_of(source, self.tokenizer)

    def _encoded(self, pieces: Pieces) -> Encoded:
        each = self.piece_ids(pieces)
        source = Source(self.tokenizer, "".join(map(spelled, pieces)), split_special_tokens=False, ids=joined(each))
        return Encoded(pieces, list(map(len, each)), source)


def _same_count(old: Iterable[str | Control], new: Iterable[str | Control]) -> int:
    count = 0
    for one, other in zip(old, new, strict=False):
        if one != other:
            break
        count += 1
    return count
