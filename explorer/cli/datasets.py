"""`chat` on a set of conversations."""

import os
import shutil
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from explorer.analysis.documents.records import JSONL_SUFFIXES, PARQUET_SUFFIXES, Record, read_records
from explorer.analysis.documents.streams import BLOCK_BYTES, COMPRESSIONS, suffix_of
from explorer.chat.datasets import Budget, Checker, Dataset, check_dataset
from explorer.chat.datasets.reading import first_records, is_set, json_line, text_records, unbatched
from explorer.cli import common, output
from explorer.cli.fitted_output import fitted_output
from explorer.cli.progress_line import progress_line
from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.progress import Progress, no_progress
from explorer.reports import datasets as reports
from explorer.reports.blocks import Block, Heading, Text

#: Such a file is a set, even if its first lines are no requests.
SET_SUFFIXES = (*JSONL_SUFFIXES, *PARQUET_SUFFIXES)
#: Such a file can't be read as text.
PACKED_SUFFIXES = (*COMPRESSIONS, *PARQUET_SUFFIXES)


@dataclass(frozen=True)
class Records:
    """A file that is streamed, or a text that has been read."""

    source: Path | str

    def read(self, progress: Progress = no_progress) -> Iterator[Record]:
        if isinstance(self.source, str):
            return text_records(self.source)
        return unbatched(read_records(self.source, progress=progress))

    def first(self) -> Any:
        """The first record that is JSON."""
        return next((record.value for record in self.read() if not record.error), None)


def read_input(args: Namespace) -> str | Records:
    """The text of one request, or the records of a set."""
    path = Path(args.file)
    is_named_set, is_packed = suffix_of(args.file) in SET_SUFFIXES, path.suffix.lower() in PACKED_SUFFIXES
    # Streamed, a set takes little memory and can show its progress. A pipe, of no size, is read once and held.
    size = path.stat().st_size if os.path.isfile(path) else 0  # noqa: PTH113 (a Path raises if the name is long)
    is_streamed = is_packed or size > limits.TEXT.value or (is_named_set and size > BLOCK_BYTES)
    source = path if is_streamed else common.read_file(args.file)
    try:
        first = first_records(Records(source).read())
    except ExplorerError:
        if isinstance(source, Path):
            raise
        # Read as one request, it gets an error that gives the place.
        return source
    if is_set(first) or (is_named_set and (is_packed or not _is_one_request(first, fits=args.fit))):
        return Records(source)
    if isinstance(source, str):
        return source
    return _unpacked(path) if is_packed else common.read_file(args.file)


def _is_one_request(first: Sequence[Record], *, fits: bool) -> bool:
    """In spite of a set's name: one list of messages, or a lone line that is to be fitted."""
    return any(record.unit == "record" for record in first) or (fits and len(first) == 1)


def _unpacked(path: Path) -> str:
    records = list(islice(read_records(path), limits.CHAT_ITEMS.value + 1))
    limits.CHAT_ITEMS.check(len(records))
    if broken := next((record for record in records if record.error), None):
        raise ExplorerError(f"{path} is not valid JSON at line {broken.number}: {broken.error}. Correct it there.")
    values = [record.value for record in records]
    return json_line(values[0] if len(values) == 1 else values)


def check(args: Namespace, records: Records, checker: Checker) -> int:
    if args.compare:
        raise ExplorerError("--compare takes one conversation, and this file has several. Give one line of it.")
    if args.fit and not args.output:
        raise ExplorerError("--fit writes a set's fitted lines to a file. Name it with -o, such as -o fitted.jsonl.")
    with progress_line() as show, _fitted_file(args) as write:
        reading = records.read(lambda _, done, total: show("Checking the conversations", done, total))
        dataset = check_dataset(reading, checker, write_fitted=write)
    budget = Budget(args.max_tokens)
    if args.json:
        fit = {"fit": {"shortened": dataset.shortened, "left_out": dataset.left_out}} if args.fit else {}
        output.write_json(reports.dataset_json(dataset, budget) | fit)
    else:
        fitted: list[Block] = [Heading("Fit"), Text(reports.fit_summary(dataset))] if args.fit else []
        output.write_report([*reports.dataset_blocks(dataset, budget), *fitted])
    return int(bool(dataset.left_out) if args.fit else _fails(dataset, args.max_tokens))


def _fails(dataset: Dataset, max_tokens: int | None) -> bool:
    if any(example.error for example in dataset.examples):
        return True
    return max_tokens is not None and any(
        example.token_count > max_tokens or example.is_lower_bound for example in dataset.examples
    )


@contextmanager
def _fitted_file(args: Namespace) -> Iterator[Callable[[str], object] | None]:
    """The output is written only once it is whole, so an error leaves an earlier file of that name as it was."""
    if not args.fit:
        yield None
        return
    with fitted_output(args, "set") as path:
        if path.suffix.lower() in PACKED_SUFFIXES:
            raise ExplorerError(f"The fitted lines are plain JSONL. Name the file {path.name.partition('.')[0]}.jsonl.")
        # Beside a new output, so that a folder that can't be written is refused before the work.
        with TemporaryFile(dir=None if path.exists() else path.parent) as lines:
            yield lambda line: lines.write(line.encode(errors="backslashreplace"))
            lines.seek(0)
            # Copied and not renamed, which would replace a link or a device, and lose a file's permissions.
            with path.open("wb") as file:
                shutil.copyfileobj(lines, file)
