"""Write results to a terminal or a pipe."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from explorer.core.errors import ExplorerError
from explorer.reports.blocks import Block, Cell, Code, Facts, Heading, Literally, Pieces, Table, Text, Tree, plain

CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
STYLES = {"plain": "", "quiet": "2", "good": "32", "warning": "33", "heading": "1", "marked": "1;4"}


def printable(text: str, keep: str = "") -> str:
    r"""Text that can't drive a terminal.

    >>> print(printable("a\x1b[0m\n"))
    a\x1b[0m\n
    """
    return CONTROL.sub(lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text)


def coloured() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def paint(text: str, style: str) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if style and coloured() else text


def write(text: str) -> None:
    """As UTF-8 with its line ends unchanged, whatever the locale."""
    write_pieces([text.encode(errors="backslashreplace")])


def write_pieces(pieces: Iterable[bytes]) -> None:
    """Each piece is written as soon as it is made."""
    try:
        sys.stdout.flush()
        sys.stdout.buffer.writelines(pieces)
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise
        raise ExplorerError(f"The output can't be written: {error.strerror}. Send it elsewhere.") from None


def write_verbatim(text: str) -> None:
    """A user's text: exact in a pipe, harmless on a terminal."""
    write(printable(text, keep="\n\t") + "\n" if sys.stdout.isatty() else text)


def write_verbatim_pieces(pieces: Iterable[bytes]) -> None:
    if sys.stdout.isatty():
        pieces = (printable(piece.decode().replace("\r\n", "\n"), keep="\n\t").encode() for piece in pieces)
    write_pieces(pieces)


def tab_separated_cell(text: str) -> str:
    """A text for `cut` and `awk`, with its control characters and backslashes escaped."""
    return printable(text.replace("\\", "\\\\"))


def write_json(value: Any) -> None:
    # Imported here, since --help shouldn't wait for NumPy.
    from explorer.reports.bulk import JsonWriter

    write_pieces(JsonWriter(spaced=True, ensure_ascii=sys.stdout.isatty()).pieces(value))
    write("\n")


def note(text: str) -> None:
    print(f"note: {printable(text)}", file=sys.stderr)


def write_report(blocks: Iterable[Block]) -> None:
    lines: list[str] = []
    for block in blocks:
        match block:
            case Heading(text):
                if lines:
                    lines.append("")
                lines.append(paint(printable(text), STYLES["heading"]))
            case Text(text, tone):
                lines.append(paint(printable(text), STYLES[tone]))
            case Code(text):
                lines.append(printable(text, keep="\n\t"))
            case Facts(rows):
                lines += _grid(rows, align_numbers=False)
            case Table(columns, rows):
                header, *body = _grid([columns, *rows], align_numbers=True)
                lines += [paint(header, STYLES["quiet"]), *body]
            case Tree():
                lines += _branches(block, "", "")
    write("".join(f"{line}\n" for line in lines))


def _cell(cell: Cell | Literally | Pieces) -> str:
    if isinstance(cell, Literally):
        return f'"{printable(cell.text)}"'
    if isinstance(cell, Pieces):
        return "".join(
            paint(f"«{printable(text)}»", STYLES["marked"]) if index in cell.marked else f"[{printable(text)}]"
            for index, text in enumerate(cell.texts)
        )
    return printable(plain(cell))


def _width(text: str) -> int:
    text = re.sub("\x1b\\[[0-9;]*m", "", text)
    if text.isascii():
        return len(text)
    spacing = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)


def _grid(rows: Sequence[Sequence[Cell | Literally | Pieces]], *, align_numbers: bool) -> list[str]:
    columns = []
    for cells in zip(*rows, strict=True):
        texts = [_cell(cell) for cell in cells]
        widths = [_width(text) for text in texts]
        widest = max(widths)
        right = align_numbers and any(isinstance(cell, int | float) for cell in cells)
        gaps = [" " * (widest - width) for width in widths]
        columns.append([gap + text if right else text + gap for text, gap in zip(texts, gaps, strict=True)])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def _branches(tree: Tree, branch: str, indent: str) -> Iterator[str]:
    yield f"{branch}[{printable(tree.text)}] {printable(tree.detail)}".rstrip()
    for index, child in enumerate(tree.children, 1):
        last = index == len(tree.children)
        yield from _branches(child, indent + ("└ " if last else "├ "), indent + ("  " if last else "│ "))
