"""A pipeline as plain data, which either version of the tokenizers library can run."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from explorer.core.added_token import AddedToken
from explorer.core.backend.steps import (
    COLLAPSE_WHITESPACE,
    PREFIX_SPACE,
    WHITESPACE_SPLIT,
    Step,
    Steps,
    elementary,
    prepend_step,
    sequence,
)

#: Tokens and their ids, or for Unigram, tokens and their scores in order of id.
Vocab = Mapping[str, int] | Sequence[tuple[str, float]]


@dataclass(frozen=True)
class Model:
    """The "model" of a tokenizer.json."""

    #: Its "type" and its flags.
    settings: Mapping[str, Any]
    #: Its "vocab" and "merges" as JSON, without braces around them. Python takes longer to parse these than the
    #: library takes to load them, so they stay text until something reads them.
    tables_json: bytes = field(repr=False)

    @classmethod
    def of(cls, type: str, vocab: Vocab, merges: Sequence[Sequence[str]] | None = None, **settings: Any) -> Self:
        tables = {"vocab": vocab} if merges is None else {"vocab": vocab, "merges": merges}
        text = json.dumps(tables, ensure_ascii=False, check_circular=False, separators=(",", ":"))
        # Half of a surrogate pair becomes its JSON escape, which the library then refuses.
        return cls({"type": type, **settings}, text[1:-1].encode(errors="backslashreplace"))

    @property
    def type(self) -> str:
        return str(self.settings["type"])

    def tables(self) -> dict[str, Any]:
        """A new copy of "vocab" and, for BPE, "merges" as pairs."""
        tables: dict[str, Any] = json.loads(b"{%b}" % self.tables_json)
        if tables.get("merges") and isinstance(tables["merges"][0], str):
            tables["merges"] = [line.split(" ") for line in tables["merges"] if not line.startswith("#version")]
        return tables

    def with_settings(self, **settings: Any) -> Self:
        return replace(self, settings={**self.settings, **settings})


@dataclass(frozen=True)
class Spec:
    """All of a tokenizer.json that turns text into ids and back. What is inserted around a text is a `Frame`."""

    model: Model
    normalizer: Steps = ()
    pre_tokenizer: Steps = ()
    decoder: Steps = ()
    #: One that the model's vocabulary has keeps its id there, and the others take the next ids in this order.
    added_tokens: tuple[AddedToken, ...] = ()

    @property
    def is_byte_level(self) -> bool:
        return any(step["type"] == "ByteLevel" for step in self.normalizer + self.pre_tokenizer)

    @property
    def word_steps(self) -> list[Step]:
        """The pre-tokenizer's `elementary` steps, without a last one that only spells the bytes for the model."""
        steps = elementary(self.pre_tokenizer)
        return steps[:-1] if steps[-1:] == [{"type": "ByteLevel"}] else steps

    @property
    def space_mark(self) -> str:
        """The character that the pipeline writes for a space, or that its decoder reads as one."""
        if self.is_byte_level:
            return ""
        for step in self.normalizer + self.pre_tokenizer + self.decoder:
            if step["type"] == "Metaspace":
                return str(step["replacement"])
            if step["type"] == "Replace":
                ends = {step["content"], step["pattern"].get("String")}
                if "▁" in ends and (" " in ends or None in ends):
                    return "▁"
        return ""

    def with_added_tokens(self, tokens: Iterable[AddedToken]) -> Self:
        """A token that was added before keeps its place, and gets the new flags."""
        by_content = {token.content: token for token in (*self.added_tokens, *tokens) if token.content}
        return replace(self, added_tokens=tuple(by_content.values()))

    def with_prefix_space(self, add: bool) -> Self:
        """The pipeline that does or doesn't put a space before the text. It is this one if nothing changes."""
        steps = self.pre_tokenizer
        if schemes := [step["prepend_scheme"] for step in steps if step["type"] == "Metaspace"]:
            return self if add == (schemes[0] != "never") else self._with_metaspace_prefix(add)
        if self.is_byte_level:
            if add == any(step.get("add_prefix_space") for step in steps):
                return self
            if add and [step["type"] for step in steps] != ["ByteLevel"]:
                return replace(self, pre_tokenizer=(PREFIX_SPACE, *steps))
            return replace(self, pre_tokenizer=_changed(steps, "ByteLevel", add_prefix_space=add))
        others = tuple(step for step in self.normalizer if step["type"] != "Prepend")
        if not self.space_mark or add == (others != self.normalizer):
            return self
        return replace(self, normalizer=(prepend_step(self.space_mark), *others) if add else others)

    def _with_metaspace_prefix(self, add: bool) -> Self:
        steps = _changed(self.pre_tokenizer, "Metaspace", prepend_scheme="always" if add else "never")
        if not add and steps[0] == WHITESPACE_SPLIT:
            # There the prefix is what marks each word, and only the first word is to lose its mark.
            return replace(self, normalizer=self.normalizer + COLLAPSE_WHITESPACE, pre_tokenizer=steps[1:])
        return replace(self, pre_tokenizer=steps)

    def to_json(self) -> bytes:
        """A tokenizer.json that a driver loads. The ids of its added tokens are placeholders."""
        head = {
            "version": "1.0",
            "truncation": None,
            "padding": None,
            "added_tokens": [{"id": n, **vars(token)} for n, token in enumerate(self.added_tokens)],
            "normalizer": sequence("normalizers", self.normalizer),
            "pre_tokenizer": sequence("pretokenizers", self.pre_tokenizer),
            "post_processor": None,
            "decoder": sequence("decoders", self.decoder),
            "model": dict(self.model.settings),
        }
        return b"".join([json.dumps(head).removesuffix("}}").encode(), b",", self.model.tables_json, b"}}"])


def _changed(steps: Steps, step_type: str, **settings: Any) -> Steps:
    return tuple(step | settings if step["type"] == step_type else step for step in steps)
