"""The llama model: SentencePiece's BPE, except that a token of any type can be joined."""

from dataclasses import replace

import numpy as np
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.word_split import MARK
from explorer.core.cached import cached_property
from explorer.core.errors import ExplorerError
from explorer.core.vocabulary import Ints
from explorer.formats.gguf.model import BYTE_TOKENS, GgufModel, marked_spec
from explorer.formats.gguf.tokens import BYTE, CONTROL, NORMAL, UNKNOWN, Tokens
from explorer.formats.sentencepiece.pieces import SentencePieceModel


class ScoredBpe(GgufModel):
    algorithm = "BPE"

    def __init__(self, tokens: Tokens, file: str) -> None:
        self._tokens = tokens
        self._missing = [spelling for spelling in BYTE_TOKENS if spelling not in tokens.ids]
        types = np.full(len(tokens.ids), NORMAL)
        # A user-defined token is cut out before it could be joined, unless the text spells its ▁ as a space.
        types[[n for n, token in tokens.added.items() if not token.special and MARK not in token.content]] = CONTROL
        types[[tokens.ids[spelling] for spelling in BYTE_TOKENS if spelling in tokens.ids]] = BYTE
        proto = ModelProto(
            trainer_spec={"model_type": "BPE", "byte_fallback": True},
            normalizer_spec={"add_dummy_prefix": False, "remove_extra_whitespaces": False},
        )
        add = proto.pieces.add
        for spelling, score, kind in zip(tokens.spellings, tokens.scores.tolist(), types.tolist(), strict=True):
            add(piece=spelling, score=score, type=kind)
        # sentencepiece insists on these. They take the ids after the file's own.
        for spelling in self._missing:
            add(piece=spelling, type=BYTE)
        add(piece=" <no token> ", type=UNKNOWN)
        self._pieces = SentencePieceModel(proto.SerializeToString(), file)

    @cached_property
    def caveat(self) -> str | None:  # type: ignore[override]
        return "bytes that have no token" if self._missing else self._pieces.merge_fault

    def prepare(self, fragment: str, *, prefix_space: bool) -> str:
        return " " + fragment if prefix_space else fragment

    def encode(self, prepared: list[str]) -> list[Ints]:
        encoded = [np.asarray(ids, np.int64) for ids in self._pieces.encode(prepared, False)]
        for ids in encoded if self._missing else ():
            self._refuse_missing(ids)
        return encoded

    def spec(self, *, prefix_space: bool) -> Spec:
        ids = self._tokens.ids
        merges = [(left, right) for left, right in self._pieces.merges if left in ids and right in ids]
        spec = marked_spec(Model.of("BPE", ids, merges, byte_fallback=not self._missing), prefix_space=prefix_space)
        return replace(spec, pre_tokenizer=(split,)) if (split := self._pieces.word_split) else spec

    def _refuse_missing(self, ids: Ints) -> None:
        if (beyond := ids.max(initial=0) - len(self._tokens.ids)) >= 0:
            raise ExplorerError(
                f"The text needs the token {self._missing[beyond]}, which {self._pieces.file} lacks, so llama.cpp "
                "fails on it too. Remove the character that has this byte, or open the model's original tokenizer."
            )
