"""A conversation as the model receives it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal

import numpy as np

from explorer.chat import checks
from explorer.chat.attribution.marks import Span
from explorer.chat.conversation import Conversation, Rendered
from explorer.chat.rendering.formats import Format, choose_format
from explorer.chat.requests import Request, plain, read_request
from explorer.core.cached import cached_property
from explorer.core.encoding import Encoding, Run, Source
from explorer.core.errors import ExplorerError
from explorer.core.text import utf8
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints, Kind

PartKind = Literal["message", "tool", "document", "template", "generation_prompt"]
IGNORED_LABEL = -100


@dataclass(frozen=True)
class Part:
    kind: PartKind
    #: Which message, tool or document, from 0.
    index: int | None
    token_count: int
    label: str
    #: None where it has no tokens.
    first_token: int | None


class Prompt:
    def __init__(self, request: Request, format: Format, *, context_window: int | None, reserve: int) -> None:
        self.request, self.format, self.tokenizer = request, format, format.tokenizer
        self.context_window, self.reserve = context_window, reserve
        self.conversation, self._notes = format.prepared(request.conversation)
        self.survey = format.survey(self.conversation)
        self.text = self.survey.rendered.text
        self.encoding = encode(self.tokenizer, self.survey.rendered)
        self.ids = self.encoding.ids

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Prompt({len(self):,} tokens, {len(self.conversation.messages):,} messages)"

    @cached_property
    def parts(self) -> list[Part]:
        """Each tool, document and message, then the template and the generation prompt. No token is in two."""
        counts = np.bincount(self.part_numbers, minlength=len(self._owners)).tolist()
        starts = np.flatnonzero(np.diff(self.part_numbers, prepend=-1))[::-1]
        first = dict(zip(self.part_numbers[starts].tolist(), starts.tolist(), strict=True))
        parts = []
        for (kind, index), number in self._owners.items():
            label = kind.replace("_", " ") if index is None else self.conversation.label(kind, index)
            parts.append(Part(kind, index, counts[number], label, first.get(number)))
        return parts if parts[-1].token_count else parts[:-1]

    @cached_property
    def part_numbers(self) -> Ints:
        """For each token, its place in `parts`. One that holds any of a message's text is that message's."""
        template = self._owners["template", None]
        numbers = np.full(len(self), template)
        numbers[self.tokens_in([(self.survey.generation_start, len(self.text))])[0]] = template + 1
        self._assign(numbers, self.survey.spans)
        # The markers inside a tool call are the template's, unless the user typed them.
        markers = np.isin(self.encoding.kind_codes, [Kind.SPECIAL.code, Kind.ADDED.code]) & (numbers < template)
        numbers[markers] = template
        self._assign(numbers, self.survey.texts)
        return numbers

    @cached_property
    def assistant_mask(self) -> Ints:
        """1 for each token that a trainer would learn from."""
        mask = np.zeros(len(self), np.int64)
        for window in self.tokens_in(self.survey.assistant_spans):
            mask[window] = 1
        return mask

    @property
    def assistant_mask_inferred(self) -> bool:
        """False where the template says what the assistant wrote, with `{% generation %}`."""
        return self.survey.rendered.generated is None

    @property
    def labels(self) -> Ints:
        return np.where(self.assistant_mask == 1, self.ids, IGNORED_LABEL)

    @property
    def remaining(self) -> int | None:
        """What the prompt and the reserve leave of the window. Negative when they exceed it."""
        return None if self.context_window is None else self.context_window - len(self) - self.reserve

    def cost(self, price_per_million: float) -> float:
        if not 0 <= price_per_million < math.inf:
            raise ExplorerError(f"The price is {price_per_million}. Give the price of a million tokens, such as 2.5.")
        return len(self) * price_per_million / 1e6

    @cached_property
    def warnings(self) -> list[checks.ChatWarning]:
        return list(checks.warnings(self))

    @cached_property
    def notes(self) -> list[str]:
        """Estimates, corrections and whatever isn't counted, each a sentence."""
        return [*self._notes, *checks.notes(self)]

    def tokens_in(self, spans: Sequence[tuple[int, int] | Span]) -> list[slice]:
        """The tokens that overlap each span of the text."""
        starts, ends = np.array([span[:2] for span in spans], np.int64).reshape(-1, 2).T
        token_starts, token_ends = self.encoding.offsets.T
        first, after = np.searchsorted(token_ends, starts, "right"), np.searchsorted(token_starts, ends)
        return list(map(slice, first.tolist(), np.where(starts < ends, after, first).tolist()))

    def _assign(self, numbers: Ints, spans: Sequence[Span]) -> None:
        for span, window in zip(spans, self.tokens_in(spans), strict=True):
            numbers[window] = self._owners[span.field.kind, span.field.position]

    @cached_property
    def _owners(self) -> dict[tuple[PartKind, int | None], int]:
        chat = self.conversation
        given: dict[PartKind, Any] = {"tool": chat.tools, "document": chat.documents, "message": chat.messages}
        owners: list[tuple[PartKind, int | None]] = [
            (k, n) for k, each in given.items() for n in range(len(each or []))
        ]
        owners += [("template", None), ("generation_prompt", None)]
        return {owner: number for number, owner in enumerate(owners)}


