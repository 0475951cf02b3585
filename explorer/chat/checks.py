"""What is silently going wrong in a prompt."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.chat.conversation import function_of
from explorer.chat.parts import CountedPrompt
from explorer.chat.rendering.templated import TemplateFormat
from explorer.chat.template_faults import cut_markers_message, missing_stop_message, template_faults
from explorer.core.wording import counted, first_few, shorten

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


def warnings(prompt: CountedPrompt) -> Iterator[ChatWarning]:
    # What a vendor does with a request isn't published, so there is nothing to check.
    if not prompt.is_estimate:
        for check in CHECKS:
            yield from check(prompt)


def uncounted_notes(prompt: CountedPrompt) -> Iterator[str]:
    if not prompt.uncounted:
        return
    listed = first_few([f"{item.place} ({item.why})" for item in prompt.uncounted], NAMES_SHOWN, separator="; ")
    if prompt.assume is None:
        yield f"Not counted: {listed}. So the count is a lower bound, unless a size is assumed for each."
    else:
        yield f"Assumed to take {counted(prompt.assume, 'token')} each: {listed}."


def omissions(prompt: CountedPrompt) -> Iterator[str]:
    """What the request holds and an open model is never shown. It costs nothing, and has no effect on the model."""
    if prompt.is_estimate:
        return
    if prompt.conversation.tools and prompt.tokenizer.info.tools_caveat:
        yield prompt.tokenizer.info.tools_caveat
    if absent := _absent(prompt, "document"):
        yield f"Not in the prompt: {_listed(absent)}. Put the text in a message."
    if 0 < len(absent := _absent(prompt, "tool")) < len(prompt.conversation.tools or []):
        yield f"Not in the prompt: {_listed(absent)}. Check the shape of each."
    if details := [*_unwritten_parameters(prompt), *(item.place for item in prompt.request.vendor_only)]:
        yield f"Not in the prompt: {_listed(details)}. Put what the model must know in the tool's description."
    if prompt.conversation.schema and ("schema", None) not in prompt.layout.spans:
        yield (
            f"Not in the prompt: the response format in {prompt.conversation.schema.place}. A server enforces it while "
            "decoding, at no cost in tokens. If the model must read it, put it in a message."
        )


def _unwritten_parameters(prompt: CountedPrompt) -> Iterator[str]:
    """Templates that write tools in a syntax of their own often stop at the first level of the schema."""
    spans = prompt.survey.spans
    written: dict[int, str] = {}
    for number, span in enumerate(spans if prompt.conversation.tools else ()):
        if span.field.kind == "tool":
            # Up to its neighbours, since where a tool starts and ends is known only to within a few words.
            start = spans[number - 1].end if number else 0
            end = spans[number + 1].start if number + 1 < len(spans) else len(prompt.text)
            written[span.field.position] = written.get(span.field.position, "") + prompt.text[start:end]
    for index, text in written.items():
        parameters = function_of((prompt.conversation.tools or [])[index]).get("parameters")
        for what, words in _schema_words(parameters):
            spellings = (json.dumps(words, ensure_ascii=ascii_only)[1:-1] for ascii_only in (False, True))
            if words not in text and not any(spelling in text for spelling in (*spellings, repr(words)[1:-1])):
                yield f"{what} {shorten(words, 30)!r} of {prompt.conversation.label('tool', index)}"


def _schema_words(schema: Any) -> Iterator[tuple[str, str]]:
    """The names, descriptions and allowed values in a JSON schema, at any depth."""
    if isinstance(schema, list):
        for each in schema:
            yield from _schema_words(each)
    elif isinstance(schema, dict):
        for key, value in schema.items():
            if key == "properties" and isinstance(value, dict):
                yield from (("the parameter", name) for name in value)
                yield from _schema_words(list(value.values()))
            elif key == "description" and isinstance(value, str):
                yield "the description", value.strip()
            elif key == "enum" and isinstance(value, list):
                yield from (("the value", each) for each in value if isinstance(each, str))
            else:
                yield from _schema_words(value)


def _absent(prompt: CountedPrompt, kind: str) -> list[str]:
    """The labels of the tools, or of the documents, that the prompt has nothing of."""
    conversation = prompt.conversation
    given = conversation.tools if kind == "tool" else conversation.documents
    if not given:
        return []
    present = {field.position for start, end, field in prompt.survey.spans if field.kind == kind and start < end}
    return [conversation.label(kind, index) for index in range(len(given)) if index not in present]


def _listed(names: Iterable[str]) -> str:
    return first_few(list(dict.fromkeys(names)), NAMES_SHOWN)


def _template_faults(prompt: CountedPrompt) -> Iterator[ChatWarning]:
    if not isinstance(prompt.format, TemplateFormat):
        return
    faults = template_faults(prompt.format)
    if faults.missing_stop_id is not None:
        places = np.flatnonzero(prompt.ids == faults.missing_stop_id)
        message = missing_stop_message(prompt.tokenizer, faults.missing_stop_id)
        yield ChatWarning("stop-token-missing", message, int(places[-1]) if len(places) else None)
    if markers := [marker for marker in faults.cut_markers if marker in prompt.text]:
        start = min(map(prompt.text.index, markers))
        token = prompt.tokens_in([(start, start + 1)])[0].start
        yield ChatWarning("markers-not-tokens", cut_markers_message(prompt.tokenizer, markers), token)


def _tools_ignored(prompt: CountedPrompt) -> Iterator[ChatWarning]:
    if 0 < len(absent := _absent(prompt, "tool")) == len(prompt.conversation.tools or []):
        yield ChatWarning(
            "tools-ignored",
            f"The model never sees {_listed(absent)}: {prompt.format.name} renders no tools. "
            "Describe them in a message, or use a model or template with tool use.",
        )


def _dropped(prompt: CountedPrompt) -> Iterator[ChatWarning]:
    for what, (noun, advice) in DROPPED.items():
        fields = [field for field in prompt.survey.dropped if field.what == what]
        if names := _listed(prompt.conversation.label("message", field.position) for field in fields):
            advice = advice.format(format=prompt.format.name)
            yield ChatWarning("content-dropped", f"The {noun} of {names} doesn't reach the prompt. {advice}")


def _control_tokens(prompt: CountedPrompt) -> Iterator[ChatWarning]:
    source, added, texts = prompt.format.source, prompt.tokenizer.engine.added_tokens, prompt.survey.texts
    if source is None:
        # An encoding with no template encodes each text as plain text.
        return
    places = prompt.marker_places
    given = "\0".join([prompt.text[start:end] for start, end, _ in texts])
    if not any(added[token_id].content in given for token_id in added.keys() & prompt.ids[places].tolist()):
        return
    found: dict[tuple[str, int], dict[str, int]] = {}
    edges = places.searchsorted([(window.start, window.stop) for window in prompt.tokens_in(texts)]).tolist()
    for (start, end, field), (first, after) in zip(texts, edges, strict=True):
        if first == after:
            continue
        is_reply = field.kind == "message" and prompt.conversation.messages[field.position]["role"] == "assistant"
        inside = places[first:after]
        ids, firsts = np.unique(prompt.ids[inside], return_index=True)
        for token_id, place in zip(ids.tolist(), inside[firsts].tolist(), strict=True):
            token = added.get(token_id)
            if not (token and token.content.strip() and (token.special or token.content in source)):
                continue
            # A marker beside the text overlaps it too, if it swallows whitespace.
            if token.content in prompt.text[start:end] and not (is_reply and OWN_MARKERS.search(token.content)):
                found.setdefault((field.kind, field.position), {}).setdefault(token.content, place)
    if found:
        names = _listed(prompt.conversation.label(*owner) for owner in found)
        tokens = _listed(content for contents in found.values() for content in contents)
        yield ChatWarning(
            "control-token-in-content",
            f"In {names}, the text {tokens} becomes a control token, which the model takes for the template's. "
            "Remove it, or break it with a space.",
            min(place for contents in found.values() for place in contents.values()),
        )


def _prefix_changed(prompt: CountedPrompt) -> Iterator[ChatWarning]:
    if not prompt.survey.divergence:
        return
    position, was = prompt.survey.divergence
    token = min(prompt.tokens_in([(position, position + 1)])[0].start, len(prompt.encoding) - 1)
    messages = [span for span in prompt.survey.texts if span.field.kind == "message"]
    span = next((span for span in messages if span.end > position), None)
    where, missed = "", len(prompt.encoding) - token
    if span:
        where = f", {'in' if span.start < position else 'before'} {prompt.conversation.label(*span.field[:2])}"
    yield ChatWarning(
        "prefix-changed",
        f"The previous turn's prompt differs from this one at token {token:,}{where}: it had {was[:30]!r}, "
        f"and this has {prompt.text[position : position + 30]!r}. A prefix cache misses the last "
        f"{missed:,} tokens: budget for them, or use a template that leaves earlier turns as they were.",
        token,
    )


def _system_inserted(prompt: CountedPrompt) -> Iterator[ChatWarning]:
    if inserted := prompt.survey.inserted_system_text:
        first = prompt.conversation.label("message", 0)
        has_own = prompt.conversation.messages[0]["role"] == "system"
        advice = "Edit the template or its variables" if has_own else "Write a system message, or edit the template,"
        yield ChatWarning(
            "system-inserted",
            f"The template adds system text {'beside' if has_own else 'before'} {first}: "
            f'"{shorten(inserted, 160)}". {advice} to change it.',
        )


def _double_bos(prompt: CountedPrompt) -> Iterator[ChatWarning]:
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


CHECKS = (_template_faults, _tools_ignored, _dropped, _control_tokens, _prefix_changed, _system_inserted, _double_bos)
