"""Notice that the files behind a loaded tokenizer have changed on disk."""

import os

from explorer.core import limits
from explorer.sources import layout
from explorer.sources.files import Files


class Watch:
    """Quick enough to ask on every keystroke. Make it before the files are read."""

    def __init__(self, files: Files) -> None:
        names = list(filter(layout.is_part, files.sizes))
        if files.chosen:
            # Another model's GGUF may be downloading beside it.
            names = [files.chosen, *(file for file in names if not layout.is_gguf(file))]
        originals = list(filter(None, map(files.original, names[: limits.FILES_READ.value])))
        # A config that is added later changes the tokenizer too.
        folders = {original.parent for original in originals}
        additions = [folder / name for folder in folders for name in (*layout.SETTINGS, *layout.USAGE_CONFIGS)]
        self._paths = list(map(str, {*originals, *additions}))
        self._versions = self._read()

    def has_changed(self) -> bool:
        """A tokenizer whose files are all gone has no newer version, so that is no change."""
        versions = self._read()
        return versions != self._versions and any(versions)

    def _read(self) -> list[tuple[int, int, int] | None]:
        return list(map(_version, self._paths))


def _version(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (several times quicker)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
