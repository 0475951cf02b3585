"""A SentencePiece model with what its class puts around it, as data, and the nearest tokenizer.json pipeline."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from explorer.core.added_token import AddedToken
from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.steps import (
    RustRegex,
    Step,
    Steps,
    marked_space_decoder,
    metaspace_step,
    prepend_step,
    replace_step,
    split_step,
)
from explorer.core.backend.word_split import literal
from explorer.core.vocabulary import Ints
from explorer.formats.sentencepiece.pieces import UNUSED, USER_DEFINED, SentencePieceModel

#: The score of a token that the model never chooses.
NEVER = -10_000.0


@dataclass(eq=False, repr=False)
class ClassSetup:
    pieces: SentencePieceModel
    #: Every token, by id. A piece that is missing here becomes the unknown token.
    spellings: Sequence[str | None]
    #: The id of each of the model's pieces.
    piece_ids: Ints
    #: Which stretches of text between added tokens get the model's extra space.
    space_before: Literal["always", "first", "never"]
    added_tokens: Mapping[int, AddedToken] = field(default_factory=dict)
    #: Special tokens that no text yields, such as ChatGLM's `eop`, which is also inside "people".
    untyped_ids: frozenset[int] = frozenset()
    #: What the class does to text before the model's own normalization.
    steps: Sequence[Step] = ()
    #: Whether the ids come from a dictionary apart from the model, which may know what the model doesn't.
    has_dictionary: bool = False
    #: Whether a text that starts like `>>fr<<` starts with one token, as in Marian.
    has_target_codes: bool = False
    #: Whether each punctuation mark, and what lies between two, is a text of its own, as by DeBERTa's `split_by_punct`.
    isolates_punctuation: bool = False
    #: Texts that are written otherwise for the model, as the first ChatGLM writes a newline `<n>`.
    aliases: Mapping[str, str] = field(default_factory=dict)
    #: SentencePiece decodes its unknown token as " ⁇ ", and transformers by its name.
    names_unknown: bool = False

    @property
    def unknown_id(self) -> int:
        return int(self.piece_ids[self.pieces.unknown_id])


def nearest_spec(setup: ClassSetup) -> Spec:
    pieces, splits = setup.pieces, []
    if setup.space_before == "first":
        splits.append(metaspace_step(pieces.space, "first"))
    # As added tokens, user-defined pieces would each be followed by an extra space.
    if whole := _whole_words(pieces):
        splits.append(split_step(RustRegex("|".join(map(literal, sorted(whole, key=len, reverse=True))))))
    if setup.isolates_punctuation:
        splits += [{"type": "Punctuation", "behavior": "Isolated"}, metaspace_step(pieces.space, "always")]
    if pieces.word_split:
        splits.append(pieces.word_split)
    strips_first = setup.space_before != "never" and not pieces.space_follows
    return Spec(
        _unigram(setup) if pieces.algorithm == "Unigram" else _bpe(setup),
        _normalizer(setup),
        tuple(splits),
        marked_space_decoder(pieces.space, byte_fallback=pieces.byte_fallback, strips_first=strips_first),
        tuple(setup.added_tokens.values()),
    )


def caveat(setup: ClassSetup) -> str | None:
    """Why `nearest_spec` can give other ids."""
    pieces = setup.pieces
    if pieces.algorithm == "Unigram":
        return "SentencePiece breaks ties between equally likely cuts, as in a row of dashes, in a way of its own."
    faults = {
        "its own table of character replacements": pieces.charsmap,
        "a new text after each punctuation mark": setup.isolates_punctuation,
        "pieces that stand for whitespace": setup.aliases,
        "user-defined pieces": _whole_words(pieces),
        "a space before only the first stretch of text": setup.space_before == "first",
        "ids from a separate dictionary": setup.has_dictionary,
        "added tokens that are matched in normalized text": any(t.normalized for t in setup.added_tokens.values()),
        "spaces that follow their words": pieces.space_follows,
    }
    fault = next((fault for fault, applies in faults.items() if applies), None) or pieces.merge_fault
    return fault and f"This SentencePiece model has {fault}, which a tokenizer.json only approximates."


def charsmap_step(charsmap: bytes) -> Step:
    return {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(charsmap).decode()}


def _whole_words(pieces: SentencePieceModel) -> list[str]:
    return [] if pieces.algorithm == "Unigram" else list(pieces.of_type(USER_DEFINED))


def _unigram(setup: ClassSetup) -> Model:
    pieces = setup.pieces
    scores = dict.fromkeys(setup.added_tokens, 0.0)
    scores |= dict(zip(setup.piece_ids.tolist(), pieces.scores, strict=True))
    scores |= dict.fromkeys(setup.piece_ids[pieces.types == UNUSED].tolist(), NEVER) | {setup.unknown_id: 0.0}
    vocab = [(spelling or f"<no token {n}>", scores.get(n, NEVER)) for n, spelling in enumerate(setup.spellings)]
    return Model.of("Unigram", vocab, unk_id=setup.unknown_id, byte_fallback=pieces.byte_fallback)


def _bpe(setup: ClassSetup) -> Model:
    vocab = {spelling: n for n, spelling in enumerate(setup.spellings) if spelling is not None}
    return Model.of(
        "BPE",
        vocab,
        [(left, right) for left, right in setup.pieces.merges if {left, right, left + right} <= vocab.keys()],
        unk_token=setup.spellings[setup.unknown_id],
        fuse_unk=True,
        byte_fallback=setup.pieces.byte_fallback,
        ignore_merges=bool(_whole_words(setup.pieces)),
    )


def _normalizer(setup: ClassSetup) -> Steps:
    pieces, steps = setup.pieces, list(setup.steps)
    for text in sorted(setup.aliases, key=len, reverse=True):
        steps.append(replace_step(text, setup.aliases[text], literal=True))
    if pieces.charsmap:
        steps.append(charsmap_step(pieces.charsmap))
    if pieces.trims_spaces:
        steps += [replace_step(" {2,}", " "), replace_step(r"\A ", "")]
    if setup.space_before == "always" and not pieces.space_follows:
        steps.append(prepend_step(pieces.space))
    steps.append(replace_step(" ", pieces.space, literal=True))
    if pieces.trims_spaces:
        steps.append(replace_step(rf"{pieces.space}+\z", ""))
    if setup.space_before == "always" and pieces.space_follows:
        steps.append(replace_step(r"(?<=[\s\S])\z", pieces.space))
    return tuple(steps)
