"""What the server holds for one open page. All but the uploads and what was made of them, the page can send again."""

import re
import shutil
import tempfile
import threading
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.manager.jobs import Job
from explorer.sources.watching import Watch

#: A text, with its ids, offsets and the arrays that align them, for two tokenizers.
BYTES_PER_CHARACTER = 100
#: The browser may not have room to store a longer text while its page is away (see static/store.js).
STORED_CHARACTERS = 100_000


@dataclass(frozen=True)
class Shared:
    """A tokenizer from the cache that all sessions share."""

    tokenizer: Tokenizer
    watch: Watch | None = None

    @property
    def is_outdated(self) -> bool:
        return self.watch is not None and self.watch.has_changed()


@dataclass(frozen=True)
class Own:
    """An uploaded, extended or trained tokenizer."""

    tokenizer: Tokenizer
    #: The upload that holds its files.
    batch: str | None = None


@dataclass(eq=False)
class Session:
    id: str
    seen_at: float = 0
    #: Whether its page has been closed, or left for another.
    is_away: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)
    #: The page's fields, and a mark that both sides hold while their copies agree.
    fields: dict[str, Any] = field(default_factory=dict)
    version: str | None = None
    #: By source, the most recently used last.
    shared: dict[str, Shared] = field(default_factory=dict)
    own: dict[str, Own] = field(default_factory=dict)
    memos: dict[str, tuple[Hashable, Any]] = field(default_factory=dict)
    jobs: dict[str, Job[Any]] = field(default_factory=dict)
    #: What `Page.state` keeps: each state with the key that it was made for, or None.
    data: dict[str, Any] = field(default_factory=dict)
    #: Files that the page is about to fetch, by ticket.
    downloads: dict[str, bytes] = field(default_factory=dict)
    uploaded_bytes: int = 0
    _folder: Path | None = None

    @property
    def memory(self) -> int:
        characters = sum(len(value) for value in list(self.fields.values()) if isinstance(value, str))
        return BYTES_PER_CHARACTER * characters + sum(map(len, list(self.downloads.values())))

    @property
    def has_work(self) -> bool:
        """Whether ending it would lose something that its page can't send again."""
        has_long_text = any(
            isinstance(value, str) and len(value) > STORED_CHARACTERS for value in list(self.fields.values())
        )
        has_long_job = any(job.is_long for job in list(self.jobs.values()))
        return bool(self.own or self.uploaded_bytes or has_long_text or has_long_job)

    def upload_folder(self, batch: str) -> Path:
        """The folder of the files that were chosen together."""
        if not re.fullmatch(r"[a-z0-9]{1,40}", batch):
            raise ExplorerError("That is not one of this session's uploads. Choose the file again.")
        self._folder = self._folder or Path(tempfile.mkdtemp(prefix="tokenizer-explorer-"))
        return self._folder / batch

    def delete_upload(self, batch: str) -> None:
        folder = self.upload_folder(batch)
        self.uploaded_bytes = max(self.uploaded_bytes - sum(file.stat().st_size for file in folder.glob("*")), 0)
        shutil.rmtree(folder, ignore_errors=True)

    def release(self, tokenizer: Tokenizer) -> None:
        """Let go of a tokenizer that has left the cache. It is loaded again when the page needs it."""
        kept = {
            source: held for source, held in list(self.shared.items()) if held.tokenizer.engine is not tokenizer.engine
        }
        if len(kept) < len(self.shared):
            self.shared = kept
            self.forget_results()

    def forget_results(self) -> None:
        """Drop what was worked out from the fields, and with it any hold on a tokenizer."""
        self.memos = {}
        for name, state in list(self.data.items()):
            if isinstance(state, tuple) and state[0] is not None:
                self.data.pop(name, None)

    def empty(self) -> None:
        self.fields, self.version, self.downloads = {}, None, {}
        self.forget_results()

    def cancel_jobs(self) -> None:
        for job in list(self.jobs.values()):
            if job.running:
                job.cancelled.set()

    def close(self) -> None:
        self.cancel_jobs()
        self.empty()
        self.shared, self.own, self.jobs, self.data = {}, {}, {}, {}
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
