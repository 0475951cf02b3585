"""The t5 model: Unigram after SentencePiece's normalizing, with scores summed in double precision."""

import re
from functools import cached_property
from typing import Any

import numpy as np
import tokenizers
from tokenizers import Regex, models, normalizers

from explorer.core.errors import ExplorerError
from explorer.core.pipeline import PipelineEngine
from explorer.core.vocabulary import Ints, Notation
from explorer.formats.gguf.engine import MARK, Model, marked_spec, word_split
from explorer.formats.gguf.tokens import NORMAL, UNUSED, USER_DEFINED, Tokens

#: No token holds this, since llama.cpp reads tokens as C strings.
UNMATCHED = "\0"


class Unigram(Model):
    algorithm = "Unigram"
    notation = Notation(space_mark=MARK)
    caveat = "some characters that it normalizes"

    def __init__(self, tokens: Tokens, unknown_id: int, charsmap: bytes, *, merges_spaces: bool) -> None:
        self._tokens = tokens
        self._charsmap = charsmap
        self._merges_spaces = merges_spaces
        self.unknown_id: int = unknown_id

    def prepare(self, fragment: str, *, prefix_space: bool) -> str:
        text = self._normalized(fragment)
        if self._merges_spaces:
            return MARK.join(["", *filter(None, text.split(" "))])
        # The prefix goes before the first character that isn't a space.
        return (" " * (prefix_space and bool(text.strip(" "))) + text).replace(" ", MARK)

    def encode(self, prepared: list[str]) -> list[Ints]:
        return list(map(self._fused, self._engine.encode_batch(prepared)))

    def spec(self, *, prefix_space: bool) -> tokenizers.Tokenizer:
        model = models.Unigram(list(zip(self._tokens.spellings, self._scores(), strict=True)), self.unknown_id)
        spec = marked_spec(model, prefix_space=prefix_space or self._merges_spaces)
        steps: list[normalizers.Normalizer] = [normalizers.Precompiled(self._charsmap)] if self._charsmap else []
        if self._merges_spaces:
            steps.append(normalizers.Replace(Regex(r"\A +| +\z"), ""))
            steps.append(normalizers.Replace(Regex(" {2,}"), " "))
        assert spec.normalizer is not None
        spec.normalizer = normalizers.Sequence([*steps, spec.normalizer])
        return spec

    def _fused(self, ids: Ints) -> Ints:
        ids = np.where(ids < len(self._tokens.ids), ids, self.unknown_id)
        unknown = ids == self.unknown_id
        unknown[1:] &= unknown[:-1]
        unknown[:1] = False
        return ids[~unknown]

    @cached_property
    def _user_defined(self) -> list[int]:
        tokens = self._tokens
        return [n for n, token in tokens.added.items() if not token.special or tokens.types[n] == USER_DEFINED]

    def _scores(self) -> list[float]:
        scores = self._tokens.scores.copy()
        scores[self._user_defined] = 0
        return list(scores.tolist())

    @cached_property
    def _engine(self) -> PipelineEngine:
        tokens = self._tokens
        matched = np.isin(tokens.types, (NORMAL, UNUSED))
        matched[self._user_defined] = True
        # The others keep their place, under a name that no text has, and don't lower the unknown token's score.
        pieces = [
            (spelling, score) if matched[n] else (f" {n}", 0.0)
            for n, (spelling, score) in enumerate(zip(tokens.spellings, self._scores(), strict=True))
        ]
        spec = tokenizers.Tokenizer(models.Unigram([*pieces, (" unknown", 0.0)], len(pieces)))
        spec.pre_tokenizer = word_split(spelling for spelling, _ in pieces)
        return PipelineEngine(spec)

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
        from sentencepiece import SentencePieceNormalizer, sentencepiece_model_pb2

        proto = sentencepiece_model_pb2.ModelProto()
        proto.normalizer_spec.precompiled_charsmap = self._charsmap
        try:
            return SentencePieceNormalizer(
                model_proto=proto.SerializeToString(),
                add_dummy_prefix=False,
                escape_whitespaces=False,
                remove_extra_whitespaces=False,
            )
        except (RuntimeError, ValueError, OSError):
            raise ExplorerError("This GGUF's precompiled_charsmap is corrupt. Download or convert it again.") from None
