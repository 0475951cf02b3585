"""A file as a stream of text: decompressed, decoded, and cut into blocks or lines."""

import codecs
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path, PurePath
from typing import BinaryIO

import webencodings

from explorer.core import limits
from explorer.core.errors import ExplorerError

BLOCK_BYTES = 1 << 16
#: The module that opens each kind of compressed file.
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "pyarrow"}
UNMARKED_UTF8 = webencodings.Encoding("utf-8", codecs.lookup("utf-8"))
SAVE_AS_CSV = 'Save it as "CSV UTF-8".'
#: What people take for a corpus file that isn't one, and what to do with it.
OTHER_FILES = {
    ".xlsx": ("an Excel workbook", SAVE_AS_CSV),
    ".xls": ("an Excel workbook", SAVE_AS_CSV),
    ".ods": ("a spreadsheet", SAVE_AS_CSV),
    ".docx": ("a Word document", "Save it as plain text."),
    ".pdf": ("a PDF document", "Extract its text first."),
    ".zip": ("a zip archive", "Unpack it first."),
    ".tar": ("a tar archive", "Unpack it first."),
    ".tgz": ("a tar archive", "Unpack it first."),
    ".arrow": ("an Arrow file", "Save it as Parquet."),
    ".feather": ("an Arrow file", "Save it as Parquet."),
}


class UnreadableFile(ExplorerError):
    """A file that can't be read as it was told to be. Its `option` is "encoding", "column" or "format", if any."""

    def __init__(self, *args: object, option: str | None = None, columns: Iterable[str] = ()) -> None:
        super().__init__(*args, option=option)
        #: The columns to choose from, where that is the question.
        self.columns = list(columns)
        self.path: Path | None = None


def suffix_of(name: str) -> str:
    """What a file's name says it holds.

    >>> suffix_of("Train.JSONL.gz")
    '.jsonl'
    """
    path = PurePath(name.lower())
    if path.suffix in COMPRESSIONS:
        return PurePath(path.stem).suffix
    return path.suffix


def codec_name(encoding: str) -> str:
    """Python's own name for a text encoding.

    >>> codec_name(" Windows-1252")
    'cp1252'
    """
    try:
        # Unlike codecs.lookup, this refuses rot13 and the like.
        io.TextIOWrapper(io.BytesIO(), encoding.strip())
        return codecs.lookup(encoding.strip()).name
    except (LookupError, ValueError):
        raise ExplorerError(f"{encoding!r} is not a text encoding. Try utf-8, utf-16 or cp1252.") from None


def byte_blocks(raw: BinaryIO, name: str) -> Iterator[bytes]:
    """A file's content, decompressed if its name says so."""
    module = COMPRESSIONS.get(PurePath(name.lower()).suffix)
    with read_errors(name):
        if module == "pyarrow":
            raw = import_module(module).CompressedInputStream(raw, "zstd")
        elif module:
            raw = import_module(module).open(raw)
        yield from iter(partial(raw.read, BLOCK_BYTES), b"")


def decode_blocks(blocks: Iterable[bytes], encoding: str = "utf-8") -> tuple[Iterator[str], str]:
    r"""Text in blocks, and its encoding, which a byte-order mark settles. Bytes that don't fit raise UnicodeError.

    >>> text, encoding = decode_blocks([b"\xff\xfe\xe9\x00"], "cp1252")
    >>> list(text), encoding
    (['é'], 'utf-16le')
    """
    # The web has no UTF-32, and would take its mark for UTF-16's.
    if encoding == "utf-32":
        return codecs.iterdecode(blocks, encoding), encoding
    named = webencodings.Encoding(encoding, codecs.lookup(encoding))
    text, settled = webencodings.iter_decode(blocks, named, errors="strict")
    return text, settled.name


def is_unmarked_utf8(blocks: Iterable[bytes]) -> bool:
    """Whether bytes with no byte-order mark are valid UTF-8, and not all ASCII."""
    try:
        # The fallback comes back only if no mark has overruled it.
        text, encoding = webencodings.iter_decode(blocks, UNMARKED_UTF8, errors="strict")
        return encoding is UNMARKED_UTF8 and sum(not block.isascii() for block in text) > 0
    except UnicodeError:
        return False


def is_full_of_nuls(text: str) -> bool:
    """Binary files, and UTF-16 with no byte-order mark, can be valid UTF-8. This tells them from text."""
    return text.count("\0") > 1 + len(text) / 100


def lines_of(blocks: Iterable[str]) -> Iterator[str]:
    r"""Lines with their ends. One past the limit on a text is refused before it fills memory.

    >>> list(lines_of(["a\r", "\nb\rc", "d"]))
    ['a\r\n', 'b\r', 'cd']
    """
    unfinished: list[str] = []
    size = 0
    for block in blocks:
        unfinished.append(block)
        size += len(block)
        if "\n" in block or "\r" in block:
            # The last line waits, since it may go on in the next block, if only with the LF of a CRLF.
            *lines, last = io.StringIO("".join(unfinished), newline="")
            yield from lines
            unfinished, size = [last], len(last)
        limits.TEXT.check(size)
    yield from io.StringIO("".join(unfinished), newline="")


@contextmanager
def read_errors(name: str) -> Iterator[None]:
    """Report a failure to open or decompress a file. Each decompressor has error classes of its own."""
    try:
        yield
    except (ExplorerError, UnicodeError, MemoryError):
        raise
    except Exception as error:
        reason = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise UnreadableFile(f"{name} can't be read: {reason}. Check that it is whole and readable.") from None
