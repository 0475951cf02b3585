"""Languages: what the same sentences cost in each."""

from functools import partial

from explorer.analysis.languages import Languages, languages
from explorer.core.tokenizer import Tokenizer
from explorer.manager.jobs import Job
from explorer.reports import corpus as reports
from explorer.ui.framework.nodes import Child, fold, h, row, text_box
from explorer.ui.framework.page import Field, Page
from explorer.ui.tabs.corpus import charts, file_settings, jobs
from explorer.ui.widgets.report import report

FIELDS = {"corpus_baseline": Field("", keep="reload"), "corpus_table_open": Field(False)}
OWN_FILES = "Your own parallel files work too: one a language, with one sentence a line or a record."


def _job(page: Page) -> Job[Languages]:
    selection = file_settings.selection(page, "parallel_files")
    baseline = page["corpus_baseline"].strip() or None

    def work(job: Job[Languages], tokenizers: list[Tokenizer]) -> Languages:
        corpus = selection.corpus() if selection else None
        compare = partial(languages, tokenizers, corpus, baseline=baseline)
        return jobs.run(job, compare, tokenizers, is_small=corpus is None or corpus.is_small)

    return jobs.on_tokenizers(page, "languages", (selection, baseline), work)


def options(page: Page) -> Child:
    return text_box("Baseline", "corpus_baseline", placeholder="English")


def render(page: Page) -> Child:
    job = _job(page)
    if (found := job.result) is None:
        return jobs.status(page, job, "languages", field="parallel_files")
    return [
        found.is_sample and h("p.quiet", f"{reports.SAMPLE_NOTE} {OWN_FILES}"),
        charts.languages_chart(found),
        fold(page, "As a table", "corpus_table_open", lambda: report(reports.languages_report(found))),
        not found.is_sample and file_settings.readings_fold(page, "parallel_files", found.readings),
        row(jobs.read_again_button(page, "languages", "parallel_files")),
    ]


def export(page: Page, kind: str) -> None:
    make = reports.languages_csv if kind == "csv" else reports.languages_json
    jobs.download(page, "languages", make(jobs.finished(_job(page))))
