"""Downloads that take a while to make. Each is a job with a progress bar, and is saved when it ends."""

import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from explorer.core.errors import ExplorerError
from explorer.core.progress import Progress
from explorer.manager.jobs import Job
from explorer.ui.framework.nodes import Child, progress
from explorer.ui.framework.page import MOST_DOWNLOADS, Page


@dataclass
class Exports:
    #: By the name of its job, the file that each is to become.
    file_names: dict[str, str] = field(default_factory=dict)


def start(page: Page, file_name: str, make: Callable[[Progress], Iterable[bytes]]) -> None:
    """`make` gives the file in pieces. It runs in another thread, so it must not read the page."""

    def work(job: Job[bytes]) -> bytes:
        pieces = []
        for piece in make(job.report):
            if job.cancelled.is_set():
                raise ExplorerError("Cancelled.")
            pieces.append(piece)
        return b"".join(pieces)

    file_names = page.state(Exports).file_names
    if len(file_names) >= MOST_DOWNLOADS:
        raise ExplorerError(f"{MOST_DOWNLOADS} exports are being made. Wait for one to be saved, or cancel it.")
    name = f"export {secrets.token_hex(4)}"
    page.job(name, name, work)
    file_names[name] = file_name


def deliver(page: Page) -> str | None:
    """Hand the finished ones to the browser, and return the error of one that failed."""
    file_names, error = page.state(Exports).file_names, None
    for name, file_name in list(file_names.items()):
        job = page.current_job(name)
        if job and job.running:
            continue
        if job and job.error:
            error = f"{file_name} couldn't be made. {job.error}"
        elif job:
            page.download(file_name, job.result or b"")
        page.drop_job(name)
        del file_names[name]
    return error


def status(page: Page) -> Child:
    """The bar of the oldest that is running."""
    file_names = page.state(Exports).file_names
    for name in file_names:
        if job := page.current_job(name):
            return progress(job, f"Making {' and '.join(file_names.values())}", cancel=name)
    return None
