"""One request from the page: what a tab's code reads, and what it can ask the browser to do."""

import math
import secrets
from collections.abc import Callable, Hashable, Mapping, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.text import decode_file
from explorer.core.wording import shorten
from explorer.manager import Manager
from explorer.manager.jobs import Job
from explorer.manager.session import Session
from explorer.ui.framework.tree import Child

T = TypeVar("T")
Action = Callable[..., None]
Query = Callable[[Mapping[str, Any]], dict[str, Any]]
ACTIONS: dict[str, Action] = {}
#: A job that ends this soon is shown as its result, with no flash of progress.
QUICK_SECONDS = 0.05
#: Files that a session holds until its browser fetches them.
MOST_DOWNLOADS = 4


def action(function: Action) -> Action:
    """Let the page call `function(page, *arguments)`. Its arguments come from the browser, so check them."""
    name = action_name(function)
    if ACTIONS.setdefault(name, function) is not function:
        raise ValueError(f"Two actions are named {name}.")
    return function


def action_name(function: Action) -> str:
    """The name that the browser calls it by, such as "tabs.explore.copy_ids"."""
    return f"{function.__module__.removeprefix('explorer.ui.')}.{function.__qualname__}"


class Loading(Exception):
    """A tab asked for something that a job is still making, such as a tokenizer. The page renders again."""


@dataclass(frozen=True)
class Field:
    """One value that the user sets. It keeps its default's type."""

    default: str | bool | int | list[Any]
    #: "link": in share links, and across a reload. "reload": across a reload only. "never": in memory only.
    keep: Literal["link", "reload", "never"] = "link"
    #: Whether it names a tokenizer.
    is_source: bool = False


@dataclass(frozen=True)
class Tab:
    name: str
    label: str
    render: Callable[["Page"], Child]
    fields: Mapping[str, Field]


@dataclass
class Shown:
    fields: Set[str] = frozenset()


class Page:
    def __init__(
        self, manager: Manager, session: Session, declared: Mapping[str, Field], tab: str, views: Mapping[str, Any]
    ) -> None:
        self.manager = manager
        self.session = session
        self.declared = declared
        self.tab = tab
        #: What each token view is showing, by its name.
        self.views = views
        #: Fields set here, for the browser to take over.
        self.changed: dict[str, Any] = {}
        self.effects: dict[str, Any] = {}
        #: The fields that the tab has looked at so far.
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        default = self.declared[name].default
        value = self.session.fields.get(name, default)
        return value if type(value) is type(default) else default

    def __setitem__(self, name: str, value: Any) -> None:
        if value != self[name]:
            self.session.fields[name] = self.changed[name] = value

    @property
    def shown_fields(self) -> Set[str]:
        """Those that the open tab read when it was last drawn, which are those that a share link needs."""
        return self.state(Shown).fields

    def number(self, name: str, label: str) -> float | None:
        """A typed number, or None for an empty box."""
        typed = self[name].strip()
        try:
            value = float(typed) if typed else None
        except ValueError:
            value = math.nan
        if value is not None and not 0 <= value < 1e15:
            raise ExplorerError(
                f"{label} can't be {shorten(typed, 40)!r}. Type a number from 0 up, such as 512 or 2.5."
            )
        return value

    def whole_number(self, name: str, label: str) -> int | None:
        typed = self[name].strip()
        digits = "".join(char for char in typed if char not in ",_ ")
        if typed and not (digits.isdecimal() and len(digits) < 16):
            raise ExplorerError(f"{label} can't be {shorten(typed, 40)!r}. Type a whole number, such as 512.")
        return int(digits) if typed else None

    def state(self, kind: type[T], *, name: str = "", key: Hashable = None) -> T:
        """This session's instance of a dataclass, for what a tab remembers and the user doesn't set. Change it freely.

        It starts as `kind()`, and starts again whenever it is asked for with another `key` than the last. Without a
        `key` it is returned as it stands. `name` tells apart several of one kind.
        """
        states, place = self.session.data, _state_name(kind, name)
        if place not in states or (key is not None and states[place][0] != key):
            states[place] = key, kind()
        value: T = states[place][1]
        return value

    def drop_state(self, kind: type, *, name: str = "") -> None:
        self.session.data.pop(_state_name(kind, name), None)

    def memo(self, name: str, key: Hashable, make: Callable[[], T]) -> T:
        """The last result under this name if `key` is the same, else a new one."""
        memos = self.session.memos
        if name not in memos or memos[name][0] != key:
            memos.pop(name, None)
            memos[name] = key, make()
        value: T = memos[name][1]
        return value

    def drop_memo(self, name: str) -> None:
        self.session.memos.pop(name, None)

    def job(
        self, name: str, key: Hashable, work: Callable[[Job[T]], T], *, heavy: bool = True, wait: bool = True
    ) -> Job[T]:
        """Like `memo`, in the background. A new key cancels the old job. The page renders again until it ends.

        With `wait`, a job gets a moment to end before the page is drawn. Turn it off if each keystroke starts one.
        """
        job = self.session.jobs.get(name)
        if job is None or job.key != key:
            self.drop_job(name)
            job = self.session.jobs[name] = self.manager.jobs.start(key, work, heavy=heavy)
            if wait:
                job.finished.wait(QUICK_SECONDS)
        self.current_job(name)
        return job

    def current_job(self, name: str) -> Job[Any] | None:
        """The job that an action started under this name, running or ended."""
        job = self.session.jobs.get(name)
        if job and job.running:
            self.effects["poll"] = True
        return job

    def drop_job(self, name: str) -> None:
        if job := self.session.jobs.pop(name, None):
            job.cancelled.set()

    def answer_queries(self, view: str, answer: Query) -> None:
        """Until the next drawing, let a widget ask for more of its content without one."""
        self.session.memos[query_name(view)] = None, answer

    def uploaded(self, batch: str) -> list[Path]:
        """The files of one upload. They stay until `session.delete_upload(batch)` or the session's end."""
        files = sorted(self.session.upload_folder(str(batch)).glob("*"))
        if not files:
            raise ExplorerError("That upload ended with an earlier session. Choose the file again.")
        return files

    def uploaded_text(self, batch: str) -> str:
        """The text of an upload's one file, which is then deleted."""
        file = self.uploaded(batch)[0]
        try:
            limits.TEXT.check(file.stat().st_size)
            return decode_file(file.read_bytes(), file.name)
        finally:
            self.session.delete_upload(batch)

    def download(self, name: str, content: str | bytes) -> None:
        """Have the browser save a file. If making it takes more than a moment, use `exports.start`."""
        downloads, ticket = self.session.downloads, secrets.token_hex(8)
        downloads[ticket] = content.encode() if isinstance(content, str) else content
        for uncollected in list(downloads)[:-MOST_DOWNLOADS]:
            downloads.pop(uncollected, None)
        self.effects.setdefault("downloads", []).append({"name": name, "ticket": ticket})

    def copy(self, text: str, message: str) -> None:
        self.effects["copy"] = {"text": text, "message": message}

    def toast(self, message: str) -> None:
        self.effects["toast"] = message

    def reveal(self, element_id: str) -> None:
        """Scroll the pane that an element is in to it, unless it is in sight."""
        self.effects["reveal"] = element_id

    def open_tab(self, name: str) -> None:
        self.effects["tab"] = name


def query_name(view: str) -> str:
    return f"queries of {view}"


def _state_name(kind: type, name: str) -> str:
    return f"{kind.__module__}.{kind.__qualname__} {name}"
