"""The engine for pre-tokenizers that tokenizers 1.x can't chain, such as Digits and then Metaspace.

The library still normalizes, splits and runs the model, but one step at a time, on each distinct word.
"""

import json
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
import tokenizers
from tokenizers import CompiledTokenizer

from explorer.core.backend.pipeline import CONTINUING, FAILED, PipelineEngine, probe_model
from explorer.core.cached import cached_property
from explorer.core.engine import Engine, Stream
from explorer.core.errors import engine_errors
from explorer.core.vocabulary import BYTE_ALPHABET, Ints, edges_of, spell_bytes
from explorer.formats.tiktoken.split_patterns import GPT2

Step = dict[str, Any]
#: A word, or the id of an added token.
Item = str | int

#: The steps that change a word. Any other only cuts it, and the library runs those.
REWRITES = ("ByteLevel", "Metaspace", "PrefixSpace", "Uppercase")
#: Never part of UTF-8, so it can stand between words.
SEPARATOR = 0xFF
BYTE_OF_LETTER = {ord(letter): byte for byte, letter in enumerate(BYTE_ALPHABET)}


def split_step(pattern: str, behavior: str = "Isolated", *, invert: bool = False, literal: bool = False) -> Step:
    return {
        "type": "Split",
        "pattern": {"String" if literal else "Regex": pattern},
        "behavior": behavior,
        "invert": invert,
    }


def elementary(step: Step) -> list[Step]:
    """A pre-tokenizer as steps that each either cut words or change them."""
    if step["type"] == "ByteLevel":
        prefix = [{"type": "PrefixSpace"}] if step.get("add_prefix_space", True) else []
        return [*prefix, *([split_step(GPT2)] if step.get("use_regex", True) else []), {"type": "ByteLevel"}]
    if step["type"] == "Metaspace":
        scheme = step.get("prepend_scheme") or ("always" if step.get("add_prefix_space", True) else "never")
        mark = str(step["replacement"])
        cut = [split_step(mark, "MergedWithNext", literal=True)] if step.get("split", True) else []
        return [{"type": "Metaspace", "replacement": mark, "prepend": scheme}, *cut]
    return [step]


class StagedEngine(PipelineEngine):
    spec_caveat = "The tokenizers library can't chain this tokenizer's pre-tokenizers, so they are left out."

    def __init__(self, spec: tokenizers.Tokenizer, stages: Sequence[Step], *, algorithm: str | None = None) -> None:
        """`spec` has no pre-tokenizer, and `stages` are `elementary` steps to run in its place."""
        super().__init__(spec, algorithm=algorithm)
        self.staged_steps = list(stages)
        with engine_errors("This tokenizer's pre-tokenizer can't be built ({reason}). Fetch its files again."):
            self._splitters = [None if step["type"] in REWRITES else _splitter(step) for step in stages]

    def encode(self, text: str, *, split_special_tokens: bool = False) -> Ints:
        items = self._items(text, split_special_tokens)
        words = _distinct_words(items)
        with engine_errors(FAILED):
            ids: dict[Item, list[int]] = {
                word: encoding.ids for word, encoding in zip(words, self._model.encode_batch(words), strict=True)
            }
        return np.fromiter(chain.from_iterable(ids.get(item, (item,)) for item in items), np.int64)

    encode_batch = Engine.encode_batch

    def stream(self, text: str, *, split_special_tokens: bool = False) -> Stream:
        items = self._items(text, split_special_tokens)
        spelled = {item: self._bytes_of(item) for item in set(items)}
        words = [spelled[item] for item in items]
        starts = edges_of(np.fromiter(map(len, words), np.int64))[:-1]
        return Stream(b"".join(words), starts, starts[np.array([type(item) is int for item in items], bool)])

    def with_prefix_space(self, add: bool) -> Engine:
        stages = [step for step in self.staged_steps if add or step["type"] != "PrefixSpace"]
        scheme = {"prepend": "always" if add else "never"}
        stages = [step | scheme if step["type"] == "Metaspace" else step for step in stages]
        types = {step["type"] for step in stages}
        if add and "ByteLevel" in types and "PrefixSpace" not in types:
            stages.insert(0, {"type": "PrefixSpace"})
        return type(self)(self._spec, stages, algorithm=self.algorithm)

    def _like(self, spec: tokenizers.Tokenizer) -> Engine:
        return type(self)(spec, self.staged_steps, algorithm=self.algorithm)

    def _bytes_of(self, item: Item) -> bytes:
        notation = self.vocabulary.notation
        if isinstance(item, int):
            return self.vocabulary.bytes_of(item)
        if notation.byte_level:
            return item.translate(BYTE_OF_LETTER).encode("latin-1", "replace")
        return item.replace(notation.space_mark or " ", " ").encode()

    @cached_property
    def _model(self) -> CompiledTokenizer:
        return tokenizers.Tokenizer(self._spec.model).compile()

    @cached_property
    def _front(self) -> tuple[CompiledTokenizer, dict[int, int]]:
        """The normalizer and the added tokens before a model of bytes, and each added token's real id."""
        spec = self.spec()
        spec.model = bytes_model()
        front = spec.compile()
        return front, {front_id: self.token_id(token.content) or 0 for front_id, token in front.added_tokens.items()}

    def _segments(self, text: str, split_special_tokens: bool) -> list[Item]:
        """The added tokens, and the normalized text between them."""
        front, real_ids = self._front
        with engine_errors(FAILED):
            symbols = np.from_dlpack(front.encode(text, encode_special_tokens=split_special_tokens).ids_dlpack)
        first, *rest = _separated(np.minimum(symbols, SEPARATOR).astype(np.uint8).tobytes())
        added = [real_ids[symbol] for symbol in symbols[symbols > SEPARATOR].tolist()]
        items: list[Item] = [first]
        for token_id, segment in zip(added, rest, strict=True):
            items += token_id, segment
        return [item for item in items if item != ""]

    def _items(self, text: str, split_special_tokens: bool) -> list[Item]:
        items = self._segments(text, split_special_tokens)
        # Metaspace's "first" marks a word only if it holds the text's very first character.
        at_start = self._segments(text[:1] + "0", True) != self._segments("0", True)
        for step, splitter in zip(self.staged_steps, self._splitters, strict=True):
            if not items:
                break
            words, head = _distinct_words(items), items[0]
            parts: dict[Item, list[str]] = dict(
                zip(
                    words,
                    _split(splitter, words) if splitter else ([_rewrite(step, word)] for word in words),
                    strict=True,
                )
            )
            items = list(chain.from_iterable(parts.get(item, (item,)) for item in items))
            if not isinstance(head, str) or not parts[head] or (splitter and not head.startswith(parts[head][0])):
                at_start = False
            elif at_start and step.get("prepend") == "first":
                items[0] = _rewrite(step | {"prepend": "always"}, head)
        return items


