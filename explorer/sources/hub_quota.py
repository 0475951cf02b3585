"""What is left of the requests that the Hub allows this machine without a token, which all its visitors share.

The Hub counts calls to its API and to /resolve/ separately, in windows of five minutes, and says in each answer's
RateLimit header how many remain and when the window ends.
"""

import math
import time
from typing import Literal, NamedTuple

import httpx2
from huggingface_hub import constants
from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

from explorer.sources import web

Bucket = Literal["api", "resolvers"]


class _Quota(NamedTuple):
    remaining: int
    resets_at: float


_quotas: dict[tuple[str, Bucket], _Quota] = {}


def remaining(bucket: Bucket) -> float:
    """Infinite unless the Hub has said otherwise."""
    quota = _quotas.get((constants.ENDPOINT, bucket))
    return quota.remaining if quota and time.monotonic() < quota.resets_at else math.inf


def check(bucket: Bucket) -> None:
    """Refuse a request that the Hub would."""
    if remaining(bucket) == 0:
        seconds = _quotas[constants.ENDPOINT, bucket].resets_at - time.monotonic()
        raise web.too_many_requests("The Hub", math.ceil(seconds))


def read(bucket: Bucket, response: httpx2.Response, *, is_shared: bool) -> None:
    """Take note of an answer's header. A request with a token has that account's quota, which isn't shared."""
    # After a redirect to the CDN, the header is on the Hub's own answer.
    headers = (parse_ratelimit_headers(each.headers) for each in [response, *reversed(response.history)])
    if (stated := next(filter(None, headers), None)) is None:
        return
    if is_shared:
        _quotas[constants.ENDPOINT, bucket] = _Quota(stated.remaining, time.monotonic() + stated.reset_in_seconds)
    if response.status_code == 429:
        raise web.too_many_requests("The Hub", stated.reset_in_seconds)
