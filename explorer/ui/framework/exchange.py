"""One round with the page: take its changes, run its actions, and answer with what to draw."""

import secrets
from collections.abc import Callable
from typing import Any

from explorer.core.cached import cached_property
from explorer.core.errors import ExplorerError
from explorer.manager import Manager
from explorer.manager.jobs import unexpected
from explorer.manager.session import Session
from explorer.ui.framework import exports
from explorer.ui.framework.edits import apply_edit, edit_between
from explorer.ui.framework.nodes import Child, h, notice
from explorer.ui.framework.page import ACTIONS, Loading, Page, Query, Shown, Tab, query_name

LONG_FIELD = 1000


class Exchange:
    def __init__(self, manager: Manager, tabs: list[Tab], header: Tab) -> None:
        """`header` is drawn above every tab."""
        self.manager = manager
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
            fields[name] = apply_edit(fields.get(name, self.declared[name].default), start, end, inserted)
        in_browser = {name: value for name, value in fields.items() if name not in page.changed}
        session.fields = fields
        try:
            self.manager.make_room(session)
        except ExplorerError:
            session.empty()
            raise
        errors = [_act(page, *call) for call in request.get("actions", ())]
        if set(request.get("lost", ())) - set(fields):
            errors.append("A text was too large for the browser to keep, and its session has ended. Open it again.")
        errors.append(exports.deliver(page))
        if (opened := self.tabs.get(page.effects.get("tab", ""))) is not None:
            tab, page.tab = opened, opened.name
        else:
            page.effects.pop("tab", None)
        page.read = {"tokenizer"}
        trees = {tab.name: _draw(page, tab.render), "header": _draw(page, self._draw_header)}
        page.state(Shown).fields = page.read
        session.version = secrets.token_hex(4)
        return {
            "session": session.id,
            "version": session.version,
            "declared": None if "version" in request else self._description,
            **_changes(page.changed, in_browser),
            "trees": trees,
            "error": next(filter(None, errors), None),
            **page.effects,
        }

    def _draw_header(self, page: Page) -> Child:
        return [self.header.render(page), exports.status(page)]

    def blocks(self, request: dict[str, Any]) -> dict[str, Any]:
        """More of a token view, as it scrolls."""
        session = self.manager.sessions.get(request["session"])
        held = session and session.memos.get(query_name(request["view"]))
        answer: Query | None = held[1] if held else None
        return answer(request) if answer else {"resend": True}


def _changes(changed: dict[str, Any], in_browser: dict[str, Any]) -> dict[str, Any]:
    """The fields that were set here: whole, or as edits of a long text that the browser has."""
    edits = {
        name: edit_between(in_browser[name], value)
        for name, value in changed.items()
        if isinstance(value, str) and isinstance(in_browser.get(name), str) and len(in_browser[name]) > LONG_FIELD
    }
    return {"set": {name: value for name, value in changed.items() if name not in edits}, "edits": edits}


def _act(page: Page, name: str, *arguments: Any) -> str | None:
    try:
        ACTIONS[name](page, *arguments)
    except Loading:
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
    except Loading:
        return {"blocked": h("")}
    except ExplorerError as error:
        return {"blocked": h("", notice(str(error), tone="error"))}
    except Exception as error:
        return {"blocked": h("", notice(str(unexpected(error)), tone="error"))}
