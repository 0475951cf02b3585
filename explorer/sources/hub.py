"""Tokenizers on the Hugging Face Hub. Downloads go to this program's own bounded cache."""

import io
import json
import re
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from posixpath import basename, join
from typing import BinaryIO, NamedTuple

from huggingface_hub import constants

from explorer.core.errors import ExplorerError, OverLimit
from explorer.sources import cache, hub_library, layout, web
from explorer.sources.access import Access
from explorer.sources.address import Address
from explorer.sources.files import Files
from explorer.sources.hub_api import Hub, RepoFile
from explorer.sources.ranges import RangeReader

#: How long a repo that anyone could read is taken to be public still.
PUBLIC_SECONDS = 600
_PROBED = (
    "The Hub's list of this repo's files isn't available, so only files with the usual names were looked for. "
    f"Templates in {layout.TEMPLATE_FOLDER} can't be found that way."
)


class _Public(NamedTuple):
    repo: str
    commit: str
    until: float


_public: dict[str, _Public] = {}


class _Listing(NamedTuple):
    entries: dict[str, RepoFile]
    #: False if the files were found by asking for each usual name.
    is_complete: bool = True


class HubFiles(Files):
    """A whole repo at one commit."""

    def __init__(self, hub: Hub, commit: str, listing: _Listing, *, typed: Address) -> None:
        sizes = {file: entry.size for file, entry in listing.entries.items()}
        super().__init__(hub.address.repo, sizes, commit=commit, identity=_key(hub.address, commit))
        self.hub, self.pinned, self.entries = hub, commit, listing.entries
        # The Hub library files a renamed repo under whichever name was asked for. Visitors get nothing from it.
        self.library_names = (hub.address, typed) if hub.access.is_owner else ()
        self._library_copies: dict[str, Path | None] = {}
        if not listing.is_complete:
            self.notes.append(_PROBED)

    def fetch(self, file: str) -> Path:
        download = partial(self._download, file, 0, self.sizes[file])
        return self._saved(file) or cache.cached_file(self._range_key(file, 0, self.sizes[file]), download)

    def open(self, file: str) -> BinaryIO:
        if saved := self._saved(file):
            return saved.open("rb")
        return io.BufferedReader(RangeReader(self.sizes[file], partial(self._block, file)))

    def _saved(self, file: str) -> Path | None:
        if file not in self._library_copies:
            copies = (
                hub_library.intact_copy(name, self.pinned, file, self.entries[file]) for name in self.library_names
            )
            self._library_copies[file] = next(filter(None, copies), None)
        return self._library_copies[file]

    def _block(self, file: str, start: int, end: int) -> bytes:
        key = self._range_key(file, start, end)
        if (data := cache.recall(key)) is None:
            cache.remember(key, data := self._download(file, start, end))
        return data

    def _download(self, file: str, start: int, end: int) -> bytes:
        return self.hub.download(self.pinned, file, start, end, size=self.sizes[file])

    def _range_key(self, file: str, start: int, end: int) -> str:
        return f"{self.identity} {start}-{end} {file}"


def files(address: Address, access: Access) -> Files:
    """What an address points at. Its name is a source that opens it again."""
    try:
        repo = _online(address, access)
    except web.Unavailable:
        # Only the Hub can say that a visitor may read a repo, whatever is saved here.
        if not access.is_owner or (saved := _offline(address, access)) is None:
            raise
        repo = saved
        if not constants.is_offline_mode():
            repo.notes.append(f"The Hub is unavailable, so this is the copy saved here, of commit {repo.pinned[:7]}.")
    path = _quantization(repo, address) if address.tag else address.path
    return layout.inside(repo, path, name=str(replace(address, repo=repo.name))) if repo.sizes else repo


def _online(typed: Address, access: Access) -> HubFiles:
    address, commit = _pin(typed, access)
    hub = Hub(address, access)
    listing = _listing(hub, commit)
    if access.is_owner:
        last_seen, key = f"{address.repo} {commit}".encode(), f"{_key(typed, typed.revision)} last seen"
        if cache.recall(key) != last_seen:
            cache.remember(key, last_seen)
    return HubFiles(hub, commit, listing, typed=typed)


