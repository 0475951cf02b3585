"""The endpoints for Gradio's clients and its MCP server."""

import inspect
import json
import re
import secrets
from typing import Any

import gradio as gr
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.ui.api import Api

#: Gradio's routes that carry a result.
RESULT_ROUTE = re.compile(r"/gradio_api/(call|run|api|queue/data)\b")
TICKET = re.compile(rb'"(explorer-result-[0-9a-f]{32})"')
#: What a result costs to hold besides its JSON, roughly.
OVERHEAD_BYTES = 1000


class Results:
    """Results as JSON, each held until its caller comes for it. Gradio gets only a ticket.

    Gradio would copy and serialize a result on the thread that serves every visitor, and would hold one that nobody
    collects however large it is.
    """

    def __init__(self) -> None:
        self._held: dict[bytes, list[bytes]] = {}
        self._bytes = 0

    def hold(self, pieces: list[bytes]) -> str:
        while self._held and self._bytes + _size(pieces) > limits.API_RESULTS.value:
            self.collect(next(iter(self._held)))
        ticket = f"explorer-result-{secrets.token_hex(16)}"
        self._held[ticket.encode()] = pieces
        self._bytes += _size(pieces)
        return ticket

    def collect(self, ticket: bytes) -> list[bytes]:
        if ticket not in self._held:
            return [json.dumps({"error": str(limits.API_RESULTS.error())}).encode()]
        self._bytes -= _size(self._held[ticket])
        return self._held.pop(ticket)


def _size(pieces: list[bytes]) -> int:
    return OVERHEAD_BYTES + sum(map(len, pieces))


class RedeemTickets:
    """Middleware that puts each result in its ticket's place as Gradio's response goes out."""

    def __init__(self, app: ASGIApp, results: Results) -> None:
        self.app = app
        self.results = results

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_redeemed(message: Message) -> None:
            if message["type"] == "http.response.start":
                del MutableHeaders(scope=message)["content-length"]
            body = message.get("body", b"")
            if ticket := TICKET.search(body):
                for piece in [body[: ticket.start()], *self.results.collect(ticket[1])]:
                    await send({"type": "http.response.body", "body": piece, "more_body": True})
                message = {**message, "body": body[ticket.end() :]}
            await send(message)

        carries_results = scope["type"] == "http" and RESULT_ROUTE.search(scope["path"])
        await self.app(scope, receive, send_redeemed if carries_results else send)


class ApiBlocks(gr.Blocks):
    """Blocks whose only events are the API's endpoints. Launch them with `middleware`."""

    def offer(self, api: Api) -> None:
        """Call this inside the `with` block."""
        expected = {"block_fn", "inputs", "request"}
        if not expected <= inspect.signature(gr.Blocks.process_api).parameters.keys():
            raise RuntimeError("This Gradio's Blocks.process_api has changed. Install the one in pyproject.toml.")
        self.api, self.results = api, Results()
        self.middleware = Middleware(RedeemTickets, results=self.results)
        for name, endpoint in api.endpoints.items():
            # With no queue, an MCP call comes straight here and not by a second request.
            gr.api(endpoint.function, api_name=name, queue=False, concurrency_limit=None)  # type: ignore[attr-defined]
        self.queue(max_size=limits.API_CALLS.value)

    async def process_api(  # type: ignore[override]
        self, *, block_fn: Any, inputs: list[Any], request: Any = None, **_: Any
    ) -> dict[str, Any]:
        """Answer a call from a Gradio or MCP client.

        Gradio's own method keeps each caller's last arguments, prints them if some are missing, and takes any part of
        them that is shaped like a file for one to read or fetch.
        """
        endpoint = self.api.endpoints[block_fn.api_name]
        arguments = dict(zip(endpoint.parameters, inputs, strict=False))
        try:
            if "/gradio_api/mcp" in str(getattr(request, "url", "")):
                result = await self.api.call_tool(endpoint.name, arguments)
            else:
                result = self.results.hold(await self.api.as_json(endpoint, lambda: arguments))
        except ExplorerError as error:
            raise gr.Error(str(error).encode(errors="backslashreplace").decode(), print_exception=False) from None
        return {"data": [result], "is_generating": False, "iterator": None, "duration": 0, "average_duration": 0}
