"""The API over plain HTTP. Gradio's clients and MCP come to the same `Api`."""

import json
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, TypeVar

import anyio
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.text import decode_file, parse_json
from explorer.manager import Manager
from explorer.manager.jobs import unexpected
from explorer.reports.bulk import JsonWriter
from explorer.ui.api.arguments import Endpoint
from explorer.ui.api.endpoints import NAMES, Endpoints

T = TypeVar("T")
PIECE_BYTES = 65_536


class Api:
    def __init__(self, manager: Manager, kind: type[Endpoints] = Endpoints) -> None:
        whole, brief = kind(manager), kind(manager, is_brief=True)
        self.endpoints = {name: Endpoint(getattr(whole, name)) for name in NAMES}
        #: The same, for MCP.
        self.tools = {name: Endpoint(getattr(brief, name)) for name in NAMES}
        # Threads of its own, so that calls waiting for the Hub can't use up the ones that typing needs.
        self._threads = anyio.CapacityLimiter(limits.API_CALLS.value)
        self._calls = 0

    async def call(self, work: Callable[[], T]) -> T:
        limits.API_CALLS.check(self._calls + 1)
        self._calls += 1
        try:
            return await anyio.to_thread.run_sync(work, limiter=self._threads)
        except ExplorerError:
            raise
        except Exception as error:
            raise unexpected(error) from None
        finally:
            self._calls -= 1

    async def as_json(self, endpoint: Endpoint, arguments: Callable[[], Any]) -> list[bytes]:
        """A result in small pieces, so that neither making nor sending it keeps other visitors waiting."""
        return await self.call(lambda: list(_packed(endpoint(arguments()))))

    async def call_tool(self, name: str, arguments: Any) -> str:
        """An MCP tool's result, as JSON text."""
        return b"".join(await self.as_json(self.tools[name], lambda: arguments)).decode()

    def routes(self) -> list[Route]:
        return [Route(f"/api/{name}", self._over_http(each), methods=["POST"]) for name, each in self.endpoints.items()]

    def _over_http(self, endpoint: Endpoint) -> Callable[[Request], Any]:
        async def route(request: Request) -> Response:
            body = await request.body()
            try:
                first, rest = await self.call(lambda: _started(endpoint(_arguments(body))))
            except ExplorerError as error:
                return Response(json.dumps({"error": str(error)}), 400, media_type="application/json")
            if len(first) < PIECE_BYTES:
                return Response(first, media_type="application/json")
            return StreamingResponse(self._streamed(first, rest), media_type="application/json")

        return route

    async def _streamed(self, first: bytes, rest: Iterator[bytes]) -> AsyncIterator[bytes]:
        """Each piece is made when the one before has been sent, so a long result is never held whole."""
        piece = first
        while piece:
            yield piece
            piece = await anyio.to_thread.run_sync(next, rest, b"", limiter=self._threads)


def _arguments(body: bytes) -> Any:
    return parse_json(decode_file(body, "The request") or "{}", "The request")


def _started(result: Any) -> tuple[bytes, Iterator[bytes]]:
    pieces = _packed(result)
    return next(pieces), pieces


def _packed(result: Any) -> Iterator[bytes]:
    """A result's JSON. Each piece is a write to the socket, so only the last is smaller than `PIECE_BYTES`."""
    packed = b""
    for piece in JsonWriter().pieces(result):
        packed += piece
        if len(packed) >= PIECE_BYTES:
            yield packed
            packed = b""
    yield packed
