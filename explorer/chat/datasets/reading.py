"""Tell a set of conversations from one request, and give its records."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from explorer.analysis.documents.records import Record, json_records
from explorer.chat.requests import is_request
from explorer.core.errors import ExplorerError

RECORDS_SNIFFED = 10


def unbatched(records: Iterable[Record]) -> Iterator[Record]:
    """The records, with a whole batch of Anthropic's or Gemini's as its requests."""
    for record in records:
        batch = record.value.get("requests") if isinstance(record.value, dict) else None
        if isinstance(batch, list) and len(batch) > 1:
            yield from (Record(number, request, "record") for number, request in enumerate(batch, 1))
        elif isinstance(batch, dict):
            # The reader took the batch for a table of one column.
            yield record._replace(value=batch)
        else:
            yield record


def first_records(records: Iterable[Record]) -> list[Record]:
    """Enough of them to tell a set by."""
    return list(islice(records, RECORDS_SNIFFED))


def is_set(first: Sequence[Record]) -> bool:
    """One list of messages is read as several records too, and none of those is a request."""
    are_several = len(first) > 1 or any(record.unit != "line" for record in first)
    return are_several and any(is_request(record.value) for record in first)


def text_records(text: str) -> Iterator[Record]:
    return unbatched(json_records([text], "The text"))


def conversations_in(text: str) -> list[tuple[int, str]] | None:
    """Each conversation's number and JSON, if the text holds several."""
    try:
        if not is_set(first_records(text_records(text))):
            return None
        records = list(text_records(text))
    except ExplorerError:
        # Read as one request, it gets an error that gives the place.
        return None
    # Not splitlines(): JSON may hold U+2028 unescaped.
    lines = text.split("\n") if any(record.error for record in records) else []
    return [
        (record.number, "".join(lines[record.number - 1 : record.number]) if record.error else json_line(record.value))
        for record in records
    ]


def json_line(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False)
    except TypeError:
        raise ExplorerError(
            "A record holds bytes or a date, which JSON can't. Give images as base64, and leave such columns out."
        ) from None
