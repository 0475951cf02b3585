"""How two tokenizers' chat prompts and stop tokens differ."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from explorer.analysis.diff import Diff
from explorer.analysis.diff.chats import CONVERSATIONS, ChatOutcome, has_chat, stop_tokens
from explorer.analysis.parting import common_ends
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import code_points
from explorer.core.wording import first_few, shorten
from explorer.reports.blocks import Block, Facts, Heading, Literally, Text

CHARACTERS_BEFORE = 30
CHARACTERS_SHOWN = 120
STOPS_SHOWN = 12


def chats_json(diff: Diff) -> dict[str, Any]:
    return {
        "chat_differs": diff.chat_differs,
        "chats": list(map(asdict, diff.chats)),
        "stop_tokens": {
            "a": stop_tokens(diff.a),
            "b": stop_tokens(diff.b),
            "only_a": diff.stops.only_a if diff.stops else [],
            "only_b": diff.stops.only_b if diff.stops else [],
        },
    }


def chats_summary(diff: Diff) -> list[Block]:
    blocks: list[Block] = []
    if diff.chats:
        blocks.append(Text(_prompts_sentence(diff), "warning"))
    elif has_chat(diff.a) and has_chat(diff.b):
        blocks.append(Text(f"Both treat {len(CONVERSATIONS)} conversations alike, with and without tools.", "quiet"))
    if diff.stops:
        blocks.append(Text(_stops_sentence(diff), "warning"))
    return blocks


def chats_report(diff: Diff) -> list[Block]:
    """The simplest conversation that differs, from just before the difference; and both sides' stop tokens."""
    blocks: list[Block] = []
    if diff.chats:
        first = diff.chats[0]
        shared, _ = common_ends(*(code_points(each.text or "").astype(np.int64) for each in (first.a, first.b)))
        start = max(shared - CHARACTERS_BEFORE, 0)
        rows = [("Differs on", ", ".join(each.conversation for each in diff.chats))]
        excerpts = [("A", _excerpt(first.a, start)), ("B", _excerpt(first.b, start))]
        blocks += [Heading(f"The chat prompt for {first.conversation}"), Facts([*excerpts, *rows])]
    if diff.stops:
        blocks += [Heading("Stop tokens"), Facts([("A", _stops(diff.a)), ("B", _stops(diff.b))])]
    return blocks


def chats_bug_lines(diff: Diff) -> list[str]:
    lines = []
    if diff.chats:
        first = diff.chats[0]
        lines += [_prompts_sentence(diff), f"Request: {json.dumps(first.request)}"]
        for name, outcome in (("A", first.a), ("B", first.b)):
            lines.append(f"{name}: {outcome.error}" if outcome.error else f"{name} renders: {json.dumps(outcome.text)}")
    if diff.stops:
        lines += [_stops_sentence(diff), f"A stops at: {_stops(diff.a)}", f"B stops at: {_stops(diff.b)}"]
    return lines


def _prompts_sentence(diff: Diff) -> str:
    if has_chat(diff.a) != has_chat(diff.b):
        return f"Only {'A' if has_chat(diff.a) else 'B'} has a chat template."
    return f"The chat prompts differ on {len(diff.chats)} of {len(CONVERSATIONS)} conversations."


def _stops_sentence(diff: Diff) -> str:
    sides = (("A", diff.stops.only_a), ("B", diff.stops.only_b)) if diff.stops else ()
    return " ".join(f"Only {name} stops at {first_few(tokens, STOPS_SHOWN)}." for name, tokens in sides if tokens)


def _excerpt(outcome: ChatOutcome, start: int) -> str | Literally:
    if outcome.text is None:
        return f"No prompt. {outcome.error}"
    shown = shorten(outcome.text[start:], CHARACTERS_SHOWN)
    return Literally(f"…{shown}" if start else shown)


def _stops(tokenizer: Tokenizer) -> str:
    stops = tokenizer.info.stop_tokens
    if stops is None:
        return "none"
    return f"{first_few(stop_tokens(tokenizer), STOPS_SHOWN)} (from {stops.key} in {stops.file})"
