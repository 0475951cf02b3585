"""Keep a visitor's tokenizer from stalling the server: one with unfamiliar rules runs in a process of its own."""

import threading
import weakref
from dataclasses import replace
from functools import partial
from typing import Any, cast

from explorer.core import limits
from explorer.core.backend.driver import driver
from explorer.core.backend.pipeline import PipelineEngine
from explorer.core.backend.steps import (
    Step,
    regex_of,
)
from explorer.core.engine import Engine
from explorer.core.tokenizer import Tokenizer
from explorer.formats.tiktoken import split_patterns
from explorer.workers.worker import Worker

#: These run in linear time. Any other regular expression may backtrack without end.
FAMILIAR = {*split_patterns.COMPLETE, " {2,}", r"\s+"}
#: With more steps, or longer replacements, a short text could be made to grow enormously.
MOST_STEPS, LONGEST_REPLACEMENT = 8, 1

#: The methods of an Engine that run its patterns, and those that make another engine.
READS_TEXT = {"encode", "encode_batch", "encode_plain", "decode", "stream", "own_offsets"}
DERIVES = {"with_added_tokens", "with_prefix_space"}

_calls = threading.Semaphore(limits.PATTERN_CALLS.value)
_in_child: list[Engine] = []


def isolated(tokenizer: Tokenizer) -> Tokenizer:
    return tokenizer if _is_familiar(tokenizer.engine) else replace(tokenizer, engine=_isolate(tokenizer.engine))


def has_familiar_rules(engine: Engine) -> bool:
    """Whether all of its patterns are known ones. An engine that was isolated has others."""
    return not isinstance(engine, IsolatedEngine) and _is_familiar(engine)


def _is_familiar(engine: Engine) -> bool:
    # The other engines take no patterns from their files.
    if not isinstance(engine, PipelineEngine):
        return True
    stages, decoding = engine.stages(), list(engine.spec().decoder)
    return max(len(stages), len(decoding)) <= MOST_STEPS and all(map(_is_familiar_step, stages + decoding))


def _is_familiar_step(step: Step) -> bool:
    pattern = regex_of(step)
    written = step.get("prepend", "") if step["type"] == "Prepend" else step.get("content", "")
    return (pattern is None or pattern in FAMILIAR) and len(written) <= LONGEST_REPLACEMENT


class _NotLoaded(Exception):
    pass


def _load(engine: Engine) -> None:
    driver().use_one_thread()
    # Compiles it, within this call's time and not the first text's.
    engine.encode("")
    _in_child[:] = [engine]


def _run(method: str, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if not _in_child:
        raise _NotLoaded
    return getattr(_in_child[0], method)(*args, **options)


def _isolate(engine: Engine) -> Engine:
    return cast(Engine, IsolatedEngine(engine))


class IsolatedEngine:
    """Stands in for an engine. Whatever reads a text runs in a child of low priority, killed if it overruns."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._worker = Worker(background=True)
        self._turn = threading.Lock()
        weakref.finalize(self, self._worker.kill)

    def __reduce__(self) -> tuple[Any, ...]:
        return IsolatedEngine, (self._engine,)

    def __getattr__(self, name: str) -> Any:
        if name in READS_TEXT:
            return partial(self._call, name)
        member = getattr(self._engine, name)
        if name in DERIVES:
            return lambda *args: _isolate(member(*args))
        return member

    def _call(self, method: str, *args: Any, **options: Any) -> Any:
        if not _calls.acquire(blocking=False):
            raise limits.PATTERN_CALLS.error()
        call = partial(self._worker.call, time=limits.PATTERN_TIME, memory=limits.PATTERN_MEMORY)
        try:
            with self._turn:
                try:
                    return call(_run, method, args, options)
                except _NotLoaded:
                    call(_load, self._engine)
                    return call(_run, method, args, options)
        finally:
            _calls.release()
