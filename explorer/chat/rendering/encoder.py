"""From a rendered prompt to its tokens."""

from collections.abc import Sequence

import numpy as np

from explorer.chat.rendered import Control, Rendered
from explorer.core.encoding import Encoding, Run, Source
from explorer.core.errors import ExplorerError
from explorer.core.text import utf8
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints


class PromptEncoder:
    """The page has one that remembers the last prompt, and encodes only what a keystroke changed."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer

    def encode_text(self, text: str) -> Encoding:
        """What a template wrote."""
        utf8(text)
        return encoding_of(Source(self.tokenizer, text, split_special_tokens=False), self.tokenizer)

    def encode_pieces(self, rendered: Rendered) -> Encoding:
        """What an encoding with no template wrote."""
        return self.with_ids(rendered.text, joined(self.piece_ids(rendered.pieces or ())))

    def with_ids(self, text: str, ids: Ints) -> Encoding:
        return encoding_of(Source(self.tokenizer, text, split_special_tokens=False, ids=ids), self.tokenizer)

    def piece_ids(self, pieces: Sequence[str | Control]) -> list[Ints]:
        texts = [piece for piece in pieces if isinstance(piece, str)]
        utf8("".join(texts))
        encoded = iter(self.tokenizer.engine.encode_batch(texts, split_special_tokens=True))
        controls = {piece: self._control_ids(piece) for piece in {p for p in pieces if isinstance(p, Control)}}
        return [next(encoded) if isinstance(piece, str) else controls[piece] for piece in pieces]

    def _control_ids(self, control: Control) -> Ints:
        token_id = self.tokenizer.engine.token_id(control.token)
        if token_id is None:
            raise ExplorerError(f"{self.tokenizer.name} lacks {control.token}, which its chat needs. Give a template.")
        return np.full(control.times, token_id)


def encoding_of(source: Source, tokenizer: Tokenizer) -> Encoding:
    return Encoding(tokenizer, [Run(source.ids, source=source, sequence=0)])


def joined(pieces: Sequence[Ints]) -> Ints:
    return np.concatenate([np.zeros(0, np.int64), *pieces], dtype=np.int64)
