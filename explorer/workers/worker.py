"""Run a function in a child process, bounded in time and memory.

For work that outside data can make endless: a chat template, a regular expression. The function must be defined
at the top level of an importable module, and its arguments and result must pickle. The child imports only that
module, so one that needs no NumPy starts quickly. What the module caches stays for that child's later calls.
"""

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Any, Self, TypeVar

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.limits import MB, Limit

T = TypeVar("T")
Process = subprocess.Popen[bytes]

POLL_SECONDS = 0.02
#: A shared child that grew past this is ended, so that the next caller's memory limit is its own.
RETIRE_BYTES = 300 * MB


class Worker:
    """One child, started on first use, for a job that keeps state between calls or may be cancelled.

    After a limit is passed or `kill` is called, that state is gone and the next call starts a new child. One that
    is in the `background` gets only the processor time that others leave.
    """

    def __init__(self, *, background: bool = False) -> None:
        self._background = background
        self.peak_bytes = 0
        self._process: Process | None = None
        self._verdict: ExplorerError | None = None
        self._turn = threading.Lock()
        _workers.add(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def call(self, function: Callable[..., T], *args: Any, time: Limit, memory: Limit) -> T:
        """`function(*args)`. Its exceptions are raised here. Starting the child doesn't count against `time`."""
        job = pickle.dumps((function, args), pickle.HIGHEST_PROTOCOL)
        with self._turn:
            self._verdict = None
            if self._process and self._process.poll() is not None:
                self._discard()
            process = self._process = self._process or _start(background=self._background)
            try:
                pid = self._exchange(process, function.__module__, process.pid, limits.WORKER_WAIT, None)
                failed, result = self._exchange(process, (job, time.value, memory.value), pid, time, memory)
            except BaseException as error:
                self._discard()
                if isinstance(error, EOFError | OSError | pickle.UnpicklingError):
                    raise self._verdict or ExplorerError(
                        f"The worker process ended unexpectedly (status {process.returncode}), perhaps for lack of "
                        "memory. Try again, or with a smaller input."
                    ) from None
                raise
            if self._verdict or isinstance(result, MemoryError):
                self._discard()
                raise self._verdict or memory.error()
        if failed:
            raise result
        return result  # type: ignore[no-any-return]

    def kill(self) -> None:
        """End the child, from any thread. A call in progress raises an ExplorerError."""
        self._verdict = ExplorerError("The work was cancelled.")
        if process := self._process:
            process.kill()
        if self._turn.acquire(blocking=False):
            self._discard()
            self._turn.release()

    def _exchange(self, process: Process, message: object, pid: int, time: Limit, memory: Limit | None) -> Any:
        assert process.stdin and process.stdout
        answered = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(process, pid, answered, time, memory), daemon=True)
        watcher.start()
        try:
            pickle.dump(message, process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            return pickle.load(process.stdout)
        finally:
            answered.set()
            watcher.join()

    def _watch(self, process: Process, pid: int, answered: threading.Event, time: Limit, memory: Limit | None) -> None:
        deadline = monotonic() + time.value
        while not answered.wait(POLL_SECONDS):
            if monotonic() > deadline:
                self._verdict = time.error()
            elif memory:
                used = _resident_bytes(pid)
                self.peak_bytes = max(self.peak_bytes, used)
                if used > memory.value:
                    self._verdict = memory.error()
            if self._verdict:
                process.kill()
                return

    def _discard(self) -> None:
        process, self._process, self.peak_bytes = self._process, None, 0
        if process:
            process.kill()
            # Leaving the block closes the pipes and waits. A half-written request can't be flushed.
            with contextlib.suppress(OSError), process:
                pass


def call(function: Callable[..., T], *args: Any, time: Limit, memory: Limit) -> T:
    """`function(*args)` in one of the shared children, waiting for one if all are busy."""
    pool = _pool
    if not pool.places.acquire(timeout=limits.WORKER_WAIT.value):
        raise limits.WORKER_WAIT.error()
    try:
        worker = pool.idle.pop()
    except IndexError:
        worker = Worker()
    try:
        return worker.call(function, *args, time=time, memory=memory)
    finally:
        if worker.peak_bytes > RETIRE_BYTES:
            worker.kill()
        pool.idle.append(worker)
        pool.places.release()


class _Pool:
    def __init__(self) -> None:
        self.places = threading.Semaphore(limits.WORKERS.value)
        self.idle: list[Worker] = []


def _start(*, background: bool) -> Process:
    # Not multiprocessing: it would run the user's script again in the child, and can't find a notebook's.
    command = [sys.executable, "-P", str(Path(__file__).with_name("worker_child.py")), *map(str, sys.path)]
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            # Ctrl-C is for the parent to handle.
            process_group=0,
        )
    except OSError as error:
        raise ExplorerError(f"A worker process can't be started: {error.strerror}. Try again shortly.") from None
    if background and hasattr(os, "setpriority"):
        os.setpriority(os.PRIO_PROCESS, process.pid, 19)
    return process


def _resident_bytes(pid: int) -> int:
    # Imported here because most calls end before the first look.
    import psutil

    try:
        return int(psutil.Process(pid).memory_info().rss)
    except psutil.Error:
        return 0


def _kill_all() -> None:
    for worker in list(_workers):
        worker.kill()


def _disown_all() -> None:
    """A forked copy of this process must neither talk to its parent's children nor keep their pipes open."""
    global _pool
    _pool = _Pool()
    with Path(os.devnull).open("r+b") as nowhere:
        for worker in list(_workers):
            process, worker._process, worker._turn = worker._process, None, threading.Lock()
            for pipe in (process.stdin, process.stdout) if process else ():
                if pipe and not pipe.closed:
                    os.dup2(nowhere.fileno(), pipe.fileno(), inheritable=False)


_pool = _Pool()
_workers: weakref.WeakSet[Worker] = weakref.WeakSet()
atexit.register(_kill_all)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_all)
