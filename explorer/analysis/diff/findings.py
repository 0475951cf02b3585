"""From the probes on which the ids differ to a few findings: sample them, shrink them, and group them by cause."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import NamedTuple, get_args

import numpy as np

from explorer.analysis.diff.causes import Cause, Stage, cause_of, renumbered
from explorer.analysis.diff.merges_and_scores import ModelChanges
from explorer.analysis.diff.overlap import Overlap
from explorer.analysis.diff.probes import YOUR_TEXT
from explorer.analysis.diff.shrinking import shrink
from explorer.analysis.diff.symptoms import REFUSED, ProbeRunner, Symptom
from explorer.analysis.diff.traces import quoted
from explorer.analysis.pipeline_tables import label
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints

#: How many differing texts are shrunk, and from how many of each topic they are picked.
MOST_SHRUNK = 600
MOST_SORTED = 20_000
MOST_OTHERS = 5


@dataclass(frozen=True)
class IdDifference:
    """One kind of difference in ids."""

    stage: Stage
    title: str
    why: str
    #: The shortest input found, from your text if it is in that, or None for a token that no probe brought out.
    text: str | None
    #: Each side's ids for it, or None where that side refuses it. Only the "inserted" stage has inserted tokens.
    a_ids: list[int] | None
    b_ids: list[int] | None
    #: More shrunk inputs of this kind.
    others: tuple[str, ...] = ()
    in_your_text: bool = False


class DifferingProbe(NamedTuple):
    text: str
    is_yours: bool
    symptom: int


def find_differences(
    topics: dict[str, list[str]], symptoms: dict[str, Ints], runner: ProbeRunner, tokens: Overlap, changes: ModelChanges
) -> list[IdDifference]:
    """Those in your text come first, and then the earliest stage's."""
    a, b = runner.a.tokenizer, runner.b.tokenizer
    findings = [*_inserted(a, b), *_by_cause(_varied_sample(topics, symptoms), runner, changes)]
    if len(tokens.moved) and not any(finding.stage == "ids" for finding in findings):
        findings.append(_moved_token(a, tokens))
    return sorted(findings, key=lambda finding: (not finding.in_your_text, get_args(Stage).index(finding.stage)))


def _inserted(a: Tokenizer, b: Tokenizer) -> Iterator[IdDifference]:
    def listed(side: Tokenizer, ids: Sequence[int]) -> str:
        tokens = zip(side.convert_ids_to_tokens(ids), ids, strict=True)
        return " ".join(f"{token} (id {token_id})" for token, token_id in tokens) or "nothing"

    places = (("Before", a.frame.before, b.frame.before), ("After", a.frame.after, b.frame.after))
    sentences = [
        f"{place} every text, A inserts {listed(a, a_ids)} and B {listed(b, b_ids)}."
        for place, a_ids, b_ids in places
        if a_ids != b_ids
    ]
    if sentences:
        # The empty text can't show a token that moved from before the text to after it.
        text = "" if a.frame.before + a.frame.after != b.frame.before + b.frame.after else "a"
        ids = a.encode(text).ids.tolist(), b.encode(text).ids.tolist()
        yield IdDifference("inserted", "Other tokens are inserted", " ".join(sentences), text, *ids)


def _moved_token(a: Tokenizer, tokens: Overlap) -> IdDifference:
    """For when no probe brought one out. A word makes a better example than a byte."""
    a_id = max(tokens.moved[:1000].tolist(), key=lambda token_id: a.vocabulary.bytes_of(token_id).isalpha())
    b_id = int(tokens.a_to_b[a_id])
    cause = renumbered(quoted(label(a.vocabulary, a_id)), a_id, b_id)
    return IdDifference(cause.stage, cause.title, cause.why, None, [a_id], [b_id])


def _varied_sample(topics: dict[str, list[str]], symptoms: dict[str, Ints]) -> list[DifferingProbe]:
    """Differing texts, taken in turn from each symptom, topic and mix of characters, so that a rare fault gets in."""
    by_symptom: dict[tuple[int, bool], dict[tuple[str, frozenset[str]], list[DifferingProbe]]] = {}
    for topic, found in symptoms.items():
        is_yours = topic == YOUR_TEXT
        for symptom in np.unique(found[found != Symptom.SAME]).tolist():
            indexes = np.flatnonzero(found == symptom)
            spread = indexes[:: len(indexes) // MOST_SORTED + 1].tolist()
            by_mix = by_symptom.setdefault((symptom, is_yours), {})
            for text in sorted((topics[topic][index] for index in spread), key=len):
                categories = frozenset(map(unicodedata.category, text[:64]))
                by_mix.setdefault((topic, categories), []).append(DifferingProbe(text, is_yours, symptom))
    queues = []
    for by_mix in by_symptom.values():
        fewest_categories_first = sorted(by_mix, key=lambda mix: len(mix[1]))
        queues.append(_in_turn([by_mix[mix] for mix in fewest_categories_first]))
    return list(islice(_in_turn(queues), MOST_SHRUNK))


def _in_turn(queues: Sequence[Iterable[DifferingProbe]]) -> Iterator[DifferingProbe]:
    return filter(None, chain.from_iterable(zip_longest(*queues)))


def _by_cause(sample: list[DifferingProbe], runner: ProbeRunner, changes: ModelChanges) -> Iterator[IdDifference]:
    causes: dict[str, Cause] = {}
    yours = set()
    for probe in sample:
        shortest = _shrunk(probe, runner)
        if shortest not in causes:
            causes[shortest] = cause_of(shortest, runner, changes)
        if probe.is_yours:
            yours.add(shortest)
    by_title: dict[str, list[str]] = {}
    for text, cause in causes.items():
        by_title.setdefault(cause.title, []).append(text)
    for title, texts in by_title.items():
        text = min(texts, key=lambda text: (text not in yours, len(text), _oddness(text)))
        encoded = (side.encode([text])[0] for side in (runner.a, runner.b))
        a_ids, b_ids = (None if REFUSED in ids else ids.tolist() for ids in encoded)
        familiar_first = sorted(texts, key=lambda other: (other not in yours, max(other, default=""), len(other)))
        others = tuple(other for other in familiar_first if text not in other)[:MOST_OTHERS]
        cause = causes[text]
        yield IdDifference(cause.stage, title, cause.why, text, a_ids, b_ids, others, not yours.isdisjoint(texts))


def _oddness(text: str) -> tuple[bool, bool, str]:
    """Sorts letters before punctuation, that before control characters, and low code points before high ones."""
    return not text.isprintable(), not text.isalnum(), max(text, default="")


def _shrunk(probe: DifferingProbe, runner: ProbeRunner) -> str:
    return shrink(probe.text, lambda texts: (runner.symptoms(texts) == probe.symptom).tolist())
