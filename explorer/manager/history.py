"""The sources that this machine's own user has opened on the page. A visitor's are kept by their browser."""

import json

from explorer.sources import cache

KEPT = 20
_KEY = "sources opened"


def recall() -> list[str]:
    """The most recent first."""
    return list(json.loads(cache.recall(_KEY) or b"[]"))


def add(source: str) -> None:
    cache.remember(_KEY, json.dumps(list(dict.fromkeys([source, *recall()]))[:KEPT]).encode())
