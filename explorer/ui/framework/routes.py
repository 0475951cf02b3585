"""The page's own routes. Typing goes through these, which are several times quicker than Gradio's events."""

import json
from collections.abc import Awaitable, Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Route
from starlette.staticfiles import StaticFiles

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.manager.jobs import unexpected
from explorer.ui.framework.exchange import Exchange

STATIC = Path(__file__).parents[1] / "static"
Endpoint = Callable[[Request], Awaitable[Response]]


def as_json(value: Any, status: int = 200) -> Response:
    # ASCII, so that half a surrogate pair in a user's text can travel.
    return Response(
        json.dumps(value, separators=(",", ":"), check_circular=False), status, media_type="application/json"
    )


def routes(exchange: Exchange) -> list[BaseRoute]:
    manager = exchange.manager

    def threaded(answer: Callable[[dict[str, Any]], dict[str, Any]]) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            body = await request.body()
            return await run_in_threadpool(lambda: as_json(answer(json.loads(body))))

        return endpoint

    async def room(request: Request) -> Response:
        # A browser reads no answer until it has sent the whole file, so it asks first.
        asked = await request.json()
        session = manager.session(asked["session"])
        limits.TEXT.check(asked["size"] if asked["text"] else 0)
        manager.check_upload(session, asked["size"])
        return as_json({"session": session.id})

    async def upload(request: Request) -> Response:
        session = manager.session(request.headers["x-session"])
        name = request.query_params["name"].replace("\\", "/").rpartition("/")[2].replace(":", "_")
        folder = session.upload_folder(request.query_params["batch"])
        manager.reserve_upload(session, size := int(request.headers["content-length"]))
        try:
            folder.mkdir(exist_ok=True)
            with (folder / name).open("wb") as file:
                async for chunk in request.stream():
                    file.write(chunk)
                    size -= len(chunk)
        except (OSError, ClientDisconnect) as error:
            session.uploaded_bytes -= size
            session.delete_upload(folder.name)
            reason = getattr(error, "strerror", "the connection was cut")
            raise ExplorerError(f"{name} couldn't be stored: {reason}. Try again.") from None
        return as_json({"session": session.id})

    async def download(request: Request) -> Response:
        asked = await request.json()
        content = manager.session(asked["session"]).downloads.pop(asked["ticket"], None)
        if content is None:
            raise ExplorerError("That file is no longer held. Download it again.")
        return Response(content, media_type="application/octet-stream")

    async def presence(request: Request) -> Response:
        said = await request.json()
        if said.get("leaving"):
            manager.leave(said["session"])
        elif said["session"] in manager.sessions:
            manager.session(said["session"])
        return as_json({})

    async def plotly(request: Request) -> Response:
        # plotly's own copy of plotly.js, found without the second that importing plotly takes.
        spec = find_spec("plotly")
        return FileResponse(Path(str(spec and spec.origin)).parent / "package_data/plotly.min.js")

    async def static(request: Request) -> Response:
        # Not a Mount, which finds nothing behind a proxy that strips the root path.
        return await StaticFiles(directory=STATIC).get_response(request.path_params["file"], request.scope)

    endpoints = {
        "update": threaded(exchange.update),
        "blocks": threaded(exchange.blocks),
        "room": room,
        "upload": upload,
        "download": download,
        "presence": presence,
    }
    return [
        *(
            Route(f"/explorer/{name}", with_refusals(endpoint), methods=["POST"])
            for name, endpoint in endpoints.items()
        ),
        Route("/explorer/plotly.js", plotly),
        Route("/explorer/static/{file}", static),
    ]


def with_refusals(endpoint: Endpoint) -> Endpoint:
    """The endpoint, answering an error with {"refused": message}."""

    async def answer(request: Request) -> Response:
        try:
            return await endpoint(request)
        except ExplorerError as error:
            return as_json({"refused": str(error)})
        except ClientDisconnect:
            return Response(status_code=400)
        except Exception as error:
            return as_json({"refused": str(unexpected(error))}, 400)

    return answer