def _pin(typed: Address, access: Access) -> tuple[Address, str]:
    """`Hub.pin`, spared for a while for a repo that was read with no token. Any other is checked every time."""
    key, now = _key(typed, typed.revision), time.monotonic()
    for expired in [key for key, public in list(_public.items()) if public.until <= now]:
        _public.pop(expired, None)
    known = _public.get(key)
    if known and not access.refresh:
        return replace(typed, repo=known.repo), known.commit
    hub = Hub(typed, access)
    try:
        address, commit = hub.pin()
    except web.Unavailable:
        # The owner has the saved copy, with a note.
        if known and not access.is_owner:
            return replace(typed, repo=known.repo), known.commit
        raise
    except ExplorerError:
        # One visitor's bad token says nothing about the repo.
        if hub.is_anonymous:
            _public.pop(key, None)
        raise
    if hub.is_anonymous:
        _public[key] = _Public(address.repo, commit, now + PUBLIC_SECONDS)
    elif known and known.commit != commit:
        _public.pop(key, None)
    return address, commit


def _listing(hub: Hub, commit: str) -> _Listing:
    """A commit never changes, so the API is asked about each one once."""
    saved = _saved_listing(hub.address, commit)
    if saved and (saved.is_complete or not hub.access.refresh):
        return saved
    try:
        listing = _Listing(hub.listing(commit))
    except OverLimit:
        raise
    except ExplorerError:
        listing = saved or _Listing(hub.probe(commit, _usual_paths(hub.address.path)), is_complete=False)
        if not any(map(layout.marks_tokenizer, listing.entries)):
            raise
    if listing is not saved:
        cache.remember(_listing_key(hub.address, commit, listing.is_complete), json.dumps(listing.entries).encode())
    return listing


def _usual_paths(path: str) -> list[str]:
    """Where a tokenizer's files would be, whether `path` is a file or a folder."""
    folder = layout.folder_of(path)
    paths = [join(folder, name) for name in (*layout.USUAL_VOCABULARIES, *layout.COMPANIONS)]
    return paths if path in (folder, *paths) else [*paths, path]


def _saved_listing(address: Address, commit: str) -> _Listing | None:
    for is_complete in (True, False):
        if data := cache.recall(_listing_key(address, commit, is_complete)):
            return _Listing({file: RepoFile(*entry) for file, entry in json.loads(data).items()}, is_complete)
    return None


def _listing_key(address: Address, commit: str, is_complete: bool) -> str:
    return f"{_key(address, commit)} " + ("listing" if is_complete else f"files found at /{address.path}")


def _offline(typed: Address, access: Access) -> HubFiles | None:
    if last_seen := cache.recall(f"{_key(typed, typed.revision)} last seen"):
        repo, commit = last_seen.decode().split()
        address = replace(typed, repo=repo)
        if listing := _saved_listing(address, commit):
            return HubFiles(Hub(address, access), commit, listing, typed=typed)
    if snapshot := hub_library.snapshot(typed):
        commit, entries = snapshot
        return HubFiles(Hub(typed, access), commit, _Listing(entries), typed=typed)
    return None


def _quantization(repo: Files, address: Address) -> str:
    pattern = re.compile(rf"(^|[-._/]){re.escape(address.tag)}(-\d+-of-\d+)?\.gguf$", re.IGNORECASE)
    matches = [file for file in repo.sizes if pattern.search(file) and not layout.NOT_A_MODEL.search(basename(file))]
    if not matches and address.tag != "latest":
        raise ExplorerError(f"{repo.name} has no GGUF file for {address.tag}. Leave out the colon and what follows.")
    return min(matches, default=address.path)


def _key(address: Address, revision: str) -> str:
    return f"{constants.ENDPOINT}/{address.repo}@{revision}"
