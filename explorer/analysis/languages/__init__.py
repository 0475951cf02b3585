"""What the same sentences cost in other languages than English."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from explorer.analysis.corpus import measure
from explorer.analysis.corpus.stats import Stats, share
from explorer.analysis.documents import Corpus, File, FileReading
from explorer.analysis.documents.reading import FileReader
from explorer.core.errors import ExplorerError
from explorer.core.progress import Progress, no_progress
from explorer.core.tokenizer import Tokenizer
from explorer.core.wording import counted, first_few

SAMPLE = Path(__file__).with_name("parallel")
#: English as file names spell it, the plain language before its regions.
ENGLISH = (r"(.*[._ -])?(en|eng|english)", r"(.*[._ -])?(en|eng|english)[._ -].*")
FILE_ENDINGS = re.compile(r"(\.(txt|csv|tsv|jsonl?|ndjson|parquet))?(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)


@dataclass(frozen=True)
class Cost:
    """One language in one tokenizer. All but `cost` are as in `Stats`."""

    name: str
    #: The tokens that it takes for each one that the baseline takes.
    cost: float
    tokens: int
    #: These three are None for a tokenizer that has no ids.
    unknown_tokens: int | None
    byte_tokens: int | None
    lost_share: float | None
    lossy: bool


@dataclass(frozen=True)
class Languages:
    baseline: str
    #: By language, the baseline first and then from the cheapest to the most expensive; then by tokenizer.
    costs: Mapping[str, Sequence[Cost]]
    is_sample: bool
    readings: Sequence[FileReading] = ()


def languages(
    tokenizers: Sequence[Tokenizer],
    parallel: Corpus | None = None,
    *,
    baseline: str | None = None,
    progress: Progress = no_progress,
) -> Languages:
    """Measure parallel files: one a language, with the same sentences, one a line or one a record.

    With none, a small model-translated sample is measured. The `baseline` is English unless another is named.
    """
    corpus = parallel or Corpus(SAMPLE)
    files = _by_language(corpus.files)
    base = _baseline(list(files), baseline)
    costs: dict[str, list[Cost]] = {}
    base_totals: list[Stats] = []
    readings: list[FileReading] = []

    def report(step: str, done: int, total: int) -> None:
        progress(step, len(costs), len(files))

    for language in sorted(files, key=lambda language: language != base):
        reader = FileReader(files[language], plain_format="lines")
        readings.append(reader.reading)
        totals = measure(tokenizers, reader, add_special_tokens=False, progress=report)
        base_totals = base_totals or totals
        count, expected = totals[0].documents, base_totals[0].documents
        if not expected:
            raise ExplorerError(f"{files[base].name} is empty. Give one sentence a line.")
        if count != expected:
            raise ExplorerError(
                f"{files[language].name} has {counted(count, 'sentence')} and {files[base].name} has {expected:,}. "
                "Give only parallel files: the same sentences in each, one a line."
            )
        costs[language] = list(map(_cost, totals, base_totals))
    order = sorted(costs, key=lambda language: (language != base, _typical(costs[language])))
    return Languages(base, {language: costs[language] for language in order}, parallel is None, readings)


def _cost(stats: Stats, baseline: Stats) -> Cost:
    cost = share(stats.tokens, baseline.tokens)
    if not stats.has_ids:
        return Cost(stats.name, cost, stats.tokens, None, None, None, lossy=False)
    return Cost(stats.name, cost, stats.tokens, stats.unknown_tokens, stats.byte_tokens, stats.lost_share, stats.lossy)


def _typical(costs: Sequence[Cost]) -> float:
    lossless = [each for each in costs if not each.lossy]
    return fmean(each.cost for each in lossless or costs)


def _by_language(files: Sequence[File]) -> dict[str, File]:
    """A language is its file's name, without the parts that all the names share: "de" for train.de.txt."""
    if len(files) < 2:
        raise ExplorerError("Comparing languages takes two or more files: one a language, with one sentence a line.")
    parts = [re.split(r"[./]", FILE_ENDINGS.sub("", file.name)) for file in files]
    shared = set(parts[0]).intersection(*parts)
    named = {".".join(p for p in each if p not in shared): file for each, file in zip(parts, files, strict=True)}
    if len(named) < len(files) or "" in named:
        raise ExplorerError("The files' names don't tell their languages apart. Name them like en.txt and hi.txt.")
    return named


def _baseline(names: Sequence[str], wanted: str | None) -> str:
    for pattern in [re.escape(wanted), rf".*[._ -]{re.escape(wanted)}"] if wanted else ENGLISH:
        if found := [name for name in names if re.fullmatch(pattern, name, re.IGNORECASE)]:
            return found[0]
    raise ExplorerError(
        f"No file is named for {wanted or 'English'}. Set the baseline to one of {first_few(names, 20)}.",
        option="baseline",
    )
