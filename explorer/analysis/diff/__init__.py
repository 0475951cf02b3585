"""Whether two tokenizers give the same ids, and if not, the shortest inputs that show why."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from explorer.analysis.diff import probes
from explorer.analysis.diff.chats import ChatDifference, StopDifference, compare_chats, compare_stops
from explorer.analysis.diff.findings import MOST_SORTED, IdDifference, find_differences
from explorer.analysis.diff.merges_and_scores import ModelChanges, compare_models
from explorer.analysis.diff.overlap import Overlap, overlap
from explorer.analysis.diff.settings import SettingPair, added_tokens, settings, template_changes
from explorer.analysis.diff.symptoms import ProbeRunner
from explorer.core import limits
from explorer.core.progress import Progress, no_progress
from explorer.core.text import utf8
from explorer.core.tokenizer import Tokenizer
from explorer.workers import worker


@dataclass(frozen=True)
class TopicResult:
    """How many probes of a topic ran, and on how many the ids differed, inserted tokens aside."""

    topic: str
    probes: int
    differing: int


@dataclass(frozen=True, repr=False)
class Diff:
    a: Tokenizer
    b: Tokenizer
    findings: list[IdDifference]
    tried: list[TopicResult]
    #: How many of A's and of B's tokens came up in the probes.
    tokens_seen: tuple[int, int]
    vocabulary: Overlap
    model_changes: ModelChanges
    settings: list[SettingPair]
    added_tokens: list[SettingPair]
    template_changes: dict[str, list[str]]
    #: The conversations that the two render differently.
    chats: list[ChatDifference]
    stops: StopDifference | None

    def __repr__(self) -> str:
        return f"Diff({len(self.findings)} kinds of difference in {self.probes:,} probes)"

    @property
    def differs(self) -> bool:
        """Whether a difference in ids was found. False is no proof that there is none."""
        return bool(self.findings)

    @property
    def chat_differs(self) -> bool:
        """Whether a model would be sent another prompt, or would stop elsewhere."""
        return bool(self.chats or self.stops)

    @property
    def probes(self) -> int:
        return sum(topic.probes for topic in self.tried)


def diff(a: Tokenizer, b: Tokenizer, texts: str | Iterable[str] = (), *, progress: Progress = no_progress) -> Diff:
    """Compare two tokenizers' vocabularies, settings, ids and chat prompts. `texts` are tried besides the probes."""
    own = _checked(a, b, texts)
    return _with_chats(a, b, _compare_tokenizing(a, b, own, progress=progress), progress)


def diff_in_worker(a: Tokenizer, b: Tokenizer, texts: Sequence[str], *, progress: Progress) -> Diff:
    """`diff` in a process of its own, which takes a little longer and holds up no other thread."""
    own = _checked(a, b, texts)
    found = worker.run(
        _compare_tokenizing, a, b, own, time=limits.CORPUS_TIME, memory=limits.CORPUS_MEMORY, progress=progress
    )
    return _with_chats(a, b, found, progress)


def _checked(a: Tokenizer, b: Tokenizer, texts: str | Iterable[str]) -> list[str]:
    for side in (a, b):
        side.require_ids("check a conversion")
    own = [texts] if isinstance(texts, str) else list(texts)
    limits.TEXT.check(sum(len(utf8(text)) for text in own))
    return own


def _with_chats(a: Tokenizer, b: Tokenizer, found: dict[str, Any], progress: Progress) -> Diff:
    return Diff(a, b, **found, chats=compare_chats(a, b, progress), stops=compare_stops(a, b))


def _compare_tokenizing(a: Tokenizer, b: Tokenizer, own: list[str], *, progress: Progress) -> dict[str, Any]:
    """Most of a `Diff`'s fields. The tokenizers are not among them, so that a worker needn't send those back."""
    progress("Comparing the vocabularies", 0, 0)
    tokens = overlap(a.vocabulary, b.vocabulary)
    changes = compare_models(a.engine, b.engine, tokens)
    topics = {
        probes.YOUR_TEXT: own,
        **probes.built_in(),
        "special tokens": probes.of_special_tokens(a, b),
        "vocabularies": probes.of_vocabularies(a, b),
        "changed tokens and merges": probes.of_changes(a, b, tokens, changes),
    }
    runner = ProbeRunner(a, b, tokens, progress, planned=sum(map(len, topics.values())))
    symptoms = {topic: runner.symptoms(texts) for topic, texts in topics.items() if texts}
    tried = [TopicResult(topic, len(each), int(np.count_nonzero(each))) for topic, each in symptoms.items()]
    tokens_seen = runner.a.tokens_seen, runner.b.tokens_seen

    if own:
        differing = [own[index] for index in np.flatnonzero(symptoms[probes.YOUR_TEXT])]
        pieces = list(islice(chain.from_iterable(map(probes.pieces_of, differing)), 10 * MOST_SORTED))
        topics[probes.YOUR_TEXT] = pieces + own
        symptoms[probes.YOUR_TEXT] = np.append(runner.symptoms(pieces), symptoms[probes.YOUR_TEXT])
    return {
        "findings": find_differences(topics, symptoms, runner, tokens, changes),
        "tried": tried,
        "tokens_seen": tokens_seen,
        "vocabulary": tokens,
        "model_changes": changes,
        "settings": settings(a, b),
        "added_tokens": added_tokens(a, b),
        "template_changes": template_changes(a, b),
    }
