"""The Corpus tab's background work: one job for each view, with its progress, its error and its buttons."""

import json
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from explorer.analysis.documents.streams import UnreadableFile
from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.manager.jobs import Job
from explorer.reports.corpus import told_apart
from explorer.ui.framework.nodes import Child, button, h, notice, progress, row
from explorer.ui.framework.page import Action, Page, action
from explorer.ui.tabs.corpus import file_settings, inputs
from explorer.ui.widgets import picker, undo
from explorer.workers import worker

T = TypeVar("T")


def on_tokenizers(page: Page, view: str, key: Hashable, work: Callable[[Job[T], list[Tokenizer]], T]) -> Job[T]:
    """A view's job, on all the chosen tokenizers."""
    current, others = picker.tokenizer(page), inputs.others(page)
    first = {picker.label(page.session, page["tokenizer"]): current}

    def load_and_work(job: Job[T]) -> T:
        chosen = first | {picker.label(page.session, source): picker.load(page, source) for source in others}
        return work(job, list(told_apart(chosen).values()))

    return page.job(f"corpus {view}", (key, current, others), load_and_work)


def run(job: Job[Any], work: Callable[..., T], tokenizers: list[Tokenizer], *, is_small: bool) -> T:
    """`work(progress=...)` in a process of its own, unless starting one would take longer than the work."""
    if is_small and not any(tokenizer.engine.is_slow for tokenizer in tokenizers):
        return work(progress=job.report)
    job.take_long_turn()
    return worker.run(work, time=limits.CORPUS_TIME, memory=limits.CORPUS_MEMORY, progress=job.report)


def status(page: Page, job: Job[Any], view: str, *, field: str = "corpus_files", again: Action | None = None) -> Child:
    """What to show while a job has no result. A file that needs a setting comes with the controls for it."""
    if job.running:
        return row(progress(job, "Starting"), button("Cancel", cancel, view))
    start_again = button("Start again", again) if again else button("Start again", restart, view)
    if job.cancelled.is_set():
        return notice(h("p", "Cancelled."), row(start_again))
    controls = None
    if isinstance(job.error, UnreadableFile) and job.error.path:
        controls = file_settings.controls(page, field, job.error.path, job.error.columns)
    return notice(
        h("p", str(job.error)), controls, row(start_again, file_settings.reset_button(page, field)), tone="error"
    )


def read_again_button(page: Page, view: str, field: str = "corpus_files") -> Child:
    """Files on the server's disk can change. Uploads can't."""
    if any(not entry.batch for entry in inputs.entries(page, field)):
        return button("Read the files again", restart, view)
    return None


@action
def cancel(page: Page, view: str) -> None:
    # The job stays, or the next render would start it anew.
    if job := page.current_job(f"corpus {view}"):
        job.cancelled.set()


@action
def restart(page: Page, view: str) -> None:
    page.drop_job(f"corpus {view}")


def download(page: Page, name: str, content: str | dict[str, Any]) -> None:
    """Save CSV text, or a dict as JSON."""
    if isinstance(content, str):
        # Without the mark, Excel reads a CSV file in a local encoding.
        page.download(f"{name}.csv", ("\ufeff" + content).encode(errors="backslashreplace"))
    else:
        page.download(f"{name}.json", json.dumps(content, ensure_ascii=False).encode(errors="backslashreplace"))


def finished(job: Job[T]) -> T:
    if job.result is None:
        raise ExplorerError("There is no result yet. Wait for it, or start again.")
    return job.result


def open_in_explore(page: Page, name: str, text: str) -> None:
    undo.change(page, f"Opened {name}.", {"text": text})
    page["caret"], page["window"] = [], 0
    page.open_tab("explore")
