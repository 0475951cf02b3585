"""Savings in a chat request: each rewrite is applied to its message texts and tool results."""

import json
import re
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from explorer.analysis.savings import Saving, measure_rewrites
from explorer.analysis.savings.embedded_json import STRING
from explorer.analysis.savings.rewrites import Original, Rewrite
from explorer.analysis.two_texts import request_version
from explorer.chat.requests import read_request
from explorer.chat.requests.editing import with_texts_changed
from explorer.core.errors import ExplorerError
from explorer.core.progress import Progress, no_progress
from explorer.core.tokenizer import Tokenizer


def request_savings(
    tokenizer: Tokenizer, request: str, *, progress: Progress = no_progress, **options: Any
) -> list[Saving]:
    """As `savings`, for a request's JSON. The counts are the whole prompt's, under `options` for `Tokenizer.chat`."""
    rewriter = RequestRewriter(request)
    return measure_rewrites(request, rewriter.rewritten, partial(request_version, tokenizer, **options), progress)


class RequestRewriter:
    def __init__(self, text: str) -> None:
        self._text, self._request = text, read_request(text)
        self._original = cache(Original)

    def rewritten(self, rewrite: Rewrite) -> str:
        """The request's JSON with only the changed strings written anew, so that its numbers and layout stay."""
        source = with_texts_changed(self._request, lambda text: rewrite.apply(self._original(text)))
        old, new = list(_strings(self._request.source)), list(_strings(source))
        if old == new:
            return self._text
        spans = [found.span() for found in re.finditer(STRING, self._text)]
        if len(spans) != len(old):
            raise ExplorerError("An object in the request has the same key twice. Remove one of the two.")
        return Original(self._text).edited(
            (*span, json.dumps(after, ensure_ascii=False))
            for span, before, after in zip(spans, old, new, strict=True)
            if before != after
        )


def _strings(value: Any) -> Iterator[str]:
    """Keys and values, in the order in which JSON writes them."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from _strings(item)
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
