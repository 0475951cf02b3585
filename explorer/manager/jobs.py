"""Work that outlasts a keystroke: it runs in a thread, reports progress, and can be cancelled."""

import logging
import threading
import traceback
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from explorer.core import limits
from explorer.core.errors import ExplorerError

T = TypeVar("T")
#: Heavy jobs that run at once. The rest wait, up to limits.HEAVY_JOBS.
RUNNING = 4


def unexpected(error: Exception) -> ExplorerError:
    """Log a bug's place. Its message is left out, as it may quote a user's text."""
    trace = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("explorer").error("%s\n%s", type(error).__name__, trace)
    return ExplorerError(f"That failed with {type(error).__name__}, which is a bug here. The server's log says where.")


class Job(Generic[T]):
    def __init__(self, key: Hashable) -> None:
        self.key = key
        self.result: T | None = None
        self.error: ExplorerError | None = None
        self.message = ""
        self.fraction: float | None = None
        self.cancelled = threading.Event()
        self.finished = threading.Event()

    @property
    def running(self) -> bool:
        return not self.finished.is_set()

    def report(self, step: str, done: float = 0, total: int = 0) -> None:
        """The `progress` to give the work. It raises once the job is cancelled."""
        if self.cancelled.is_set():
            raise ExplorerError("Cancelled.")
        self.message = step
        self.fraction = min(done / total, 1) if total else None


class Jobs:
    def __init__(self) -> None:
        self._running = threading.Semaphore(RUNNING)
        self._admitted = threading.Semaphore(limits.HEAVY_JOBS.value)
        self._held = threading.local()

    @contextmanager
    def slot(self) -> Iterator[None]:
        """Wait for a turn at heavy work. A thread that has one keeps it."""
        if getattr(self._held, "slot", False):
            yield
            return
        if not self._admitted.acquire(blocking=False):
            raise limits.HEAVY_JOBS.error()
        try:
            with self._running:
                self._held.slot = True
                yield
        finally:
            self._held.slot = False
            self._admitted.release()

    def start(self, key: Hashable, work: Callable[[Job[T]], T], *, heavy: bool = True) -> Job[T]:
        job: Job[T] = Job(key)

        def run() -> None:
            try:
                if heavy:
                    job.message = "Waiting for other jobs"
                    with self.slot():
                        job.report("")
                        job.result = work(job)
                else:
                    job.result = work(job)
            except ExplorerError as error:
                job.error = error.with_traceback(None)
            except Exception as error:
                job.error = unexpected(error)
            finally:
                job.finished.set()

        threading.Thread(target=run, daemon=True).start()
        return job
