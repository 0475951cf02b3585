"""Read the metadata at the start of a GGUF file, and nothing after it."""

import struct
from dataclasses import dataclass
from typing import Any, BinaryIO, TypeVar

import numpy as np
from numpy.typing import NDArray

from explorer.core import limits
from explorer.core.errors import ExplorerError, Truncated
from explorer.core.wording import shorten

T = TypeVar("T")

MAGIC = b"GGUF"
VERSIONS = (2, 3)
STRING, ARRAY = 8, 9
NUMBERS = {0: "u1", 1: "i1", 2: "<u2", 3: "<i2", 4: "<u4", 5: "<i4", 6: "<f4", 7: "?", 10: "<u8", 11: "<i8", 12: "<f8"}
LENGTH = struct.Struct("<Q")
#: Each read is a request on the Hub. Most headers take one to three of these.
BLOCK_BYTES = 4 * limits.MB
#: Real files have under a thousand.
MOST_KEYS = 100_000


def corrupt(file: str, fault: str) -> ExplorerError:
    return ExplorerError(f"{file} is not a valid GGUF file: {fault}. Download or convert it again.")


@dataclass(frozen=True)
class Header:
    file: str
    values: dict[str, Any]

    def get(self, key: str, default: T) -> T:
        """A value of the same type as its default."""
        value = self.values.get(key, default)
        if type(value) is not type(default):
            raise corrupt(self.file, f"{key} holds the wrong type of value")
        return value

    def numbers(self, key: str, default: NDArray[Any]) -> NDArray[Any]:
        """An array as long as its default, and of the same type. Scores may be written as whole numbers."""
        array = self.get(key, default)
        if array.dtype not in (default.dtype, np.int32, np.uint32) or len(array) < len(default):
            raise corrupt(self.file, f"{key} doesn't hold one 32-bit number for each token")
        return array[: len(default)].astype(default.dtype, copy=False)


def read_header(stream: BinaryIO, file: str) -> Header:
    reader = _Reader(stream, file)
    if reader.take(4) != MAGIC:
        raise corrupt(file, "it doesn't start with GGUF")
    version = reader.number(4)
    if version and not version & 0xFFFF:
        raise ExplorerError(f"{file} is a big-endian GGUF. Open the little-endian build of the model.")
    if version not in VERSIONS:
        raise ExplorerError(f"{file} is GGUF version {version}, and only 2 and 3 are read. Convert the model again.")
    reader.take(8)  # the number of tensors
    if (count := reader.number(8)) > MOST_KEYS:
        raise corrupt(file, f"it claims {count:,} keys")
    values: dict[str, Any] = {}
    for _ in range(count):
        [key] = reader.strings(1)
        if key in values:
            raise corrupt(file, f"the key {shorten(key, 80)!r} comes twice")
        values[key] = reader.value()
    return Header(file, values)


class _Reader:
    def __init__(self, stream: BinaryIO, file: str) -> None:
        self._stream = stream
        self._file = file
        self._data = b""
        self._at = 0
        self._bytes_read = 0
        # Enough for the tokens and the merges of the largest vocabulary.
        self._strings_left = 2 * limits.TOKEN_ID.value

    def _need(self, size: int) -> None:
        """Have the next `size` bytes at hand."""
        if (missing := self._at + size - len(self._data)) <= 0:
            return
        if self._bytes_read + missing > limits.TOKENIZER_FILE.value:
            raise corrupt(self._file, f"its metadata claims more than the limit of {limits.TOKENIZER_FILE}")
        block = self._stream.read(max(missing, BLOCK_BYTES))
        self._bytes_read += len(block)
        if len(block) < missing:
            raise Truncated(
                f"{self._file} ends after {self._bytes_read:,} bytes, inside its metadata. Download it again."
            )
        self._data, self._at = self._data[self._at :] + block, 0

    def take(self, size: int) -> bytes:
        self._need(size)
        self._at += size
        return self._data[self._at - size : self._at]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def value(self) -> Any:
        kind = self.number(4)
        if is_array := kind == ARRAY:
            kind = self.number(4)
        count = self.number(8) if is_array else 1
        if kind == STRING:
            strings = self.strings(count)
            return strings if is_array else strings[0]
        if kind not in NUMBERS:
            raise corrupt(self._file, f"a value has the unknown type {kind}")
        array = np.frombuffer(self.take(count * np.dtype(NUMBERS[kind]).itemsize), NUMBERS[kind])
        return array if is_array else array.item()

    def strings(self, count: int) -> list[str]:
        self._strings_left -= count
        if self._strings_left < 0:
            raise corrupt(self._file, f"it claims a list of {count:,} strings")
        found: list[bytes] = []
        while len(found) < count:
            found.append(self.take(self.number(8)))
            # This loop is most of the time that a file takes to open, so it runs on locals while the block lasts.
            data, at, append, length_at = self._data, self._at, found.append, LENGTH.unpack_from
            last = len(data) - 8
            for _ in range(count - len(found) if at <= last else 0):
                end = at + 8 + length_at(data, at)[0]
                if end > last:
                    break
                append(data[at + 8 : end])
                at = end
            self._at = at
        joined = b"\0".join(found)
        if joined.count(0) >= count:
            # llama.cpp reads C strings, which end at a zero.
            joined = b"\0".join(string.partition(b"\0")[0] for string in found)
        return joined.decode(errors="backslashreplace").split("\0")[:count]
