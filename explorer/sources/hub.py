"""Tokenizers on the Hugging Face Hub.

Downloads go to this program's own bounded cache. The Hub library's cache is read, for its owner, and never written.
"""

import io
import json
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from posixpath import basename
from typing import BinaryIO

from huggingface_hub import constants

from explorer.core.errors import ExplorerError
from explorer.sources import cache, layout, web
from explorer.sources.access import Access
from explorer.sources.address import Address
from explorer.sources.files import Files
from explorer.sources.hub_api import COMMIT, Hub
from explorer.sources.ranges import RangeReader


class HubFiles(Files):
    """A whole repo at one commit."""

    def __init__(self, hub: Hub, commit: str, sizes: dict[str, int], *, typed: Address) -> None:
        super().__init__(hub.address.repo, sizes, commit=commit, identity=_key(hub.address, commit))
        self.hub, self.pinned = hub, commit
        # The Hub library files a renamed repo under whichever name was asked for.
        names = (hub.address, typed) if hub.access.is_owner else ()
        self.snapshots = [_library_folder(name) / "snapshots" / commit for name in names]

    def fetch(self, file: str) -> Path:
        download = partial(self._download, file, 0, self.sizes[file])
        return self._saved(file) or cache.cached_file(self._range_key(file, 0, self.sizes[file]), download)

    def open(self, file: str) -> BinaryIO:
        if saved := self._saved(file):
            return saved.open("rb")
        return io.BufferedReader(RangeReader(self.sizes[file], partial(self._block, file)))

    def _saved(self, file: str) -> Path | None:
        for snapshot in self.snapshots:
            with suppress(OSError):
                if (snapshot / file).stat().st_size == self.sizes[file]:
                    return snapshot / file
        return None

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
    path = _quantization(repo, address) if address.tag else address.path
    return layout.inside(repo, path, name=str(replace(address, repo=repo.name))) if repo.sizes else repo


def _online(typed: Address, access: Access) -> HubFiles:
    address, commit = Hub(typed, access).pin()
    hub, listing = Hub(address, access), f"{_key(address, commit)} listing"
    if (sizes := cache.recall(listing)) is None:
        cache.remember(listing, sizes := json.dumps(hub.sizes(commit)).encode())
    if access.is_owner:
        last_seen, key = f"{address.repo} {commit}".encode(), f"{_key(typed, typed.revision)} last seen"
        if cache.recall(key) != last_seen:
            cache.remember(key, last_seen)
    return HubFiles(hub, commit, json.loads(sizes), typed=typed)


def _offline(typed: Address, access: Access) -> HubFiles | None:
    if saved := _last_seen(typed) or _library_snapshot(typed):
        address, commit, sizes = saved
        repo = HubFiles(Hub(address, access), commit, sizes, typed=typed)
        if not constants.is_offline_mode():
            repo.notes.append(f"The Hub is unavailable, so this is the copy saved here, of commit {commit[:7]}.")
        return repo
    return None


def _last_seen(typed: Address) -> tuple[Address, str, dict[str, int]] | None:
    if last_seen := cache.recall(f"{_key(typed, typed.revision)} last seen"):
        repo, commit = last_seen.decode().split()
        address = replace(typed, repo=repo)
        if sizes := cache.recall(f"{_key(address, commit)} listing"):
            return address, commit, json.loads(sizes)
    return None


def _library_snapshot(address: Address) -> tuple[Address, str, dict[str, int]] | None:
    folder, commit = _library_folder(address), address.revision
    with suppress(OSError):
        if not COMMIT.fullmatch(commit):
            commit = (folder / "refs" / commit).read_text().strip()
        root = folder / "snapshots" / commit
        sizes = {path.relative_to(root).as_posix(): path.stat().st_size for path in root.rglob("*") if path.is_file()}
        # A model that was loaded without its tokenizer leaves a snapshot too.
        if any(map(layout.marks_tokenizer, sizes)):
            return address, commit, sizes
    return None


def _quantization(repo: Files, address: Address) -> str:
    pattern = re.compile(rf"(^|[-._/]){re.escape(address.tag)}(-\d+-of-\d+)?\.gguf$", re.IGNORECASE)
    matches = [file for file in repo.sizes if pattern.search(file) and not layout.NOT_A_MODEL.search(basename(file))]
    if not matches and address.tag != "latest":
        raise ExplorerError(f"{repo.name} has no GGUF file for {address.tag}. Leave out the colon and what follows.")
    return min(matches, default=address.path)


def _library_folder(address: Address) -> Path:
    return Path(constants.HF_HUB_CACHE, address.typed_repo.replace("/", "--"))


def _key(address: Address, revision: str) -> str:
    return f"{constants.ENDPOINT}/{address.repo}@{revision}"
