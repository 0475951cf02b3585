"""Requests that are bounded in time and size, and whose failures are in words."""

import functools
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx2
from huggingface_hub import constants

from explorer.core import limits
from explorer.core.errors import ExplorerError

#: How long to wait for a connection. Each later wait is the Hub library's own setting, HF_HUB_DOWNLOAD_TIMEOUT.
_CONNECT_SECONDS = 5


class Unavailable(ExplorerError):
    """The server gave no verdict on the request, so a saved copy may stand in."""


@functools.cache
def _client() -> httpx2.Client:
    # All visitors share the connections, so nothing that one is given may be sent for another.
    no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    return httpx2.Client(cookies=no_cookies, headers={"User-Agent": "tokenizer-explorer"})


@contextmanager
def request(url: str, *, server: str, headers: Mapping[str, str], method: str = "GET") -> Iterator[httpx2.Response]:
    """The response, before its body is read. A redirect to another host doesn't carry the token."""
    wait = constants.HF_HUB_DOWNLOAD_TIMEOUT
    timeout = httpx2.Timeout(wait, connect=_CONNECT_SECONDS)
    try:
        with _client().stream(method, url, headers=headers, timeout=timeout, follow_redirects=True) as response:
            if response.status_code == 429:
                seconds = response.headers.get("Retry-After", "")
                pause = f"{seconds} seconds" if seconds.isdecimal() else "a few minutes"
                raise Unavailable(f"{server} has had too many requests from this machine. Try again in {pause}.")
            if response.status_code >= 500:
                raise Unavailable(f"{server} has a fault of its own (error {response.status_code}). Try again later.")
            yield response
    # The library's own messages are left out: they can quote a header or a signed address.
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.UnsupportedProtocol) as error:
        check = "SSL_CERT_FILE, as its certificate isn't trusted" if "CERTIFICATE" in str(error) else "the connection"
        raise Unavailable(f"{server} can't be reached. Check {check}, or open a file or a built-in.") from None
    except httpx2.TimeoutException:
        raise Unavailable(f"{server} sent nothing for {wait} seconds. Try again.") from None
    except httpx2.HTTPError:
        raise Unavailable(f"{server} broke off before the end of its answer. Try again.") from None


def body(response: httpx2.Response, most: int, progress: Callable[[int], None] | None = None) -> bytes:
    """The first `most` bytes. The rest is never downloaded."""
    started, received = time.monotonic(), bytearray()
    for chunk in response.iter_bytes():
        received += chunk
        if progress:
            progress(min(len(received), most))
        if len(received) > most:
            break
        limits.DOWNLOAD_TIME.check(time.monotonic() - started)
    del received[most:]
    return bytes(received)
