"""An encoding as rows, one a token."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explorer.core.encoding import Encoding
from explorer.core.progress import Progress, no_progress
from explorer.core.text import visible
from explorer.core.vocabulary import KINDS, Ints, ranges
from explorer.reports import bulk
from explorer.reports.export import csv_cell


def token_columns(
    encoding: Encoding, window: slice = slice(None), *, model_input: bool = False
) -> dict[str, list[Any]]:
    """Each column's values for the tokens in `window`. `model_input` adds word ids, type ids and attention."""
    readers = _readers(encoding)
    columns = {}
    for name, stored in _stored_columns(encoding, window, model_input=model_input).items():
        if name == "text":
            columns[name] = list(map(visible, token_bytes(encoding, window)))
        elif name in readers:
            columns[name] = list(map(readers[name], stored.tolist()))
        else:
            columns[name] = stored.tolist()
    return columns


def _stored_columns(encoding: Encoding, window: slice, *, model_input: bool) -> dict[str, NDArray[Any]]:
    """The columns as an encoding holds them. `_readers` turns some of them into what is shown."""
    offsets, byte_offsets = encoding.offsets[window].T, encoding.byte_offsets[window].T
    columns: dict[str, NDArray[Any]] = {
        "index": np.arange(*window.indices(len(encoding))),
        "id": encoding.entries[window],
        "token": encoding.entries[window],
        "text": encoding.entries[window],
        "char_start": offsets[0],
        "char_end": offsets[1],
        "byte_start": byte_offsets[0],
        "byte_end": byte_offsets[1],
        "special_tokens_mask": encoding.special_tokens_mask[window],
        "kind": encoding.kind_codes[window],
    }
    if not encoding.tokenizer.has_ids:
        del columns["id"]
    if model_input:
        columns["word_id"] = encoding.word_numbers[window]
        columns["type_id"] = encoding.type_ids[window]
        columns["attention_mask"] = encoding.attention_mask[window]
    return columns


def _readers(encoding: Encoding) -> dict[str, Callable[[int], Any]]:
    """The reader of "text" gives what the vocabulary has, which the user's text may not: see `_altered`."""
    vocabulary = encoding.tokenizer.vocabulary
    return {
        "token": lambda entry: vocabulary.spellings[entry] or "",
        "text": lambda entry: visible(vocabulary.bytes_of(entry)),
        "kind": lambda code: KINDS[code].value,
        "word_id": lambda number: None if number < 0 else number,
    }


def token_bytes(encoding: Encoding, window: slice = slice(None)) -> list[bytes]:
    """The bytes of the user's text that each token spans."""
    first, last, _ = window.indices(len(encoding))
    result: list[bytes] = []
    position = 0
    for run in encoding.runs:
        start, end = max(first - position, 0), min(last - position, len(run.ids))
        position += len(run.ids)
        if start < end:
            result += run.source.bytes_of(run.start + start, run.start + end) if run.source else [b""] * (end - start)
    return result


def _excerpt(encoding: Encoding, window: slice) -> tuple[Encoding, slice]:
    """A small encoding that holds a window's tokens, and where they are in it. Its arrays spare the whole one's.

    It also has the last token of each run before the window, since an inserted token's offsets follow from those.
    """
    runs, run_start, before = [], 0, 0
    for run in encoding.runs:
        start, end = max(window.start - run_start, 0), max(window.stop - run_start, 0)
        kept_from = max(min(start, len(run.ids)) - 1, 0)
        before += len(run.ids[kept_from:start])
        runs.append(replace(run, ids=run.ids[kept_from:end], start=run.start + kept_from))
        run_start += len(run.ids)
    return Encoding(encoding.tokenizer, runs), slice(before, before + window.stop - window.start)


def _sliced(encoding: Encoding, array: Callable[[Encoding], Ints]) -> bulk.Sliced:
    def read(window: slice) -> Ints:
        excerpt, inside = _excerpt(encoding, window)
        return array(excerpt)[inside]

    return bulk.Sliced(len(encoding), read)


def count_json(encoding: Encoding) -> dict[str, Any]:
    return {"tokenizer": encoding.tokenizer.name, "count": len(encoding), "notes": list(encoding.tokenizer.info.notes)}


