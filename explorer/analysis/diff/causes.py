"""Say why two tokenizers give other ids for a short text, by finding the first stage at which they part."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from explorer.analysis.diff.merges_and_scores import Rules
from explorer.analysis.diff.mismatches import REFUSED, Side, Trials
from explorer.analysis.diff.probes import is_assigned
from explorer.analysis.explain.model_steps import Merging, Steps, model_steps
from explorer.analysis.parting import common_ends
from explorer.analysis.pipeline_tables import label, model_table
from explorer.core.offsets.tiling import WHOLE_WORD, tile
from explorer.core.text import visible

Stage = Literal["inserted", "ids", "refusal", "added", "normalizer", "split", "unknown", "vocabulary", "model"]
#: By Unicode's general category, or its first letter.
CLASSES = {
    "L": "letters",
    "M": "combining marks",
    "N": "digits",
    "P": "punctuation or symbols",
    "S": "punctuation or symbols",
    "Z": "whitespace",
    "C": "control or format characters",
    "Cn": "new or unassigned characters",
    "Co": "private-use characters",
}
HAN = "Han characters"


def _without_marks(text: str) -> str:
    return "".join(char for char in unicodedata.normalize("NFD", text) if unicodedata.category(char) != "Mn")


def _first_code_points(text: str) -> str:
    return "".join(unicodedata.normalize("NFD", char)[0] for char in unicodedata.normalize("NFC", text))


#: What a normalizer may do, from the narrowest description on.
REWRITES: dict[str, Callable[[str], str]] = {
    "lowercases": str.lower,
    "composes characters (NFC)": partial(unicodedata.normalize, "NFC"),
    "decomposes characters (NFD)": partial(unicodedata.normalize, "NFD"),
    "strips accents": _without_marks,
    "lowercases and strips accents": lambda text: _without_marks(text).lower(),
    "keeps only the first code point of a decomposed character": _first_code_points,
    "replaces compatibility characters (NFKC)": partial(unicodedata.normalize, "NFKC"),
    "replaces compatibility characters (NFKD)": partial(unicodedata.normalize, "NFKD"),
    "reads ▁ as a space": lambda text: text.replace("▁", " "),
    "turns other whitespace into spaces": partial(re.sub, r"\s", " "),
}


@dataclass(frozen=True)
class Cause:
    stage: Stage
    #: The kind of difference. Texts that differ for one reason get the same words.
    title: str
    #: What happens to this text.
    why: str


class Reading:
    """What one side makes of a text at each stage."""

    def __init__(self, side: Side, text: str) -> None:
        self.side, self.label = side, side.label
        self.engine, self.vocabulary = side.tokenizer.engine, side.tokenizer.vocabulary
        self.ids = side.encode([text])[0]
        self.refused = REFUSED in self.ids
        self.stream = self.engine.stream("" if self.refused else text)
        # A GGUF's WordPiece starts each word with a space mark. That is notation, as ## is, and not part of the text.
        marks = self.stream.word_starts[:0]
        if self.engine.algorithm in WHOLE_WORD and self.vocabulary.notation.space_mark:
            marks = np.setdiff1d(self.stream.word_starts, self.stream.added_starts)
        self.data = np.delete(np.frombuffer(self.stream.data, np.uint8), marks).tobytes()
        self.text = visible(self.data)
        self.word_starts = self.stream.word_starts - np.searchsorted(marks, self.stream.word_starts)

    def spelled(self, token_id: int) -> str:
        return quoted(label(self.vocabulary, token_id))

    def steps(self, start: int, end: int) -> Steps | None:
        """How the model arrived at tokens `start:end`."""
        first, last = tile(self.engine, self.ids, self.stream)[[start, end]].tolist()
        words = [*self.stream.word_starts, len(self.stream.data)]
        data, ids = self.stream.data[first:last], self.ids[start:end].tolist()
        return model_steps(self.engine, data, ids, starts=first in words, ends=last in words)


Pairs = list[tuple[Reading, Reading]]


def cause_of(text: str, trials: Trials, rules: Rules) -> Cause:
    a, b = Reading(trials.a, text), Reading(trials.b, text)
    return next(_causes(text, [(a, b), (b, a)], rules))


def quoted(text: str) -> str:
    r"""A text in a sentence, with what can't be seen spelled out.

    >>> print(quoted("e\u0301 \n"))
    "e\u0301 \n"
    """
    shown = (ascii(c)[1:-1] if unicodedata.category(c)[0] in "CMZ" else c for c in text[:40])
    return f'"{"".join(shown)}{"…" * (len(text) > 40)}"'


def code_point_names(text: str) -> str:
    return " ".join(f"U+{ord(char):04X}" for char in text[:8]) + " …" * (len(text) > 8)


def renumbered(spelled: str, a_id: int, b_id: int) -> Cause:
    return Cause("ids", "The same token has another id", f"{spelled} is {a_id} in A and {b_id} in B.")


def _causes(text: str, pairs: Pairs, rules: Rules) -> Iterator[Cause]:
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
    yield from _model(pairs, rules)


def _added(pairs: Pairs) -> Iterator[Cause]:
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
            elif partner in other.engine.added_tokens:
                title, rest = "An added token is matched by other rules", "has it too, but doesn't match it here"
            else:
                title, rest = f"Only {one.label} matches some tokens in text", "has the token, but never looks for it"
            yield Cause("added", title, f"{start} {rest}.")


def _normalizer(text: str, pairs: Pairs) -> Cause:
    a, b = pairs[0]
    spelled_out = not (a.text + b.text).isascii()
    read = [
        quoted(each.text) + f" ({code_point_names(each.text)})" * spelled_out if each.text else "nothing"
        for each in (a, b)
    ]
    why = f"Before any cutting, A turns the input into {read[0]} and B into {read[1]}."
    return Cause("normalizer", next(_rewrites(text, pairs)), why)


def _rewrites(text: str, pairs: Pairs) -> Iterator[str]:
    a, b = pairs[0]
    if "".join(a.text.split()) == "".join(b.text.split()):
        for one, other in pairs:
            if one.text == " " + other.text and (other.text == text or not text[:1].isspace()):
                yield f"Only {one.label} puts a space before the text"
        if text.strip() and len(a.stream.added_starts) + len(b.stream.added_starts):
            yield "Whitespace next to an added token differs"
        for one, _ in pairs:
            if not one.text:
                yield f"Only {one.label} drops whitespace"
    # A side that leaves the text alone did nothing, even if the other's change can be undone.
    changed = [(one, other) for one, other in pairs if one.text.strip(" ") != text.strip(" ")]
    for action, rewrite in REWRITES.items():
        for one, other in changed:
            # Composing and decomposing agree on some characters, so ask which of the two this side does.
            if action.endswith("C)") and "\xe9".encode() not in one.engine.stream("e\u0301").data:
                continue
            mine, theirs = one.text.strip(" "), other.text.strip(" ")
            if (
                mine != theirs
                and rewrite(theirs).strip(" ") == mine
                and one.text
                and (mine or not theirs.replace("▁", "").strip())
            ):
                yield f"Only {one.label} {action}"
    for one, other in changed:
        mine, theirs = ("".join(each.text.split()) for each in (one, other))
        if (lost := [char for char in theirs if char not in mine]) and set(mine) <= set(theirs):
            yield f"Only {one.label} drops {_class_of(lost[0])}"
    if "".join(a.text.split()) == "".join(b.text.split()):
        yield "Whitespace is kept differently"
    yield "Characters are rewritten differently"


def _split(pairs: Pairs) -> Iterator[Cause]:
    """A cut between words matters where the other side has a token across it, or marks a word's first token."""
    for one, other in pairs:
        data = one.data
        cuts = np.setdiff1d(one.word_starts, [0, len(data), *other.word_starts])
        if other.engine.algorithm not in WHOLE_WORD and not other.vocabulary.notation.word_suffix:
            cuts = np.setdiff1d(cuts, tile(other.engine, other.ids, other.stream))
        for cut in cuts[:1].tolist():
            before, after = visible(data[:cut]), visible(data[cut:])
            left, right = _class_of(before[-1]), _class_of(after[0])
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


