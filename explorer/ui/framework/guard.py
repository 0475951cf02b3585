"""What every request passes first."""

import re
from urllib.parse import urlsplit

import anyio
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.manager.hosting import is_loopback
from explorer.ui.framework.routes import as_json

#: The only routes that answer. Gradio's others store a visitor's data, or serve files and other sites.
ALLOWED = re.compile(
    r"""
    /explorer/[\w./-]+ | /api/\w+
    # Gradio's page.
    | / | /config/? | /theme\.css | /favicon\.ico | /robots\.txt | /manifest\.json | /(assets|static|svelte)/.+
    # Its clients, and MCP's.
    | /gradio_api/(
        startup-events | app_id/? | info/? | openapi\.json | theme\.css
        | (api|run)/\w+/? | call/(v2/)?\w+(/\w*)? | queue/(join|data|status) | heartbeat/[\w-]+ | cancel | reset/?
        | mcp(/(schema|sse|http/?|messages/?)?)?
    )
    """,
    re.VERBOSE,
)


class Guard:
    def __init__(self, app: ASGIApp, *, hosted: bool) -> None:
        self.app = app
        self.hosted = hosted
        self._bytes_in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            # Requests that wait for a turn or a slow pattern each hold a thread, and typing must still find one.
            waiting = limits.HEAVY_JOBS.value + limits.PATTERN_CALLS.value
            anyio.to_thread.current_default_thread_limiter().total_tokens += waiting
            return await self.app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        # A proxy may or may not strip the root path.
        path, root = scope["path"], scope.get("root_path", "").rstrip("/")
        path = path.removeprefix(root) if path.startswith(f"{root}/") else path
        headers = Headers(scope=scope)
        # Uploads are streamed to disk, under limits of their own.
        size = 0 if path == "/explorer/upload" else int(headers.get("content-length", 0))
        if refusal := self._refusal(path, headers, size):
            return await as_json({"refused": refusal[1]}, refusal[0])(scope, receive, send)
        self._bytes_in_flight += size
        try:
            return await self.app(scope, receive, send)
        finally:
            self._bytes_in_flight -= size

    def _refusal(self, path: str, headers: Headers, size: int) -> tuple[int, str] | None:
        if not ALLOWED.fullmatch(path):
            return 404, "This app doesn't use that route."
        if not self.hosted:
            # The Host check stops DNS rebinding; the Origin check stops any other page, on this machine too.
            host = headers.get("host", "")
            if not is_loopback(re.sub(r":\d+$", "", host)):
                return 403, "This server answers on localhost only. To serve others, start it with --host 0.0.0.0."
            if "origin" in headers and urlsplit(headers["origin"]).netloc != host:
                return 403, "Other websites can't use this server. Open its own address."
        if "transfer-encoding" in headers:
            return 411, "The request has no Content-Length. Send it whole, not in chunks."
        try:
            limits.REQUEST.check(size)
            limits.REQUESTS_IN_FLIGHT.check(self._bytes_in_flight + size)
        except ExplorerError as error:
            return 413, str(error)
        return None
