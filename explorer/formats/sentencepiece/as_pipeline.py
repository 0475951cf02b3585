"""A SentencePiece engine as a pipeline of the tokenizers library, and where the two can differ."""

from typing import TYPE_CHECKING

import tokenizers
from tokenizers import Regex, decoders, models, normalizers, piece_normalizers, pre_tokenizers

from explorer.core.backend.word_split import literal
from explorer.core.errors import engine_errors
from explorer.formats.sentencepiece.pieces import UNUSED, USER_DEFINED

if TYPE_CHECKING:
    from explorer.formats.sentencepiece.engine import SentencePieceEngine

#: The score of a token that the model never chooses.
NEVER = -10_000.0


def pipeline(engine: "SentencePieceEngine") -> tokenizers.Tokenizer:
    pieces = engine.pieces
    with engine_errors(f"{pieces.file} can't be written as a pipeline ({{reason}}). Use the model's tokenizer.json."):
        spec = tokenizers.Tokenizer(_unigram(engine) if engine.algorithm == "Unigram" else _bpe(engine))
        spec.normalizer = normalizers.Sequence(_normalizers(engine))
        if engine.space_before == "first":
            spec.piece_normalizer = piece_normalizers.Metaspace(pieces.space, prepend="first")
        splits = [pieces.word_split] if pieces.word_split else []
        # As added tokens, user-defined pieces would each be followed by an extra space.
        if whole := _whole_words(engine):
            splits.insert(0, pre_tokenizers.Split(Regex("|".join(map(literal, sorted(whole, key=len, reverse=True))))))
        spec.pre_tokenizer = pre_tokenizers.Sequence(splits) if splits else None
        steps = [
            decoders.Replace(pieces.space, " "),
            *[decoders.ByteFallback()] * pieces.byte_fallback,
            decoders.Fuse(),
        ]
        strips = engine.space_before != "never" and not pieces.space_follows
        spec.decoder = decoders.Sequence([*steps, *[decoders.Strip(" ", start=1)] * strips])
        spec.add_tokens(list(engine.added_tokens.values()))
    return spec


def caveat(engine: "SentencePieceEngine") -> str | None:
    pieces = engine.pieces
    if engine.algorithm == "Unigram":
        return "SentencePiece breaks ties between equally likely cuts, as in a row of dashes, in a way of its own."
    faults = {
        "its own table of character replacements": pieces.charsmap,
        "user-defined pieces": _whole_words(engine),
        "a space before only the first stretch of text": engine.space_before == "first",
        "ids from a separate dictionary": engine.has_dictionary,
        "added tokens that are matched in normalized text": any(t.normalized for t in engine.added_tokens.values()),
        "spaces that follow their words": pieces.space_follows,
    }
    fault = next((fault for fault, applies in faults.items() if applies), None) or pieces.merge_fault
    return fault and f"This SentencePiece model has {fault}, which a tokenizer.json only approximates."


def _whole_words(engine: "SentencePieceEngine") -> list[str]:
    return [] if engine.algorithm == "Unigram" else list(engine.pieces.of_type(USER_DEFINED))


def _unigram(engine: "SentencePieceEngine") -> models.Model:
    pieces = engine.pieces
    scores = dict.fromkeys(engine.added_tokens, 0.0)
    scores |= dict(zip(engine.piece_ids.tolist(), pieces.scores, strict=True))
    scores |= dict.fromkeys(engine.piece_ids[pieces.types == UNUSED].tolist(), NEVER) | {engine.unknown_id: 0.0}
    vocab = [(spelling or f"<no token {n}>", scores.get(n, NEVER)) for n, spelling in enumerate(engine.spellings)]
    return models.Unigram(vocab, engine.unknown_id, pieces.byte_fallback)


def _bpe(engine: "SentencePieceEngine") -> models.Model:
    vocab = {spelling: n for n, spelling in enumerate(engine.spellings) if spelling is not None}
    return models.BPE(
        vocab,
        [(left, right) for left, right in engine.pieces.merges if {left, right, left + right} <= vocab.keys()],
        unk_token=engine.spellings[engine.unknown_id],
        fuse_unk=True,
        byte_fallback=engine.pieces.byte_fallback,
        ignore_merges=bool(_whole_words(engine)),
    )


def _normalizers(engine: "SentencePieceEngine") -> list[normalizers.Normalizer]:
    pieces, steps = engine.pieces, list(engine.steps)
    if pieces.charsmap:
        steps.append(normalizers.Precompiled(pieces.charsmap))
    if pieces.trims_spaces:
        steps += [normalizers.Replace(Regex(" {2,}"), " "), normalizers.Replace(Regex(r"\A "), "")]
    if engine.space_before == "always" and not pieces.space_follows:
        steps.append(normalizers.Prepend(pieces.space))
    steps.append(normalizers.Replace(" ", pieces.space))
    if pieces.trims_spaces:
        steps.append(normalizers.Replace(Regex(rf"{pieces.space}+\z"), ""))
    if engine.space_before == "always" and pieces.space_follows:
        steps.append(normalizers.Replace(Regex(r"(?<=[\s\S])\z"), pieces.space))
    return steps
