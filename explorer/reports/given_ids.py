"""Given ids as rows, one an id."""

from typing import Any

import numpy as np

from explorer.analysis.given_ids import MARKS, GivenIds, Mark
from explorer.analysis.id_lists import IdList
from explorer.core.text import visible
from explorer.core.vocabulary import KINDS

MEANINGS = {
    Mark.IGNORED: "-100, which training leaves out of the loss",
    Mark.OUTSIDE: "this tokenizer has no such id",
    Mark.INCOMPLETE: "bytes that never complete a character",
    Mark.UNUSUAL: "the tokenizer wouldn't cut this text that way",
}


def id_columns(given: GivenIds, window: slice) -> dict[str, list[Any]]:
    """Each column's values for the ids in `window`. An id that the vocabulary lacks has no token or kind."""
    vocabulary, indices = given.tokenizer.vocabulary, np.arange(window.start, window.stop)
    ids = given.ids[window].tolist()
    known = [token_id if is_known else None for token_id, is_known in zip(ids, given.is_known[window], strict=True)]
    rows = np.searchsorted(given.row_edges, indices, "right") - 1
    columns: dict[str, list[Any]] = {
        "index": (indices - given.row_edges[rows]).tolist(),
        "id": ids,
        "token": [None if each is None else vocabulary.spellings[each] for each in known],
        "text": ["" if each is None else visible(vocabulary.bytes_of(each)) for each in known],
        "streamed": given.streamed(window),
        "kind": [None if each is None else KINDS[vocabulary.kind_codes[each]].value for each in known],
        "mark": [MARKS[code].value or None for code in given.mark_codes[window].tolist()],
    }
    if len(given.row_edges) > 2:
        columns["row"] = rows.tolist()
    return columns


def decoded_json(given: GivenIds, read: IdList) -> dict[str, Any]:
    """A batch's `text` has a line for each row, and `texts` has the rows by themselves."""
    columns = id_columns(given, slice(0, len(given)))
    result = {
        "text": "\n".join(given.texts),
        "tokens": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
        "read": read.description,
    }
    return result | {"texts": given.texts} if len(given.texts) > 1 else result
