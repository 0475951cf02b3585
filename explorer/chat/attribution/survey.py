"""Learn what a prompt is made of, from its text and its conversation. It knows no model, and no tokens."""

import json
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from explorer.chat.attribution.marks import Field, Marks, Span, after_marks, common_length, has_tag
from explorer.chat.attribution.turns import attempt, generation_prompt, reply_spans, shared_atoms, turns_like
from explorer.chat.conversation import SYSTEM_ROLES, Conversation
from explorer.chat.rendered import Rendered, Renderer
from explorer.core.errors import ExplorerError

#: Stands for each text in an outline.
WORD = "Quux"
#: A longer conversation's roles are unlikely to recur.
MOST_OUTLINED_MESSAGES = 64


@dataclass(frozen=True)
class Survey:
    """Positions are in code points of the prompt's text."""

    generation_start: int
    #: The user's own texts, and the same with each tool, call and document widened to all that spells it out.
    texts: Sequence[Span] = ()
    spans: Sequence[Span] = ()
    #: What doesn't reach the prompt, wholly or in part.
    dropped: Sequence[Field] = ()
    assistant_spans: Sequence[tuple[int, int]] = ()
    inserted_system_text: str = ""
    #: Where the previous turn's prompt stops being a prefix, and how it went on.
    divergence: tuple[int, str] | None = None

    def moved(self, move: Callable[[int], int]) -> "Survey":
        """For a text that was edited since."""
        return replace(
            self,
            generation_start=move(self.generation_start),
            texts=[Span(move(start), move(end), field) for start, end, field in self.texts],
            spans=[Span(move(start), move(end), field) for start, end, field in self.spans],
            assistant_spans=[(move(start), move(end)) for start, end in self.assistant_spans],
            divergence=(move(self.divergence[0]), self.divergence[1]) if self.divergence else None,
        )


def survey(render: Renderer, conversation: Conversation, rendered: Rendered, tags: tuple[str, ...] = ()) -> Survey:
    """`tags` are what the renderer may look for inside a message, such as </think>."""
    found = _by_outline(render, conversation, rendered, tags) or _by_marks(render, conversation, rendered, tags)
    return replace(
        found,
        inserted_system_text=turns_like(render, conversation).inserted_system_text(rendered.text),
        divergence=_divergence(render, conversation, rendered.text),
    )


def _by_outline(
    render: Renderer, conversation: Conversation, rendered: Rendered, tags: tuple[str, ...]
) -> Survey | None:
    """The places of a plain conversation's texts, if it came out as another with its roles did but for those.

    Most lines of a set are such, and then need no marked rendering of their own.
    """
    messages = conversation.messages
    if conversation.tools or conversation.documents or conversation.schema or len(messages) > MOST_OUTLINED_MESSAGES:
        return None
    texts = [message.get("content") for message in messages]
    for message, text in zip(messages, texts, strict=True):
        if len(message) != 2 or not isinstance(text, str) or not text.strip() or has_tag(text, tags):
            return None
    settings = json.dumps([conversation.tools, conversation.documents, conversation.variables])
    roles = tuple(message["role"] for message in messages)
    outline = _outline(
        render, tags, roles, settings, conversation.add_generation_prompt, conversation.continue_final_message
    )
    return outline.filled_with(texts, rendered) if outline else None


@dataclass(frozen=True)
class _Outline:
    """A conversation that has WORD for each text."""

    survey: Survey
    #: What is written before each of the survey's texts, and after the last.
    gaps: list[str]

    def filled_with(self, texts: list[Any], rendered: Rendered) -> Survey | None:
        """None unless `rendered` is these texts, unchanged, between the gaps."""
        text, position, spans, growth = rendered.text, 0, [], [0]
        for gap, (_, end, field) in zip(self.gaps, self.survey.texts, strict=False):
            own, start = texts[field.position], position + len(gap)
            if not (text.startswith(gap, position) and text.startswith(own, start)):
                return None
            position = start + len(own)
            spans.append(Span(start, position, field))
            growth.append(position - end)
        if text[position:] != self.gaps[-1]:
            return None
        ends = [span.end for span in self.survey.texts]

        def move(place: int) -> int:
            return place + growth[bisect_right(ends, place)]

        replies = rendered.generated
        if replies is None:
            replies = [(move(start), move(end)) for start, end in self.survey.assistant_spans]
        return Survey(move(self.survey.generation_start), spans, spans, self.survey.dropped, replies)


@lru_cache(maxsize=256)
def _outline(
    render: Renderer, tags: tuple[str, ...], roles: tuple[str, ...], settings: str, opened: bool, continued: bool | str
) -> _Outline | None:
    tools, documents, variables = json.loads(settings)
    messages = [{"role": role, "content": WORD} for role in roles]
    conversation = Conversation(messages, tools, documents, variables, opened, continued)
    try:
        rendered = render(conversation)
    except ExplorerError:
        return None
    found = _by_marks(render, conversation, rendered, tags)
    if any(rendered.text[start:end] != WORD for start, end, _ in found.texts):
        return None
    starts, ends = [span.start for span in found.texts], [span.end for span in found.texts]
    return _Outline(found, [rendered.text[end:start] for end, start in zip([0, *ends], [*starts, None], strict=True)])


def _by_marks(render: Renderer, conversation: Conversation, rendered: Rendered, tags: tuple[str, ...]) -> Survey:
    text = rendered.text
    marks = Marks(conversation, tags)
    marked_text = attempt(render, marks.conversation)
    texts, lost = marks.locate(marked_text, text)
    generation_start = len(text)
    if conversation.add_generation_prompt and marked_text:
        opener = generation_prompt(render, marks.conversation, after_marks(marked_text))
        if text.endswith(opener, texts[-1].end if texts else 0):
            generation_start -= len(opener)
    assistant_spans = rendered.generated
    if assistant_spans is None:
        assistant_spans = list(reply_spans(turns_like(render, conversation), marks, texts, text[:generation_start]))
    # Reasoning written inside the content is what comes before a closing tag.
    dropped = [
        piece.field._replace(what="reasoning") if piece.field.what == "text" and "think" in piece.after else piece.field
        for piece in lost
    ]
    # A template may leave out a call's name or a parameter's description without dropping the call or the tool.
    present = {span.field for span in texts if span.field.what in ("call", "whole")}
    return Survey(
        generation_start,
        texts,
        marks.widen(texts, text[:generation_start]),
        [field for field in dict.fromkeys(dropped) if field not in present],
        assistant_spans,
    )


def _divergence(render: Renderer, conversation: Conversation, text: str) -> tuple[int, str] | None:
    """The previous turn's prompt is the one that drew the last reply that something follows."""
    roles = [message["role"] for message in conversation.messages]
    while roles and roles[-1] == "assistant":
        roles.pop()
    replies = [n for n in range(1, len(roles)) if roles[n] == "assistant" != roles[n - 1]]
    if not replies or all(role in SYSTEM_ROLES for role in roles[: replies[-1]]):
        return None
    earlier = conversation.messages[: replies[-1]]
    previous = attempt(render, conversation, messages=earlier, add_generation_prompt=True, continue_final_message=False)
    if text.startswith(previous):
        return None
    position = common_length(text, previous)
    window = max(position - 60, 0)
    position = window + shared_atoms(previous[window : position + 60], text[window : position + 60])
    return position, previous[position : position + 60]
