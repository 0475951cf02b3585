"""The t5 model: Unigram after SentencePiece's normalizing, with scores summed in double precision."""

import re
import unicodedata
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

from explorer.core.backend.pipeline import PipelineEngine
from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.steps import (
    replace_step,
    split_step,
)
from explorer.core.backend.word_split import MARK
from explorer.core.cached import cached_property
from explorer.core.errors import ExplorerError
from explorer.core.vocabulary import Ints
from explorer.formats.gguf.model import GgufModel, marked_spec
from explorer.formats.gguf.tokens import NORMAL, UNKNOWN, UNUSED, USER_DEFINED, Tokens
from explorer.formats.sentencepiece.setup import charsmap_step

#: No token holds this, since llama.cpp reads tokens as C strings.
UNMATCHED = "\0"
#: sentencepiece compares at most this many pieces that start alike.
LONGEST_KEPT = 64
PENALTY = 10
#: Scores pass through decimals on their way into the library. Only as whole numbers do they arrive, and tie, exactly.
SCALE = 2.0**32


class Unigram(GgufModel):
    algorithm = "Unigram"
    caveat = "equally likely cuts, as in a row of dashes, and on some combining marks"

    def __init__(
        self, tokens: Tokens, unknown_id: int, charsmap: bytes, *, merges_spaces: bool, composes: bool
    ) -> None:
        self._tokens = tokens
        self._user_defined: list[int] = np.flatnonzero(tokens.types == USER_DEFINED).tolist()
        self._matched = np.isin(tokens.types, (NORMAL, UNUSED, USER_DEFINED))
        self._charsmap = charsmap
        self._merges_spaces = merges_spaces
        self._composes = composes
        self.unknown_id: int = unknown_id

    def prepare(self, fragment: str, *, prefix_space: bool) -> str:
        text = self._normalized(unicodedata.normalize("NFC", fragment) if self._composes else fragment)
        if self._merges_spaces:
            return MARK.join(["", *filter(None, text.split(" "))])
        # The prefix goes before the first character that isn't a space.
        if prefix_space and text.strip(" "):
            text = " " + text
        return text.replace(" ", MARK)

    def encode(self, prepared: list[str]) -> list[Ints]:
        return list(map(self._fused, self._engine.encode_batch(prepared)))

    def words(self, prepared: str) -> tuple[bytes, Ints]:
        data, starts = super().words(prepared)
        return data, starts if self._has_words else starts[:1]

    def spec(self, *, prefix_space: bool) -> Spec:
        vocab = list(zip(self._tokens.spellings, self._scores().tolist(), strict=True))
        model = Model.of("Unigram", vocab, unk_id=self.unknown_id)
        spec = marked_spec(model, prefix_space=prefix_space or self._merges_spaces)
        steps = [{"type": "NFC"}] if self._composes else []
        if self._charsmap:
            steps.append(charsmap_step(self._charsmap))
        if self._merges_spaces:
            steps += [replace_step(r"\A +| +\z", ""), replace_step(" {2,}", " ")]
        return replace(spec, normalizer=(*steps, *spec.normalizer))

    def _fused(self, ids: Ints) -> Ints:
        ids = np.where(ids < len(self._tokens.ids), ids, self.unknown_id)
        unknown = ids == self.unknown_id
        unknown[1:] &= unknown[:-1]
        unknown[:1] = False
        return ids.compress(~unknown)

    def _scores(self) -> NDArray[np.float32]:
        scores = self._tokens.scores.copy()
        scores[self._user_defined] = 0
        return scores

    @cached_property
    def _has_words(self) -> bool:
        """Whether a space after a word starts a token. Where it has no token, it can be inside an unknown one."""
        spellings = list(compress(self._tokens.spellings, self._matched))
        return MARK in spellings and not re.search(f"[^\0{MARK}]{MARK}", "\0".join(spellings))

    @cached_property
    def _engine(self) -> PipelineEngine:
        tokens, matched = self._tokens, self._matched
        lowest = tokens.scores[tokens.types == NORMAL].min(initial=0)
        scores = (self._scores().astype(np.float64) * SCALE).tolist()
        # The others keep their place, under a name that no prepared text has.
        pieces = [(text, scores[n]) if matched[n] else (f" {n}", 0.0) for n, text in enumerate(tokens.spellings)]
        # The library also scores an unknown character PENALTY below its lowest token, which will be this one.
        pieces.append((" unknown", float(lowest - PENALTY) * SCALE + PENALTY))
        # Cut into words, the ids are the same, and words are cached.
        splits = (split_step(f"{MARK}+", "MergedWithNext"),) if self._has_words else ()
        return PipelineEngine(Spec(Model.of("Unigram", pieces, unk_id=len(pieces) - 1), pre_tokenizer=splits))

    def _normalized(self, text: str) -> str:
        if self._normalizer is None:
            return text
        normalized = self._normalizer.normalize(text.encode())
        # What is left of a character whose start was kept as a user-defined token's is unknown.
        return re.sub("[\udc80-\udcff]+\ufffd", UNMATCHED, normalized.decode(errors="surrogateescape"))

    @cached_property
    def _normalizer(self) -> Any:
        if not (self._charsmap or self._user_defined):
            return None
        settings = dict.fromkeys(("add_dummy_prefix", "escape_whitespaces", "remove_extra_whitespaces"), False)
        proto = ModelProto(
            pieces=[{"piece": " <no token> ", "type": UNKNOWN}, {"piece": " <a token> "}],
            normalizer_spec={"precompiled_charsmap": self._charsmap, **settings},
        )
        # llama.cpp means to leave user-defined tokens as they are, and leaves any bytes that start one.
        spelled = [self._tokens.spellings[token_id].encode()[:LONGEST_KEPT] for token_id in self._user_defined]
        for start in {spelling[: end + 1] for spelling in spelled for end in range(len(spelling))}:
            # Written as protobuf's bytes for field 1, since its setter takes only whole characters.
            proto.pieces.add(type=USER_DEFINED).MergeFromString(bytes([0x0A, len(start)]) + start)
        try:
            return SentencePieceProcessor(model_proto=proto.SerializeToString())
        except (RuntimeError, ValueError, OSError):
            raise ExplorerError("This GGUF's precompiled_charsmap is corrupt. Download or convert it again.") from None
