"""Search the Hub for models, without using up the requests that loads need."""

import re
import threading
import time
from collections import deque
from pathlib import Path
from typing import Any

from huggingface_hub import constants

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.sources import hub_quota
from explorer.sources.access import VISITOR, Access
from explorer.sources.address import Address
from explorer.sources.finding import looks_like_path
from explorer.sources.hub_api import Hub

RESULTS = 10
KEPT_SECONDS = 600
#: The Hub allows a machine 500 anonymous API calls in this time.
WINDOW_SECONDS = 300
#: Searching stops while the Hub says that fewer calls than this are left.
RESERVED_FOR_LOADS = 200
_WORDS = re.compile(r"[a-z0-9][\w. -]{1,95}(/[\w.-]{0,96})?", re.ASCII | re.IGNORECASE)
_TOKEN = re.compile(r"hf_|sk-")

Models = list[dict[str, Any]]


class HubSearch:
    def __init__(self) -> None:
        self._answers: dict[tuple[str, bool, str], tuple[float, Models]] = {}
        self._asked_at: deque[float] = deque()
        self._lock = threading.Lock()

    def models(self, words: str, *, is_owner: bool) -> Models:
        """Each model's id, downloads and whether it is gated. There are none if the Hub can't or mustn't be asked."""
        if not _may_be_sent(words, is_owner=is_owner):
            return []
        key, now = (constants.ENDPOINT, is_owner, words.lower()), time.monotonic()
        with self._lock:
            self._answers = {key: kept for key, kept in self._answers.items() if now - kept[0] < KEPT_SECONDS}
            if key in self._answers:
                return self._answers[key][1]
            while self._asked_at and now - self._asked_at[0] > WINDOW_SECONDS:
                self._asked_at.popleft()
            if len(self._asked_at) >= limits.HUB_SEARCHES.value or hub_quota.remaining("api") < RESERVED_FOR_LOADS:
                return []
            self._asked_at.append(now)
        try:
            # Visitors share the answers, so theirs are always asked for with no token.
            found = Hub(Address(""), Access() if is_owner else VISITOR).search(words, RESULTS)
        except ExplorerError:
            return []
        with self._lock:
            self._answers[key] = now, found
        return found


def _may_be_sent(words: str, *, is_owner: bool) -> bool:
    """Not a path, the start of one, or a secret that was pasted into the wrong box."""
    if not _WORDS.fullmatch(words) or looks_like_path(words) or _TOKEN.match(words):
        return False
    return not (is_owner and Path(words.partition("/")[0]).exists())
