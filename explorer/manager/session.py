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

#: A text, with its ids, offsets and the arrays that align them, for two tokenizers.
BYTES_PER_CHARACTER = 100


@dataclass(eq=False)
class Session:
    id: str
    ends_at: float = 0
    lock: threading.Lock = field(default_factory=threading.Lock)
    #: The page's fields, and a mark that both sides hold while their copies agree.
    fields: dict[str, Any] = field(default_factory=dict)
    version: str | None = None
    #: By source, the most recently used last.
    tokenizers: dict[str, Tokenizer] = field(default_factory=dict)
    #: Uploaded, extended and trained tokenizers, by name.
    own: dict[str, Tokenizer] = field(default_factory=dict)
    memos: dict[str, tuple[Hashable, Any]] = field(default_factory=dict)
    jobs: dict[str, Job[Any]] = field(default_factory=dict)
    #: Small things that a tab remembers and the page needn't know.
    data: dict[str, Any] = field(default_factory=dict)
    download: bytes = b""
    uploaded_bytes: int = 0
    _folder: Path | None = None

    @property
    def memory(self) -> int:
        characters = sum(len(value) for value in list(self.fields.values()) if isinstance(value, str))
        return BYTES_PER_CHARACTER * characters + len(self.download)

    @property
    def has_own_files(self) -> bool:
        return bool(self.own or self.uploaded_bytes)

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
        if tokenizer in self.tokenizers.values():
            self.tokenizers = {source: held for source, held in self.tokenizers.items() if held is not tokenizer}
            self.memos = {}

    def empty(self) -> None:
        self.fields, self.version, self.memos, self.download = {}, None, {}, b""

    def close(self) -> None:
        for job in list(self.jobs.values()):
            job.cancelled.set()
        self.empty()
        self.tokenizers, self.own, self.jobs, self.data = {}, {}, {}, {}
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
