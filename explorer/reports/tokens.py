"""An encoding as rows, one a token."""

from typing import Any

from explorer.core.encoding import Encoding
from explorer.core.text import visible
from explorer.core.vocabulary import KINDS
from explorer.reports.export import to_csv


def token_columns(
    encoding: Encoding, window: slice = slice(None), *, model_input: bool = False
) -> dict[str, list[Any]]:
    """Each column's values for the tokens in `window`. `model_input` adds word ids, type ids and attention."""
    ids, offsets, byte_offsets = encoding.ids[window], encoding.offsets[window].T, encoding.byte_offsets[window].T
    columns: dict[str, list[Any]] = {
        "index": list(range(len(encoding))[window]),
        "id": ids.tolist(),
        "token": encoding.tokenizer.convert_ids_to_tokens(ids),
        "text": [visible(raw) for raw in token_bytes(encoding, window)],
        "char_start": offsets[0].tolist(),
        "char_end": offsets[1].tolist(),
        "byte_start": byte_offsets[0].tolist(),
        "byte_end": byte_offsets[1].tolist(),
        "special_tokens_mask": encoding.special_tokens_mask[window].tolist(),
        "kind": [KINDS[code].value for code in encoding.kind_codes[window].tolist()],
    }
    if model_input:
        columns["word_id"] = [None if word < 0 else word for word in encoding.word_numbers[window].tolist()]
        columns["type_id"] = encoding.type_ids[window].tolist()
        columns["attention_mask"] = encoding.attention_mask[window].tolist()
    return columns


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


def count_json(encoding: Encoding) -> dict[str, Any]:
    return {"tokenizer": encoding.tokenizer.name, "count": len(encoding), "notes": list(encoding.tokenizer.info.notes)}


def encoding_json(encoding: Encoding, *, model_input: bool = False) -> dict[str, Any]:
    result: dict[str, Any] = {
        "tokenizer": encoding.tokenizer.name,
        "count": len(encoding),
        "ids": encoding.ids.tolist(),
        "tokens": encoding.tokens,
        # Tuples, since a list for each token keeps the garbage collector busy for longer than all the rest takes.
        "offsets": list(zip(*encoding.offsets.T.tolist(), strict=True)),
        "byte_offsets": list(zip(*encoding.byte_offsets.T.tolist(), strict=True)),
        "special_tokens_mask": encoding.special_tokens_mask.tolist(),
        "kinds": encoding.kinds.tolist(),
        "notes": list(encoding.tokenizer.info.notes),
    }
    if model_input:
        result |= {
            "word_ids": encoding.word_ids,
            "type_ids": encoding.type_ids.tolist(),
            "attention_mask": encoding.attention_mask.tolist(),
            "overflowing": [encoding_json(window, model_input=True) for window in encoding.overflowing],
        }
    return result


def encoding_csv(encoding: Encoding, *, model_input: bool = False) -> str:
    columns = token_columns(encoding, model_input=model_input)
    return to_csv(list(columns), zip(*columns.values(), strict=True))
