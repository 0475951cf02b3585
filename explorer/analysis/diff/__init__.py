"""Whether two tokenizers give the same ids, and if not, the shortest inputs that show why."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import partial
from itertools import chain, islice, zip_longest
from typing import Any, get_args

import numpy as np

from explorer.analysis.diff import probes
from explorer.analysis.diff.causes import Cause, Stage, cause_of, quoted, renumbered
from explorer.analysis.diff.merges_and_scores import SUSPECTS, Rules, compare_rules, contests
from explorer.analysis.diff.mismatches import REFUSED, Symptom, Trials
from explorer.analysis.diff.overlap import Overlap, overlap
from explorer.analysis.diff.settings import Setting, added_tokens, settings, template_changes
from explorer.analysis.diff.shrinking import shrink
from explorer.analysis.pipeline_tables import label
from explorer.core import limits
from explorer.core.text import utf8
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints
from explorer.workers.background import apart

YOUR_TEXT = "your text"
#: How many differing texts are shrunk, and from how many of each topic they are picked.
SHRUNK = 600
SORTED = 20_000
OTHERS = 5
#: A text on which the ids differ, its topic and its symptom.
Sample = tuple[str, str, int]


@dataclass(frozen=True)
class Finding:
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


@dataclass(frozen=True)
class Tried:
    """How many probes of a topic ran, and on how many the ids differed, inserted tokens aside."""

    topic: str
    probes: int
    differing: int


@dataclass(frozen=True, repr=False)
class Diff:
    a: Tokenizer
    b: Tokenizer
    findings: list[Finding]
    tried: list[Tried]
    #: How many of A's and of B's tokens came up in the probes.
    tokens_seen: tuple[int, int]
    vocabulary: Overlap
    rules: Rules
    settings: list[Setting]
    added_tokens: list[Setting]
    template_changes: dict[str, list[str]]

    def __repr__(self) -> str:
        return f"Diff({len(self.findings)} kinds of difference in {self.probes:,} probes)"

    @property
    def differs(self) -> bool:
        """Whether a difference in ids was found. False is no proof that there is none."""
        return bool(self.findings)

    @property
    def probes(self) -> int:
        return sum(topic.probes for topic in self.tried)


def diff(
    a: Tokenizer, b: Tokenizer, texts: str | Iterable[str] = (), *, progress: Callable[[str], None] = lambda step: None
) -> Diff:
    """Compare two tokenizers' vocabularies, settings and ids. `texts` are tried besides the probes.

    `progress` is told how far the work is, and may raise to stop.
    """
    own = [texts] if isinstance(texts, str) else list(texts)
    limits.TEXT.check(sum(len(utf8(text)) for text in own))
    progress("Comparing the vocabularies")
    tokens = overlap(a.vocabulary, b.vocabulary)
    rules = compare_rules(a.engine, b.engine, tokens)
    trials = Trials(a, b, tokens, progress)
    topics = {YOUR_TEXT: own, **probes.built_in()}
    topics["special tokens"] = probes.of_special_tokens(a, b)
    topics["vocabularies"] = probes.of_vocabularies(a, b)
    topics["changed tokens and merges"] = _targeted(a, b, tokens, rules)
    symptoms = {topic: trials.symptoms(each) for topic, each in topics.items() if each}
    tried = [Tried(topic, len(each), int(np.count_nonzero(each))) for topic, each in symptoms.items()]
    seen = int(trials.a.seen[:-1].sum()), int(trials.b.seen[:-1].sum())

    if YOUR_TEXT in symptoms:
        differing = [own[index] for index in np.flatnonzero(symptoms[YOUR_TEXT])]
        pieces = list(islice(chain.from_iterable(map(probes.pieces_of, differing)), 10 * SORTED))
        topics[YOUR_TEXT] = pieces + own
        symptoms[YOUR_TEXT] = np.append(trials.symptoms(pieces), symptoms[YOUR_TEXT])
    findings = [*_inserted(a, b), *_kinds(_varied(topics, symptoms), trials, rules)]
    if len(tokens.moved) and not any(finding.stage == "ids" for finding in findings):
        a_id = max(tokens.moved[:1000].tolist(), key=lambda token_id: a.vocabulary.bytes_of(token_id).isalpha())
        b_id = int(tokens.a_to_b[a_id])
        cause = renumbered(quoted(label(a.vocabulary, a_id)), a_id, b_id)
        findings.append(Finding(cause.stage, cause.title, cause.why, None, [a_id], [b_id]))
    findings.sort(key=lambda finding: (not finding.in_your_text, get_args(Stage).index(finding.stage)))
    described = settings(a, b), added_tokens(a, b), template_changes(a, b)
    return Diff(a, b, findings, tried, seen, tokens, rules, *described)


def diff_apart(a: Tokenizer, b: Tokenizer, texts: Sequence[str], *, progress: Callable[[str], None]) -> Diff:
    """`diff` in a process of its own, which takes a little longer and holds up no other thread."""
    with apart() as process:
        return Diff(a, b, *process.run(partial(_without_tokenizers, a, b, texts), lambda: progress("")))


def _without_tokenizers(a: Tokenizer, b: Tokenizer, texts: Sequence[str]) -> list[Any]:
    result = diff(a, b, texts)
    return [getattr(result, field.name) for field in fields(result)[2:]]


def _targeted(a: Tokenizer, b: Tokenizer, tokens: Overlap, rules: Rules) -> list[str]:
    changed = ((a, tokens.only_a), (b, tokens.only_b), (a, tokens.moved), (a, rules.rescored))
    suspects = [side.vocabulary.bytes_of(token_id) for side, ids in changed for token_id in ids[:SUSPECTS].tolist()]
    contested = []
    for side, merges in ((a, rules.only_a), (b, rules.only_b), (a, rules.reordered)):
        for merge in merges[:SUSPECTS]:
            suspects.append(b"".join(map(side.vocabulary.bytes_of, merge)))
            contested += [raw.decode(errors="ignore") for raw in contests(side.engine, merge)]
    return probes.around(suspects) + contested


def _inserted(a: Tokenizer, b: Tokenizer) -> Iterator[Finding]:
    if (a.frame.before, a.frame.after) == (b.frame.before, b.frame.after):
        return
    sentences = []
    for place, a_ids, b_ids in (("Before", a.frame.before, b.frame.before), ("After", a.frame.after, b.frame.after)):
        first, second = (
            " ".join(f"{token} (id {n})" for token, n in zip(side.convert_ids_to_tokens(ids), ids, strict=True))
            for side, ids in ((a, a_ids), (b, b_ids))
        )
        if a_ids != b_ids:
            sentences.append(f"{place} every text, A inserts {first or 'nothing'} and B {second or 'nothing'}.")
    text = "" if a.frame.before + a.frame.after != b.frame.before + b.frame.after else "a"
    ids = a.encode(text).ids.tolist(), b.encode(text).ids.tolist()
    yield Finding("inserted", "Other tokens are inserted", " ".join(sentences), text, *ids)


def _varied(topics: dict[str, list[str]], symptoms: dict[str, Ints]) -> list[Sample]:
    """Differing texts, taken in turn from each symptom, topic and mix of characters, so that a rare fault gets in."""
    heaps: dict[tuple[int, bool], dict[tuple[str, frozenset[str]], list[Sample]]] = {}
    for topic, each in symptoms.items():
        for symptom in np.unique(each[each != Symptom.SAME]).tolist():
            found = np.flatnonzero(each == symptom)
            shapes = heaps.setdefault((symptom, topic == YOUR_TEXT), {})
            spread = found[:: len(found) // SORTED + 1].tolist()
            for text in sorted((topics[topic][index] for index in spread), key=len):
                shape = frozenset(map(unicodedata.category, text[:64]))
                shapes.setdefault((topic, shape), []).append((text, topic, symptom))
    simplest_first = (sorted(shapes.items(), key=lambda item: len(item[0][1])) for shapes in heaps.values())
    return list(islice(_in_turn([_in_turn([heap for _, heap in shapes]) for shapes in simplest_first]), SHRUNK))


def _in_turn(heaps: Sequence[Iterable[Sample]]) -> Iterator[Sample]:
    return filter(None, chain.from_iterable(zip_longest(*heaps)))


def _kinds(samples: list[Sample], trials: Trials, rules: Rules) -> Iterator[Finding]:
    causes: dict[str, Cause] = {}
    kinds: dict[str, dict[str, None]] = {}
    yours = set()
    for text, topic, symptom in samples:
        shortest = _shrunk(text, symptom, trials)
        if shortest not in causes:
            causes[shortest] = cause_of(shortest, trials, rules)
        kinds.setdefault(causes[shortest].title, {})[shortest] = None
        if topic == YOUR_TEXT:
            yours.add(shortest)
    for title, texts in kinds.items():
        text = min(texts, key=lambda text: (text not in yours, len(text), _oddness(text)))
        cause = causes[text]
        encoded = (side.encode([text])[0] for side in (trials.a, trials.b))
        a_ids, b_ids = (None if REFUSED in ids else ids.tolist() for ids in encoded)
        familiar_first = sorted(texts, key=lambda other: (other not in yours, max(other, default=""), len(other)))
        others = tuple(other for other in familiar_first if text not in other)[:OTHERS]
        yield Finding(cause.stage, title, cause.why, text, a_ids, b_ids, others, not yours.isdisjoint(texts))


def _oddness(text: str) -> tuple[bool, bool, str]:
    return not text.isprintable(), not text.isalnum(), max(text, default="")


def _shrunk(text: str, symptom: int, trials: Trials) -> str:
    return shrink(text, lambda texts: (trials.symptoms(texts) == symptom).tolist())
