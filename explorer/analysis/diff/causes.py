"""Say why two tokenizers give other ids for a short text, by finding the first stage at which they differ."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from explorer.analysis.diff.merges_and_scores import ModelChanges
from explorer.analysis.diff.normalizers import normalizer_title
from explorer.analysis.diff.probes import is_assigned
from explorer.analysis.diff.symptoms import ProbeRunner
from explorer.analysis.diff.traces import HAN, BothWays, Trace, class_of, code_point_names, quoted
from explorer.analysis.explain.model_steps import Merging
from explorer.analysis.parting import common_ends
from explorer.analysis.pipeline_tables import model_table
from explorer.core.offsets.tiling import WHOLE_WORD, tile
from explorer.core.text import visible
from explorer.core.vocabulary import Kind

Stage = Literal["inserted", "ids", "refusal", "added", "normalizer", "split", "unknown", "vocabulary", "model"]


@dataclass(frozen=True)
class Cause:
    stage: Stage
    #: The kind of difference. Texts that differ for one reason get the same words.
    title: str
    #: What happens to this text.
    why: str


def cause_of(text: str, runner: ProbeRunner, changes: ModelChanges) -> Cause:
    a, b = Trace(runner.a, text), Trace(runner.b, text)
    return next(_causes(text, [(a, b), (b, a)], changes))


def renumbered(spelled: str, a_id: int, b_id: int) -> Cause:
    return Cause("ids", "The same token has another id", f"{spelled} is {a_id} in A and {b_id} in B.")


def _causes(text: str, pairs: BothWays, changes: ModelChanges) -> Iterator[Cause]:
    a, b = pairs[0]
    for one, other in pairs:
        if one.refused:
            why = f"{one.label}'s pipeline stops with an error, where {other.label} gives ids."
            yield Cause("refusal", f"{one.label} can't tokenize some text", why)
    if np.array_equal(a.side.partners[a.ids], b.ids):
        at = (a.ids != b.ids).argmax()
        yield renumbered(a.spelled(a.ids[at]), a.ids[at], b.ids[at])
    yield from _added(pairs)
    if a.text != b.text:
        yield _normalizer(text, pairs)
    yield from _split(pairs)
    yield from _vocabulary(pairs)
    yield from _model(pairs, changes)


def _added(pairs: BothWays) -> Iterator[Cause]:
    for one, other in pairs:
        for token_id in one.ids.tolist():
            token, partner = one.engine.added_tokens.get(token_id), one.side.partners[token_id]
            if token is None or np.sum(other.ids == partner) >= np.sum(one.ids == token_id):
                continue
            if token_id == one.vocabulary.unknown_id and one.vocabulary.bytes_of(token_id) not in one.stream.data:
                continue
            start = f"{one.label} matches {quoted(token.content)} in the text, as id {token_id}. {other.label}"
            if partner < 0:
                title, rest = f"Only {one.label} has some special or added tokens", "has no such token"
            elif token.special and other.side.splits_special_tokens:
                title, rest = f"Only {other.label} splits special tokens", "has split_special_tokens in its config"
            elif partner in other.engine.added_tokens:
                title, rest = "An added token is matched by other rules", "has it too, but doesn't match it here"
            else:
                title, rest = f"Only {one.label} matches some tokens in text", "has the token, but never looks for it"
            yield Cause("added", title, f"{start} {rest}.")


def _normalizer(text: str, pairs: BothWays) -> Cause:
    a, b = pairs[0]

    def described(trace: Trace) -> str:
        if not trace.text:
            return "nothing"
        if (a.text + b.text).isascii():
            return quoted(trace.text)
        return f"{quoted(trace.text)} ({code_point_names(trace.text)})"

    why = f"Before any cutting, A turns the input into {described(a)} and B into {described(b)}."
    return Cause("normalizer", normalizer_title(text, pairs), why)


def _split(pairs: BothWays) -> Iterator[Cause]:
    """A cut between words matters where the other side has a token across it, or marks a word's first token."""
    for one, other in pairs:
        data = one.data
        cuts = np.setdiff1d(one.word_starts, [0, len(data), *other.word_starts])
        if other.engine.algorithm not in WHOLE_WORD and not other.vocabulary.notation.word_suffix:
            cuts = np.setdiff1d(cuts, tile(other.engine, other.ids, other.stream))
        for cut in cuts[:1].tolist():
            before, after = visible(data[:cut]), visible(data[cut:])
            left, right = class_of(before[-1]), class_of(after[0])
            place = f"between {left} and {right}" if left != right else f"inside a run of {left}"
            place = f"next to {HAN}" if HAN in (left, right) else place
            why = (
                f"{one.label}'s pre-tokenizer cuts between {quoted(before[-20:])} and {quoted(after)}, "
                f"and no token can cross that cut. {other.label} keeps the two in one word."
            )
            if not is_assigned(one.text):
                why += " The two may know different versions of Unicode."
                yield Cause("split", "New or unassigned characters are split differently", why)
            yield Cause("split", f"Only {one.label} splits words {place}", why)


