"""Progress on a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from explorer.cli.output import printable
from explorer.core.progress import Progress


@contextmanager
def progress_line() -> Iterator[Progress]:
    """Shows a step and how far it is on one line of a terminal, and wipes that at the end."""
    shown = ""

    def write(line: str) -> None:
        nonlocal shown
        if line != shown and sys.stderr.isatty():
            print(f"\r{line:{len(shown)}}\r", end="", file=sys.stderr, flush=True)
        shown = line

    def report(step: str, done: int, total: int) -> None:
        how_far = f": {done / total:.0%}" if total else ""
        write(f"{printable(step)}{how_far} (Ctrl-C cancels)")

    try:
        yield report
    finally:
        write("")
