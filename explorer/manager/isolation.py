"""Keep a visitor's tokenizer from stalling the server: one with unfamiliar rules runs in a process of its own."""

import threading
import weakref
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import tokenizers
from tokenizers import AddedToken

from explorer.core import limits
from explorer.core.backend.pipeline import PipelineEngine, steps
from explorer.core.engine import Engine, Stream
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints, Vocabulary
from explorer.formats.tiktoken import split_patterns
from explorer.workers.worker import Worker

#: These run in linear time. Any other regular expression may backtrack without end.
FAMILIAR = {*split_patterns.COMPLETE, " {2,}", r"\s+"}
#: With more steps, or longer replacements, a short text could be made to grow enormously.
MOST_STEPS, LONGEST_REPLACEMENT = 8, 1

_calls = threading.Semaphore(limits.PATTERN_CALLS.value)
_in_child: list[Engine] = []


def isolated(tokenizer: Tokenizer) -> Tokenizer:
    return tokenizer if _is_familiar(tokenizer.engine) else replace(tokenizer, engine=IsolatedEngine(tokenizer.engine))


def _is_familiar(engine: Engine) -> bool:
    # The other engines take no patterns from their files.
    if not isinstance(engine, PipelineEngine):
        return True
    stages, decoding = engine.stages(), steps(engine.spec().decoder)
    return max(len(stages), len(decoding)) <= MOST_STEPS and all(map(_is_familiar_step, stages + decoding))


def _is_familiar_step(step: dict[str, Any]) -> bool:
    pattern = step.get("pattern", {}).get("Regex")
    pattern = pattern["pattern"] if isinstance(pattern, dict) else pattern
    written = step.get("prepend", "") if step["type"] == "Prepend" else step.get("content", "")
    return (pattern is None or pattern in FAMILIAR) and len(written) <= LONGEST_REPLACEMENT


class _NotLoaded(Exception):
    pass


def _load(engine: Engine) -> None:
    tokenizers.set_max_threads(1)
    _in_child[:] = [engine]


def _run(method: str, argument: Any, options: dict[str, bool]) -> Any:
    if not _in_child:
        raise _NotLoaded
    return getattr(_in_child[0], method)(argument, **options)


class IsolatedEngine(Engine):
    """Whatever reads a text runs in a child of low priority, which is killed if it overruns."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.algorithm, self.added_tokens = engine.algorithm, engine.added_tokens
        self.fuses_unknown, self.spec_caveat = engine.fuses_unknown, engine.spec_caveat
        self.staged_steps = engine.staged_steps
        self._worker = Worker(background=True)
        self._turn = threading.Lock()
        weakref.finalize(self, self._worker.kill)

    def __reduce__(self) -> tuple[Any, ...]:
        return IsolatedEngine, (self._engine,)

    def _call(self, method: str, argument: Any, **options: bool) -> Any:
        if not _calls.acquire(blocking=False):
            raise limits.PATTERN_CALLS.error()
        call = partial(self._worker.call, time=limits.PATTERN_TIME, memory=limits.PATTERN_MEMORY)
        try:
            with self._turn:
                try:
                    return call(_run, method, argument, options)
                except _NotLoaded:
                    call(_load, self._engine)
                    return call(_run, method, argument, options)
        finally:
            _calls.release()

    def encode(self, text: str, *, split_special_tokens: bool = False) -> Ints:
        return self.encode_batch([text], split_special_tokens=split_special_tokens)[0]

    def encode_batch(self, texts: Sequence[str], *, split_special_tokens: bool = False) -> list[Ints]:
        return list(self._call("encode_batch", texts, split_special_tokens=split_special_tokens))

    def decode(self, ids: Ints) -> str:
        return str(self._call("decode", ids))

    def stream(self, text: str, *, split_special_tokens: bool = False) -> Stream:
        stream: Stream = self._call("stream", text, split_special_tokens=split_special_tokens)
        return stream

    def normalized_forms(self) -> dict[int, str]:
        return self._engine.normalized_forms()

    def token_id(self, spelling: str) -> int | None:
        return self._engine.token_id(spelling)

    def spec(self) -> tokenizers.Tokenizer:
        return self._engine.spec()

    def with_added_tokens(self, tokens: Sequence[AddedToken]) -> Engine:
        return IsolatedEngine(self._engine.with_added_tokens(tokens))

    def with_prefix_space(self, add: bool) -> Engine:
        return IsolatedEngine(self._engine.with_prefix_space(add))

    def read_vocabulary(self) -> Vocabulary:
        return self._engine.vocabulary
