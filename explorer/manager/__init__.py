"""Which session holds which tokenizer, for a server that many share."""

import secrets
import threading
import time
from collections.abc import Sequence
from dataclasses import replace

from explorer import formats, sources
from explorer.core import limits
from explorer.core.progress import Progress
from explorer.core.tokenizer import Tokenizer
from explorer.manager.cache import TokenizerCache
from explorer.manager.isolation import isolated
from explorer.manager.jobs import Jobs
from explorer.manager.session import Own, Session, Shared
from explorer.sources.files import Files
from explorer.sources.watching import Watch

#: How long the session of a closed page waits for a reload, if it holds nothing that the page can't send again.
RELOAD_SECONDS = 20


class Manager:
    """`offered` are the host's own sources. When `hosted`, only they may read its disk or use its Hub token."""

    def __init__(self, *, hosted: bool = False, offered: Sequence[str] = ()) -> None:
        self.hosted = hosted
        self.offered = list(offered)
        self.jobs = Jobs()
        self.cache = TokenizerCache(on_evict=self._release, free_owned=self._close_one_away)
        self.sessions: dict[str, Session] = {}
        self._live: dict[str, Tokenizer] = {}
        self._lock = threading.RLock()

    @property
    def default_source(self) -> str:
        return self.offered[0] if self.offered else sources.DEFAULT

    def offer(self, tokenizer: Tokenizer) -> None:
        """Offer a live object. It may have been changed since it was loaded, so it doesn't stand in for its origin."""
        source = f"{tokenizer.name} (from Python)"
        self._live[source] = tokenizer
        self.offered.append(source)

    def load(self, source: str, *, token: str | None = None, split_pattern: str | None = None) -> Tokenizer:
        return self.open(source, token=token, split_pattern=split_pattern).tokenizer

    def open(
        self,
        source: str,
        *,
        token: str | None = None,
        split_pattern: str | None = None,
        progress: Progress | None = None,
        refresh: bool = False,
    ) -> Shared:
        """Access is checked on every call, before the cache is asked. See `Access` for `refresh`."""
        if source in self._live:
            return Shared(self._live[source])
        trusted = not self.hosted or source in self.offered
        access = sources.Access(
            disk=trusted,
            token=token or (None if trusted else False),
            progress=progress,
            refresh=refresh or not self.hosted,
        )
        files = sources.resolve(source, access)
        watch = None if source in sources.BUILTINS else Watch(files)

        def build() -> Tokenizer:
            return self._guarded(self.build(files, split_pattern=split_pattern), trusted)

        return Shared(self.cache.get((files.key, split_pattern), build), watch)

    def build(self, files: Files, *, split_pattern: str | None = None) -> Tokenizer:
        """A tokenizer that isn't shared, as an upload's must not be."""
        with self.jobs.loads.turn():
            return formats.build(files, split_pattern=split_pattern)

    def keep(self, session: Session, source: str, own: Own) -> None:
        """Give a session a tokenizer that it uploaded or made, which counts against the cache while it is there."""
        kept = self.cache.get(source, lambda: self._guarded(own.tokenizer, not self.hosted), owner=session.id)
        session.own[source] = replace(own, tokenizer=kept)
        # The session may have ended while the tokenizer was being made.
        if session.id not in self.sessions:
            self.close(session)

    def discard(self, session: Session, source: str) -> None:
        own = session.own.pop(source)
        self.cache.drop(source, owner=session.id)
        session.forget_results()
        if own.batch:
            session.delete_upload(own.batch)

    def session(self, session_id: str | None) -> Session:
        """That session, or a new one with a new id if it has ended."""
        with self._lock:
            session = self.sessions.pop(session_id or "", None) or Session(secrets.token_urlsafe(24))
            session.seen_at, session.is_away = time.monotonic(), False
            is_full = len(self.sessions) >= limits.SESSIONS.value
            surplus = min(self.sessions.values(), key=_worth) if is_full else None
            self.sessions[session.id] = session
        if surplus:
            self.close(surplus)
        return session

    def leave(self, session_id: str) -> None:
        if session := self.sessions.get(session_id):
            session.seen_at, session.is_away = time.monotonic(), True

    def close(self, session: Session) -> None:
        with self._lock:
            self.sessions.pop(session.id, None)
        session.close()
        self.cache.drop_owned(session.id)

    def close_ended(self, now: float | None = None) -> None:
        now = time.monotonic() if now is None else now
        for session in list(self.sessions.values()):
            has_gone = session.is_away and now >= session.seen_at + RELOAD_SECONDS
            if (has_gone and not session.has_work) or now >= session.seen_at + limits.SESSION_IDLE.value:
                self.close(session)
            elif has_gone and self.jobs.long.is_full:
                session.cancel_jobs()

    def make_room(self, session: Session) -> None:
        """Keep the sessions' memory bounded. One that is emptied gets its texts back from its page."""
        limits.SESSION_MEMORY.check(session.memory)
        others = [other for other in list(self.sessions.values()) if other is not session]
        total = session.memory + sum(other.memory for other in others)
        for other in sorted(others, key=lambda other: not other.is_away):
            if total <= limits.SESSION_MEMORY.value:
                break
            total -= other.memory
            other.empty()

    def check_upload(self, session: Session, size: int) -> None:
        limits.UPLOAD.check(session.uploaded_bytes + size)
        while self._uploaded_bytes + size > limits.ALL_UPLOADS.value:
            if not self._close_one_away():
                raise limits.ALL_UPLOADS.error()

    def reserve_upload(self, session: Session, size: int) -> None:
        with self._lock:
            self.check_upload(session, size)
            session.uploaded_bytes += size

    @property
    def _uploaded_bytes(self) -> int:
        return sum(session.uploaded_bytes for session in list(self.sessions.values()))

    def _close_one_away(self) -> bool:
        """Make room by ending the session with files whose page has been closed longest, if there is one."""
        away = [each for each in list(self.sessions.values()) if each.is_away and (each.own or each.uploaded_bytes)]
        if away:
            self.close(min(away, key=_worth))
        return bool(away)

    @staticmethod
    def _guarded(tokenizer: Tokenizer, trusted: bool) -> Tokenizer:
        return tokenizer if trusted else isolated(tokenizer)

    def _release(self, tokenizer: Tokenizer) -> None:
        for session in list(self.sessions.values()):
            session.release(tokenizer)


def _worth(session: Session) -> tuple[bool, bool, float]:
    """Sorts first the sessions that lose nothing by ending, then those of closed pages, then the longest idle."""
    return session.has_work, not session.is_away, session.seen_at