def render(
    tokenizer: Tokenizer,
    messages: Any,
    *,
    tools: Any = None,
    documents: Any = None,
    template: str | None = None,
    add_generation_prompt: bool | None = None,
    continue_final_message: bool | str = False,
    context_window: int | None = None,
    reserve: int | None = None,
    **variables: Any,
) -> Prompt:
    """`messages` is a list, or a whole request in any shape that `read_request` knows. Options override its own.

    Unless told otherwise, the generation prompt is added, the window is the model's, and the reserve is the
    request's max_tokens or 0.
    """
    request = messages if isinstance(messages, Request) else read_request(messages, tools=tools, documents=documents)
    chat = request.conversation
    if continue_final_message and add_generation_prompt:
        raise ExplorerError("continue_final_message and add_generation_prompt exclude each other. Set one of them.")
    if not chat.messages and not chat.tools:
        raise ExplorerError("The conversation is empty. Add a message.")
    continued = continue_final_message or (chat.continue_final_message and not add_generation_prompt)
    opened = chat.add_generation_prompt if add_generation_prompt is None else bool(add_generation_prompt)
    chat = replace(
        chat,
        # A list of tools alone is measured with an empty question, since most templates need one.
        messages=chat.messages or [{"role": "user", "content": ""}],
        variables={**chat.variables, **plain(variables)},
        add_generation_prompt=opened and not continued,
        continue_final_message=continued,
    )
    window = tokenizer.info.context_length if context_window is None else whole("The context window", context_window, 1)
    return Prompt(
        replace(request, conversation=chat, origins=request.origins or ([],)),
        choose_format(tokenizer, template, has_tools=chat.tools is not None),
        context_window=window,
        reserve=request.reserve if reserve is None else whole("The reserve", reserve, 0),
    )


def whole(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise ExplorerError(f"{name} is {value!r}. Give a whole number of tokens, {least} or more.")
    return int(value)


def count(format: Format, conversation: Conversation) -> int:
    """A conversation's size alone, which takes one rendering."""
    return len(encode(format.tokenizer, format.render(conversation)))


def encode(tokenizer: Tokenizer, rendered: Rendered) -> Encoding:
    if rendered.pieces is None:
        return tokenizer.encode(rendered.text, add_special_tokens=False)
    utf8(rendered.text)
    texts = [piece for piece in rendered.pieces if isinstance(piece, str)]
    encoded = iter(tokenizer.engine.encode_batch(texts, split_special_tokens=True))
    each = [next(encoded) if isinstance(piece, str) else np.array([piece]) for piece in rendered.pieces]
    source = Source(tokenizer, rendered.text, split_special_tokens=False, ids=np.concatenate(each, dtype=np.int64))
    return Encoding(tokenizer, [Run(source.ids, source=source, sequence=0)])
