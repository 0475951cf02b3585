"""Check a set of conversations, such as a fine-tuning set, and fit its lines."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice, tee

from explorer.analysis.documents.records import Record
from explorer.chat.checks import ChatWarning
from explorer.chat.datasets.examples import Checked, Checker, Example, example_options
from explorer.chat.datasets.reading import conversations_in
from explorer.chat.prompt import Prompt
from explorer.chat.rendering import in_this_process
from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.workers.parallel import map_in_children

__all__ = [
    "FEW_RECORDS",
    "Budget",
    "Checker",
    "Dataset",
    "Example",
    "check_dataset",
    "conversations_in",
    "example_options",
]

MOST_NOTES = 5
#: A set this small is done before children could load the tokenizer.
FEW_RECORDS = 300
RECORDS_IN_A_BATCH = 100


@dataclass(frozen=True)
class Budget:
    """What judges each line's length. A window or reserve here takes the place of the line's own."""

    max_tokens: int | None = None
    context_window: int | None = None
    reserve: int | None = None

    def limit(self, example: Example) -> int | None:
        """The most tokens that a conversation may have, if anything says."""
        window = example.context_window if self.context_window is None else self.context_window
        if window is None:
            return self.max_tokens
        room = max(window - (example.reserve if self.reserve is None else self.reserve), 0)
        return room if self.max_tokens is None else min(room, self.max_tokens)


@dataclass
class Dataset:
    examples: list[Example] = field(default_factory=list)
    #: The first conversation that rendered, to look at.
    sample: Prompt | None = None
    notes: dict[str, None] = field(default_factory=dict)
    #: When fitting: the lines that lost turns, and those that weren't written.
    shortened: list[int] = field(default_factory=list)
    left_out: list[int] = field(default_factory=list)

    @property
    def rendered(self) -> list[Example]:
        return [example for example in self.examples if example.error is None]


def check_dataset(
    records: Iterable[Record], checker: Checker, *, write_fitted: Callable[[str], object] | None = None
) -> Dataset:
    """Only each line's figures are kept. With `write_fitted`, each line that can be made to fit is passed to it."""
    checker = replace(checker, fits=write_fitted is not None)
    dataset = Dataset()
    # Most lines have the same few warnings, which are then held once.
    known_warnings: dict[Sequence[ChatWarning], Sequence[ChatWarning]] = {}

    records, copies = tee(records)
    for checked, record in zip(_check_all(copies, checker), records, strict=True):
        if dataset.sample is None and checked.examples[0].error is None:
            dataset.sample = checker.prompts(record.value)[0]
        for example in checked.examples:
            warnings = known_warnings.setdefault(example.warnings, example.warnings)
            dataset.examples.append(replace(example, warnings=warnings) if warnings else example)
        dataset.notes |= dict.fromkeys(checked.notes[: max(MOST_NOTES - len(dataset.notes), 0)])
        if write_fitted is None:
            continue
        if checked.fitted is None:
            dataset.left_out.append(checked.examples[0].line)
        else:
            write_fitted(f"{checked.fitted}\n")
        if checked.is_shortened:
            dataset.shortened.append(checked.examples[0].line)
    if not dataset.examples:
        raise ExplorerError("The file has no conversations. Write one on each line, as JSON.")
    return dataset


def _check_all(records: Iterator[Record], checker: Checker) -> Iterator[Checked]:
    first = list(islice(records, FEW_RECORDS + 1))
    if len(first) <= FEW_RECORDS:
        return map(checker.check, first)
    remaining = chain(first, records)
    batches = iter(lambda: list(islice(remaining, RECORDS_IN_A_BATCH)), [])
    bounds = {"time": limits.DATASET_BATCH_TIME, "memory": limits.CORPUS_MEMORY}
    return chain.from_iterable(map_in_children(partial(_check_batch, checker), batches, **bounds))


def _check_batch(checker: Checker, records: list[Record]) -> list[Checked]:
    # This child is bounded already, so templates need no child of their own.
    with in_this_process():
        return [checker.check(record) for record in records]
