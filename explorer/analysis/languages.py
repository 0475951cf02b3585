"""What the same sentences cost in other languages than English."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from explorer.analysis.corpus import Stats, measure, share
from explorer.analysis.documents import Corpus, File
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer

SAMPLE = Path(__file__).with_name("parallel")
#: English as file names spell it, the plain language before its regions.
ENGLISH = (r"(.*[._ -])?(en|eng|english)", r"(.*[._ -])?(en|eng|english)[._ -].*")


@dataclass(frozen=True)
class Languages:
    baseline: str
    #: Each language's totals in each tokenizer: the baseline first, then from the cheapest to the dearest.
    stats: Mapping[str, Sequence[Stats]]
    is_sample: bool

    def costs(self, language: str) -> list[float]:
        """For each tokenizer, the tokens that a language takes for each one that the baseline takes."""
        pairs = zip(self.stats[language], self.stats[self.baseline], strict=True)
        return [share(stats.tokens, baseline.tokens) for stats, baseline in pairs]


def languages(
    tokenizers: Sequence[Tokenizer],
    paths: Iterable[str | os.PathLike[str]] = (),
    *,
    baseline: str | None = None,
    encoding: str = "utf-8",
    progress: Callable[[], None] = lambda: None,
) -> Languages:
    """Measure parallel files: one a language, with the same sentences, one a line.

    With no `paths`, a small model-translated sample is measured. The `baseline` is English unless another is named.
    """
    named = list(paths)
    corpus = Corpus(named or SAMPLE, encoding=encoding)
    files = _by_language(corpus.files)
    base = _baseline(list(files), baseline)

    def totals(language: str) -> list[Stats]:
        lines = (line.rstrip("\r\n") for line in corpus.text_of(files[language]) if not line.isspace())
        return measure(tokenizers, lines, add_special_tokens=False, progress=progress)

    expected = sum(not line.isspace() for line in corpus.text_of(files[base]))
    if not expected:
        raise ExplorerError(f"{files[base].name} is empty. Give one sentence a line.")
    for file in files.values():
        if (count := sum(not line.isspace() for line in corpus.text_of(file))) != expected:
            raise ExplorerError(
                f"{file.name} has {count:,} lines of text and {files[base].name} has {expected:,}. "
                "Give only parallel files: the same sentences in each, one a line."
            )
    found = Languages(base, {language: totals(language) for language in files}, is_sample=not named)
    order = sorted(files, key=lambda language: (language != base, sum(found.costs(language))))
    return Languages(base, {language: found.stats[language] for language in order}, found.is_sample)


def _by_language(files: Sequence[File]) -> dict[str, File]:
    """A language is its file's name, without the parts that all the names share: "de" for train.de.txt."""
    if len(files) < 2:
        raise ExplorerError("Comparing languages takes two or more files: one a language, with one sentence a line.")
    parts = [re.split(r"[./]", file.name) for file in files]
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
        f"No file is named for {wanted or 'English'}. Set the baseline to one of {', '.join(names[:20])}."
    )
