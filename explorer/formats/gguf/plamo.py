"""The plamo2 and plamo3 models: Unigram on whole-number scores, solved from the end, with byte fallback."""

import re
from itertools import chain

import numpy as np

from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.steps import prepend_step, split_step
from explorer.core.cached import cached_property
from explorer.core.vocabulary import Ints, Notation, edges_of
from explorer.formats.gguf.header import corrupt
from explorer.formats.gguf.model import BYTE_TOKENS, TEXT_DECODER, GgufModel
from explorer.formats.gguf.tokens import BYTE, Tokens

#: Scores are rounded to this many parts of one.
SCALE = 10_000
#: What a character's bytes score, and the score from which down a token is never used.
FALLBACK_SCORE, UNUSABLE_SCORE = -1000 * SCALE, -2000 * SCALE
FALLBACK = -1
#: PLaMo 3 cuts around each match of these in turn, and at its own boundary mark, which it drops.
MARKUP = r"<\|plamo:[^|\s\x1c-\x1f]{0,64}\|>"
RUN = r"([^\n])\1{3,}| {2,}"
BOUNDARY = "\uee00"
#: PLaMo 2 drops one from the start of each fragment.
BOM = "\ufeff"

#: A token's length, score and id.
Option = tuple[int, int, int]


class Plamo(GgufModel):
    algorithm = "Unigram"
    notation = Notation(byte_fallback=True)
    is_slow = True
    caveat = "equally likely cuts, and on a byte order mark or a byte token's own spelling"

    def __init__(self, tokens: Tokens, file: str, *, cuts_runs: bool) -> None:
        for spelling in BYTE_TOKENS:
            if spelling not in tokens.ids or tokens.types[tokens.ids[spelling]] != BYTE:
                raise corrupt(file, f"it lacks the byte token {spelling}")
        self._tokens = tokens
        self._byte_ids = [tokens.ids[spelling] for spelling in BYTE_TOKENS]
        self._cuts_runs = cuts_runs

    def prepare(self, fragment: str, *, prefix_space: bool) -> str:
        if not self._cuts_runs:
            fragment = fragment.removeprefix(BOM)
        return " " + fragment if prefix_space else fragment

    def encode(self, prepared: list[str]) -> list[Ints]:
        cut = list(map(self._segments, prepared))
        distinct = dict.fromkeys(chain.from_iterable(cut))
        steps: dict[tuple[str, str], tuple[str, list[Option]]] = {}
        encoded = {segment: self._best_path(segment, steps) for segment in distinct}
        return [np.fromiter(chain.from_iterable(map(encoded.__getitem__, segments)), np.int64) for segments in cut]

    def words(self, prepared: str) -> tuple[bytes, Ints]:
        segments = [segment.encode() for segment in self._segments(prepared)]
        return b"".join(segments), edges_of(np.array(list(map(len, segments))))[:-1]

    def edits_by_context(self, text: str) -> bool:
        return not self._cuts_runs and BOM in text

    def piece(self, spelling: str, kind: int) -> bytes:
        return super().piece(spelling, kind) if kind == BYTE else spelling.encode()

    def spec(self, *, prefix_space: bool) -> Spec:
        vocab = list(zip(self._tokens.spellings, self._tokens.scores.tolist(), strict=True))
        splits = (split_step(MARKUP), split_step(RUN), split_step(BOUNDARY, "Removed", literal=True))
        # The library wants an unknown token, which byte fallback keeps it from using.
        return Spec(
            Model.of("Unigram", vocab, unk_id=0, byte_fallback=True),
            normalizer=(prepend_step(" "),) if prefix_space else (),
            pre_tokenizer=splits if self._cuts_runs else (),
            decoder=TEXT_DECODER,
        )

    def _segments(self, text: str) -> list[str]:
        if not self._cuts_runs:
            return [text] if text else []
        for pattern in (MARKUP, RUN):
            # The first pattern may match across a boundary mark of the text's own. The second's runs stop at any.
            text = re.sub(pattern, rf"{BOUNDARY}\g<0>{BOUNDARY}", text)
        return list(filter(None, text.split(BOUNDARY)))

    def _best_path(self, text: str, steps: dict[tuple[str, str], tuple[str, list[Option]]]) -> list[int]:
        """Of equally good ways, the one whose first token is longest. `steps` remembers what `_step` gave."""
        totals = [0] * (len(text) + 1)
        chosen: list[Option] = []
        ending = ""
        for start in reversed(range(len(text))):
            if (key := (text[start], ending)) not in steps:
                steps[key] = self._step(*key)
            ending, options = steps[key]
            best = options[0]
            for option in options:
                if option[1] + totals[start + option[0]] > best[1] + totals[start + best[0]]:
                    best = option
            totals[start] = best[1] + totals[start + best[0]]
            chosen.append(best)

        ids: list[int] = []
        start = 0
        while start < len(text):
            length, _, token_id = chosen[-1 - start]
            if token_id == FALLBACK:
                ids += map(self._byte_ids.__getitem__, text[start].encode())
            else:
                ids.append(token_id)
            start += length
        return ids

    def _step(self, char: str, following: str) -> tuple[str, list[Option]]:
        """The longest end of a token that starts at `char`, and the tokens that start there, longest first.

        `following` is the longest end of a token that starts after `char`.
        """
        longer = (char + start for start in self._starts(following))
        ending = next((text for text in longer if text in self._endings), "")
        options = [self._options[start] for start in self._starts(ending) if start in self._options]
        return ending, options

    def _starts(self, text: str) -> list[str]:
        """Each start of a text, from the whole to the empty one.

        llama.cpp stops early at a token that scores as the fallback does, as the converter's [PAD1] tokens do.
        """
        starts = []
        for length in reversed(range(len(text) + 1)):
            starts.append(start := text[:length])
            if start in self._options and self._options[start][1] == FALLBACK_SCORE:
                break
        return starts

    @cached_property
    def _options(self) -> dict[str, Option]:
        """By spelling. The empty one stands for falling back to a character's bytes."""
        tokens = self._tokens
        scaled = tokens.scores.astype(np.float64) * SCALE
        rounded = np.copysign(np.floor(np.abs(scaled) + 0.5), scaled)
        usable = np.flatnonzero((tokens.types != BYTE) & (rounded > UNUSABLE_SCORE)).tolist()
        scores = list(map(int, rounded.tolist()))
        options = {tokens.spellings[n]: (len(tokens.spellings[n]), scores[n], n) for n in usable}
        return options | {"": (1, FALLBACK_SCORE, FALLBACK)}

    @cached_property
    def _endings(self) -> set[str]:
        tokens = self._tokens
        spellings = (tokens.spellings[n] for n in np.flatnonzero(tokens.types != BYTE).tolist())
        return {spelling[start:] for spelling in spellings for start in range(len(spelling))}
