"""What llama.cpp's vocabulary models share: special tokens around the model, and decoding."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np

from explorer.core.added_token import AddedToken
from explorer.core.backend.driver import LIBRARY
from explorer.core.backend.spec import Spec
from explorer.core.backend.steps import (
    marked_space_decoder,
    metaspace_step,
)
from explorer.core.backend.word_split import MARK
from explorer.core.cached import cached_property
from explorer.core.engine import Engine, Stream
from explorer.core.vocabulary import Ints, Vocabulary, edges_of
from explorer.formats.gguf.model import NO_IDS, GgufModel
from explorer.formats.gguf.partition import Partition, can_overlap
from explorer.formats.gguf.stretches import Stretch, encode_stretches, token_offsets
from explorer.formats.gguf.tokens import Tokens
from explorer.formats.gguf.upstream import BUILD


@dataclass(eq=False, repr=False)
class GgufEngine(Engine):
    tokens: Tokens
    model: GgufModel
    prefix_space: bool
    #: Whether the prefix goes only at the very start of a text, and not after each special token too.
    prefix_once: bool
    #: Whether decoding drops the space that starts a text.
    strips_space: bool
    #: Whether decoding drops the space before punctuation and some contractions.
    cleans_spaces: bool
    runs_on = f"the rules of {BUILD}, on {LIBRARY}"

    def __post_init__(self) -> None:
        self.algorithm = self.model.algorithm
        self.fuses_unknown = self.model.fuses_unknown
        self.is_slow = self.model.is_slow
        self.added_tokens: Mapping[int, AddedToken] = self.tokens.added

    @cached_property
    def spec_caveat(self) -> str | None:  # type: ignore[override]
        added = list(self.added_tokens.values())
        faults = [
            self.model.caveat,
            self.prefix_once and not self.model.notation.space_mark and f"the {MARK} that it puts before a text",
            can_overlap([token.content for token in added]) and "added tokens that overlap in a text",
            any(token.lstrip or token.rstrip for token in added) and "the whitespace that an added token swallows",
        ]
        listed = ", or on ".join(fault for fault in faults if fault)
        return f"A tokenizer.json can give other ids than llama.cpp on {listed}." if listed else None

    @cached_property
    def _all(self) -> Partition:
        return Partition(self.added_tokens, self.model.whole_runs)

    @cached_property
    def _user_defined(self) -> Partition:
        tokens = {token_id: token for token_id, token in self.added_tokens.items() if not token.special}
        return Partition(tokens, self.model.whole_runs)

    def _partition(self, text: str, split_special_tokens: bool) -> tuple[list[str], list[int]]:
        fragments, between = self._cut_at_added(text, split_special_tokens)
        if self._marks_start(text, fragments, between):
            fragments[0] = MARK + fragments[0]
        return fragments, between

    def _cut_at_added(self, text: str, split_special_tokens: bool) -> tuple[list[str], list[int]]:
        return (self._user_defined if split_special_tokens else self._all)(text)

    def _marks_start(self, text: str, fragments: list[str], between: list[int]) -> bool:
        if not (self.prefix_space and self.prefix_once and text):
            return False
        starts_with_token = not fragments[0] and between[0] in self.added_tokens
        return not starts_with_token and self.model.prepare(text[0], prefix_space=False) != MARK

    @property
    def _prefixes_each(self) -> bool:
        return self.prefix_space and not self.prefix_once

    def _prepared(self, fragments: Iterable[str]) -> dict[str, str]:
        distinct = filter(None, dict.fromkeys(fragments))
        return {fragment: self.model.prepare(fragment, prefix_space=self._prefixes_each) for fragment in distinct}

    def encode(self, text: str, *, split_special_tokens: bool = False) -> Ints:
        return self.encode_batch([text], split_special_tokens=split_special_tokens)[0]

    def encode_batch(self, texts: Sequence[str], *, split_special_tokens: bool = False) -> list[Ints]:
        cut = [self._partition(text, split_special_tokens) for text in texts]
        prepared = self._prepared(chain.from_iterable(fragments for fragments, _ in cut))
        encoded = dict(zip(prepared, self.model.encode(list(prepared.values())), strict=True)) | {"": NO_IDS}
        return [_interleave(list(map(encoded.__getitem__, fragments)), between) for fragments, between in cut]

    def encode_plain(self, text: str) -> Ints:
        return replace(self, tokens=replace(self.tokens, added={})).encode(text)

    def stream(self, text: str, *, split_special_tokens: bool = False) -> Stream:
        fragments, between = self._partition(text, split_special_tokens)
        words = {fragment: self.model.words(prepared) for fragment, prepared in self._prepared(fragments).items()}
        parts = [(b"", NO_IDS)] * (len(fragments) + len(between))
        parts[::2] = [words.get(fragment, (b"", NO_IDS)) for fragment in fragments]
        whole = np.zeros(1, np.int64)
        parts[1::2] = [(self.vocabulary.bytes_of(token_id), whole) for token_id in between]
        data, starts = zip(*parts, strict=True)
        edges = edges_of(np.array(list(map(len, data))))[:-1]
        return Stream(b"".join(data), np.concatenate(starts) + np.repeat(edges, list(map(len, starts))), edges[1::2])

    def own_offsets(self, text: str, *, split_special_tokens: bool = False) -> Ints | None:
        adds_mark_as_text = self.prefix_once and not self.model.notation.space_mark
        if not (adds_mark_as_text or self.model.edits_by_context(text)):
            return None
        stretches = self._stretches(text, split_special_tokens)
        ids = encode_stretches(stretches, self.model.encode)
        sizes = self.vocabulary.sizes[np.fromiter(chain.from_iterable(ids), np.int64)]
        if self.model.notation.space_mark:
            text = text.replace(MARK, " ")
        return token_offsets(text, stretches, np.array(list(map(len, ids)), np.int64), sizes)

    def _stretches(self, text: str, split_special_tokens: bool) -> list[Stretch]:
        fragments, between = self._cut_at_added(text, split_special_tokens)
        mark = MARK if self._marks_start(text, fragments, between) else ""
        stretches: list[Stretch] = []
        at = 0
        for fragment, token_id in zip(fragments, [*between, None], strict=True):
            # The added token before it may have swallowed whitespace, which then belongs to that token.
            if (start := text.index(fragment, at)) > at:
                stretches[-1] = stretches[-1]._replace(end=start)
            if mark or fragment:
                for first, last, content in self.model.stretches(mark + fragment, prefix_space=self._prefixes_each):
                    first, last = max(first - len(mark), 0), max(last - len(mark), 0)
                    stretches.append(Stretch(start + first, start + last, content))
            mark, at = "", start + len(fragment)
            if token_id is not None:
                spelling = self.tokens.spellings[token_id]
                stretches.append(Stretch(at, text.index(spelling, at) + len(spelling), token_id))
                at = stretches[-1].end
        return stretches

    def _piece(self, token_id: int) -> bytes:
        spelling = self.tokens.spellings[token_id]
        if token_id in self.added_tokens:
            return spelling.encode()
        return self.model.piece(spelling, self.tokens.types[token_id])

    def decode(self, ids: Ints) -> str:
        listed = ids.tolist()
        piece_of = {token_id: self._piece(token_id) for token_id in set(listed)}
        pieces = list(map(piece_of.__getitem__, listed))
        if pieces and self.strips_space:
            pieces[0] = pieces[0].removeprefix(b" ")
        text = b"".join(pieces).decode(errors="replace")
        if self.cleans_spaces:
            text = re.sub(r" (?=[?!.,])", "", text).replace(" ' ", "'")
            text = re.sub(r" (?='(?:s|m|re|ve))", "", text)
        return text

    def token_id(self, spelling: str) -> int | None:
        return self.tokens.ids.get(spelling)

    def spec(self) -> Spec:
        spec = self.model.spec(prefix_space=self._prefixes_each)
        if self.prefix_space and self.prefix_once and self.model.notation.space_mark:
            spec = replace(
                spec,
                pre_tokenizer=(metaspace_step(MARK, "first"), *spec.pre_tokenizer),
                decoder=marked_space_decoder(MARK, byte_fallback=True, strips_first=True),
            )
        return spec.with_added_tokens(self.added_tokens.values())

    def with_added_tokens(self, tokens: Sequence[AddedToken]) -> Self:
        return replace(self, tokens=self.tokens.with_added(tokens))

    def with_prefix_space(self, add: bool) -> Self:
        return replace(self, prefix_space=add)

    def read_vocabulary(self) -> Vocabulary:
        model = self.model
        return Vocabulary(
            self.tokens.spellings,
            model.notation,
            added=self.added_tokens,
            unknown_id=model.unknown_id,
            stands_for=model.stands_for,
        )


def _interleave(encoded: list[Ints], between: list[int]) -> Ints:
    if not between:
        return encoded[0]
    return np.insert(np.concatenate(encoded), np.cumsum(list(map(len, encoded[:-1]))), between)
