"""The engine for a SentencePiece model, with what a model's class puts around it: other ids, added tokens, casing."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import sentencepiece

from explorer.core.added_token import AddedToken
from explorer.core.backend.byte_models import AddedTokenFinder
from explorer.core.backend.driver import LIBRARY
from explorer.core.backend.spec import Spec
from explorer.core.cached import cached_property
from explorer.core.engine import Engine, Stream
from explorer.core.vocabulary import BYTE_TOKEN, Ints, Notation, Vocabulary, edges_of
from explorer.formats.segmented.segmenters import cut_at_punctuation
from explorer.formats.sentencepiece.pieces import USER_DEFINED
from explorer.formats.sentencepiece.setup import ClassSetup, caveat, nearest_spec


class Section(NamedTuple):
    """An added token, or the text between two, for SentencePiece to encode with or without its extra space."""

    text: str
    token_id: int | None = None
    add_space: bool = False


@dataclass(eq=False, repr=False)
class SentencePieceEngine(ClassSetup, Engine):
    runs_on = f"sentencepiece {sentencepiece.__version__} and {LIBRARY}"

    def __post_init__(self) -> None:
        self.algorithm = self.pieces.algorithm
        self.fuses_unknown = not self.has_dictionary

    def encode(self, text: str, *, split_special_tokens: bool = False) -> Ints:
        return self.encode_batch([text], split_special_tokens=split_special_tokens)[0]

    def encode_batch(self, texts: Sequence[str], *, split_special_tokens: bool = False) -> list[Ints]:
        cut = [self._stretches(text, split_special_tokens) for text in texts]
        plain = [stretch for stretches in cut for stretch in stretches if stretch.token_id is None]
        encoded = {
            add_space: iter(
                self._encode_stretches([stretch.text for stretch in plain if stretch.add_space == add_space], add_space)
            )
            for add_space in (False, True)
        }
        results = []
        for stretches in cut:
            ids = [
                next(encoded[stretch.add_space]) if stretch.token_id is None else [stretch.token_id]
                for stretch in stretches
            ]
            results.append(np.asarray(ids[0] if len(ids) == 1 else np.concatenate(ids or [[]]), np.int64))
        return results

    def encode_plain(self, text: str) -> Ints:
        return replace(self, added_tokens={}).encode(text)

    def _encode_stretches(self, texts: list[str], add_space: bool) -> list[Ints]:
        results = []
        for text, own_ids in zip(texts, self.pieces.encode(texts, add_space), strict=True):
            ids = self.piece_ids.take(own_ids)
            if self.has_dictionary and len(unknown := np.flatnonzero(own_ids == self.pieces.unknown_id)):
                surfaces = self.pieces.processor(add_space).encode(text, return_type=str)
                ids[unknown] = [self._ids.get(surfaces[index], self.unknown_id) for index in unknown.tolist()]
            results.append(ids)
        return results

    def _stretches(self, text: str, split_special_tokens: bool) -> list[Section]:
        stretches: list[Section] = []
        for found in self._find_added(text, split_special_tokens):
            if isinstance(found, int):
                stretches.append(Section(self.added_tokens[found].content, found))
                continue
            if self.has_target_codes and found.startswith(">>") and (end := found.find("<<") + 2) > 1:
                stretches.append(Section(found[:end], self._ids.get(found[:end], self.unknown_id)))
                found = found[end:]
            # A model that trims spaces would lose one that follows an added token.
            is_start = not stretches or (self.pieces.trims_spaces and found[:1].isspace())
            add_space = self.space_before == "always" or (self.space_before == "first" and is_start)
            found = _rewritten(found, self.aliases)
            texts = cut_at_punctuation(found) if self.isolates_punctuation else [found]
            stretches += [Section(each, add_space=add_space) for each in texts]
        return stretches

    def _find_added(self, text: str, split_special_tokens: bool) -> list[str | int]:
        """The ids of the added tokens, and the text around them after the class's steps."""
        if not self.steps and not any(start in text for start in self._starts):
            return [text]
        return self._finder.split(text, split_special_tokens=split_special_tokens)

    @cached_property
    def _starts(self) -> list[str]:
        """Beginnings of the added tokens, few enough to look for one by one."""
        for length in (40, 3, 2, 1):
            if len(starts := {token.content[:length] for token in self.added_tokens.values()}) <= 24:
                return list(starts)
        return [""]

    @cached_property
    def _finder(self) -> AddedTokenFinder:
        return AddedTokenFinder(self.added_tokens, self.steps)

    def normalized_forms(self) -> dict[int, str]:
        return self._finder.normalized_forms() if self.steps else {}

    def decode(self, ids: Ints) -> str:
        named = {*self.added_tokens, *self.untyped_ids} - (set() if self.names_unknown else {self.unknown_id})
        texts: list[str] = []
        adds_space = self.space_before != "never"
        # Where spaces are trimmed, the one after an added token may be the text's own.
        each_has_space = self.space_before == "always" and not self.pieces.trims_spaces
        for is_named, run in groupby(ids.tolist(), named.__contains__):
            spelled = [self.spellings[token_id] or "" for token_id in run]
            if is_named:
                texts.append("".join(spelled).replace("▁", " "))
                continue
            # After a first piece, SentencePiece strips no space.
            guard = "0" if texts and not each_has_space else ""
            text = self.pieces.processor(adds_space).decode([*guard, *spelled])[len(guard) :]
            if self.has_dictionary:
                text = text.replace("▁", " ") if guard else text.replace("▁", " ").removeprefix(" ")
            texts.append(text)
        return _rewritten("".join(texts), self._meanings)

    @cached_property
    def _meanings(self) -> dict[str, str]:
        return {alias: text for text, alias in self.aliases.items()}

    def stream(self, text: str, *, split_special_tokens: bool = False) -> Stream:
        stretches = self._stretches(text, split_special_tokens)
        texts = [self.pieces.normalize(text, add_space) if n is None else text for text, n, add_space in stretches]
        chunks = [_rewritten(each, self._meanings).replace(self.pieces.space, " ").encode() for each in texts]
        data, edges = b"".join(chunks), edges_of(np.array([len(chunk) for chunk in chunks], np.int64))
        added = [index for index, stretch in enumerate(stretches) if stretch.token_id is not None]
        starts = np.zeros(len(data) + 1, bool)
        if self.pieces.word_split:
            array = np.frombuffer(data, np.uint8)
            starts[1:-1] = array[1:] == ord(" ")
            for byte in {char.encode()[-1] for char in self.pieces.before_spaces + " "}:
                starts[1:-1] &= array[:-1] != byte
        for index in added:
            starts[edges[index] : edges[index + 1]] = False
        starts[edges] = True
        return Stream(data, np.flatnonzero(starts[:-1]), edges[added])

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {spelling: token_id for token_id, spelling in enumerate(self.spellings) if spelling is not None}

    def token_id(self, spelling: str) -> int | None:
        return self._ids.get(spelling)

    @cached_property
    def _spec(self) -> Spec:
        return nearest_spec(self)

    def spec(self) -> Spec:
        return self._spec

    @cached_property
    def spec_caveat(self) -> str | None:  # type: ignore[override]
        return caveat(self)

    def with_added_tokens(self, tokens: Sequence[AddedToken]) -> "SentencePieceEngine":
        spellings, ids, added = list(self.spellings), dict(self._ids), dict(self.added_tokens)
        user_defined = self.pieces.of_type(USER_DEFINED)
        for token in tokens:
            has_flags = token.single_word or token.lstrip or token.rstrip or token.special
            token_id = ids.setdefault(token.content, len(spellings))
            if token_id == len(spellings):
                spellings.append(token.content)
            # The model finds these itself, and without starting a new text after each.
            is_own = token.content in user_defined and not has_flags and token_id not in added
            if not is_own and token_id not in self.untyped_ids and not BYTE_TOKEN.fullmatch(token.content):
                added[token_id] = replace(token, normalized=token.normalized and bool(self.steps))
        engine = replace(self, spellings=spellings, added_tokens=dict(sorted(added.items())))
        vars(engine)["_ids"] = ids
        return engine

    def with_prefix_space(self, add: bool) -> Engine:
        if add == (self.space_before != "never"):
            return self
        return replace(self, space_before="always" if add else "never")

    def read_vocabulary(self) -> Vocabulary:
        own = set(self.piece_ids[self.pieces.types == USER_DEFINED].tolist()) - {self.unknown_id}
        added = {
            token_id: AddedToken(self.spellings[token_id] or "", special=token_id not in own)
            for token_id in (*own, *self.untyped_ids)
        }
        notation = Notation(byte_fallback=self.pieces.byte_fallback, space_mark=self.pieces.space.strip())
        return Vocabulary(
            self.spellings,
            notation,
            added={**added, **self.added_tokens},
            unknown_id=self.unknown_id,
            stands_for={self._ids[alias]: text for alias, text in self._meanings.items() if alias in self._ids},
        )


def _rewritten(text: str, replacements: Mapping[str, str]) -> str:
    """From the left, and the longest first."""
    if not replacements:
        return text
    pattern = "|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))
    return re.sub(pattern, lambda match: replacements[match[0]], text)
