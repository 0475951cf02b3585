"""Write millions of rows quickly, a batch at a time, with no Python object for each number."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explorer.core.vocabulary import Bytes, Ints

#: Rows written at a time. A batch takes a few milliseconds, so no other thread waits long for the interpreter.
BATCH = 16_384
#: Never a byte of UTF-8, so it can fill a number to its column's width and be deleted afterwards.
FILLER = b"\xff"

#: The same bytes in every row; or for each row a number from 0 up, a row of `filled`, or a string of bytes.
Part = bytes | Ints | Bytes | list[bytes]


def batches(count: int) -> Iterator[slice]:
    return (slice(start, min(start + BATCH, count)) for start in range(0, count, BATCH))


def rows(parts: Sequence[Part]) -> bytes:
    """Each row's parts, end to end.

    >>> rows([np.array([7, 10200]), b"=", [b"a", b"50%"], b";"])
    b'7=a;10200=50%;'
    """
    count = next(len(part) for part in parts if not isinstance(part, bytes))
    strings = [part for part in parts if isinstance(part, list)]
    # The numbers are laid out as a table of bytes, with a "%b" wherever a string goes.
    columns = []
    for part in parts:
        if isinstance(part, np.ndarray):
            columns.append(part if part.ndim == 2 else _digits(part))
        else:
            constant = b"%b" if isinstance(part, list) else part.replace(b"%", b"%%")
            columns.append(np.broadcast_to(np.frombuffer(constant, np.uint8), (count, len(constant))))
    template = np.concatenate(columns, axis=1).tobytes().translate(None, FILLER)
    if len(strings) == 1:
        return template % tuple(strings[0])
    interleaved = [b""] * (count * len(strings))
    for number, part in enumerate(strings):
        interleaved[number :: len(strings)] = part
    return template % tuple(interleaved)


def filled(words: Sequence[bytes]) -> Bytes:
    """A row for each of a few words, none with a "%". Taking rows of this is quicker than listing the words."""
    width = max(map(len, words))
    return np.frombuffer(b"".join(word.ljust(width, FILLER) for word in words), np.uint8).reshape(-1, width)


def _digits(numbers: NDArray[np.integer]) -> Bytes:
    """A row for each number: its digits at the right, and filler before them."""
    width = len(str(numbers.max(initial=0)))
    inner, first, only = _groups_of_digits()
    groups = np.empty((len(numbers), -(-width // 4)), np.uint32)
    rest, leading = numbers.astype(np.uint32), only
    for column in reversed(range(groups.shape[1])):
        above = rest // 10_000
        group = rest - above * 10_000
        groups[:, column] = np.where(above > 0, inner.take(group), leading.take(group))
        rest, leading = above, first
    return groups.view(np.uint8)[:, -width:]


@cache
def _groups_of_digits() -> list[NDArray[np.uint32]]:
    """0 to 9999 in four bytes: inside a longer number ("0007"); at its start, where 0 is nothing; and alone."""
    inner = b"".join(b"%04d" % number for number in range(10_000))
    only = b"".join(b"%4d" % number for number in range(10_000)).replace(b" ", FILLER)
    return [np.frombuffer(table, np.uint32) for table in (inner, FILLER * 4 + only[4:], only)]


class Spelled:
    """The bytes to write for each code of a column, such as a token's id. Each distinct code is spelled once."""

    def __init__(self, spell: Callable[[int], str]) -> None:
        self._spell = spell
        self._written = np.empty(0, object)
        self._is_known = np.zeros(0, bool)

    def each(self, codes: NDArray[np.integer]) -> list[bytes]:
        """Codes run from -1 up."""
        places = codes.astype(np.int64) + 1
        if (needed := int(places.max(initial=0)) + 1) > len(self._written):
            self._written = np.concatenate([self._written, np.empty(needed, object)])
            self._is_known = np.concatenate([self._is_known, np.zeros(needed, bool)])
        for place in set(places[~self._is_known[places]].tolist()):
            self._written[place] = self._spell(place - 1).encode(errors="backslashreplace")
            self._is_known[place] = True
        written: list[bytes] = self._written[places].tolist()
        return written


@dataclass(frozen=True)
class Coded:
    """A long list for JSON, held as a number for each item and the way to its value."""

    codes: NDArray[np.integer]
    value: Callable[[int], Any]

    def __len__(self) -> int:
        return len(self.codes)

    def tolist(self) -> list[Any]:
        return list(map(self.value, self.codes.tolist()))


@dataclass(frozen=True)
class Sliced:
    """A long array for JSON that is made a slice at a time."""

    length: int
    read: Callable[[slice], Ints]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, window: slice) -> Ints:
        return self.read(slice(*window.indices(self.length)[:2]))

    def tolist(self) -> list[Any]:
        return list(self[:].tolist())


def as_lists(value: Any) -> Any:
    """A result with plain lists in place of its arrays."""
    if isinstance(value, np.ndarray | Coded | Sliced):
        return value.tolist()
    if isinstance(value, dict):
        return {name: as_lists(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(as_lists, value))
    return value


class JsonWriter:
    """JSON in pieces. A value may be a `Coded`, or an array or `Sliced` of numbers from 0 up or of pairs of them.

    >>> b"".join(JsonWriter().pieces({"a": np.array([[0, 1], [1, 3]]), "b": Coded(np.array([65]), chr)}))
    b'{"a":[[0,1],[1,3]],"b":["A"]}'
    """

    def __init__(self, *, spaced: bool = False, ensure_ascii: bool = False) -> None:
        self._comma, self._colon = (b", ", b": ") if spaced else (b",", b":")
        separators = self._comma.decode(), self._colon.decode()
        self._dump = json.JSONEncoder(ensure_ascii=ensure_ascii, separators=separators).encode

    def pieces(self, value: Any) -> Iterator[bytes]:
        if isinstance(value, dict):
            yield b"{"
            for number, (name, each) in enumerate(value.items()):
                yield (self._comma if number else b"") + self._whole(str(name)) + self._colon
                yield from self.pieces(each)
            yield b"}"
        elif isinstance(value, list) and any(map(_holds_arrays, value[:1])):
            for number, each in enumerate(value):
                yield self._comma if number else b"["
                yield from self.pieces(each)
            yield b"]"
        elif isinstance(value, list | np.ndarray | Coded | Sliced):
            yield b"["
            for number, items in enumerate(self._items(value)):
                yield self._comma + items if number else items
            yield b"]"
        else:
            yield self._whole(value)

    def _items(self, values: list[Any] | Ints | Coded | Sliced) -> Iterator[bytes]:
        """The items of a list, a batch at a time."""
        comma = self._comma
        if isinstance(values, Coded):
            spelled = Spelled(lambda code: self._dump(values.value(code)))
            return (comma.join(spelled.each(values.codes[batch])) for batch in batches(len(values)))
        if isinstance(values, list):
            return (self._whole(values[batch])[1:-1] for batch in batches(len(values)))
        return (self._numbers(values[batch]) for batch in batches(len(values)))

    def _numbers(self, numbers: Ints) -> bytes:
        item: list[Part] = [numbers] if numbers.ndim == 1 else [b"[", numbers[:, 0], self._comma, numbers[:, 1], b"]"]
        return rows([*item, self._comma]).removesuffix(self._comma)

    def _whole(self, value: Any) -> bytes:
        # Half a surrogate pair becomes its JSON escape.
        return self._dump(value).encode(errors="backslashreplace")


def _holds_arrays(value: Any) -> bool:
    return isinstance(value, dict) and any(isinstance(each, np.ndarray | Coded | Sliced) for each in value.values())
