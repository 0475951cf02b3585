"""A request to a hosted model: the texts that it is shown, one a line, and its overhead as numbers."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from explorer.chat.attribution.survey import Survey
from explorer.chat.hosted import HostedModel
from explorer.chat.rendered import Rendered
from explorer.chat.rendering.encoder import encoding_of, joined
from explorer.chat.rendering.layout import Format, Layout, Overhead, Owner
from explorer.chat.requests import Request
from explorer.core.cached import cached_property
from explorer.core.encoding import Source
from explorer.core.offsets.alignment import Spans
from explorer.core.text import utf8
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints


class HostedFormat(Format):
    model: HostedModel

    def __init__(self, tokenizer: Tokenizer, model: HostedModel) -> None:
        self.tokenizer, self.model, self.name = tokenizer, model, f"the rules for {model.name}"

    def lay_out(self, request: Request, *, count_only: bool = False) -> Layout:
        bill = self.model.count(request)
        shown = [item for item in bill.items if item.text]
        texts = [item.text for item in shown]
        utf8("".join(texts))
        encoded = self.tokenizer.engine.encode_batch(texts, split_special_tokens=True)
        stretches: list[tuple[Owner, int]] = [
            ((item.kind, item.index), len(ids)) for item, ids in zip(shown, encoded, strict=True)
        ]
        lines = _Lines(self.tokenizer, texts, encoded)
        return Layout(
            request.conversation,
            Rendered(lines.joined_text),
            lines.joined_text,
            encoding_of(lines, self.tokenizer),
            stretches=stretches,
            overheads=[Overhead((i.kind, i.index), i.label, i.overhead) for i in bill.items if i.overhead],
            uncounted=bill.uncounted,
            free=bill.free,
            notes=bill.notes,
        )

    def attribute(self, layout: Layout) -> Survey:
        return Survey(generation_start=len(layout.text))

    def image_tokens(self, width: int, height: int, detail: str | None = None) -> int | None:
        return self.model.image_tokens(width, height, detail)


class _Lines(Source):
    """Texts that were encoded one by one, each shown on a line of its own. A newline added for that is no token's."""

    def __init__(self, tokenizer: Tokenizer, texts: Sequence[str], encoded: Sequence[Ints]) -> None:
        breaks = ["" if text.endswith("\n") else "\n" for text in texts[:-1]]
        self.joined_text = "".join(text + added for text, added in zip_longest(texts, breaks, fillvalue=""))
        self._newlines_before = np.cumsum([0, *map(len, breaks)])[: len(texts)]
        super().__init__(tokenizer, self.joined_text, split_special_tokens=True, ids=joined(encoded))
        self._unbroken = Source(tokenizer, "".join(texts), split_special_tokens=True, ids=self.ids)
        self._token_counts = [len(ids) for ids in encoded]

    @cached_property
    def spans(self) -> Spans:
        spans = self._unbroken.spans
        newlines_before = np.repeat(self._newlines_before, self._token_counts)[:, None]
        return replace(
            spans, offsets=spans.offsets + newlines_before, byte_offsets=spans.byte_offsets + newlines_before
        )
