"""The Corpus tab: which tokenizer suits the user's files, what languages cost, and training a new vocabulary."""

import json
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from explorer.analysis.corpus import Stats, survey
from explorer.analysis.documents import Corpus
from explorer.analysis.languages import SAMPLE, Languages, languages
from explorer.analysis.train import train
from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.manager.jobs import Job
from explorer.reports import corpus as reports
from explorer.ui.framework.nodes import (
    Child,
    attempt,
    button,
    fold,
    h,
    menu,
    notice,
    progress,
    row,
    segments,
    spacer,
    text_box,
    toggle,
)
from explorer.ui.framework.page import Field, Page, Tab, action
from explorer.ui.tabs.corpus import charts as charts
from explorer.ui.tabs.corpus import inputs as inputs
from explorer.ui.widgets import picker
from explorer.ui.widgets.report import report
from explorer.workers import worker

T = TypeVar("T")
VIEWS = {"measure": "Measure", "languages": "Languages", "train": "Train"}
FIELDS = {
    "corpus_view": Field("measure"),
    "corpus_options_open": Field(False, keep="reload"),
    "corpus_max_length": Field(str(reports.MAX_LENGTH)),
    "corpus_baseline": Field("", keep="reload"),
    "corpus_table_open": Field(False),
    "corpus_vocab_size": Field("8000"),
    **inputs.FIELDS,
}
SAMPLE_READING = inputs.Reading((SAMPLE,), (), "lines", "utf-8")
SAMPLE_NOTE = "This is a small model-translated sample. Add your own text, CSV, JSONL or Parquet files."


@dataclass(frozen=True)
class Trained:
    original: str
    source: str


def render(page: Page) -> Child:
    view = page["corpus_view"] if page["corpus_view"] in VIEWS else "measure"
    field = "parallel_files" if view == "languages" else "corpus_files"
    tokenizers = view != "train" and inputs.tokenizers_row(page)
    try:
        body = attempt(partial({"measure": _measured, "languages": _languages, "train": _training}[view], page))
    except picker.Loading:
        body = h("p.quiet", "Loading the tokenizer…")
    job = page.session.jobs.get(f"corpus {view}")
    # The way out of most errors is one of these options.
    if job and job.error and not job.cancelled.is_set():
        page["corpus_options_open"] = True
    exports = [button(kind.upper(), export, view, kind) for kind in ("csv", "json")]
    return [
        row(
            segments(page, "What to do", "corpus_view", VIEWS),
            spacer(),
            toggle(page, "Options", "corpus_options_open"),
            view != "train" and menu("Export", exports),
            key="views",
        ),
        inputs.files_row(page, field),
        tokenizers,
        page["corpus_options_open"] and h(".card", row(_options(view)), key="options"),
        h(".stack", body, key=view, id="corpus-result"),
    ]


def _options(view: str) -> Child:
    if view == "languages":
        return [text_box("Baseline", "corpus_baseline", placeholder="English"), inputs.encoding_box()]
    return [inputs.reading_options(), view == "measure" and text_box("Length limit", "corpus_max_length")]


def _result(page: Page, view: str, key: Hashable, work: Callable[[Job[T], list[Tokenizer]], T]) -> Job[T]:
    """The view's job, on the chosen tokenizers."""
    current, others = picker.tokenizer(page), inputs.others(page)
    first = {page["tokenizer"]: current}

    def load_and_work(job: Job[T]) -> T:
        chosen = first | {source: picker.load(page, source) for source in others}
        return work(job, list(reports.told_apart(chosen).values()))

    return page.job(f"corpus {view}", (key, current, others), load_and_work)


def _run(job: Job[Any], corpus: Corpus | None, work: Callable[..., T]) -> T:
    """Starting a process takes longer than a small corpus does."""
    if corpus is None or corpus.is_small:
        return work(progress=job.report)
    return worker.run(work, time=limits.CORPUS_TIME, memory=limits.CORPUS_MEMORY, progress=job.report)


def _status(job: Job[Any], view: str) -> Child:
    if job.running:
        return row(progress(job, "Starting"), button("Cancel", cancel, view))
    again = row(button("Start again", restart, view))
    return notice(h("p", str(job.error)), again, tone="quiet" if job.cancelled.is_set() else "error")


@action
def cancel(page: Page, view: str) -> None:
    # The job stays, or the next render would start it anew.
    if job := page.current_job(f"corpus {view}"):
        job.cancelled.set()


@action
def restart(page: Page, view: str) -> None:
    page.session.memos.pop("corpus totals", None)
    page.drop_job(f"corpus {view}")
    if view == "train":
        start_training(page)


def _measuring(page: Page) -> Job[reports.Ranking]:
    reading = inputs.reading(page, "corpus_files") or SAMPLE_READING
    # Kept, so that adding a tokenizer measures only that one.
    known: WeakKeyDictionary[Tokenizer, tuple[Stats, list[str]]] = page.memo(
        "corpus totals", reading, WeakKeyDictionary
    )

    def work(job: Job[reports.Ranking], tokenizers: list[Tokenizer]) -> reports.Ranking:
        if new := [tokenizer for tokenizer in tokenizers if tokenizer not in known]:
            corpus = reading.corpus()
            totals, notes = _run(job, corpus, partial(survey, new, corpus))
            known.update({tokenizer: (stats, notes) for tokenizer, stats in zip(new, totals, strict=True)})
        notes = [SAMPLE_NOTE] if reading is SAMPLE_READING else known[tokenizers[0]][1]
        return reports.Ranking.of(tokenizers, [known[tokenizer][0] for tokenizer in tokenizers], notes)

    return _result(page, "measure", reading, work)