def encoding_json(encoding: Encoding, *, model_input: bool = False) -> dict[str, Any]:
    """Its long lists are still arrays: write it with `bulk.JsonWriter`, or convert it with `bulk.as_lists`."""
    for run in encoding.runs:
        if run.source:
            run.source.spans  # noqa: B018 - aligns now, so that a failure comes before any output
    readers = _readers(encoding)
    result: dict[str, Any] = {
        "tokenizer": encoding.tokenizer.name,
        "count": len(encoding),
        "ids": encoding.ids if encoding.tokenizer.has_ids else None,
        "tokens": bulk.Coded(encoding.entries, readers["token"]),
        "offsets": _sliced(encoding, lambda excerpt: excerpt.offsets),
        "byte_offsets": _sliced(encoding, lambda excerpt: excerpt.byte_offsets),
        "special_tokens_mask": _sliced(encoding, lambda excerpt: excerpt.special_tokens_mask),
        "kinds": bulk.Coded(encoding.kind_codes, readers["kind"]),
        "notes": list(encoding.tokenizer.info.notes),
    }
    if model_input:
        result |= {
            "word_ids": bulk.Coded(encoding.word_numbers, readers["word_id"]),
            "type_ids": encoding.type_ids,
            "attention_mask": encoding.attention_mask,
            "overflowing": [encoding_json(window, model_input=True) for window in encoding.overflowing],
        }
    return result


def encoding_csv(
    windows: Sequence[Encoding], *, model_input: bool = False, progress: Progress = no_progress
) -> Iterator[bytes]:
    """One table, in pieces. `index` starts from 0 in each window, and with several a last column numbers them."""
    return encoding_table(windows, csv_cell, ",", "\r\n", model_input=model_input, progress=progress)


def encoding_table(
    windows: Sequence[Encoding],
    escape: Callable[[str], str],
    separator: str,
    line_end: str,
    *,
    model_input: bool = False,
    progress: Progress = no_progress,
) -> Iterator[bytes]:
    """A header and a row for each token, in pieces. `escape` makes a cell of a text."""

    readers = _readers(windows[0])

    def own_cells(entry: int, text: str) -> str:
        """A token's id, spelling and text, which stand together and are spelled once."""
        id_cell = [str(entry)] if windows[0].tokenizer.has_ids else []
        return separator.join([*id_cell, escape(readers["token"](entry)), escape(text)])

    @lru_cache(maxsize=100_000)
    def altered_cells(entry: int, raw: bytes) -> bytes:
        return own_cells(entry, visible(raw)).encode(errors="backslashreplace")

    usual_cells = bulk.Spelled(lambda entry: own_cells(entry, readers["text"](entry)))
    word_ids = bulk.Spelled(lambda number: "" if number < 0 else str(number))
    kinds = bulk.filled([kind.value.encode() for kind in KINDS])
    names = list(_stored_columns(*_excerpt(windows[0], slice(0, 0)), model_input=model_input))
    if len(windows) > 1:
        names.append("window")
    yield (separator.join(names) + line_end).encode()
    done, total = 0, sum(map(len, windows))
    for number, window in enumerate(windows):
        for batch in bulk.batches(len(window)):
            progress("Writing the tokens", done + batch.start, total)
            excerpt, inside = _excerpt(window, batch)
            stored = _stored_columns(excerpt, inside, model_input=model_input)
            cells, entries = usual_cells.each(stored["token"]), stored["token"].data
            for at, raw in _altered(excerpt, inside):
                cells[at] = altered_cells(entries[at], raw)
            columns: dict[str, bulk.Part] = {
                **stored,
                "index": np.arange(batch.start, batch.stop),
                "token": cells,
                "kind": kinds.take(stored["kind"], axis=0),
                "window": b"%d" % number,
            }
            if model_input:
                columns["word_id"] = word_ids.each(stored["word_id"])
            parts = [
                part for name in names if name not in ("id", "text") for part in (columns[name], separator.encode())
            ]
            yield bulk.rows([*parts[:-1], line_end.encode()])
        done += len(window)


def _altered(encoding: Encoding, batch: slice) -> Iterable[tuple[int, bytes]]:
    """The tokens of a batch whose text may not be what the vocabulary has, such as "The" for `the`, with that text."""
    run_start = 0
    for run in encoding.runs:
        if run_start + len(run.ids) >= batch.stop:
            break
        run_start += len(run.ids)
    if run_start > batch.start or not run.source or not isinstance(run.source.text, str):
        return enumerate(token_bytes(encoding, batch))
    vocabulary, entries = encoding.tokenizer.vocabulary, encoding.entries[batch]
    [data], (starts, ends) = run.source.data, encoding.byte_offsets[batch].T
    is_altered = ends - starts != vocabulary.sizes[entries]
    sizes = np.where(is_altered, 0, ends - starts)
    in_text = np.frombuffer(data, np.uint8)[ranges(starts, sizes)]
    in_vocabulary = vocabulary.byte_array[ranges(vocabulary.edges[entries], sizes)]
    is_altered[np.searchsorted(np.cumsum(sizes), np.flatnonzero(in_text != in_vocabulary), "right")] = True
    places = np.flatnonzero(is_altered)
    spans = zip(places.tolist(), starts[places].tolist(), ends[places].tolist(), strict=True)
    return ((at, data[start:end]) for at, start, end in spans)
