"""The program that a worker runs. It imports nothing of this package until a call needs it."""

import contextlib
import faulthandler
import importlib
import importlib.util
import os
import pickle
import queue
import sys
import threading
import time
from typing import IO, Any

#: A step's reports that come closer together than this are not sent.
REPORT_SECONDS = 0.05


class Child:
    def __init__(self, replies: IO[bytes]) -> None:
        self._replies = replies
        self._writing = threading.Lock()
        self._step, self._reported_at = "", 0.0

    def import_modules(self, names: list[str]) -> None:
        for name in names:
            # If this fails, so does the call that needs the module, which is reported.
            with contextlib.suppress(Exception):
                _import_lightly(name)
        self._reply(pickle.dumps(("returned", os.getpid())))

    def call(self, function: bytes, args: bytes, reports: bool, seconds: int, memory_bytes: int) -> None:
        _limit_self(seconds, memory_bytes)
        try:
            options = {"progress": self._report} if reports else {}
            result = pickle.loads(function)(*pickle.loads(args), **options)
            reply = pickle.dumps(("returned", result), pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            reply = pickle.dumps(("raised", _portable(error)))
        finally:
            faulthandler.cancel_dump_traceback_later()
        self._reply(reply)

    def _report(self, step: str, done: int, total: int) -> None:
        now = time.monotonic()
        if step != self._step or 0 < total <= done or now - self._reported_at >= REPORT_SECONDS:
            self._step, self._reported_at = step, now
            self._reply(pickle.dumps(("progress", (step, done, total))))

    def _reply(self, message: bytes) -> None:
        with self._writing:
            self._replies.write(message)
            self._replies.flush()


def main() -> None:
    sys.path[:] = sys.argv[1:]
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # A function that prints or reads must not touch the conversation with the parent.
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    child = Child(replies)
    handlers: dict[str, Any] = {"import": child.import_modules, "call": child.call}
    while True:
        kind, *arguments = inbox.get()
        handlers[kind](*arguments)


def _listen(requests: IO[bytes], inbox: queue.SimpleQueue[Any]) -> None:
    """The pipe closes when the parent ends, however it ends."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)


def _limit_self(seconds: int, memory_bytes: int) -> None:
    """The parent enforces both limits. These two hold if it has died or stalled, even while C code has the GIL."""
    faulthandler.dump_traceback_later(seconds + 2, exit=True)
    if sys.platform == "linux":
        import resource

        # This counts reserved memory too, such as the stacks of a library's threads.
        ceiling, hard = 2 * memory_bytes + 2**30, resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (ceiling if hard < 0 else min(ceiling, hard), hard))


def _portable(error: Exception) -> Exception:
    import traceback

    trace = "".join(traceback.format_exception(error))
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(trace)
    if type(error).__name__ != "ExplorerError":
        copy.add_note(f"In the worker process:\n{trace}")
    return copy


def _import_lightly(name: str) -> None:
    """Import a module, but run the `__init__` of each package of ours above it only when that is first used."""
    parents = name.split(".")[:-1] if name.startswith("explorer.") else []
    for package in ["explorer", *(".".join(parents[:depth]) for depth in range(2, len(parents) + 1))]:
        if package not in sys.modules:
            _defer(package)
    importlib.import_module(name)


def _defer(name: str) -> None:
    spec = importlib.util.find_spec(name)
    assert spec and spec.loader
    loader, package = spec.loader, importlib.util.module_from_spec(spec)

    def first_use(attribute: str) -> Any:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = first_use
    sys.modules[name] = package
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, package)


if __name__ == "__main__":
    main()
