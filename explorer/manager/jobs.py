"""Work that outlasts a keystroke: it runs in a thread, reports progress, and can be cancelled."""

import logging
import threading
import traceback
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Generic, TypeVar

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.progress import Progress, no_progress

T = TypeVar("T")
#: How many run at once in each queue. The rest wait, up to limits.HEAVY_JOBS.
RUNNING = 4
WAIT_POLL_SECONDS = 0.1


def unexpected(error: Exception) -> ExplorerError:
    """Log a bug's place. Its message is left out, as it may quote a user's text."""
    trace = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("explorer").error("%s\n%s", type(error).__name__, trace)
    return ExplorerError(f"That failed with {type(error).__name__}, which is a bug here. The server's log says where.")


class Queue:
    """Turns at one kind of heavy work."""

    def __init__(self) -> None:
        self._running = threading.Semaphore(RUNNING)
        self._admitted = threading.Semaphore(limits.HEAVY_JOBS.value)
        self._holders: set[int] = set()

    @property
    def is_full(self) -> bool:
        return len(self._holders) >= RUNNING

    @contextmanager
    def turn(self, progress: Progress = no_progress) -> Iterator[None]:
        """Wait for a turn. A thread that has one keeps it. An exception from `progress` ends the wait."""
        thread = threading.get_ident()
        if thread in self._holders:
            yield
            return
        if not self._admitted.acquire(blocking=False):
            raise limits.HEAVY_JOBS.error()
        with ExitStack() as leaving:
            leaving.callback(self._admitted.release)
            while not self._running.acquire(timeout=WAIT_POLL_SECONDS):
                progress("Waiting for other jobs", 0, 0)
            leaving.callback(self._running.release)
            self._holders.add(thread)
            leaving.callback(self._holders.discard, thread)
            progress("", 0, 0)
            yield


class Job(Generic[T]):
    def __init__(self, key: Hashable, long_queue: Queue) -> None:
        self.key = key
        self.result: T | None = None
        self.error: ExplorerError | None = None
        self.message = ""
        self.fraction: float | None = None
        self.cancelled = threading.Event()
        self.finished = threading.Event()
        self.is_long = False
        self._long_queue = long_queue
        self._turn = ExitStack()

    @property
    def running(self) -> bool:
        return not self.finished.is_set()

    def report(self, step: str, done: int = 0, total: int = 0) -> None:
        """The `progress` to give the work. It raises once the job is cancelled."""
        if self.cancelled.is_set():
            raise ExplorerError("Cancelled.")
        self.message = step
        self.fraction = min(done / total, 1) if total else None

    def take_long_turn(self) -> None:
        """Call this from work that may take minutes, so that it waits among its like and holds up nothing shorter."""
        self.is_long = True
        self._turn.close()
        self._turn.enter_context(self._long_queue.turn(self.report))

    def run(self, work: Callable[["Job[T]"], T], queue: Queue | None) -> None:
        try:
            with self._turn:
                if queue:
                    self._turn.enter_context(queue.turn(self.report))
                self.result = work(self)
        except ExplorerError as error:
            self.error = error.with_traceback(None)
        except Exception as error:
            self.error = unexpected(error)
        finally:
            self.finished.set()


class Jobs:
    """Three queues, so that an hour's corpus holds up neither a load nor an export."""

    def __init__(self) -> None:
        self.loads, self._short, self.long = Queue(), Queue(), Queue()

    def slot(self) -> AbstractContextManager[None]:
        """Wait for a turn at heavy work that takes seconds."""
        return self._short.turn()

    def start(self, key: Hashable, work: Callable[[Job[T]], T], *, heavy: bool = True) -> Job[T]:
        job: Job[T] = Job(key, self.long)
        threading.Thread(target=job.run, args=(work, self._short if heavy else None), daemon=True).start()
        return job
