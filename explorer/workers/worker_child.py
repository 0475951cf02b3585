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
from typing import IO, Any


def main() -> None:
    sys.path[:] = sys.argv[1:]
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # A function that prints or reads must not touch the conversation with the parent.
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    while True:
        # If this fails, so does unpickling the job, which is reported.
        with contextlib.suppress(Exception):
            _import_lightly(inbox.get())
        pickle.dump(os.getpid(), replies)
        replies.flush()
        replies.write(_run(*inbox.get()))
        replies.flush()


def _listen(requests: IO[bytes], inbox: queue.SimpleQueue[Any]) -> None:
    """The pipe closes when the parent ends, however it ends."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)


def _run(job: bytes, seconds: int, memory_bytes: int) -> bytes:
    # The parent enforces both limits. These two hold if it has died or stalled, even while C code has the GIL.
    faulthandler.dump_traceback_later(seconds + 2, exit=True)
    if sys.platform == "linux":
        import resource

        # This counts reserved memory too, such as the stacks of a library's threads.
        ceiling, hard = 2 * memory_bytes + 2**30, resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (ceiling if hard < 0 else min(ceiling, hard), hard))
    try:
        function, args = pickle.loads(job)
        return pickle.dumps((False, function(*args)), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        return pickle.dumps((True, _portable(error)))
    finally:
        faulthandler.cancel_dump_traceback_later()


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
