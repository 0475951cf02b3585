"""Spread batches of work over a child for each core."""

import os
import queue
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from explorer.core import limits
from explorer.core.limits import Limit
from explorer.workers.worker import Worker

T = TypeVar("T")

#: In a child: the function that it applies to each batch.
_function: list[Callable[[Any], Any]] = []


def map_in_children(function: Callable[[Any], T], batches: Iterable[Any], *, time: Limit, memory: Limit) -> Iterator[T]:
    """`function(batch)` for each batch, in order. The function is sent to each child once, and limits are per batch."""
    children = [Worker(background=True) for _ in range(min(os.cpu_count() or 1, limits.WORKERS.value))]
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    prepared: set[Worker] = set()
    for child in children:
        idle.put(child)

    def run(batch: Any) -> T:
        child = idle.get()
        try:
            if child not in prepared:
                child.call(_keep, function, time=time, memory=memory)
                prepared.add(child)
            result: T = child.call(_apply, batch, time=time, memory=memory)
            return result
        finally:
            idle.put(child)

    threads = ThreadPoolExecutor(len(children))
    pending: deque[Future[T]] = deque()
    try:
        for batch in batches:
            pending.append(threads.submit(run, batch))
            if len(pending) > 2 * len(children):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for child in children:
            child.kill()
        # Again once the threads have ended, since one may have been about to start its child.
        threads.shutdown()
        for child in children:
            child.kill()


def _keep(function: Callable[[Any], Any]) -> None:
    _function[:] = [function]


def _apply(batch: Any) -> Any:
    return _function[0](batch)
