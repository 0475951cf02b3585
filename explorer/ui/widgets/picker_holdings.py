"""The tokenizers that a session holds: those it has loaded, and its own."""

import hashlib
import re
import secrets
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar
from weakref import WeakKeyDictionary

from explorer import sources
from explorer.core.errors import ExplorerError, NeedsSplitPattern
from explorer.core.progress import Progress
from explorer.core.tokenizer import Tokenizer
from explorer.manager.session import Own, Session
from explorer.ui.framework.page import Page

T = TypeVar("T")
#: Ends the source of a session's own tokenizer. Before it come a name and a fingerprint, so that a link or an old field
#: never opens another tokenizer of the same name.
OWN = " (this session)"
_FINGERPRINT = re.compile(r" #[0-9a-f]{16}(?= \(this session\)$)")
#: How many a session keeps at hand, of the shared tokenizers and of its own.
HELD = 12
#: Whether each tokenizer's files have changed, asked once a request: under load, every look at the disk waits for its
#: turn at the interpreter.
_outdated: WeakKeyDictionary[Page, dict[Tokenizer, bool]] = WeakKeyDictionary()


def loaded(page: Page) -> dict[str, Tokenizer]:
    """Every tokenizer that this session holds, by source. One whose files have changed since is left out."""
    names = [*page.session.shared, *page.session.own]
    return {source: tokenizer for source in names if (tokenizer := held(page, source))}


def held(page: Page, source: str) -> Tokenizer | None:
    if own := page.session.own.get(source):
        return own.tokenizer
    shared = page.session.shared.get(source)
    if shared is None:
        return None
    outdated = _outdated.setdefault(page, {})
    if shared.tokenizer not in outdated:
        outdated[shared.tokenizer] = shared.is_outdated
    return None if outdated[shared.tokenizer] else shared.tokenizer


def label(session: Session, source: str) -> str:
    """A source as it is shown."""
    if own := session.own.get(source):
        return own.tokenizer.name + OWN
    return _FINGERPRINT.sub("", source)


def load(page: Page, source: str, progress: Progress | None = None, *, refresh: bool = False) -> Tokenizer:
    """Load a source for this session and wait for it. Call it from a job. `refresh` looks for a newer version."""
    session, found = page.session, held(page, source)
    if found and (source in session.own or not refresh):
        return found
    if source.endswith(OWN):
        raise ExplorerError(
            f"{label(session, source).removesuffix(OWN)} was uploaded or made in another session, or in a session that "
            "has ended. Open its files here."
        )
    token = page["hub_token"].strip() or None
    opened = _with_pattern(page, partial(page.manager.open, source, token=token, progress=progress, refresh=refresh))
    if found and found.engine is opened.tokenizer.engine:
        opened = replace(opened, tokenizer=found)
    else:
        opened = replace(opened, tokenizer=_named_uniquely(page, opened.tokenizer, source))
    others = [(other, shared) for other, shared in list(session.shared.items()) if other != source]
    in_use = [(other, shared) for other, shared in others[:-HELD] if fields_using(page, other)]
    session.shared = dict([*in_use, *others[-HELD:], (source, opened)])
    return opened.tokenizer


def load_upload(page: Page, batch: str, name: str, progress: Progress) -> str:
    """Build and keep the tokenizer of an upload, and return its source."""
    session, manager = page.session, page.manager
    # An adapter's base model comes from the Hub.
    token = page["hub_token"].strip() or (False if manager.hosted else None)
    folder, access = session.upload_folder(batch), sources.Access(token=token, progress=progress)
    files = sources.uploaded(folder, access, name=name, reserve=partial(manager.reserve_upload, session))

    def build(split_pattern: str | None = None) -> tuple[Tokenizer, str | None]:
        return manager.build(files, split_pattern=split_pattern), split_pattern

    built, split_pattern = _with_pattern(page, build)
    source = _own_source(built.name, _fingerprint(folder, files.commit, split_pattern))
    progress("", 0, 0)
    if source not in session.own:
        _keep(page, source, Own(built, batch))
    return source


def keep(page: Page, made: Tokenizer) -> str:
    """Hold an extended or trained tokenizer for this session alone, and return its source."""
    source = _own_source(made.name, secrets.token_hex(8))
    _keep(page, source, Own(made))
    return source


def fields_using(page: Page, source: str) -> list[str]:
    """The source fields that are set to it, and the lists that have it."""
    return [
        name
        for name, value in list(page.session.fields.items())
        if (value == source and page.declared[name].is_source) or (isinstance(value, list) and source in value)
    ]


def _keep(page: Page, source: str, own: Own) -> None:
    if len(page.session.own) >= HELD:
        raise ExplorerError(f"A session holds at most {HELD} tokenizers of its own. Choose one, and press Delete.")
    page.manager.keep(page.session, source, replace(own, tokenizer=_named_uniquely(page, own.tokenizer, source)))


def _own_source(name: str, fingerprint: str) -> str:
    return f"{name} #{fingerprint}{OWN}"


def _fingerprint(folder: Path, *settings: object) -> str:
    """The same for the same files in any session."""
    digests = []
    for file in folder.glob("[!.]*"):
        with file.open("rb") as reader:
            digests.append((file.name, hashlib.file_digest(reader, "sha256").hexdigest()))
    return hashlib.sha256(ascii((sorted(digests), settings)).encode()).hexdigest()[:16]


def _named_uniquely(page: Page, tokenizer: Tokenizer, source: str) -> Tokenizer:
    """Panes and charts go by name, so no two different tokenizers of a session share one."""
    others = [each for other, each in loaded(page).items() if other != source and each.engine is not tokenizer.engine]
    taken = {each.name for each in others}
    if tokenizer.name not in taken:
        return tokenizer
    names = [f"{tokenizer.name} {number}" for number in range(2, len(taken) + 2)]
    if not source.endswith(OWN):
        names.insert(0, source)
    return replace(tokenizer, info=replace(tokenizer.info, name=next(name for name in names if name not in taken)))


def _with_pattern(page: Page, make: Callable[..., T]) -> T:
    try:
        return make()
    except NeedsSplitPattern:
        if not page["split_pattern"]:
            raise
    try:
        return make(split_pattern=page["split_pattern"])
    except ExplorerError as error:
        raise NeedsSplitPattern(str(error)) from None
