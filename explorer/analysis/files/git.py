"""What git knows beyond the .gitignore files. Where it isn't installed or refuses a repository, those alone decide."""

import os
import subprocess
from pathlib import Path, PurePosixPath


def tracked_though_ignored(folder: str) -> set[str]:
    """The files that `git add -f` took in, and the folders above them. Each folder's path ends in a slash."""
    names = _ask(folder, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard").split("\0")[:-1]
    parents = {f"{parent}/" for name in names for parent in PurePosixPath(name).parents}
    return {folder + name for name in (*names, *parents)}


def global_excludes(folder: str) -> Path:
    """The user's own patterns, for every repository."""
    chosen = _ask(folder, "config", "--path", "core.excludesFile").strip()
    default = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/ignore")
    return Path(folder, chosen or os.path.expanduser(default))  # noqa: PTH111 (Path's raises with no home folder)


def _ask(folder: str, *arguments: str) -> str:
    # A repository's config can name a program as its fsmonitor, which reading the index would run.
    command = ["git", "-C", folder, "-c", "core.fsmonitor=", *arguments]
    try:
        return os.fsdecode(subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False).stdout)
    except OSError:
        return ""
