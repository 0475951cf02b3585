"""The records inside one JSON object, as APIs wrap them and as pandas writes them."""

from itertools import chain
from typing import Any

from explorer.analysis.documents.columns import HEAD, fields_of, has_usual_name, is_conversation, is_phrase

#: Keys under which an object's list is its records, whatever those hold.
WRAPPERS = ("data", "rows", "records", "items", "examples", "results", "train", "validation", "test")


def table_in(value: Any) -> list[Any] | None:
    """The records in an object that only wraps them, or that is a table as pandas writes one. Else None.

    >>> table_in({"version": 1, "data": [{"text": "a"}]}), table_in({"text": {"0": "a"}, "id": {"0": 7}})
    ([{'text': 'a'}], [{'text': 'a', 'id': 7}])
    """
    if not isinstance(value, dict) or not value:
        return None
    cells = list(value.values())
    # pandas' default index numbers the rows.
    if all(map(str.isdecimal, value)) and (_is_list_of(cells, dict) or any(map(is_phrase, cells))):
        return cells
    if _is_list_of(value.get("columns"), str) and _is_list_of(value.get("data"), list):
        return [dict(zip(value["columns"], row, strict=False)) for row in value["data"]]
    if isinstance(value.get("text"), str) or any(map(is_conversation, cells)):
        return None
    if wrapped := [cell for key, cell in value.items() if _holds_records(key, cell)]:
        return list(chain.from_iterable(wrapped))
    return _table_of_objects(value) or _table_of_lists(value) or _under_one_key(value)


def _holds_records(key: str, value: Any) -> bool:
    if key in WRAPPERS:
        return _is_list_of(value, dict) or _is_list_of(value, str)
    return _is_list_of(value, dict) and has_usual_name(value[0])


def _table_of_objects(value: dict[str, Any]) -> list[Any] | None:
    """Objects that all have the same keys are either the columns, keyed by row, or the rows."""
    cells = list(value.values())
    if not _is_list_of(cells, dict) or not cells[0] or any(cell.keys() != cells[0].keys() for cell in cells):
        return None
    inner_keys = cells[0].keys()
    if has_usual_name(value) or min(inner_keys).isdecimal():
        return [{column: cell[row] for column, cell in value.items()} for row in inner_keys]
    return cells if has_usual_name(inner_keys) else None


def _table_of_lists(value: dict[str, Any]) -> list[Any] | None:
    """Lists of one length are columns, if one has a usual name or holds phrases."""
    lists = list(value.values())
    if not _is_list_of(lists, list) or len(set(map(len, lists))) > 1:
        return None
    has_phrases = any(is_phrase(each) for column in lists for each in column[:HEAD])
    if not has_usual_name(value) and not has_phrases:
        return None
    return [dict(zip(value, row, strict=True)) for row in zip(*lists, strict=True)]


def _under_one_key(value: dict[str, Any]) -> list[Any] | None:
    """As in {"tweets": [{...}, {...}]} and {"response": {"docs": [...]}}."""
    if len(value) > 1:
        return None
    (inner,) = value.values()
    if not _is_list_of(inner, dict):
        return table_in(inner)
    has_phrases = any(is_phrase(each) for values in fields_of(inner[:HEAD]).values() for each in values)
    return list(inner) if len(inner) > 1 and has_phrases else None


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)
