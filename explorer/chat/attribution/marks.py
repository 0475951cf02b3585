"""Find where each message, tool and document lands in a prompt, whatever made it.

A copy of the conversation has a numbered mark at each end of each text, and is rendered too. That shows what is
kept, in which order and between which words. Marks can change what a template does (it can no longer trim, say), so
the marked rendering only guides a search of the real one.
"""

import json
import re
import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Any, Literal, NamedTuple

from explorer.chat.conversation import (
    REASONING_KEYS,
    SYSTEM_ROLES,
    Conversation,
    Json,
    as_text,
    function_of,
    is_text,
    with_function,
)

#: Digits and an underscore survive every filter and escape, and don't parse as a number. No text can foresee them.
PREFIX = f"{secrets.randbelow(10**12):012}_"
MARK_NUMBER = re.compile("[0-9]{8}[01]")
MARK = re.compile(PREFIX + MARK_NUMBER.pattern)
WORD = re.compile(r"\w+")
#: In characters: how far past the expected place a text is looked for,
SLACK = 20_000
#: how much of what precedes it must match,
CONTEXT = 16
#: and how far apart two words of one tool's schema may be.
WORD_GAP = 48


class Field(NamedTuple):
    """Something the user gave: a message's text, reasoning or nth call, or a whole tool or document."""

    kind: Literal["message", "tool", "document"]
    position: int
    what: Literal["text", "reasoning", "call", "whole"]
    nth: int = 0


class MarkedText(NamedTuple):
    """`before` and `after` are tags beside it, left unmarked for the template to find."""

    field: Field
    text: str
    before: str = ""
    after: str = ""


class Span(NamedTuple):
    start: int
    end: int
    field: Field


