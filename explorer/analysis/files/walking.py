"""The files under a folder, as git sees them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec, PathSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from explorer.analysis.files import git
from explorer.core.errors import ExplorerError

#: Git matches a pattern against one entry at a time, where pathspec also matches all that is under it: "!build/"
#: would take in an ignored build/a.log. So patterns and paths both end in a last part that no file can be named.
FOLDER_END, FILE_END = "\0d", "\0f"


@dataclass(frozen=True)
class Patterns:
    """The lines of one .gitignore, and the folder that they are relative to, with a slash at its end."""

    folder: str
    spec: PathSpec[GitIgnoreSpecPattern]

    def ignores(self, path: str) -> bool | None:
        """None where no pattern is about this path. A folder's path ends in a slash."""
        if not path.startswith(self.folder):
            return None
        return self.spec.check_file(path[len(self.folder) :]).include


def excluding(patterns: Sequence[str], named: Path) -> list[Patterns]:
    """Patterns in .gitignore's syntax, relative both to the working folder and to a path that the user named."""
    if not patterns:
        return []
    try:
        spec = GitIgnoreSpec.from_lines(pattern.removeprefix("./") for pattern in patterns)
    except ValueError as error:
        raise ExplorerError(f"{error}. Write it as in .gitignore, such as *.lock.", option="exclude") from None
    return [Patterns(_as_folder(folder), spec) for folder in (Path.cwd(), named if named.is_dir() else named.parent)]


def is_excluded(path: str, exclusions: Iterable[Patterns]) -> bool:
    return any(patterns.ignores(path) for patterns in exclusions)


def files_under(top: Path, exclusions: Sequence[Patterns]) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """All but folders under an absolute path, each after its path from there. Links are not followed."""
    start = _as_folder(top)
    root_above = next((folder for folder in top.parents if (folder / ".git").exists()), None)
    tracked = git.tracked_though_ignored(start) if root_above else set()
    pending = [(start, _patterns_above(top, root_above) if root_above else [], False)]
    while pending:
        folder, inherited, is_inside_ignored = pending.pop()
        with os.scandir(folder) as listed:
            entries = sorted(listed, key=lambda entry: entry.name)
        if any(entry.name == ".git" for entry in entries):
            inherited = _repository_patterns(folder)
            tracked |= git.tracked_though_ignored(folder)
        gitignores = inherited + _read_patterns(Path(folder, ".gitignore"), folder)
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            path = f"{folder}{entry.name}/" if is_folder else folder + entry.name
            is_ignored = is_inside_ignored or _is_ignored(path, gitignores)
            if entry.name == ".git" or (is_ignored and path not in tracked) or is_excluded(path, exclusions):
                continue
            if is_folder:
                pending.append((path, gitignores, is_ignored))
            else:
                yield path[len(start) :], entry


def _is_ignored(path: str, gitignores: Sequence[Patterns]) -> bool:
    """The deepest .gitignore that has a pattern for the path decides."""
    marked = path + FOLDER_END if path.endswith("/") else f"{path}/{FILE_END}"
    for patterns in reversed(gitignores):
        verdict = patterns.ignores(marked)
        if verdict is not None:
            return verdict
    return False


def _patterns_above(top: Path, root: Path) -> list[Patterns]:
    """Those that a folder inherits from its repository. One that is itself ignored, and yet named, inherits none."""
    folders = [top, *top.parents]
    inherited = _repository_patterns(_as_folder(root))
    for folder in reversed(folders[: folders.index(root)]):
        inherited += _read_patterns(folder.parent / ".gitignore", _as_folder(folder.parent))
        if _is_ignored(_as_folder(folder), inherited):
            return []
    return inherited


def _repository_patterns(root: str) -> list[Patterns]:
    return _read_patterns(git.global_excludes(root), root) + _read_patterns(Path(root, ".git/info/exclude"), root)


def _read_patterns(file: Path, folder: str) -> list[Patterns]:
    if not file.is_file():
        return []
    patterns = []
    for line in os.fsdecode(file.read_bytes()).removeprefix("\ufeff").splitlines():
        # Git passes over a pattern that makes no sense.
        with suppress(ValueError):
            if GitIgnoreSpecPattern(line).include is not None:
                patterns.append(GitIgnoreSpecPattern(_for_one_entry(line)))
    return [Patterns(folder, PathSpec(patterns))]


def _for_one_entry(line: str) -> str:
    r"""A line of .gitignore, rewritten to match only paths that end in `FOLDER_END` or `FILE_END`.

    >>> _for_one_entry("!build/"), _for_one_entry("/a.log")
    ('!**/build/\x00d', '/a.log/\x00?')
    """
    negation = "!" if line.startswith("!") else ""
    pattern = line.removeprefix("!") if line.endswith("\\ ") else line.removeprefix("!").rstrip(" ")
    end = FOLDER_END if pattern.endswith("/") else "\0?"
    pattern = pattern.removesuffix("/")
    if "/" not in pattern:
        pattern = f"**/{pattern}"
    # "docs/**" is all that is inside docs, and not docs itself.
    if pattern.endswith("/**"):
        pattern += "/*"
    return f"{negation}{pattern}/{end}"


def _as_folder(path: Path) -> str:
    return path.as_posix().rstrip("/") + "/"
