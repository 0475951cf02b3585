"""The ways to the endpoints: plain HTTP, Gradio's clients, and MCP. All three meet in `Api.call`."""

import json
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any, TypeVar

import anyio
import gradio as gr
from gradio import events
from gradio.block_function import BlockFunction
from gradio.server_messages import ProcessCompletedMessage
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.text import decode_file, parse_json
from explorer.manager import Manager
from explorer.manager.jobs import unexpected
from explorer.reports.bulk import JsonWriter, as_lists
from explorer.ui.api.arguments import Endpoint
from explorer.ui.api.endpoints import NAMES, Endpoints

T = TypeVar("T")
PIECE_BYTES = 65_536
#: The memory of one item of a list in a result, roughly.
BYTES_PER_ITEM = 64


class Api:
    def __init__(self, manager: Manager, kind: type[Endpoints] = Endpoints) -> None:
        self.endpoints, self.tools = (
            {name: Endpoint(getattr(kind(manager, is_brief), name)) for name in NAMES} for is_brief in (False, True)
        )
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
        return await self.call(lambda: _packed(JsonWriter().pieces(endpoint(arguments()))))

    async def call_tool(self, name: str, arguments: Any) -> str:
        """An MCP tool's result, as JSON text."""
        return b"".join(await self.as_json(self.tools[name], lambda: arguments)).decode()

    def routes(self) -> list[Route]:
        return [Route(f"/api/{name}", self._over_http(each), methods=["POST"]) for name, each in self.endpoints.items()]

    def _over_http(self, endpoint: Endpoint) -> Callable[[Request], Any]:
        async def route(request: Request) -> Response:
            body = await request.body()
            try:
                pieces = await self.as_json(endpoint, lambda: _arguments(body))
            except ExplorerError as error:
                return Response(json.dumps({"error": str(error)}), 400, media_type="application/json")
            headers = {"content-length": str(sum(map(len, pieces)))}
            return StreamingResponse(_one_by_one(pieces), headers=headers, media_type="application/json")

        return route


def _arguments(body: bytes) -> Any:
    return parse_json(decode_file(body, "The request") or "{}", "The request")


def _packed(pieces: Iterable[bytes]) -> list[bytes]:
    """Join the small ones, since each is a write to the socket."""
    packed = [b""]
    for piece in pieces:
        if len(packed[-1]) < PIECE_BYTES:
            packed[-1] += piece
        else:
            packed.append(piece)
    return packed


async def _one_by_one(pieces: list[bytes]) -> AsyncIterator[bytes]:
    for piece in pieces:
        yield piece


class ApiBlocks(gr.Blocks):
    """Blocks whose only events are the API's endpoints."""

    def offer(self, api: Api) -> None:
        """Call this inside the `with` block."""
        self.api = api
        for name, endpoint in api.endpoints.items():
            # With no queue, an MCP call comes straight here and not by a second request.
            events.api(endpoint.function, api_name=name, queue=False, concurrency_limit=None)
        self._queue.max_size = limits.API_CALLS.value

    async def process_api(  # type: ignore[override]
        self, *, block_fn: BlockFunction, inputs: list[Any], request: Any = None, **_: Any
    ) -> dict[str, Any]:
        """Answer a call from a Gradio or MCP client.

        Gradio's own method keeps each caller's last arguments, prints them if some are missing, and takes any part of
        them that is shaped like a file for one to read or fetch.
        """
        endpoint = self.api.endpoints[str(block_fn.api_name)]
        arguments = dict(zip(endpoint.parameters, inputs, strict=False))
        # Gradio gives an MCP client str() of the result, which for a dict isn't JSON.
        is_mcp = "/gradio_api/mcp" in str(getattr(request, "url", ""))
        try:
            result = await (
                self.api.call_tool(endpoint.name, arguments)
                if is_mcp
                else self.api.call(lambda: as_lists(endpoint(arguments)))
            )
        except ExplorerError as error:
            raise gr.Error(str(error).encode(errors="backslashreplace").decode(), print_exception=False) from None
        self._drop_uncollected()
        return {"data": [result], "is_generating": False, "iterator": None, "duration": 0, "average_duration": 0}

    def _drop_uncollected(self) -> None:
        """Gradio holds a result until its caller comes for it, however large and however long."""
        held = 0
        for messages in reversed(list(self._queue.pending_messages_per_session.values())):
            for message in messages._queue:
                if isinstance(message, ProcessCompletedMessage) and message.success:
                    held += _memory(message.output.get("data"))
                    if held > limits.API_RESULTS.value:
                        message.success, message.output = False, {"error": str(limits.API_RESULTS.error())}


def _memory(value: Any) -> int:
    if isinstance(value, dict):
        return sum(map(_memory, value.values()))
    if isinstance(value, list):
        nested = value and isinstance(value[0], dict)
        return sum(map(_memory, value)) if nested else BYTES_PER_ITEM * len(value)
    return len(value) if isinstance(value, str) else 0