def _vocabulary(pairs: BothWays) -> Iterator[Cause]:
    for one, other in pairs:
        for token_id in one.ids[one.side.partners[one.ids] < 0].tolist():
            is_byte = one.vocabulary.notation.byte_fallback and one.vocabulary.kind_codes[token_id] == Kind.BYTE.code
            if is_byte and not other.vocabulary.notation.byte_fallback:
                why = f"{one.label} uses the byte {one.spelled(token_id)}. {other.label} has no byte fallback."
                yield Cause("vocabulary", f"Only {one.label} falls back to bytes", why)
            if token_id != one.vocabulary.unknown_id:
                why = f"{one.label} uses {one.spelled(token_id)} (id {token_id}), which {other.label} lacks."
                yield Cause("vocabulary", f"Only {one.label} has some tokens", why)
    for one, other in pairs:
        if (unknown := one.vocabulary.unknown_id) is None:
            continue
        # By its partner, because a side that never gives up may still match a typed <unk>.
        mine, theirs = np.sum(one.ids == unknown), np.sum(other.ids == one.side.partners[unknown])
        longest = model_table(one.engine).settings.get("max_input_chars_per_word")
        if mine > theirs and longest and len(one.text) > longest:
            why = f"To {one.label}, a word of over {longest:,} characters is one unknown token. {other.label} cuts it."
            yield Cause("unknown", f"Only {one.label} gives up on long words", why)
        if mine > theirs:
            why = (
                f"{one.label} gives {mine} and {other.label} gives {theirs} for the same words. "
                "Compare their byte fallback, and whether unknown tokens fuse."
            )
            yield Cause("unknown", f"{one.label} gives more unknown tokens", why)


def _model(pairs: BothWays, changes: ModelChanges) -> Iterator[Cause]:
    a, b = pairs[0]
    same = "Both have these tokens and see the same words"
    if a.engine.algorithm != b.engine.algorithm:
        yield Cause("model", "The algorithms differ", f"{same}, but A is {a.engine.algorithm}, B {b.engine.algorithm}.")
    yield from _merges(pairs)
    for token_id in np.intersect1d(changes.rescored, [*a.ids, *b.side.partners[b.ids]]).tolist():
        yield Cause("model", "Tokens have other scores", f"{same}, but they score {a.spelled(token_id)} differently.")
    if a.engine.algorithm == "Unigram":
        a_score, b_score = (model_table(each.engine).scores.take(each.ids, mode="clip").sum() for each in (a, b))
        if np.isclose(a_score, b_score):
            yield Cause("model", "Ties are broken differently", f"{same}. Both ways to cut it score {a_score:.2f}.")
    yield Cause("model", "The models choose other tokens", f"{same}, but they choose differently among them.")


def _merges(pairs: BothWays) -> Iterator[Cause]:
    """Replay both sides' merges over the tokens that differ, up to the first merge that only one of them makes."""
    a, b = pairs[0]
    start, tail = common_ends(a.side.partners[a.ids], b.ids)
    made: dict[Trace, list[tuple[int, int]]] = {}
    for one, other in pairs:
        steps = one.steps(start, len(one.ids) - tail)
        if not isinstance(steps, Merging):
            return
        if steps.taken_whole and not model_table(other.engine).settings.get("ignore_merges"):
            why = f"{one.label} takes a word that is in its vocabulary whole (ignore_merges). {other.label} merges it."
            yield Cause("model", f"Only {one.label} looks whole words up", why)
        made[one] = [(merge.left, merge.right) for merge in steps.merges]
    sentences = []
    for one, other in pairs:
        translated = [(merge, tuple(one.side.partners[list(merge)].tolist())) for merge in made[one]]
        for merge, theirs in [each for each in translated if each[1] not in made[other]][:1]:
            sentences.append(f"{one.label} merges {' with '.join(map(one.spelled, merge))}")
            if model_table(other.engine).merge_of(*theirs) is None:
                yield Cause(
                    "model", f"{other.label} lacks a merge", f"{sentences[-1]}. {other.label} has no such merge."
                )
    if sentences:
        yield Cause("model", "Merges apply in another order", f"{' first, while '.join(sentences)} first.")
