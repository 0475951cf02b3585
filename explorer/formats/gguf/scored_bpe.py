"""The llama model: join the two neighbours that spell the best-scored token, and of equals the leftmost."""

from functools import cached_property
from typing import Any

import numpy as np
import tokenizers
from tokenizers import models

from explorer.core.errors import ExplorerError
from explorer.core.pipeline import PipelineEngine
from explorer.core.vocabulary import Ints, code_points
from explorer.formats.gguf.engine import BYTE_TOKENS, MARK, Model, marked_spec, word_split
from explorer.formats.gguf.tokens import Tokens
from explorer.formats.merges import last_merges


class ScoredBpe(Model):
    algorithm = "BPE"
    caveat = "tokens with equal scores"

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    def prepare(self, fragment: str, *, prefix_space: bool) -> str:
        return MARK * prefix_space + fragment.replace(" ", MARK)

    def encode(self, prepared: list[str]) -> list[Ints]:
        if self._engine:
            return self._engine.encode_batch(prepared)
        processor, real_ids = self._processor
        encoded = [real_ids[processor.encode(text)] for text in prepared]
        for ids in encoded:
            if (lowest := ids.min(initial=0)) < 0:
                raise ExplorerError(
                    f"The text needs the token {BYTE_TOKENS[lowest]}, which this GGUF lacks, so llama.cpp fails on it. "
                    "Remove the character that has this byte, or open the model's original tokenizer."
                )
        return encoded

    def spec(self, *, prefix_space: bool) -> tokenizers.Tokenizer:
        return marked_spec(self._model(), prefix_space=prefix_space)

    def _model(self) -> models.BPE:
        ids = self._tokens.ids
        merges = [(left, right) for left, right in self._merges.values() if left in ids and right in ids]
        return models.BPE(ids, merges, byte_fallback=True)

    @cached_property
    def _merges(self) -> dict[int, tuple[str, str]]:
        """The pair that each token is joined from: the best score first, and of equals the longest."""
        tokens = self._tokens
        # A user-defined token is cut out before it could be joined, unless the text spells its ▁ as a space.
        cut_out = [n for n, token in tokens.added.items() if not token.special and MARK not in token.content]
        kept = np.delete(np.arange(len(tokens.ids)), cut_out)
        texts = [tokens.spellings[token_id] for token_id in kept.tolist()]
        sizes = np.fromiter(map(len, texts), np.int64, len(texts))
        ranks = np.unique(-tokens.scores[kept], return_inverse=True)[1]
        reached, cuts = last_merges(code_points("".join(texts)), sizes, ranks)
        order = np.lexsort((-sizes[reached], ranks[reached]))
        found = zip(kept[reached[order]].tolist(), reached[order].tolist(), cuts[order].tolist(), strict=True)
        return {token_id: (texts[n][:cut], texts[n][cut:]) for token_id, n, cut in found}

    def _merges_are_exact(self) -> bool:
        """A list of merges can't say "leftmost". It needn't where only the runs of ▁ share a score, as in Llama."""
        tokens, merged = self._tokens, list(self._merges)
        if not tokens.ids.keys() >= {*BYTE_TOKENS, *(part for pair in self._merges.values() for part in pair)}:
            return False
        _, which, counts = np.unique(tokens.scores[merged], return_inverse=True, return_counts=True)
        tied = np.array(merged)[counts[which] > 1].tolist()
        runs = [token_id for token_id in merged if not tokens.spellings[token_id].strip(MARK)]
        return not tied or (tied == runs and counts.max() == len(tied))

    @cached_property
    def _engine(self) -> PipelineEngine | None:
        if not self._merges_are_exact():
            return None
        spec = tokenizers.Tokenizer(self._model())
        spec.pre_tokenizer = word_split(map("".join, self._merges.values()))
        return PipelineEngine(spec)

    @cached_property
    def _processor(self) -> tuple[Any, Ints]:
        """sentencepiece has llama.cpp's rule. With it, the id for each of its own: for a missing byte, byte - 256."""
        from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2

        tokens, proto = self._tokens, sentencepiece_model_pb2.ModelProto()
        proto.trainer_spec.model_type = proto.trainer_spec.BPE
        proto.trainer_spec.byte_fallback = True
        proto.normalizer_spec.add_dummy_prefix = proto.normalizer_spec.remove_extra_whitespaces = False
        # A space, which no prepared text holds.
        proto.pieces.add(piece=" ", type="UNKNOWN")
        real_ids = [0]
        for byte, spelling in enumerate(BYTE_TOKENS):
            proto.pieces.add(piece=spelling, type="BYTE")
            real_ids.append(
                tokens.ids.get(spelling, tokens.ids.get(chr(byte), byte - 256) if byte < 128 else byte - 256)
            )
        reserved = {" ", *BYTE_TOKENS}
        for token_id, (spelling, score) in enumerate(zip(tokens.spellings, tokens.scores.tolist(), strict=True)):
            if spelling not in reserved:
                proto.pieces.add(piece=spelling, score=score)
                real_ids.append(token_id)
        return SentencePieceProcessor(model_proto=proto.SerializeToString()), np.array(real_ids)
