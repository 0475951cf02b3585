"""Files: which files take the tokens, as a treemap and a table."""

from functools import partial
from pathlib import Path

from explorer.analysis.documents import SMALL_BYTES
from explorer.analysis.files import FileCounts, SkippedFile, count_files, find_files, read_text
from explorer.analysis.languages import SAMPLE
from explorer.core.errors import ExplorerError
from explorer.core.wording import counted
from explorer.manager.jobs import Job
from explorer.reports import files as reports
from explorer.ui.framework.nodes import Child, call, fold, h, row, spacer, stat, text_box
from explorer.ui.framework.page import Field, Page, action
from explorer.ui.tabs.corpus import inputs, jobs
from explorer.ui.tabs.corpus.treemap import treemap
from explorer.ui.widgets import picker
from explorer.ui.widgets.report import report
from explorer.ui.widgets.table import Column, report_table, table

FIELDS = {"corpus_exclude": Field("", keep="reload"), "corpus_skipped_open": Field(False, keep="reload")}
OWN_CODE = Path(__file__).parents[3]
SAMPLE_NOTE = "This is a sample. Add your own files to see which of them fill a context."


def _named_paths(page: Page) -> dict[str, Path]:
    """Each path under its last name, or where two share that, under a numbered one."""
    named: dict[str, Path] = {}
    for entry in inputs.entries(page, "corpus_files"):
        for path in entry.paths(page):
            name = plain = path.resolve().name or str(path)
            number = 1
            while name in named:
                number += 1
                name = f"{plain} ({number})"
            named[name] = path
    return named


def _job(page: Page) -> Job[FileCounts]:
    tokenizer, paths = picker.tokenizer(page), _named_paths(page)
    exclude = [pattern for pattern in map(str.strip, page["corpus_exclude"].split(",")) if pattern]
    # A pattern with many stars can take very long to match, which a visitor's must do in a process of its own.
    may_stall = page.manager.hosted and bool(exclude)
    if not paths:
        # A shared server's code may have been changed in ways that aren't for its visitors to read.
        sample = SAMPLE if page.manager.hosted else OWN_CODE
        paths, exclude = {sample.name: sample}, [*exclude, "__pycache__"]

    def work(job: Job[FileCounts]) -> FileCounts:
        job.report("Listing files")
        is_small = not may_stall and sum(file.size for file in find_files(paths, exclude=exclude)[0]) < SMALL_BYTES
        return jobs.run(job, partial(count_files, tokenizer, paths, exclude=exclude), [tokenizer], is_small=is_small)

    return page.job("corpus files", (tokenizer, *paths.items(), *exclude), work)


def options(page: Page) -> Child:
    return text_box("Exclude", "corpus_exclude", size=18, placeholder="*.lock, tests/")


def render(page: Page) -> Child:
    job = _job(page)
    if job.result is None:
        return jobs.status(page, job, "files")
    counts = job.result
    files, lower_bound = counts.files, "at least " if counts.uncounted else ""
    columns: list[Column[int]] = [
        Column("File", lambda index: files[index].path, sort=lambda index: files[index].path),
        Column("Tokens", lambda index: files[index].count, sort=lambda index: files[index].count, is_number=True),
        Column("%", lambda index: reports.percent_of(counts, files[index]), is_number=True),
    ]
    rows = table(
        page, "corpus files", range(len(files)), columns, key=job, click=partial(call, open_file), id="corpus-files"
    )

    def skipped() -> Child:
        return report_table(page, "corpus skipped", reports.skipped_table(counts), key=job)

    return [
        row(
            stat(f"{lower_bound}{counts.count:,}", f"tokens in {counted(len(files), 'file')}", id="files-total"),
            h("span.quiet", "Choose a file to open it in Explore." if page["corpus_files"] else SAMPLE_NOTE),
            spacer(),
            jobs.read_again_button(page, "files"),
        ),
        bool(counts.uncounted) and report(reports.uncounted_report(counts)),
        bool(files)
        and h(
            ".columns",
            page.memo("corpus treemap", job, lambda: treemap(counts, call(open_file))),
            h(".stack", rows),
            key="files",
        ),
        bool(counts.skipped)
        and fold(page, f"Skipped {counted(len(counts.skipped), 'file')}", "corpus_skipped_open", skipped),
    ]


@action
def open_file(page: Page, index: int) -> None:
    counts = jobs.finished(_job(page))
    if index not in range(len(counts.files)):
        return
    path = counts.files[index].path
    text = read_text(counts.found[path])
    if isinstance(text, SkippedFile):
        raise ExplorerError(f"{path} has changed since it was counted. Read the files again.")
    jobs.open_in_explore(page, path, text)


def export(page: Page, kind: str) -> None:
    make = reports.files_csv if kind == "csv" else reports.files_json
    jobs.download(page, "files", make(jobs.finished(_job(page))))
