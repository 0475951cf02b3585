"""A prompt's tokens, and the part of the request that each came from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from explorer.chat.attribution.marks import Span
from explorer.chat.attribution.survey import Survey
from explorer.chat.conversation import PartKind, Uncounted
from explorer.chat.rendering.layout import Format, Overhead, Owner
from explorer.chat.requests import Request
from explorer.core.cached import cached_property
from explorer.core.vocabulary import Ints, Kind

IGNORED_LABEL = -100
TEMPLATE: Owner = ("template", None)
GENERATION_PROMPT: Owner = ("generation_prompt", None)


@dataclass(frozen=True)
class Part:
    kind: PartKind
    #: Which message, tool, document or image, from 0.
    index: int | None
    token_count: int
    label: str
    #: None where it has no tokens to show.
    first_token: int | None
    #: How much of `token_count` is a number and no tokens: a vendor's overhead, or what was assumed.
    overhead: int = 0


class CountedPrompt:
    def __init__(self, request: Request, format: Format, assume: int | None, *, count_only: bool) -> None:
        """`count_only` says that the parts will probably not be asked for."""
        self.request, self.format, self.tokenizer, self.assume = request, format, format.tokenizer, assume
        self.conversation = request.conversation
        self.layout = format.lay_out(request, count_only=count_only)
        self.text, self.encoding = self.layout.text, self.layout.encoding
        free = set(self.layout.free)
        for item in request.uncounted:
            if item.kind == "template_key" and format.reads_key(item.place.rpartition(".")[2]):
                free.add(item)
        #: What couldn't be counted, each with its place and why.
        self.uncounted: list[Uncounted] = [item for item in request.uncounted if item not in free]
        self.uncounted += self.layout.uncounted
        self.overheads: list[Overhead] = [*self.layout.overheads, *self._assumed()]
        self._length = len(self.encoding) + sum(overhead.token_count for overhead in self.overheads)

    def __len__(self) -> int:
        return self._length

    @property
    def ids(self) -> Ints:
        """For a hosted model, those of the texts alone."""
        return self.encoding.ids

    @property
    def is_estimate(self) -> bool:
        return self.format.is_estimate

    @property
    def is_lower_bound(self) -> bool:
        """Whether something is uncounted, and no size was assumed for it."""
        return bool(self.uncounted) and self.assume is None

    @cached_property
    def survey(self) -> Survey:
        return self.format.attribute(self.layout)

    @cached_property
    def parts(self) -> list[Part]:
        """Each tool and document, the schema, each message and image, the template and the generation prompt.

        They add up to the prompt's length.
        """
        numbers = self.part_numbers
        # By runs of tokens, of which there are far fewer.
        starts = np.flatnonzero(np.append(len(numbers) > 0, numbers[1:] != numbers[:-1]))
        lengths = np.diff(starts, append=len(numbers))
        counts = np.bincount(numbers[starts], lengths, minlength=len(self._owners)).astype(np.int64).tolist()
        first = dict(zip(numbers[starts[::-1]].tolist(), starts[::-1].tolist(), strict=True))
        extra = [0] * len(counts)
        for overhead in self.overheads:
            extra[self._owners[overhead.owner]] += overhead.token_count
        parts = [
            Part(kind, index, counts[n] + extra[n], self._label(kind, index), first.get(n), extra[n])
            for (kind, index), n in self._owners.items()
        ]
        return parts if parts[-1].token_count or counts[-1] else parts[:-1]

    @cached_property
    def part_numbers(self) -> Ints:
        """For each token, its place in `parts`. One that holds any of a message's text is that message's."""
        if (stretches := self.layout.stretches) is not None:
            owners = np.array([self._owners[owner] for owner, _ in stretches], np.int64)
            return np.repeat(owners, [length for _, length in stretches])
        template = self._owners[TEMPLATE]
        numbers = np.full(len(self.encoding), template)
        numbers[self.tokens_in([(self.survey.generation_start, len(self.text))])[0]] = self._owners[GENERATION_PROMPT]
        self._assign(numbers, self.survey.spans)
        # The markers inside a tool call are the template's, unless the user typed them.
        if self.survey.spans != self.survey.texts:
            numbers[self.marker_places[numbers[self.marker_places] < template]] = template
            self._assign(numbers, self.survey.texts)
        for owner, window in zip(self.layout.spans, self.tokens_in(list(self.layout.spans.values())), strict=True):
            numbers[window] = self._owners[owner]
        return numbers

    @cached_property
    def marker_places(self) -> Ints:
        """Where the special and added tokens are."""
        codes = self.encoding.kind_codes
        return np.flatnonzero((codes == Kind.SPECIAL.code) | (codes == Kind.ADDED.code))

    @cached_property
    def assistant_mask(self) -> Ints:
        """1 for each token that a trainer would learn from. A hosted model's prompt has none."""
        mask = np.zeros(len(self.encoding), np.int64)
        spans = self.survey.assistant_spans
        if (given := self.request.prompt_messages) is not None:
            # Of a prompt and a completion, TRL learns only the completion.
            later = (s.start for s in self.survey.texts if s.field.kind == "message" and s.field.position >= given)
            completion_start = min(later, default=len(self.text))
            spans = [(start, end) for start, end in spans if end > completion_start]
        for window in self.tokens_in(spans):
            mask[window] = 1
        return mask

    @property
    def assistant_mask_inferred(self) -> bool:
        """False where the template says what the assistant wrote, with `{% generation %}`."""
        return self.layout.rendered.generated is None

    @property
    def labels(self) -> Ints:
        return np.where(self.assistant_mask == 1, self.ids, IGNORED_LABEL)

    def tokens_in(self, spans: Sequence[tuple[int, int] | Span]) -> list[slice]:
        """The tokens that overlap each span of the text."""
        if not spans:
            return []
        token_starts, token_ends = self._token_edges
        firsts = token_ends.searchsorted([span[0] for span in spans], "right").tolist()
        afters = token_starts.searchsorted([span[1] for span in spans]).tolist()
        found = zip(spans, firsts, afters, strict=True)
        return [slice(first, after if span[0] < span[1] else first) for span, first, after in found]

    @cached_property
    def _token_edges(self) -> Ints:
        # Contiguous, or each search would copy them.
        return np.ascontiguousarray(self.encoding.offsets.T)

    def _assign(self, numbers: Ints, spans: Sequence[Span]) -> None:
        for span, window in zip(spans, self.tokens_in(spans), strict=True):
            numbers[window] = self._owners[span.field.kind, span.field.position]

    def _assumed(self) -> list[Overhead]:
        if not self.assume:
            return []
        images = {image.place: number for number, image in enumerate(self.request.images)}

        def owner(item: Uncounted) -> Owner:
            if item.place in images:
                return "image", images[item.place]
            return TEMPLATE if item.message is None else ("message", item.message)

        return [Overhead(owner(item), "assumed", self.assume) for item in self.uncounted]

    def _label(self, kind: PartKind, index: int | None) -> str:
        if index is None:
            return kind.replace("_", " ")
        if kind != "image":
            return self.conversation.label(kind, index)
        image = self.request.images[index]
        return f"images[{index}] ({image.width}×{image.height})" if image.width else f"images[{index}]"

    @cached_property
    def _owners(self) -> dict[Owner, int]:
        chat = self.conversation
        owners: list[Owner] = [("tool", n) for n in range(len(chat.tools or []))]
        owners += [("document", n) for n in range(len(chat.documents or []))]
        if chat.schema:
            owners.append(("schema", None))
        owners += [("message", n) for n in range(len(chat.messages))]
        owners += [("image", n) for n in range(len(self.request.images))]
        return {owner: number for number, owner in enumerate([*owners, TEMPLATE, GENERATION_PROMPT])}
