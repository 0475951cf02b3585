"""The ways to the endpoints: plain HTTP, Gradio's clients, and MCP. All three meet in `Api.call`."""

import inspect
import json
from collections.abc import Callable
from typing import Any, TypeVar

import anyio
import gradio as gr
from gradio import events
from gradio.block_function import BlockFunction
from gradio.server_messages import ProcessCompletedMessage
from pydantic import TypeAdapter, ValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.text import decode_file, parse_json
from explorer.manager import Manager
from explorer.manager.jobs import unexpected
from explorer.ui.api.endpoints import NAMES, Endpoints, Json

T = TypeVar("T")
#: The memory of one item of a list in a result, roughly.
BYTES_PER_ITEM = 64


class Endpoint:
    def __init__(self, function: Callable[..., Json]) -> None:
        self.function = function
        self.parameters = inspect.signature(function).parameters
        self.types = {name: TypeAdapter(each.annotation) for name, each in self.parameters.items()}

    def __call__(self, arguments: Any) -> Json:
        """An argument that is null takes its default. No error repeats a value, which could be a token."""
        usage = f"{self.function.__name__} takes a JSON object with {', '.join(self.parameters)}."
        if not isinstance(arguments, dict):
            raise ExplorerError(usage)
        given = {name: value for name, value in arguments.items() if value is not None}
        for name in given.keys() - self.parameters.keys():
            raise ExplorerError(f"There is no argument {name[:40]}. {usage}")
        for name, parameter in self.parameters.items():
            if name not in given and parameter.default is parameter.empty:
                raise ExplorerError(f"The argument {name} is missing. {usage}")
            try:
                self.types[name].validate_python(given.get(name, parameter.default), strict=True)
            except ValidationError:
                kind = inspect.formatannotation(parameter.annotation).replace("typing.", "")
                raise ExplorerError(f"The argument {name} has the wrong type. Give a {kind}.") from None
        return self.function(**given)


class Api:
    def __init__(self, manager: Manager) -> None:
        endpoints = Endpoints(manager)
        self.endpoints = {name: Endpoint(getattr(endpoints, name)) for name in NAMES}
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

    def routes(self) -> list[Route]:
        return [Route(f"/api/{name}", self._over_http(each), methods=["POST"]) for name, each in self.endpoints.items()]

    def _over_http(self, endpoint: Endpoint) -> Callable[[Request], Any]:
        def answer(body: bytes) -> bytes:
            return _json(endpoint(parse_json(decode_file(body, "The request") or "{}", "The request"))).encode()

        async def route(request: Request) -> Response:
            body = await request.body()
            try:
                return Response(await self.call(lambda: answer(body)), media_type="application/json")
            except ExplorerError as error:
                return Response(json.dumps({"error": str(error)}), 400, media_type="application/json")

        return route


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
            result = await self.api.call(lambda: _json(endpoint(arguments)) if is_mcp else endpoint(arguments))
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


def _json(result: Json) -> str:
    return json.dumps(result, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace").decode()


def _memory(value: Any) -> int:
    if isinstance(value, dict):
        return sum(map(_memory, value.values()))
    if isinstance(value, list):
        nested = value and isinstance(value[0], dict)
        return sum(map(_memory, value)) if nested else BYTES_PER_ITEM * len(value)
    return len(value) if isinstance(value, str) else 0
