"""Which session holds which tokenizer, for a server that many share."""

import secrets
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from explorer import formats, sources
from explorer.core import limits
from explorer.core.tokenizer import Tokenizer
from explorer.manager.cache import TokenizerCache
from explorer.manager.isolation import isolated
from explorer.manager.jobs import Jobs
from explorer.manager.session import Session
from explorer.sources.files import Files

#: How long a closed page's session waits for a reload.
RELOAD_SECONDS = 20


class Manager:
    """`offered` are the host's own sources. When `hosted`, only they may read its disk or use its Hub token."""

    def __init__(self, *, hosted: bool = False, offered: Sequence[str] = ()) -> None:
        self.hosted = hosted
        self.offered = list(offered)
        self.jobs = Jobs()
        self.cache = TokenizerCache(on_evict=self._release)
        self.sessions: dict[str, Session] = {}
        self._lock = threading.RLock()

    def load(
        self,
        source: str,
        *,
        token: str | None = None,
        split_pattern: str | None = None,
        progress: Callable[[str, int, int], None] | None = None,
    ) -> Tokenizer:
        """Access is checked on every call, before the cache is asked."""
        trusted = not self.hosted or source in self.offered
        access = sources.Access(disk=trusted, token=token or (None if trusted else False), progress=progress)
        files = sources.resolve(source, access)
        key = (files.key, files.name, split_pattern)
        return self.cache.get(key, lambda: self._guarded(self.build(files, split_pattern=split_pattern), trusted))

    def keep(self, session: Session, name: str, tokenizer: Tokenizer) -> Tokenizer:
        """Count a tokenizer that a session uploaded or made against the cache, for as long as the session lasts."""
        named = replace(tokenizer, info=replace(tokenizer.info, name=name))
        return self.cache.get(name, lambda: self._guarded(named, not self.hosted), owner=session.id)

    def build(self, files: Files, *, split_pattern: str | None = None) -> Tokenizer:
        """A tokenizer that isn't shared, as an upload's must not be."""
        with self.jobs.slot():
            return formats.build(files, split_pattern=split_pattern)

    def session(self, session_id: str | None) -> Session:
        """That session, or a new one with a new id if it has ended."""
        with self._lock:
            session = self.sessions.pop(session_id or "", None) or Session(secrets.token_urlsafe(24))
            session.ends_at = time.monotonic() + limits.SESSION_IDLE.value
            is_full = len(self.sessions) >= limits.SESSIONS.value
            # One with no uploads loses nothing by being closed, so it goes first.
            surplus = is_full and min(self.sessions.values(), key=lambda each: (each.has_own_files, each.ends_at))
            self.sessions[session.id] = session
        if isinstance(surplus, Session):
            self.close(surplus)
        return session

    def leave(self, session_id: str) -> None:
        if session := self.sessions.get(session_id):
            session.ends_at = time.monotonic() + RELOAD_SECONDS

    def close(self, session: Session) -> None:
        with self._lock:
            self.sessions.pop(session.id, None)
        session.close()
        self.cache.drop_owned(session.id)

    def close_ended(self, now: float | None = None) -> None:
        for session in list(self.sessions.values()):
            if session.ends_at <= (time.monotonic() if now is None else now):
                self.close(session)

    def make_room(self, session: Session) -> None:
        """Keep the sessions' memory bounded. One that is emptied gets its texts back from its page."""
        limits.SESSION_MEMORY.check(session.memory)
        others = [other for other in list(self.sessions.values()) if other is not session]
        total = session.memory + sum(other.memory for other in others)
        for other in others:
            if total <= limits.SESSION_MEMORY.value:
                break
            total -= other.memory
            other.empty()

    def check_upload(self, session: Session, size: int) -> None:
        limits.UPLOAD.check(session.uploaded_bytes + size)
        limits.ALL_UPLOADS.check(sum(each.uploaded_bytes for each in list(self.sessions.values())) + size)

    def reserve_upload(self, session: Session, size: int) -> None:
        with self._lock:
            self.check_upload(session, size)
            session.uploaded_bytes += size

    @staticmethod
    def _guarded(tokenizer: Tokenizer, trusted: bool) -> Tokenizer:
        return tokenizer if trusted else isolated(tokenizer)

    def _release(self, tokenizer: Tokenizer) -> None:
        for session in list(self.sessions.values()):
            session.release(tokenizer)
