"""A SentencePiece model on its own: plain text in, its own ids out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from sentencepiece import SentencePieceProcessor
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

from explorer.core import limits
from explorer.core.added_token import AddedToken
from explorer.core.backend.pipeline import PipelineEngine
from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.steps import (
    Step,
)
from explorer.core.backend.word_split import found_before_spaces, word_split
from explorer.core.cached import cached_property
from explorer.core.errors import ExplorerError
from explorer.core.vocabulary import Ints, code_points
from explorer.formats.merges import last_merges

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
ALGORITHMS = {1: "Unigram", 2: "BPE", 4: "characters"}
#: From this many characters on, BPE is worth compiling for the tokenizers library, which is many times quicker.
LONG = 20_000


class SentencePieceModel:
    def __init__(self, data: bytes, file: str) -> None:
        self.data, self.file = data, file
        with _damage(file):
            model = ModelProto.FromString(data)
            # The settings follow the pieces, so a file that is cut between two pieces still parses.
            if not model.HasField("trainer_spec"):
                raise ValueError("it has no settings")
            processor = SentencePieceProcessor(model_proto=data)
            self.spellings: list[str] = [piece.piece for piece in model.pieces]
            if not all(type(spelling) is str for spelling in self.spellings):
                raise ValueError("a piece is not UTF-8")
        trainer, normalizer = model.trainer_spec, model.normalizer_spec
        if trainer.model_type not in ALGORITHMS:
            raise ExplorerError(
                f"{file} is a SentencePiece word model, which is not supported. Open a Unigram, BPE or character model."
            )
        limits.TOKEN_LENGTH.check(max(map(len, self.spellings)))
        self.types: Ints = np.array([piece.type for piece in model.pieces], np.int64)
        self.algorithm = ALGORITHMS[trainer.model_type]
        self.byte_fallback: bool = trainer.byte_fallback
        self.space_follows: bool = trainer.treat_whitespace_as_suffix
        self.adds_space: bool = normalizer.add_dummy_prefix
        self.trims_spaces: bool = normalizer.remove_extra_whitespaces
        self.charsmap: bytes = normalizer.precompiled_charsmap
        self.space = "▁" if normalizer.escape_whitespaces else " "
        self.unknown_id = int(np.argmax(self.types == UNKNOWN))
        ids = {"bos": processor.bos_id(), "eos": processor.eos_id(), "unk": self.unknown_id, "pad": processor.pad_id()}
        self.roles = {f"{role}_token": self.spellings[n] for role, n in ids.items() if n >= 0}
        self._processors = {self.adds_space: processor}

    def __reduce__(self) -> tuple[Any, ...]:
        return SentencePieceModel, (self.data, self.file)

    def of_type(self, *types: int) -> dict[str, int]:
        return {self.spellings[n]: n for n in np.flatnonzero(np.isin(self.types, types)).tolist()}

    def processor(self, add_space: bool) -> Any:
        if add_space not in self._processors:
            # A protobuf message that follows another overrides its fields.
            override = ModelProto(normalizer_spec={"add_dummy_prefix": add_space}).SerializeToString()
            self._processors[add_space] = SentencePieceProcessor(model_proto=self.data + override)
        return self._processors[add_space]

    def normalize(self, text: str, add_space: bool) -> str:
        if self.charsmap or self.trims_spaces or self.space_follows:
            with _damage(self.file):
                return str(self.processor(add_space).normalize(text))
        return (" " + text if add_space and text else text).replace(" ", self.space)

    def encode(self, texts: list[str], add_space: bool) -> list[Ints]:
        if not texts:
            return []
        is_long = sum(map(len, texts)) >= LONG
        if is_long and self._compiled:
            return self._compiled.encode_batch([self.normalize(text, add_space) for text in texts])
        encode = self.processor(add_space).encode
        with _damage(self.file):
            if is_long and len(texts) > 1:
                return list(encode(texts, return_type="numpy"))
            return [encode(text, return_type="numpy") for text in texts]

    @cached_property
    def scores(self) -> list[float]:
        return [piece.score for piece in ModelProto.FromString(self.data).pieces]

    @cached_property
    def before_spaces(self) -> str:
        return found_before_spaces(self.of_type(NORMAL, USER_DEFINED, UNUSED), self.space)

    @cached_property
    def word_split(self) -> Step | None:
        """Cuts normalized text where no token can cross."""
        # Without a piece for it, a space could be inside an unknown token.
        if self.space_follows or self.space not in self.of_type(NORMAL, USER_DEFINED):
            return None
        return word_split(self.space, self.before_spaces)

    @cached_property
    def merges(self) -> list[tuple[str, str]]:
        """By score. Of two with one score, SentencePiece takes the leftmost, which in a run is the longer."""
        if self.algorithm != "BPE":
            return []
        pieces = self.of_type(NORMAL, UNUSED)
        texts, sizes = list(pieces), np.array([len(piece) for piece in pieces], np.int64)
        ranks = np.unique(-np.array(self.scores)[list(pieces.values())], return_inverse=True)[1]
        merged, cuts = last_merges(code_points("".join(texts)), sizes, ranks)
        order = np.lexsort((-sizes[merged], ranks[merged]))
        return [
            (texts[n][:cut], texts[n][cut:])
            for n, cut in zip(merged[order].tolist(), cuts[order].tolist(), strict=True)
        ]

    @cached_property
    def merge_fault(self) -> str | None:
        """What a list of merges can't express about this BPE model."""
        normal = self.of_type(NORMAL)
        if self.of_type(UNUSED):
            return "pieces marked as unused"
        if any(left not in normal or right not in normal for left, right in self.merges):
            return "pieces with a character that is not a piece itself"
        by_score: dict[float, list[str]] = {}
        for piece in map("".join, self.merges):
            by_score.setdefault(self.scores[normal[piece]], []).append(piece)
        if not all(self._tie_is_harmless(tied) for tied in by_score.values() if len(tied) > 1):
            return "pieces that share a score"
        return None

    def _tie_is_harmless(self, tied: Sequence[str]) -> bool:
        """Llama and Mistral give all runs of spaces one score. Such a tie is tried at every length that matters."""
        if len(set("".join(tied))) > 1 or self.trims_spaces:
            return False
        runs = [tied[0][0] * length for length in range(1, 4 * max(map(len, tied)))]
        found = self._bpe.encode_batch([self.normalize(run, False) for run in runs])
        return [ids.tolist() for ids in found] == [self.processor(False).encode(run) for run in runs]

    @cached_property
    def _compiled(self) -> PipelineEngine | None:
        return self._bpe if self.algorithm == "BPE" and not self.merge_fault else None

    @cached_property
    def _bpe(self) -> PipelineEngine:
        """Takes normalized text."""
        vocab = self.of_type(NORMAL, UNKNOWN, USER_DEFINED, BYTE)
        unknown = self.spellings[self.unknown_id]
        model = Model.of("BPE", vocab, self.merges, unk_token=unknown, fuse_unk=True, byte_fallback=self.byte_fallback)
        spec = Spec(model, pre_tokenizer=(self.word_split,) if self.word_split else ())
        user_defined = [AddedToken(piece, normalized=False) for piece in self.of_type(USER_DEFINED)]
        return PipelineEngine(spec.with_added_tokens(user_defined))


@contextmanager
def _damage(file: str) -> Iterator[None]:
    """A damaged table of replacements shows only on a text that meets it."""
    try:
        yield
    except (DecodeError, RuntimeError, ValueError, OSError, IndexError) as error:
        raise ExplorerError(f"{file} is cut short or damaged ({str(error)[:200]}). Fetch it again.") from None
