"""The picker's list, and which of the chosen files it wants. Both are answered outside the page's exchange."""

import json
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import PurePath
from posixpath import commonpath, dirname
from typing import Any, NamedTuple

import anyio
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from explorer import sources
from explorer.core.wording import counted
from explorer.manager import Manager, history
from explorer.manager.session import Session
from explorer.sources import installed, layout, uploads
from explorer.sources.hub_search import HubSearch
from explorer.ui.framework.nodes import Node, call, h, upload_button
from explorer.ui.framework.routes import as_json, with_refusals
from explorer.ui.widgets import picker
from explorer.ui.widgets.picker_holdings import label

MOST_SHOWN = 60
#: How many from the history come before the presets, until something is typed.
RECENT_SHOWN = 5
#: How long the list of this machine's models is used before it is read again.
INSTALLED_SECONDS = 5
LONGEST_QUERY = 200
#: Threads for each kind of request, so that searches waiting for the Hub hold up nothing else.
THREADS = 8

Json = dict[str, Any]


class Choice(NamedTuple):
    name: str
    source: str
    detail: str = ""


def routes(manager: Manager) -> list[Route]:
    search = PickerSearch(manager)
    return [
        _route("choices", search.choices),
        _route("hub-choices", partial(search.choices, with_hub=True)),
        _route("needed", needed_files),
    ]


def _route(name: str, answer: Callable[[Json], Json]) -> Route:
    threads = anyio.CapacityLimiter(THREADS)

    async def endpoint(request: Request) -> Response:
        body = await request.body()
        return await anyio.to_thread.run_sync(lambda: as_json(answer(json.loads(body))), limiter=threads)

    return Route(f"/explorer/{name}", with_refusals(endpoint), methods=["POST"])


class PickerSearch:
    def __init__(self, manager: Manager) -> None:
        self.manager = manager
        self._hub = HubSearch()
        self._installed: tuple[float, list[installed.Installed]] = (-INSTALLED_SECONDS, [])

    def choices(self, request: Json, *, with_hub: bool = False) -> Json:
        """The list for a `query`. The page asks for it `with_hub` once the typing has paused."""
        query, field = str(request["query"]).strip()[:LONGEST_QUERY], str(request["field"])
        session = self.manager.sessions.get(request.get("session") or "")
        recent = request.get("history", []) if self.manager.hosted else history.recall()
        recent = [source for source in recent[: history.KEPT] if isinstance(source, str)]
        found = _matching(list(self._known(session, recent if query else recent[:RECENT_SHOWN])), query)[:MOST_SHOWN]
        if with_hub:
            found += map(_hub_choice, self._hub.models(query, is_owner=not self.manager.hosted))
        first_of_each: dict[str, Choice] = {}
        for choice in found:
            first_of_each.setdefault(choice.source, choice)
        return {"list": self._draw(field, list(first_of_each.values()))}

    def _known(self, session: Session | None, recent: list[str]) -> Iterator[Choice]:
        if session:
            yield from (Choice(label(session, source), source) for source in list(session.own))
        yield from (Choice(source, source) for source in self.manager.offered)
        yield from map(_recent_choice, recent)
        yield from (Choice(preset.label, preset.source, preset.source) for preset in sources.PRESETS)
        if not self.manager.hosted:
            if time.monotonic() - self._installed[0] >= INSTALLED_SECONDS:
                self._installed = time.monotonic(), installed.models()
            yield from (Choice(model.name, model.source, model.program) for model in self._installed[1])

    def _draw(self, field: str, choices: list[Choice]) -> list[Node]:
        options = [
            h(
                ".choice",
                h("span", choice.name),
                h("small", choice.detail),
                role="option",
                id=f"{field}-choice-{number}",
                key=choice.source,
                data_click=call(picker.pick, field, choice.source),
            )
            for number, choice in enumerate(choices)
        ]
        where = "Hub id or URL" if self.manager.hosted else "Hub id, URL or path"
        hint = f"Type to search, or any {where}." if choices else f"No match. Enter opens it as a {where}."
        folder = upload_button(
            "Open folder", picker.open_files, field, multiple=True, webkitdirectory=True, data_header_only=True
        )
        return [
            h(".choices", options, role="listbox", id=f"{field}-choices", aria_label="Tokenizers", tabindex=-1),
            h(".foot", h("span.quiet", hint), folder),
        ]


def needed_files(request: Json) -> Json:
    """Of `sizes`, by path: the files to `send`, each with its name, and the name of the `folder` that holds them."""
    send = uploads.needed({str(path): int(size) for path, size in request["sizes"].items()})
    folder = commonpath([dirname(path) for path in send])
    return {"send": send, "folder": layout.name_of(folder.split("/")) if folder else ""}


def _matching(choices: list[Choice], query: str) -> list[Choice]:
    """Those that have every word, whatever the case and punctuation. Names that start with the query come first.

    >>> choices = [Choice("ModernBERT", "a"), Choice("T5", "b"), Choice("BERT", "c")]
    >>> [choice.name for choice in _matching(choices, "ber")]
    ['BERT', 'ModernBERT']
    """
    words, whole = [_plain(word) for word in query.split()], _plain(query)
    found = [choice for choice in choices if all(word in " ".join(map(_plain, choice)) for word in words)]
    return sorted(found, key=lambda each: (_plain(each.name) != whole, not _plain(each.name).startswith(whole)))


def _plain(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def _recent_choice(source: str) -> Choice:
    # The list cuts off the end of a long path, which is where its name is.
    if (path := PurePath(source)).is_absolute():
        return Choice(layout.name_of(path.parts[1:]), source, f"recent · {source}")
    name = next((preset.label for preset in sources.PRESETS if preset.source == source), source)
    return Choice(name, source, "recent")


def _hub_choice(model: Json) -> Choice:
    downloads = counted(model["downloads"], "download")
    return Choice(model["id"], model["id"], f"gated · {downloads}" if model["gated"] else downloads)