def _vocabulary(pairs: Pairs) -> Iterator[Cause]:
    for one, other in pairs:
        for token_id in one.ids[one.side.partners[one.ids] < 0].tolist():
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


def _model(pairs: Pairs, rules: Rules) -> Iterator[Cause]:
    a, b = pairs[0]
    same = "Both have these tokens and see the same words"
    if a.engine.algorithm != b.engine.algorithm:
        yield Cause("model", "The algorithms differ", f"{same}, but A is {a.engine.algorithm}, B {b.engine.algorithm}.")
    yield from _merges(pairs)
    for token_id in np.intersect1d(rules.rescored, [*a.ids, *b.side.partners[b.ids]]).tolist():
        yield Cause("model", "Tokens have other scores", f"{same}, but they score {a.spelled(token_id)} differently.")
    if a.engine.algorithm == "Unigram":
        a_score, b_score = (model_table(each.engine).scores.take(each.ids, mode="clip").sum() for each in (a, b))
        if np.isclose(a_score, b_score):
            yield Cause("model", "Ties are broken differently", f"{same}. Both ways to cut it score {a_score:.2f}.")
    yield Cause("model", "The models choose other tokens", f"{same}, but they choose differently among them.")


def _merges(pairs: Pairs) -> Iterator[Cause]:
    """Replay both sides' merges over the tokens that differ, up to the first merge that only one of them makes."""
    a, b = pairs[0]
    start, tail = common_ends(a.side.partners[a.ids], b.ids)
    made: dict[Reading, list[tuple[int, int]]] = {}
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


def _class_of(char: str) -> str:
    if unicodedata.name(char, "").startswith(("CJK UNIFIED", "CJK COMPATIBILITY")):
        return HAN
    category = "Z" if char.isspace() and char not in "\x1c\x1d\x1e\x1f" else unicodedata.category(char)
    return CLASSES.get(category) or CLASSES[category[0]]
