"""Train: a new vocabulary from the user's files."""

from dataclasses import dataclass

from explorer.analysis.train import train
from explorer.core.errors import ExplorerError
from explorer.manager.jobs import Job
from explorer.reports.corpus import trained_report
from explorer.ui.framework.nodes import Child, button, h, row, text_box
from explorer.ui.framework.page import Field, Page, action
from explorer.ui.tabs.corpus import file_settings, inputs, jobs
from explorer.ui.widgets import picker, undo
from explorer.ui.widgets.report import report

FIELDS = {"corpus_vocab_size": Field("8000")}


@dataclass(frozen=True)
class Trained:
    """Two sources."""

    original: str
    source: str


def render(page: Page) -> Child:
    job, has_files = page.current_job("corpus train"), bool(inputs.entries(page, "corpus_files"))
    is_running = job is not None and job.running
    explanation = (
        f"A new vocabulary for your files, with the pipeline and special tokens of {picker.tokenizer(page).name}."
    )
    starter = button("Start training", start, look="primary", disabled=is_running or not has_files)
    blocks: list[Child] = [
        h("p.quiet", explanation, not has_files and " Add files first."),
        row(text_box("Vocabulary size", "corpus_vocab_size"), starter),
    ]
    if job is None:
        return blocks
    if not isinstance(job.result, Trained):
        return [blocks, jobs.status(page, job, "train", again=start)]
    # The user may have deleted it since.
    trained = picker.loaded(page).get(job.result.source)
    if trained is None:
        return blocks
    next_steps = row(
        button("Compare with the original", compare, look="primary"),
        button("Compare on a text", compare_on_text),
        button("Use it", inputs.use, job.result.source),
        button("Save…", inputs.adapt, job.result.source),
    )
    return [blocks, h(".card", report(trained_report(trained)), next_steps)]


@action
def start(page: Page) -> None:
    original, source = picker.tokenizer(page), page["tokenizer"]
    selection = file_settings.selection(page, "corpus_files")
    size = page.whole_number("corpus_vocab_size", "The vocabulary size")
    if selection is None or size is None:
        raise ExplorerError("Training needs files and a vocabulary size. Give both.")

    def work(job: Job[Trained]) -> Trained:
        job.take_long_turn()
        return Trained(source, picker.keep(page, train(original, selection.corpus(), size, progress=job.report)))

    page.job("corpus train", object(), work)


@action
def compare(page: Page) -> None:
    """Just these two, so that the verdict is about them."""
    if (job := page.current_job("corpus train")) and job.result:
        chosen = {"tokenizer": job.result.original, "corpus_tokenizers": [job.result.source]}
        undo.change(page, "Comparing just these two.", chosen)
        page["corpus_view"] = "measure"


@action
def compare_on_text(page: Page) -> None:
    if (job := page.current_job("corpus train")) and job.result:
        page["tokenizer"], page["compare_b"], page["compare_question"] = job.result.original, job.result.source, "text"
        page.open_tab("compare")