def _distinct_words(items: list[Item]) -> list[str]:
    return [item for item in dict.fromkeys(items) if isinstance(item, str)]


def _separated(data: bytes) -> list[str]:
    return data.decode(errors="surrogateescape").split(chr(0xDC00 + SEPARATOR))


def bytes_model() -> tokenizers.models.BPE:
    """A byte's id is its value. It isn't byte-level, which would take an added "é" for one of its own letters."""
    return tokenizers.models.BPE({f"<0x{byte:02X}>": byte for byte in range(256)}, [], byte_fallback=True)


def wordless(model_type: str = "BPE", **stages: Step | None) -> tokenizers.Tokenizer:
    """These stages of a tokenizer.json, before a model that has next to no vocabulary."""
    model = {"type": model_type, "vocab": {"?": 0}, "unk_token": "?", **({"merges": []} if model_type == "BPE" else {})}
    return tokenizers.Tokenizer.from_str(json.dumps({"version": "1.0", "model": model, **stages}))


def _splitter(step: Step) -> CompiledTokenizer:
    spec = wordless(pre_tokenizer=step)
    spec.model = probe_model()
    return spec.compile()


def _split(splitter: CompiledTokenizer, words: list[str]) -> list[list[str]]:
    with engine_errors(FAILED):
        encoded = [encoding.ids for encoding in splitter.encode_batch(words)]
    symbols = np.fromiter(chain.from_iterable(encoded), np.int16)
    starts = symbols & CONTINUING == 0
    parts = _separated(np.insert(symbols.astype(np.uint8), np.flatnonzero(starts), SEPARATOR).tobytes())[1:]
    edges = edges_of(starts)[edges_of(np.fromiter(map(len, encoded), np.int64))].tolist()
    return [parts[first:last] for first, last in pairwise(edges)]


def _rewrite(step: Step, word: str) -> str:
    if step["type"] == "ByteLevel":
        return spell_bytes(word.encode())
    if step["type"] == "Uppercase":
        return word.upper()
    mark: str = step.get("replacement", " ")
    word = word.replace(" ", mark)
    return word if word.startswith(mark) or step.get("prepend", "always") != "always" else mark + word
