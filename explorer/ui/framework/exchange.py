"""One round with the page: take its changes, run its actions, and answer with what to draw."""

import secrets
from collections.abc import Callable
from typing import Any

from explorer import sources
from explorer.core.cached import cached_property
from explorer.core.errors import ExplorerError
from explorer.manager import Manager
from explorer.manager.jobs import unexpected
from explorer.manager.session import Session
from explorer.ui.framework.nodes import Child, h, notice
from explorer.ui.framework.page import ACTIONS, Field, Page, Shown, Tab
from explorer.ui.widgets import header as old_header
from explorer.ui.widgets import picker
from explorer.ui.widgets.token_view import TokenView


class Exchange:
    def __init__(self, manager: Manager, tabs: list[Tab], header: Tab | None = None) -> None:
        """`header` is drawn above every tab."""
        self.manager = manager
        if header is None:
            default = {"tokenizer": Field([*manager.offered, sources.DEFAULT][0], is_source=True)}
            header = Tab("header", "", old_header.header, default | old_header.FIELDS | picker.FIELDS)
        self.header = header
        self.tabs = {tab.name: tab for tab in tabs}
        self.declared = dict(header.fields)
        for tab in tabs:
            self.declared |= tab.fields

    @cached_property
    def _description(self) -> dict[str, Any]:
        return {name: {"default": field.default, "keep": field.keep} for name, field in self.declared.items()}

    def update(self, request: dict[str, Any]) -> dict[str, Any]:
        """A request holds all the page's fields, or with `version` only the changes since that answer."""
        session = self.manager.session(request.get("session"))
        # A page sends one request at a time, so only one that was reloaded can find its session busy.
        if not session.lock.acquire(blocking=False):
            return {"session": session.id, "resend": True, "wait": True}
        try:
            return self._update(session, request)
        finally:
            session.lock.release()

    def _update(self, session: Session, request: dict[str, Any]) -> dict[str, Any]:
        version, session.version = session.version, None
        if "version" in request and (version is None or request["version"] != version):
            return {"session": session.id, "resend": True}
        tab = self.tabs[request["tab"]]
        page = Page(self.manager, session, self.declared, tab.name, request.get("views", {}))
        # A field too large for the browser's storage comes back from here after a reload.
        page.changed |= {name: session.fields[name] for name in request.get("lost", ()) if name in session.fields}
        fields = dict(session.fields if "version" in request else page.changed)
        fields |= {name: value for name, value in request.get("set", {}).items() if name in self.declared}
        for name, (start, end, inserted) in request.get("edits", {}).items():
            fields[name] = _edited(fields.get(name, self.declared[name].default), start, end, inserted)
        session.fields = fields
        try:
            self.manager.make_room(session)
        except ExplorerError:
            session.empty()
            raise
        errors = [_act(page, *call) for call in request.get("actions", ())]
        if set(request.get("lost", ())) - set(fields):
            errors.append("A text was too large for the browser to keep, and its session has ended. Open it again.")
        if (opened := self.tabs.get(page.effects.get("tab", ""))) is not None:
            tab, page.tab = opened, opened.name
        page.read = {"tokenizer"}
        trees = {tab.name: _draw(page, tab.render), "header": _draw(page, self.header.render)}
        session.data["fields shown"] = page.state(Shown).fields = page.read
        session.version = secrets.token_hex(4)
        return {
            "session": session.id,
            "version": session.version,
            "declared": None if "version" in request else self._description,
            "set": page.changed,
            "trees": trees,
            "error": next(filter(None, errors), None),
            **page.effects,
        }

    def blocks(self, request: dict[str, Any]) -> dict[str, Any]:
        """More of a token view, as it scrolls: a range of blocks, or those around a token or a place in the text."""
        session = self.manager.sessions.get(request["session"])
        view = session and session.memos.get(f"view {request['view']}", (None, None))[1]
        if not isinstance(view, TokenView):
            return {"resend": True}
        if "blocks" in request:
            first, last = request["blocks"]
            return {"blocks": view.blocks(first, last, request["held"])}
        token = request["token"] if "token" in request else (view.tokens_at(request["unit"], request["unit"]) or [0])[0]
        block = view.block_of(token)
        return {"blocks": view.blocks(block - 1, block + 2, request["held"]), "token": token}


def _edited(text: str, start: int, end: int, inserted: str) -> str:
    """Replace a range of UTF-16 units, as the browser counts them."""
    if text.isascii():
        return text[:start] + inserted + text[end:]
    units, new = (each.encode("utf-16-le", "surrogatepass") for each in (text, inserted))
    return (units[: 2 * start] + new + units[2 * end :]).decode("utf-16-le", "surrogatepass")


def _act(page: Page, name: str, *arguments: Any) -> str | None:
    try:
        ACTIONS[name](page, *arguments)
    except picker.Loading:
        return "The tokenizer is still loading. Try again when it is ready."
    except ExplorerError as error:
        return str(error)
    except Exception as error:
        return str(unexpected(error))
    return None


def _draw(page: Page, render: Callable[[Page], Child]) -> dict[str, Any]:
    """A tree; or, to stand above the last one while that is dimmed, what keeps it from being made."""
    try:
        return {"tree": h("", render(page))}
    except picker.Loading:
        return {"blocked": h("")}
    except ExplorerError as error:
        return {"blocked": h("", notice(str(error), tone="error"))}
    except Exception as error:
        return {"blocked": h("", notice(str(unexpected(error)), tone="error"))}
