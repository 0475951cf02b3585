"""A remote file of any size, read a block at a time."""

import io
from bisect import bisect_right
from collections.abc import Callable
from typing import TYPE_CHECKING

from explorer.core import limits
from explorer.core.limits import MB

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

#: Where blocks start. They grow, so that a glance is cheap and a whole GGUF header takes about three requests.
_STARTS = (0, MB // 4, 4 * MB, 12 * MB)
_LATER_BYTES = 16 * MB


class RangeReader(io.RawIOBase):
    def __init__(self, size: int, block: Callable[[int, int], bytes]) -> None:
        self.size, self.block = size, block
        self.position = 0
        self.held: dict[int, bytes] = {}

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = max(0, offset + (0, self.position, self.size)[whence])
        return self.position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if self.position >= self.size:
            return 0
        start, end = _bounds(self.position)
        if start not in self.held:
            end = min(end, self.size)
            limits.TOKENIZER_FILE.check(sum(map(len, self.held.values())) + end - start)
            self.held[start] = self.block(start, end)
        target = memoryview(buffer)
        part = memoryview(self.held[start])[self.position - start :][: len(target)]
        target[: len(part)] = part
        self.position += len(part)
        return len(part)


def _bounds(position: int) -> tuple[int, int]:
    if (index := bisect_right(_STARTS, position)) < len(_STARTS):
        return _STARTS[index - 1], _STARTS[index]
    start = position - (position - _STARTS[-1]) % _LATER_BYTES
    return start, start + _LATER_BYTES