def _max_length(page: Page) -> int:
    return page.whole_number("corpus_max_length", "The length limit") or reports.MAX_LENGTH


def _measured(page: Page) -> Child:
    job, max_length = _measuring(page), _max_length(page)
    if (ranking := job.result) is None:
        return _status(job, "measure")
    ranked = [stats for _, stats in ranking.rows]
    (best, best_stats), current = ranking.rows[0], picker.tokenizer(page)
    winners = [source for source, held in picker.loaded(page).items() if held.engine is best.engine]
    winner = winners[0] if winners and not best_stats.lossy and page["corpus_files"] else ""

    def drawn() -> Child:
        return [
            h(".columns", charts.tokens_chart(ranked), charts.lengths_chart(ranked, max_length), key="charts"),
            report(reports.details_report(ranking, max_length=max_length)),
        ]

    return [
        report(reports.summary_report(ranking)),
        row(
            winner not in ("", page["tokenizer"]) and button(f"Use {best.name}", inputs.use, winner),
            bool(winner) and button(f"Add tokens to {best.name}", adapt, winner),
            any(not batch for batch, _ in page["corpus_files"]) and button("Read the files again", restart, "measure"),
        ),
        page.memo("corpus drawn", (job, max_length), drawn),
        [notice(f"{each.name}: {note}") for each, _ in ranking.rows if each is not current for note in each.info.notes],
    ]


def _comparing_languages(page: Page) -> Job[Languages]:
    reading = inputs.reading(page, "parallel_files")
    baseline = page["corpus_baseline"].strip() or None

    def work(job: Job[Languages], tokenizers: list[Tokenizer]) -> Languages:
        corpus = reading.corpus() if reading else None
        return _run(job, corpus, partial(languages, tokenizers, corpus, baseline=baseline))

    return _result(page, "languages", (reading, baseline), work)


def _languages(page: Page) -> Child:
    job = _comparing_languages(page)
    if (found := job.result) is None:
        return _status(job, "languages")
    own = "Your own parallel files work too: one a language, with one sentence a line."
    return [
        found.is_sample and h("p.quiet", f"{reports.SAMPLE_NOTE} {own}"),
        charts.languages_chart(found),
        fold(page, "As a table", "corpus_table_open", lambda: report(reports.languages_report(found))),
    ]


@action
def export(page: Page, view: str, kind: str) -> None:
    if view == "languages" and (found := _comparing_languages(page).result):
        content = reports.languages_csv(found) if kind == "csv" else reports.languages_json(found)
    elif view == "measure" and (ranking := _measuring(page).result):
        content = (reports.corpus_csv if kind == "csv" else reports.corpus_json)(ranking, max_length=_max_length(page))
    else:
        raise ExplorerError("There is no result to export yet. Wait for it, or start again.")
    name = "languages" if view == "languages" else "corpus"
    if isinstance(content, str):
        # Without the mark, Excel reads a CSV file in a local encoding.
        page.download(f"{name}.csv", "\ufeff" + content)
    else:
        page.download(f"{name}.json", json.dumps(content, ensure_ascii=False))


def _training(page: Page) -> Child:
    job, ready = page.current_job("corpus train"), bool(page["corpus_files"])
    starter = button("Start training", start_training, look="primary", disabled=not ready or bool(job and job.running))
    explanation = (
        f"A new vocabulary for your files, with the pipeline and special tokens of {picker.tokenizer(page).name}."
    )
    blocks: list[Child] = [
        h("p.quiet", explanation, not ready and " Add files first."),
        row(text_box("Vocabulary size", "corpus_vocab_size"), starter),
    ]
    if job is None or not isinstance(trained := job.result, Trained):
        return [blocks, job is not None and _status(job, "train")]
    next_steps = row(
        button("Compare with the original", compare, look="primary"),
        button("Compare on a text", compare_on_text),
        button("Use it", inputs.use, trained.source),
        button("Save…", adapt, trained.source),
    )
    return [blocks, h(".card", report(reports.trained_report(picker.load(page, trained.source))), next_steps)]


@action
def start_training(page: Page) -> None:
    original, source, reading = picker.tokenizer(page), page["tokenizer"], inputs.reading(page, "corpus_files")
    size = page.whole_number("corpus_vocab_size", "The vocabulary size")
    if reading is None or size is None:
        raise ExplorerError("Training needs files and a vocabulary size. Give both.")

    def work(job: Job[Trained]) -> Trained:
        return Trained(source, picker.keep(page, train(original, reading.corpus(), size, progress=job.report)))

    page.job("corpus train", object(), work)


@action
def compare(page: Page) -> None:
    if (job := page.current_job("corpus train")) and job.result:
        inputs.include(page, job.result.original)
        inputs.include(page, job.result.source)
        page["corpus_view"] = "measure"


@action
def compare_on_text(page: Page) -> None:
    if (job := page.current_job("corpus train")) and job.result:
        page["tokenizer"], page["compare_b"], page["compare_question"] = job.result.original, job.result.source, "text"
        page.open_tab("compare")


@action
def adapt(page: Page, source: str) -> None:
    inputs.use(page, source)
    page["adapt_open"] = True
    page.open_tab("vocabulary")


TAB = Tab("corpus", "Corpus", render, FIELDS)
