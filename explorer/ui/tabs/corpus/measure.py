"""Measure: which tokenizer suits the user's documents, and which of those are too long."""

from dataclasses import dataclass, field, replace
from functools import partial
from weakref import WeakKeyDictionary

from explorer.analysis.corpus import Stats, measure_files
from explorer.analysis.corpus.lengths import LongDocuments, document_at, long_documents
from explorer.analysis.documents import Corpus, FileReading, is_quick_to_read
from explorer.analysis.languages import SAMPLE
from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.manager.jobs import Job
from explorer.reports import corpus as reports
from explorer.ui.framework.nodes import Child, attempt, button, call, h, row, text_box
from explorer.ui.framework.page import Field, Page, action
from explorer.ui.tabs.corpus import charts, file_settings, inputs, jobs
from explorer.ui.widgets import picker
from explorer.ui.widgets.report import report
from explorer.ui.widgets.table import Column, Value, cell, report_table, table
from explorer.workers import worker

FIELDS = {"corpus_max_length": Field(str(reports.MAX_LENGTH))}
SAMPLE_NOTE = "This is a small model-translated sample. Add your own text, CSV, JSONL or Parquet files."
LISTED_DOCUMENTS = 1000


@dataclass
class Measured:
    """Kept while the files stay as they were, so that adding a tokenizer measures only that one."""

    totals: WeakKeyDictionary[Tokenizer, Stats] = field(default_factory=WeakKeyDictionary)
    readings: list[FileReading] = field(default_factory=list)


@dataclass
class Over:
    """The ranking's row whose long documents are listed."""

    row: int | None = None


def _corpus(selection: file_settings.ChosenFiles | None) -> Corpus:
    return selection.corpus() if selection else Corpus(SAMPLE, format="lines")


def _job(page: Page) -> Job[reports.Ranking]:
    selection = file_settings.selection(page, "corpus_files")

    def work(job: Job[reports.Ranking], tokenizers: list[Tokenizer]) -> reports.Ranking:
        corpus = _corpus(selection)
        # A file's size, time and settings are part of it, so totals of other files are never ranked together.
        known = page.state(Measured, key=tuple(corpus.files))
        if new := [tokenizer for tokenizer in tokenizers if tokenizer not in known.totals]:
            totals, known.readings = jobs.run(job, partial(measure_files, new, corpus), new, is_small=corpus.is_small)
            known.totals.update(zip(new, totals, strict=True))
        ranking = reports.Ranking.of(tokenizers, [known.totals[each] for each in tokenizers], known.readings)
        return ranking if selection else replace(ranking, notes=[SAMPLE_NOTE])

    return jobs.on_tokenizers(page, "measure", selection, work)


def _max_length(page: Page) -> int:
    return page.whole_number("corpus_max_length", "The length limit") or reports.MAX_LENGTH


def render(page: Page) -> Child:
    job = _job(page)
    if (ranking := job.result) is None:
        return jobs.status(page, job, "measure")
    has_files = bool(inputs.entries(page, "corpus_files"))
    return [
        report(reports.summary_report(ranking)),
        has_files and file_settings.readings_fold(page, "corpus_files", ranking.readings),
        has_files and row(_winner_buttons(page, ranking), jobs.read_again_button(page, "measure")),
        _charts(page, job, ranking),
        row(h("h2", reports.LENGTHS), text_box("Length limit", "corpus_max_length"), key="limit"),
        attempt(partial(_lengths, page, job, ranking)),
        page.memo("corpus tokens", job, lambda: report(reports.tokens_report(ranking))),
    ]


def _winner_buttons(page: Page, ranking: reports.Ranking) -> Child:
    best, stats = ranking.rows[0]
    source = next((source for source, held in picker.loaded(page).items() if held.engine is best.engine), None)
    if source is None or stats.lossy:
        return None
    return [
        source != page["tokenizer"] and button(f"Use {best.name}", inputs.use, source),
        best.has_ids and button(f"Add tokens to {best.name}", inputs.adapt, source),
    ]


def _charts(page: Page, job: Job[reports.Ranking], ranking: reports.Ranking) -> Child:
    ranked = [stats for _, stats in ranking.rows]
    try:
        max_length = _max_length(page)
    except ExplorerError:
        # The error shows beside its box, below.
        max_length = 0
    return page.memo(
        "corpus charts",
        (job, max_length),
        lambda: h(".columns", charts.tokens_chart(ranked), charts.lengths_chart(ranked, max_length), key="charts"),
    )


def _lengths(page: Page, job: Job[reports.Ranking], ranking: reports.Ranking) -> Child:
    max_length = _max_length(page)
    lengths = reports.lengths_table(ranking, max_length)
    chosen = page.state(Over, key=(job, max_length)).row
    over_column = len(lengths.columns) - 2

    def value(column: int, number: int) -> Value:
        figure = lengths.rows[number][column]
        if column != over_column or not figure:
            return figure
        label = f"List the documents over the limit in {ranking.rows[number][1].name}"
        return button(cell(figure), list_over, number, look="link", aria_label=label, title=label)

    columns = [Column(title, partial(value, n), is_number=n > 0) for n, title in enumerate(lengths.columns)]
    rows = table(
        page, "corpus lengths", range(len(ranking.rows)), columns, key=job, is_current=lambda number: number == chosen
    )
    return [rows, _long_documents(page)]


@action
def list_over(page: Page, number: int) -> None:
    over = page.state(Over)
    over.row = None if over.row == number else int(number)


def _long_documents_job(page: Page) -> Job[LongDocuments] | None:
    measured, max_length = _job(page), _max_length(page)
    number, ranking = page.state(Over, key=(measured, max_length)).row, measured.result
    if ranking is None or number is None or number not in range(len(ranking.rows)):
        page.drop_job("corpus over")
        return None
    tokenizer, selection = ranking.rows[number][0], file_settings.selection(page, "corpus_files")

    def work(job: Job[LongDocuments]) -> LongDocuments:
        corpus = _corpus(selection)
        if corpus.files != [reading.file for reading in ranking.readings]:
            raise ExplorerError("The files have changed since they were measured. Read the files again.")
        find = partial(long_documents, tokenizer, corpus, max_length, most=LISTED_DOCUMENTS)
        return jobs.run(job, find, [tokenizer], is_small=corpus.is_small)

    return page.job("corpus over", (measured, max_length, number), work)


def _long_documents(page: Page) -> Child:
    job = _long_documents_job(page)
    if job is None:
        return None
    if (found := job.result) is None:
        return jobs.status(page, job, "over")
    rows = report_table(
        page,
        "corpus over",
        reports.long_documents_table(found),
        key=job,
        click=lambda number: call(open_document, number),
        page_size=20,
        id="corpus-over",
    )
    return h(".card", h("p", f"{reports.long_documents_sentence(found)}. Choose one to open it in Explore."), rows)


@action
def open_document(page: Page, number: int) -> None:
    job = _long_documents_job(page)
    if job is None or job.result is None or number not in range(len(job.result.longest)):
        return
    found = job.result.longest[number]
    if is_quick_to_read([found.source]):
        text = document_at(found.source, found.index)
    else:
        text = worker.run(document_at, found.source, found.index, time=limits.CORPUS_TIME, memory=limits.CORPUS_MEMORY)
    jobs.open_in_explore(page, f"{found.place} of {found.file}" if found.place else found.file, text)


def export(page: Page, kind: str) -> None:
    make = reports.corpus_csv if kind == "csv" else reports.corpus_json
    jobs.download(page, "corpus", make(jobs.finished(_job(page)), max_length=_max_length(page)))
