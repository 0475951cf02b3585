"""Long work in a process of its own, where it can be ended at any moment and holds up no other thread."""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from explorer.core import limits
from explorer.workers.worker import Worker

T = TypeVar("T")
#: Is told how much of some work is done, from 0 to 1. An exception from it cancels the work.
Progress = Callable[[float], None]


@dataclass(frozen=True)
class Apart:
    #: A folder that both processes can reach, and that is deleted afterwards.
    scratch: Path
    _worker: Worker
    _thread: ThreadPoolExecutor

    def run(self, work: Callable[[], T], tick: Callable[[], None]) -> T:
        """`work()` there, and `tick()` here several times a second until it is done."""
        tick()
        job = self._thread.submit(self._worker.call, work, time=limits.CORPUS_TIME, memory=limits.CORPUS_MEMORY)
        try:
            while not wait([job], timeout=0.2).done:
                tick()
        finally:
            # More than once, in case the process hadn't started yet.
            while not job.done():
                self._worker.kill()
                wait([job], timeout=0.05)
        return job.result()

    def follow(self, work: Callable[..., T], progress: Progress) -> T:
        """`work(progress=...)` there, with what it reports passed on here."""
        gauge = self.scratch / "gauge"
        gauge.write_bytes(b"\0")
        return self.run(partial(work, progress=partial(_set, gauge)), lambda: progress(gauge.read_bytes()[0] / 255))


@contextmanager
def apart() -> Iterator[Apart]:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as thread, Worker(background=True) as worker:
        yield Apart(Path(scratch), worker, thread)


def _set(gauge: Path, fraction: float) -> None:
    # One byte, overwritten in place, is never seen half written.
    with gauge.open("r+b") as file:
        file.write(bytes([int(fraction * 255)]))
