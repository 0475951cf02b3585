"""Two tokenizers' settings, side by side."""

import difflib
import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.analysis.pipeline_tables import model_table
from explorer.core.backend.steps import regex_of
from explorer.core.frame import Slot
from explorer.core.tokenizer import Tokenizer

NONE = "none"
MODEL_FLAGS = ("byte_level", "byte_fallback", "ignore_merges", "dropout", "max_input_chars_per_word")
#: What a file may state or leave out, to the same effect.
DEFAULTS = {"behavior": "Isolated"}
TOKEN_FLAGS = ("special", "lstrip", "rstrip", "single_word", "normalized")


@dataclass(frozen=True)
class SettingPair:
    name: str
    a: str
    b: str

    @property
    def same(self) -> bool:
        return self.a == self.b


def settings(a: Tokenizer, b: Tokenizer) -> list[SettingPair]:
    return _side_by_side(_described(a), _described(b))


def added_tokens(a: Tokenizer, b: Tokenizer) -> list[SettingPair]:
    """The special and added tokens whose id or flags differ, or that one side lacks."""
    normalizes = any(side.engine.spec().normalizer for side in (a, b))
    flags = [flag for flag in TOKEN_FLAGS if normalizes or flag != "normalized"]

    def described(side: Tokenizer, other: Tokenizer) -> dict[str, tuple[int, str]]:
        """By a token's text: its id, and how it is matched."""
        tokens = {}
        for token in other.engine.added_tokens.values():
            if (token_id := side.engine.token_id(token.content)) is not None:
                tokens[token.content] = token_id, f"id {token_id}, not matched in text"
        for token_id, token in side.engine.added_tokens.items():
            words = [f"id {token_id}", *(flag for flag in flags if getattr(token, flag))]
            tokens[token.content] = token_id, ", ".join(words)
        return tokens

    first, second = described(a, b), described(b, a)
    ids = {content: token_id for content, (token_id, _) in (second | first).items()}
    a_words, b_words = ({content: words for content, (_, words) in side.items()} for side in (first, second))
    rows = [row for row in _side_by_side(a_words, b_words) if not row.same]
    return sorted(rows, key=lambda row: (ids[row.name], row.name))


def template_changes(a: Tokenizer, b: Tokenizer) -> dict[str, list[str]]:
    """A unified diff for each chat template that both sides have, in different words."""
    first, second = a.info.chat_templates, b.info.chat_templates
    return {
        name: list(difflib.unified_diff(first[name].split("\n"), second[name].split("\n"), "A", "B", n=1, lineterm=""))
        for name in first
        if second.get(name, first[name]) != first[name]
    }


def _side_by_side(a: dict[str, str], b: dict[str, str]) -> list[SettingPair]:
    return [SettingPair(name, a.get(name, NONE), b.get(name, NONE)) for name in a | b]


def _described(tokenizer: Tokenizer) -> dict[str, str]:
    model, info = model_table(tokenizer.engine), tokenizer.info
    flags = {flag: model.settings.get(flag) for flag in MODEL_FLAGS}
    described = {
        "Model": _step({"type": tokenizer.engine.algorithm, **flags}),
        "Tokens made by merges": f"{len(np.unique(model.merges[:, 2])):,}" if len(model.merges) else NONE,
        "Normalizer": _stage(model.stages["normalizer"]),
        "Pre-tokenizer": _stage(model.stages["pre-tokenizer"]),
        # A ByteLevel decoder is saved with the pre-tokenizer's settings, and reads none of them.
        "Decoder": _stage([{"type": "ByteLevel"} if s["type"] == "ByteLevel" else s for s in model.stages["decoder"]]),
        "A text becomes": _layout(tokenizer, tokenizer.frame.single),
        "A pair becomes": _layout(tokenizer, tokenizer.frame.pair),
    }
    described |= {role: f"{token} (id {tokenizer.special_id(role)})" for role, token in info.special_tokens.items()}
    described |= {f"Chat template {name}": _digest(source) for name, source in info.chat_templates.items()}
    if info.native_chat:
        described["Chat encoding"] = f"{info.native_chat.family} {info.native_chat.variant}".strip()
    if info.context_length:
        described["Context length"] = f"{info.context_length:,}"
    return described


def _layout(tokenizer: Tokenizer, slots: tuple[Slot, ...]) -> str:
    words = []
    for slot in slots:
        words += (
            tokenizer.convert_ids_to_tokens(slot.ids) if slot.sequence is None else [("text", "pair")[slot.sequence]]
        )
    return " ".join(words)


def _stage(stage: list[dict[str, Any]]) -> str:
    return ", then ".join(map(_step, stage)) or NONE


def _step(step: dict[str, Any]) -> str:
    """A step in a line, without the settings that are off or at their default.

    >>> _step({"type": "Split", "pattern": {"String": " "}, "invert": False, "behavior": "Removed"})
    'Split(behavior "Removed", pattern " ")'
    """
    words = []
    for name, value in sorted(step.items()):
        if name in ("type", "trim_offsets") or value is False or value in (None, DEFAULTS.get(name)):
            continue
        if name == "pattern" and "Regex" in value:
            words.append(regex_of(step) or "")
        elif name == "precompiled_charsmap":
            words.append(_digest(value))
        else:
            shown = value["String"] if name == "pattern" else value
            words.append(name if value is True else f"{name} {json.dumps(shown, ensure_ascii=False)}")
    return f"{step['type']}({', '.join(words)})" if words else str(step["type"])


def _digest(text: str) -> str:
    return f"{len(text):,} characters, SHA-256 {hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"
