"""Run a function in a child process, bounded in time and memory.

For work that outside data can make endless, such as a chat template, and for long work that would hold up other
threads. `call` uses a shared child, `run` one of its own, and a `Worker` keeps its child for many calls.

The function must be defined at the top level of an importable module, and its arguments and result must pickle. The
child imports only that module, so one that needs no NumPy starts quickly. What it caches stays for later calls.
"""

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any, Self, TypeVar

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.limits import MB, Limit
from explorer.core.progress import Progress

T = TypeVar("T")
Process = subprocess.Popen[bytes]

POLL_SECONDS = 0.02
#: A shared child that grew past this is ended, so that the next caller's memory limit is its own.
RETIRE_BYTES = 300 * MB


class _Exchange:
    """One request and its replies. A thread does the talking, which leaves the caller free to watch the limits."""

    def __init__(self, process: Process, request: object, time: Limit, memory: Limit) -> None:
        self.time, self.memory = time, memory
        self.deadline = monotonic() + time.value
        self.report: tuple[str, int, int] | None = None
        #: "returned" or "raised" with the value, or "lost" if the child ended first.
        self.outcome: tuple[str, Any] = ("lost", None)
        self.ended = threading.Event()
        threading.Thread(target=self._talk, args=(process, request), daemon=True).start()

    def _talk(self, process: Process, request: object) -> None:
        assert process.stdin and process.stdout
        try:
            pickle.dump(request, process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            kind, value = pickle.load(process.stdout)
            while kind == "progress":
                self.report = value
                kind, value = pickle.load(process.stdout)
            self.outcome = kind, value
        except (EOFError, OSError, pickle.UnpicklingError):
            pass
        except Exception as error:
            self.outcome = "lost", error
        finally:
            self.ended.set()


class Worker:
    """One child, started on first use, for a job that keeps state between calls or may be cancelled.

    After a limit is passed or the work is cancelled, that state is gone and the next call starts a new child. One
    that is in the `background` gets only the processor time that others leave.
    """

    def __init__(self, *, background: bool = False) -> None:
        self._background = background
        self.peak_bytes = 0
        self._process: Process | None = None
        self._exchange: _Exchange | None = None
        self._pid = 0
        self._imported: set[str] = set()
        self._report = ("Starting", 0, 0)
        self._cancelled = False
        self._turn = threading.Lock()
        _workers.add(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def call(
        self,
        function: Callable[..., T],
        *args: Any,
        time: Limit,
        memory: Limit,
        progress: Progress | None = None,
        imports: Sequence[str] = (),
    ) -> T:
        """`function(*args)`, or with a `progress`, `function(*args, progress=...)`. Its exceptions are raised here.

        `progress` gets the latest report on the calling thread, again and again even while the child is silent. An
        exception from it ends the child. Starting the child and importing the function's module and the modules
        named in `imports` don't count against `time`.
        """
        job = _pickled(function), _pickled(args), progress is not None
        with self._taking_turn():
            self._prepare([_module_of(function), *imports], time, memory, progress)
            self._send(("call", *job, time.value, memory.value), time, memory)
            result: T = self._receive(progress)
            return result

    def kill(self) -> None:
        """End the child, from any thread. A call in progress raises an ExplorerError."""
        self._cancelled = True
        if process := self._process:
            process.kill()
        if self._turn.acquire(blocking=False):
            self._discard()
            self._turn.release()

    @contextlib.contextmanager
    def _taking_turn(self) -> Iterator[None]:
        with self._turn:
            if self._process and (self._cancelled or self._process.poll() is not None):
                self._discard()
            self._cancelled = False
            try:
                yield
            finally:
                # A child that was left in the middle of a request can't take another.
                if self._exchange is not None or self._cancelled:
                    self._discard()

    def _prepare(self, modules: list[str], time: Limit, memory: Limit, progress: Progress | None) -> None:
        if self._process is None:
            self._process = _start(background=self._background)
            self._pid = self._process.pid
        if not self._imported.issuperset(modules):
            patience = max(limits.WORKER_WAIT, time, key=lambda limit: limit.value)
            self._send(("import", modules), patience, memory)
            # On Windows, a virtual environment's python.exe only starts the real one, which has another id.
            self._pid = self._receive(progress)
            self._imported.update(modules)

    def _send(self, request: object, time: Limit, memory: Limit) -> None:
        assert self._process
        self._exchange = _Exchange(self._process, request, time, memory)

    def _receive(self, progress: Progress | None) -> Any:
        exchange = self._exchange
        assert exchange and self._process
        ended = False
        while not ended:
            ended = exchange.ended.wait(POLL_SECONDS)
            if self._cancelled:
                raise ExplorerError("The work was cancelled.")
            if progress:
                self._report = exchange.report or self._report
                progress(*self._report)
            if not exchange.ended.is_set():
                self._check_limits(exchange)
        kind, value = exchange.outcome
        if isinstance(value, MemoryError):
            raise exchange.memory.error()
        if kind == "lost":
            # The child ends itself if it overruns while nobody is watching.
            if monotonic() > exchange.deadline:
                raise exchange.time.error()
            raise value or ExplorerError(
                "The worker process ended unexpectedly, perhaps for lack of memory. Try again, or with a smaller input."
            )
        self._exchange = None
        if kind == "raised":
            raise value
        return value

    def _check_limits(self, exchange: _Exchange) -> None:
        if monotonic() > exchange.deadline:
            raise exchange.time.error()
        used = _resident_bytes(self._pid)
        self.peak_bytes = max(self.peak_bytes, used)
        exchange.memory.check(used)

    def _discard(self) -> None:
        process, exchange = self._process, self._exchange
        self._forget_child()
        if process:
            process.kill()
            if exchange:
                exchange.ended.wait()
            # Leaving the block closes the pipes and waits. A half-written request can't be flushed.
            with contextlib.suppress(OSError), process:
                pass

    def _forget_child(self) -> None:
        self._process, self._exchange, self._imported, self.peak_bytes = None, None, set(), 0


def run(function: Callable[..., T], *args: Any, time: Limit, memory: Limit, progress: Progress | None = None) -> T:
    """`Worker.call` in a background child of its own, for long work."""
    with Worker(background=True) as worker:
        return worker.call(function, *args, time=time, memory=memory, progress=progress)


def call(function: Callable[..., T], *args: Any, time: Limit, memory: Limit, imports: Sequence[str] = ()) -> T:
    """`Worker.call` in one of the shared children, for short work. It waits for one if all are busy."""
    pool = _pool
    if not pool.places.acquire(timeout=limits.WORKER_WAIT.value):
        raise limits.WORKER_WAIT.error()
    try:
        worker = pool.idle.pop()
    except IndexError:
        worker = Worker()
    try:
        return worker.call(function, *args, time=time, memory=memory, imports=imports)
    finally:
        if worker.peak_bytes > RETIRE_BYTES:
            worker.kill()
        pool.idle.append(worker)
        pool.places.release()


def _pickled(value: object) -> bytes:
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def _module_of(function: Callable[..., Any]) -> str:
    if isinstance(function, partial):
        return _module_of(function.func)
    return getattr(function, "__module__", None) or "builtins"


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
            process, worker._turn = worker._process, threading.Lock()
            worker._forget_child()
            for pipe in (process.stdin, process.stdout) if process else ():
                if pipe and not pipe.closed:
                    os.dup2(nowhere.fileno(), pipe.fileno(), inheritable=False)


_pool = _Pool()
_workers: weakref.WeakSet[Worker] = weakref.WeakSet()
atexit.register(_kill_all)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_all)
