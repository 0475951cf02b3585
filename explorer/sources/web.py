"""Requests that are bounded in time and size, and whose failures are in words."""

import functools
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx2
import socksio

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.wording import counted
from explorer.sources import environment

#: How long to wait for a connection. Each later wait is the Hub library's own setting, HF_HUB_DOWNLOAD_TIMEOUT.
_CONNECT_SECONDS = 5


class Unavailable(ExplorerError):
    """The server gave no verdict on the request, so a saved copy may stand in."""


def too_many_requests(server: str, seconds: int | None) -> Unavailable:
    pause = counted(seconds, "second") if seconds else "a few minutes"
    return Unavailable(f"{server} has had too many requests from this machine. Try again in {pause}.")


@functools.cache
def client() -> httpx2.Client:
    # All visitors share the connections, so nothing that one is given may be sent for another.
    no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    try:
        return httpx2.Client(cookies=no_cookies, headers={"User-Agent": "tokenizer-explorer"})
    except OSError:
        name = "SSL_CERT_FILE" if os.environ.get("SSL_CERT_FILE") else "SSL_CERT_DIR"
        raise Unavailable(f"{name} names no certificates that can be read. Correct its path, or unset it.") from None
    # The library's message is left out, as a proxy's address can hold a password.
    except (ValueError, httpx2.InvalidURL):
        raise Unavailable(
            "ALL_PROXY, HTTPS_PROXY, HTTP_PROXY or NO_PROXY holds an address that can't be used. "
            "Write a proxy as http://host:port or socks5://host:port."
        ) from None


@contextmanager
def request(
    url: str,
    *,
    server: str,
    headers: Mapping[str, str],
    method: str = "GET",
    inspect: Callable[[httpx2.Response], None] | None = None,
) -> Iterator[httpx2.Response]:
    """The response, before its body is read. A redirect to another host doesn't carry the token.

    `inspect` sees the response first, whatever its status.
    """
    environment.check_timeouts()
    from huggingface_hub import constants

    wait = constants.HF_HUB_DOWNLOAD_TIMEOUT
    timeout = httpx2.Timeout(wait, connect=_CONNECT_SECONDS)
    try:
        with client().stream(method, url, headers=headers, timeout=timeout, follow_redirects=True) as response:
            if inspect:
                inspect(response)
            if response.status_code == 429:
                seconds = response.headers.get("Retry-After", "")
                raise too_many_requests(server, int(seconds) if seconds.isdecimal() else None)
            if response.status_code >= 500:
                raise Unavailable(f"{server} has a fault of its own (error {response.status_code}). Try again later.")
            yield response
    # The library's own messages are left out: they can quote a header or a signed address.
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.UnsupportedProtocol) as error:
        check = "SSL_CERT_FILE, as its certificate isn't trusted" if "CERTIFICATE" in str(error) else "the connection"
        raise Unavailable(f"{server} can't be reached. Check {check}, or open a file or a built-in.") from None
    except httpx2.TimeoutException:
        raise Unavailable(f"{server} sent nothing for {wait} seconds. Try again.") from None
    except socksio.ProtocolError:
        raise Unavailable("The proxy didn't answer as a SOCKS proxy does. Check ALL_PROXY and HTTPS_PROXY.") from None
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
