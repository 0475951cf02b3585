"""The loaded tokenizers, shared by all sessions and bounded in bytes."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass

from explorer.core import limits
from explorer.core.tokenizer import Tokenizer
from explorer.manager.isolation import IsolatedEngine

# The engine doesn't report its memory. These cover what real vocabularies take with every table built.
FIXED_BYTES, BYTES_PER_TOKEN, BYTES_PER_SPELLED_BYTE = 5_000_000, 1200, 50
PROCESS_BYTES = 60_000_000


def memory_of(tokenizer: Tokenizer) -> int:
    vocabulary = tokenizer.vocabulary
    templates = sum(map(len, tokenizer.info.chat_templates.values()))
    memory = FIXED_BYTES + BYTES_PER_TOKEN * len(vocabulary) + BYTES_PER_SPELLED_BYTE * len(vocabulary.blob) + templates
    return 2 * memory + PROCESS_BYTES if isinstance(tokenizer.engine, IsolatedEngine) else memory


@dataclass(frozen=True)
class Entry:
    tokenizer: Tokenizer
    memory: int
    #: The session that uploaded or made it. It stays as long as that does, since it can't be fetched again.
    owner: str | None


class TokenizerCache:
    def __init__(self, on_evict: Callable[[Tokenizer], None], free_owned: Callable[[], bool] = lambda: False) -> None:
        """`free_owned` is asked to end a session when owned tokenizers leave no room, and says whether it did."""
        self._entries: dict[Hashable, Entry] = {}
        self._loading: dict[Hashable, Future[Tokenizer | None]] = {}
        self._lock = threading.Lock()
        self._on_evict, self._free_owned = on_evict, free_owned

    @property
    def memory(self) -> int:
        return sum(entry.memory for entry in list(self._entries.values()))

    @property
    def _owned_memory(self) -> int:
        return sum(entry.memory for entry in list(self._entries.values()) if entry.owner)

    def get(self, key: Hashable, make: Callable[[], Tokenizer], *, owner: str | None = None) -> Tokenizer:
        """Callers that ask for one key at once share one call of `make`."""
        slot = (owner, key)
        with self._lock:
            if entry := self._entries.pop(slot, None):
                self._entries[slot] = entry
                return entry.tokenizer
            future: Future[Tokenizer | None] = Future()
            running = self._loading.setdefault(slot, future)
        if running is not future:
            # The other caller's failure may be its own: it was cancelled, or its Hub token was refused.
            return running.result() or self.get(key, make, owner=owner)
        loaded = None
        try:
            tokenizer = make()
            self._add(slot, Entry(tokenizer, memory_of(tokenizer), owner))
            loaded = tokenizer
            return tokenizer
        finally:
            with self._lock:
                del self._loading[slot]
            future.set_result(loaded)

    def drop(self, key: Hashable, *, owner: str) -> None:
        with self._lock:
            self._entries.pop((owner, key), None)

    def drop_owned(self, owner: str) -> None:
        with self._lock:
            self._entries = {key: entry for key, entry in self._entries.items() if entry.owner != owner}

    def _add(self, key: Hashable, new: Entry) -> None:
        while new.memory + self._owned_memory > limits.CACHE_MEMORY.value >= new.memory and self._free_owned():
            pass
        evicted = []
        with self._lock:
            limits.CACHE_MEMORY.check(new.memory + self._owned_memory)
            for old in [old for old, entry in self._entries.items() if not entry.owner]:
                if self.memory + new.memory > limits.CACHE_MEMORY.value:
                    evicted.append(self._entries.pop(old).tokenizer)
            self._entries[key] = new
        for tokenizer in evicted:
            self._on_evict(tokenizer)
