"""What huggingface_hub has saved on this machine, as for transformers. It is read, and never written."""

import hashlib
from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants
from huggingface_hub.file_download import repo_folder_name

from explorer.core import limits
from explorer.sources import layout
from explorer.sources.address import Address
from explorer.sources.hub_api import COMMIT, RepoFile


def snapshot(address: Address) -> tuple[str, dict[str, RepoFile]] | None:
    """The commit and the files that are saved for an address, if they hold a tokenizer."""
    commit = address.revision
    with suppress(OSError, ValueError):
        if not COMMIT.fullmatch(commit):
            commit = (_folder(address) / "refs" / commit).read_text().strip()
        root = _folder(address) / "snapshots" / commit
        entries = {path.relative_to(root).as_posix(): _entry(path) for path in root.rglob("*") if path.is_file()}
        # A model that was loaded without its tokenizer leaves a snapshot too.
        if any(map(layout.marks_tokenizer, entries)):
            return commit, entries
    return None


def intact_copy(address: Address, commit: str, file: str, entry: RepoFile) -> Path | None:
    """The saved file, unless it differs from what the Hub lists or from the hash that it was saved under."""
    path = _folder(address) / "snapshots" / commit / file
    with suppress(OSError):
        saved = _entry(path)
        if saved.size != entry.size:
            return None
        digest = entry.digest or saved.digest
        # Hashing a GGUF's gigabytes of weights would take minutes.
        if not digest or entry.size > limits.TOKENIZER_FILE.value or _has_digest(path, digest, entry.size):
            return path
    return None


def models() -> list[str]:
    """The ids of the saved models that have a tokenizer."""
    # Not scan_cache_dir, which looks at every file of every data set too.
    separator = constants.REPO_ID_SEPARATOR
    folders = sorted(Path(constants.HF_HUB_CACHE).glob(f"models{separator}*"))
    repos = ["/".join(folder.name.split(separator)[1:]) for folder in folders]
    return [repo for repo in repos if snapshot(Address(repo))]


def _folder(address: Address) -> Path:
    kind, _, repo = address.typed_repo.partition("/")
    return Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=repo, repo_type=kind.removesuffix("s")))


def _entry(path: Path) -> RepoFile:
    """A snapshot's file is a link to a blob that is named by its hash, except where links can't be made."""
    return RepoFile(path.stat().st_size, path.readlink().name if path.is_symlink() else "")


def _has_digest(path: Path, digest: str, size: int) -> bool:
    hasher = hashlib.sha1(b"blob %d\0" % size) if len(digest) == 40 else hashlib.sha256()
    with path.open("rb") as reader:
        return hashlib.file_digest(reader, lambda: hasher).hexdigest() == digest
