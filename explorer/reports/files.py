"""Which files take the tokens."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from explorer.analysis.files import FileCount, FileCounts
from explorer.core.wording import counted, first_few
from explorer.reports.blocks import Block, Cell, Heading, Table, Text
from explorer.reports.export import to_csv


def files_json(counts: FileCounts) -> dict[str, Any]:
    return {
        "tokenizer": counts.tokenizer,
        "count": counts.count,
        "files": [{"path": file.path, "count": file.count} for file in counts.files],
        "folders": [asdict(folder) for folder in counts.folders],
        "skipped": [asdict(file) for file in counts.skipped],
        "notes": list(counts.notes),
    }


def files_csv(counts: FileCounts) -> str:
    rows: list[Sequence[object]] = [(file.path, file.count, "") for file in counts.files]
    rows += [(file.path, "", file.reason) for file in counts.skipped]
    return to_csv(["path", "count", "skipped"], rows)


def files_report(counts: FileCounts, *, top: int | None = None) -> list[Block]:
    """`top` is how many of the largest files, and of the largest folders, to list."""

    def table(files: Sequence[FileCount], kind: str, ending: str) -> list[Block]:
        rows: list[list[Cell]] = [[file.count, percent_of(counts, file), file.path + ending] for file in files[:top]]
        blocks: list[Block] = [Table(["Tokens", "%", kind], rows)]
        if len(rows) < len(files):
            blocks.append(Text(f"And {len(files) - len(rows):,} more, which a pipe or --json lists.", "quiet"))
        return blocks

    blocks = table(counts.files, "File", "")
    if counts.folders:
        blocks += [Heading("Folders"), *table(counts.folders, "Folder", "/")]
    if counts.skipped:
        blocks += [Heading("Skipped"), skipped_table(counts)]
    return [*blocks, Heading(total_sentence(counts)), *uncounted_report(counts)]


def percent_of(counts: FileCounts, file: FileCount) -> float:
    return 100 * file.count / max(counts.count, 1)


def skipped_table(counts: FileCounts) -> Table:
    return Table(["File", "Why"], [[file.path, file.reason] for file in counts.skipped])


def total_sentence(counts: FileCounts) -> str:
    total = f"{counted(counts.count, 'token')} in {counted(len(counts.files), 'file')}"
    return f"At least {total}" if counts.uncounted else total


def uncounted_report(counts: FileCounts) -> list[Block]:
    if not counts.uncounted:
        return []
    names = first_few([f"{file.path} ({file.reason})" for file in counts.uncounted], 3)
    return [Text(f"Text that isn't counted: {names}. Mend or exclude it.", "warning")]
