"""What is silently going wrong in a prompt."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from explorer.core.vocabulary import Kind

if TYPE_CHECKING:
    from explorer.chat.prompt import Prompt

#: These describe the template, and apply however well the request is written.
QUIET_CODES = ("system-inserted", "double-bos")
#: Tokens that an assistant rightly writes itself, around its reasoning and its tool calls.
OWN_MARKERS = re.compile(r"think|thought|reason|channel|call|function|invoke|arg|param|python|tool.sep", re.IGNORECASE)
DROPPED = {
    "text": ("text", "Check that {format} takes this role and this kind of content at that place."),
    "reasoning": ("reasoning", "If the model needs it, put it in the content. Many models are trained without it."),
    "call": ("tool call", "Use a model or template with tool use, or write the call in the content."),
}
NAMES_SHOWN = 5


@dataclass(frozen=True)
class ChatWarning:
    code: str
    message: str
    #: The token that it points to, if any.
    token: int | None = None


def warnings(prompt: "Prompt") -> Iterator[ChatWarning]:
    for check in (
        _over_budget,
        _tools_ignored,
        _dropped,
        _control_tokens,
        _prefix_changed,
        _system_inserted,
        _double_bos,
    ):
        yield from check(prompt)


def notes(prompt: "Prompt") -> Iterator[str]:
    if uncounted := prompt.request.uncounted:
        listed = ", ".join(f"{count:,} {kind} part{'s' * (count > 1)}" for kind, count in uncounted.items())
        yield f"Not counted: {listed}. The model spends tokens on them beyond any placeholder shown."
    if isinstance(source := prompt.request.source, dict) and source.get("previous_response_id"):
        yield "Not counted: the earlier turns that previous_response_id stands for. Put them in the input."
    if absent := _absent(prompt, "document"):
        yield f"Not in the prompt: {_listed(absent)}. Put the text in a message."
    if 0 < len(absent := _absent(prompt, "tool")) < len(prompt.conversation.tools or []):
        yield f"Not in the prompt: {_listed(absent)}. Check the shape of each."


def _absent(prompt: "Prompt", kind: str) -> list[str]:
    return [part.label for part in prompt.parts if part.kind == kind and not part.token_count]


def _listed(names: Iterable[str]) -> str:
    distinct: Sequence[str] = list(dict.fromkeys(names))
    more = len(distinct) - NAMES_SHOWN
    return ", ".join(distinct[:NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def _over_budget(prompt: "Prompt") -> Iterator[ChatWarning]:
    if prompt.remaining is not None and prompt.remaining < 0:
        largest = max(prompt.parts, key=lambda part: (part.index is not None, part.token_count))
        reserve = f" and {prompt.reserve:,} for the reply" if prompt.reserve else ""
        yield ChatWarning(
            "over-budget",
            f"The prompt's {len(prompt):,} tokens{reserve} are {-prompt.remaining:,} over the window of "
            f"{prompt.context_window:,}. Fit it, or shorten the largest part: {largest.label}.",
            largest.first_token,
        )


def _tools_ignored(prompt: "Prompt") -> Iterator[ChatWarning]:
    if 0 < len(absent := _absent(prompt, "tool")) == len(prompt.conversation.tools or []):
        yield ChatWarning(
            "tools-ignored",
            f"The model never sees {_listed(absent)}: {prompt.format.name} renders no tools. "
            "Describe them in a message, or use a model or template with tool use.",
        )


def _dropped(prompt: "Prompt") -> Iterator[ChatWarning]:
    for what, (noun, advice) in DROPPED.items():
        fields = [field for field in prompt.survey.dropped if field.what == what]
        if names := _listed(prompt.conversation.label("message", field.position) for field in fields):
            advice = advice.format(format=prompt.format.name)
            yield ChatWarning("content-dropped", f"The {noun} of {names} doesn't reach the prompt. {advice}")


def _control_tokens(prompt: "Prompt") -> Iterator[ChatWarning]:
    source, added, texts = prompt.format.source, prompt.tokenizer.engine.added_tokens, prompt.survey.texts
    if source is None:
        # An encoding with no template encodes each text as plain text.
        return
    codes = prompt.encoding.kind_codes
    places = np.flatnonzero((codes == Kind.SPECIAL.code) | (codes == Kind.ADDED.code))
    control = [
        token_id
        for token_id in np.unique(prompt.ids[places]).tolist()
        if (token := added.get(token_id)) and token.content.strip() and (token.special or token.content in source)
    ]
    is_control = np.isin(prompt.ids, control)
    found: dict[tuple[str, int], dict[str, int]] = {}
    for (start, end, field), window in zip(texts, prompt.tokens_in(texts), strict=True):
        if not is_control[window].any():
            continue
        is_reply = field.kind == "message" and prompt.conversation.messages[field.position]["role"] == "assistant"
        ids, firsts = np.unique(np.where(is_control[window], prompt.ids[window], -1), return_index=True)
        for token_id, first in zip(ids[ids >= 0].tolist(), firsts[ids >= 0].tolist(), strict=True):
            content = added[token_id].content
            # A marker beside the text overlaps it too, if it swallows whitespace.
            if content in prompt.text[start:end] and not (is_reply and OWN_MARKERS.search(content)):
                found.setdefault((field.kind, field.position), {}).setdefault(content, window.start + first)
    if found:
        names = _listed(prompt.conversation.label(*owner) for owner in found)
        tokens = _listed(content for contents in found.values() for content in contents)
        yield ChatWarning(
            "control-token-in-content",
            f"In {names}, the text {tokens} becomes a control token, which the model takes for the template's. "
            "Remove it, or break it with a space.",
            min(place for contents in found.values() for place in contents.values()),
        )


def _prefix_changed(prompt: "Prompt") -> Iterator[ChatWarning]:
    if not prompt.survey.divergence or prompt.format.is_estimate:
        return
    position, was = prompt.survey.divergence
    token = min(prompt.tokens_in([(position, position + 1)])[0].start, len(prompt) - 1)
    messages = [span for span in prompt.survey.texts if span.field.kind == "message"]
    span = next((span for span in messages if span.end > position), None)
    where = ""
    if span:
        where = f", {'in' if span.start < position else 'before'} {prompt.conversation.label(*span.field[:2])}"
    yield ChatWarning(
        "prefix-changed",
        f"The previous turn's prompt differs from this one at token {token:,}{where}: it had {was[:30]!r}, "
        f"and this has {prompt.text[position : position + 30]!r}. A prefix cache misses the last "
        f"{len(prompt) - token:,} tokens: budget for them, or use a template that leaves earlier turns as they were.",
        token,
    )


def _system_inserted(prompt: "Prompt") -> Iterator[ChatWarning]:
    if inserted := prompt.survey.inserted_system_text:
        first = prompt.conversation.label("message", 0)
        has_own = prompt.conversation.messages[0]["role"] == "system"
        advice = "Edit the template or its variables" if has_own else "Write a system message, or edit the template,"
        yield ChatWarning(
            "system-inserted",
            f"The template adds system text {'beside' if has_own else 'before'} {first}: "
            f'"{inserted[:160]}{"…" * (len(inserted) > 160)}". {advice} to change it.',
        )


def _double_bos(prompt: "Prompt") -> Iterator[ChatWarning]:
    inserted = prompt.tokenizer.frame.before[:1]
    if prompt.format.source is None or not inserted:
        return
    opening = prompt.tokens_in([(0, prompt.survey.texts[0].start if prompt.survey.texts else len(prompt.text))])[0]
    if inserted[0] in prompt.ids[opening]:
        token = prompt.tokenizer.engine.added_tokens.get(inserted[0])
        yield ChatWarning(
            "double-bos",
            f"The template writes {token.content if token else 'BOS'} before the first message, and the "
            "tokenizer adds another by default. It is counted once here. If you encode the text yourself, "
            "pass add_special_tokens=False.",
            0,
        )