class Marks:
    def __init__(self, conversation: Conversation, tags: tuple[str, ...]) -> None:
        self._tags = tags
        self.pieces: list[MarkedText] = []
        self._schemas: dict[Field, Any] = {}
        tools, documents = conversation.tools, conversation.documents
        self.conversation = replace(
            conversation,
            tools=tools and [self._tool(tool, Field("tool", n, "whole")) for n, tool in enumerate(tools)],
            documents=documents and [self._all(d, Field("document", n, "whole")) for n, d in enumerate(documents)],
            messages=[self._message(message, n) for n, message in enumerate(conversation.messages)],
        )

    def locate(self, marked_text: str, text: str) -> tuple[list[Span], list[MarkedText]]:
        """The spans of the pieces in `text`, in order, and the pieces that don't reach it whole."""
        if marked_text != text and not MARK.search(marked_text):
            # The template refused the marks or destroyed them, so look for each piece in turn.
            marked_text = "".join(_wrap(number, piece.text) for number, piece in enumerate(self.pieces))
        spans: list[Span] = []
        whole = set()
        position = 0
        for (gap, number, body, complete), (next_gap, *_) in pairwise(self._steps(marked_text)):
            piece = self.pieces[number]
            found = _find(text, position, gap, body, next_gap, piece.text)
            if found is None:
                continue
            start, position = found
            # A template may repeat a call's name, to say what a result answers.
            if piece.field.what == "call" and number in whole:
                continue
            if not complete:
                position = max(position, start + common_length(text[start : start + len(piece.text)], piece.text))
            if complete or text[start:position].strip() == piece.text.strip():
                whole.add(number)
            if spans and spans[-1].end > start:
                spans[-1] = spans[-1]._replace(end=start)
            if text.endswith(piece.before, spans[-1].end if spans else 0, start):
                start -= len(piece.before)
            end = position + (len(piece.after) if text.startswith(piece.after, position) else 0)
            spans.append(Span(start, end, piece.field))
        return spans, [piece for n, piece in enumerate(self.pieces) if n not in whole and piece.text.strip()]

    def widen(self, spans: Sequence[Span], text: str) -> list[Span]:
        """Join the pieces of each tool, call and document, with the keys and brackets that spell it out."""
        if not self._schemas:
            return list(spans)
        groups = [list(group) for _, group in groupby(spans, lambda span: span.field)]
        result: list[Span] = []
        for group, following in zip(groups, [*groups[1:], None], strict=False):
            start, end, field = group[0].start, group[-1].end, group[0].field
            if field not in self._schemas:
                result += group
                continue
            floor, ceiling = result[-1].end if result else 0, following[0].start if following else len(text)
            extent = _enclosing_json(text, start, end, floor, ceiling)
            result.append(Span(*extent or (start, _last_word(text, start, end, ceiling, self._schemas[field])), field))
        return result

    def _steps(self, marked_text: str) -> Iterator[tuple[str, int, str, bool]]:
        """Each piece as (the text before it, its number, what it became, whether both marks survived)."""
        gap, *rest = marked_text.split(PREFIX)
        # A template may cut a mark short, or splice two into one that was never made.
        found = [(int(each[:8]), each[8] == "1", each[9:]) for each in rest if MARK_NUMBER.match(each)]
        marks = [mark for mark in found if mark[0] < len(self.pieces)]
        index = 0
        while index < len(marks):
            number, closes, after = marks[index]
            original = self.pieces[number].text
            index += 1
            if closes:
                kept = common_length(gap[-len(original) :][::-1], original[::-1])
                yield gap[: len(gap) - kept], number, gap[len(gap) - kept :], False
                gap = after
            elif index < len(marks) and marks[index][:2] == (number, True):
                yield gap, number, after, True
                gap = marks[index][2]
                index += 1
            else:
                kept = common_length(after, original)
                yield gap, number, after[:kept], False
                gap = after[kept:]
        yield gap, -1, "", False

    def _piece(self, piece: MarkedText) -> str:
        self.pieces.append(piece)
        return _wrap(len(self.pieces) - 1, piece.text)

    def _text(self, text: str, field: Field) -> str:
        chunks = _runs_of(self._tags).split(text) if has_tag(text, self._tags) else [text]
        if len(chunks) == 1 or not "".join(chunks[::2]).strip():
            return self._piece(MarkedText(field, text))
        around = ["", *chunks, ""]
        for index in range(0, len(chunks), 2):
            if chunks[index].strip():
                chunks[index] = self._piece(MarkedText(field, chunks[index], around[index], around[index + 2]))
        return "".join(chunks)

    def _leaves(self, value: Any, field: Field, keys: Sequence[str] | None = None, key: str = "") -> Any:
        """Mark every text in a JSON value, or those under one of `keys`."""
        if isinstance(value, dict):
            return {name: self._leaves(item, field, keys, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self._leaves(item, field, keys, key) for item in value]
        wanted = isinstance(value, str) and value and (keys is None or key in keys)
        return self._piece(MarkedText(field, value)) if wanted else value

    def _all(self, value: Any, field: Field) -> Any:
        self._schemas[field] = value
        return self._leaves(value, field)

    def _tool(self, tool: Json, field: Field) -> Any:
        # Types and the names of parameters steer templates, so they stay as they are.
        self._schemas[field] = function_of(tool).get("parameters")
        return self._leaves(tool, field, ("name", "description") if "name" in function_of(tool) else None)

    def _message(self, message: Json, index: int) -> Json:
        marked, field = dict(message), Field("message", index, "text")
        given = [key for key in REASONING_KEYS if key in message]
        if given and (keys := [key for key in given if isinstance(message[key], str) and message[key].strip()]):
            marked |= dict.fromkeys(keys, self._text(message[keys[0]], field._replace(what="reasoning")))
        content = message.get("content")
        if isinstance(content, list):
            marked["content"] = [p | {"text": self._text(p["text"], field)} if is_text(p) else p for p in content]
        elif isinstance(content, dict):
            marked["content"] = self._all(content, field)
        elif content is not None and (content or not ("tool_calls" in message or message["role"] in SYSTEM_ROLES)):
            marked["content"] = self._text(content, field)
        if "tool_calls" in message:
            marked["tool_calls"] = []
            for nth, call in enumerate(message["tool_calls"]):
                function, field = function_of(call), Field("message", index, "call", nth)
                name, arguments = self._leaves(function.get("name"), field), self._all(function["arguments"], field)
                marked["tool_calls"].append(with_function(call, name=name, arguments=arguments))
        return marked


def has_tag(text: str, tags: tuple[str, ...]) -> bool:
    """Many times quicker than a pattern, on a text that has none."""
    for first_character in _first_characters(tags):
        if first_character in text:
            return any(tag in text for tag in tags)
    return False


@lru_cache(maxsize=16)
def _first_characters(tags: tuple[str, ...]) -> set[str]:
    return {tag[0] for tag in tags}


@lru_cache(maxsize=16)
def _runs_of(tags: tuple[str, ...]) -> re.Pattern[str]:
    any_tag = "|".join(map(re.escape, tags))
    return re.compile(rf"((?:{any_tag})(?:\s*(?:{any_tag}))*)")


def after_marks(marked_text: str) -> str:
    """What follows the last mark."""
    last = MARK.search(marked_text, max(marked_text.rfind(PREFIX), 0))
    return marked_text[last.end() :] if last else marked_text


def without_texts(marked_text: str) -> str:
    """With one and the same short text in place of each marked one. No mark may have been lost."""
    start, *after_each_mark = marked_text.split(PREFIX)
    return _wrap(0, "x").join([start, *(text[9:] for text in after_each_mark[1::2])])


def _wrap(number: int, text: str) -> str:
    return f"{PREFIX}{number:08}0{text}{PREFIX}{number:08}1"


def common_length(one: str, other: str) -> int:
    """The length of the start that two texts share, by halving: slices compare far quicker than characters."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    return low


def _find(text: str, position: int, gap: str, body: str, next_gap: str, original: str) -> tuple[int, int] | None:
    """Where `body`, which the marked rendering has between these gaps, is in the real text."""
    expected, follows = position + len(gap), next_gap[:CONTEXT]
    on_track = text.startswith(gap, position)
    if on_track and text.startswith(body + follows, expected):
        return expected, expected + len(body)
    if not body.strip():
        return (expected, expected) if on_track else None
    floor = max(position + common_length(text[position:expected], gap) - (not on_track), position)
    ceiling = expected + 2 * len(body) + SLACK if gap else len(text)
    for core in _spellings(body, original):
        context = "" if on_track else gap[-CONTEXT:]
        start = text.find(context + core, position, ceiling) if context else -1
        start = start + len(context) if start >= 0 else text.find(core, floor, ceiling)
        if start >= 0:
            lead, trail = body[: len(body) - len(body.lstrip())], body[len(body.rstrip()) :]
            end = start + len(core)
            kept = common_length(text[end : end + len(trail)], trail)
            kept = next((n for n in (kept, 0) if text.startswith(follows, end + n)), kept)
            return start - common_length(text[floor:start][::-1], lead[::-1]), end + kept
    # It was changed in some other way, so it is whatever lies between the gaps.
    end = text.find(follows, expected, ceiling) if on_track and follows else -1
    return (expected, end) if end > expected else None


def _spellings(body: str, original: str) -> Iterator[str]:
    """What a text may have become: as marked, or else trimmed, escaped or parsed, which its marks prevented."""
    yield body.strip()
    if core := original.strip():
        yield core
        yield json.dumps(core, ensure_ascii=False)[1:-1]
        try:
            yield json.dumps(json.loads(core), ensure_ascii=False)
        except (ValueError, RecursionError):
            return


def _enclosing_json(text: str, start: int, end: int, floor: int, ceiling: int) -> tuple[int, int] | None:
    """The outermost JSON object around `start:end` that holds nothing else of the user's."""
    floor = max(floor, start - 4 * WORD_GAP)
    window = text[floor:ceiling]
    for brace in re.finditer(r'\{\s*"', window[: start - floor]):
        try:
            close = floor + json.JSONDecoder(strict=False).raw_decode(window, brace.start())[1]
        except (ValueError, RecursionError):
            continue
        if close >= end:
            return floor + brace.start(), close
    return None


def _last_word(text: str, start: int, end: int, ceiling: int, value: Any) -> int:
    """Go on from `end` while the words of `value` that haven't appeared yet keep coming."""
    left = Counter(WORD.findall(as_text(value).lower())) - Counter(WORD.findall(text[start:end].lower()))
    for word in WORD.finditer(text, end, ceiling):
        if word.start() - end > WORD_GAP:
            break
        if left[word[0].lower()]:
            left[word[0].lower()] -= 1
            end = word.end()
    closers = re.compile(r"[\"')\]}]*").match(text, end, ceiling)
    return closers.end() if closers else end
