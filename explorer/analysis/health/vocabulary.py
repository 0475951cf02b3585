"""Gaps, duplicates and unreachable tokens in a vocabulary."""

import numpy as np

from explorer.analysis.health.finding import Finding
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints, Kind, edges_of
from explorer.core.wording import counted, first_few

#: Text to put around a token. One such as ##ing or a lone ▁ can only appear beside something that it doesn't join.
CONTEXTS = [("", ""), ("0", ""), ("", "0"), ("ж", ""), ("", "ж"), ("ʔ", "ʔ"), ("ǂ", "ǂ"), ("\n", "\n"), ("ʔ", "")]
BATCH = 20_000


def vocabulary_findings(tokenizer: Tokenizer) -> list[Finding]:
    return [finding for check in (_gaps, _duplicates, _unreachable) if (finding := check(tokenizer))]


def _gaps(tokenizer: Tokenizer) -> Finding | None:
    present = tokenizer.vocabulary.present
    gaps = np.flatnonzero(np.diff(present, prepend=True, append=True)).reshape(-1, 2).tolist()
    if not gaps:
        return None
    listed = first_few([str(start) if end == start + 1 else f"{start}-{end - 1}" for start, end in gaps], 10)
    return Finding(
        "gaps",
        f"The ids have gaps: no token has {listed}. So an embedding table needs "
        f"{len(present):,} rows, although there are {counted(tokenizer.vocab_size, 'token')}.",
    )


def _text_ids(tokenizer: Tokenizer) -> Ints:
    """Not special tokens, which text need not produce, nor bytes, which stand in for or are part of a character."""
    vocabulary = tokenizer.vocabulary
    return np.flatnonzero(vocabulary.present & np.isin(vocabulary.kind_codes, [Kind.ORDINARY.code, Kind.ADDED.code]))


def _duplicates(tokenizer: Tokenizer) -> Finding | None:
    vocabulary = tokenizer.vocabulary
    notation, blob, edges = vocabulary.notation, vocabulary.blob, vocabulary.edges.tolist()
    # ##ing and ing stand for the same bytes in different places.
    by_spelling = notation.marks_words
    first: dict[str | bytes | None, int] = {}
    repeats: dict[int, list[int]] = {}
    for token_id in np.flatnonzero(vocabulary.present & (vocabulary.kind_codes != Kind.BYTE.code)).tolist():
        key = vocabulary.spellings[token_id] if by_spelling else blob[edges[token_id] : edges[token_id + 1]]
        if (original := first.setdefault(key, token_id)) != token_id:
            repeats.setdefault(original, [original]).append(token_id)
    ids = [token_id for group in repeats.values() for token_id in group]
    message = f"{counted(len(ids), 'token')} share their text with another. Text reaches only one of each group."
    return Finding("duplicates", message, ids) if ids else None


def _unreachable(tokenizer: Tokenizer) -> Finding | None:
    ids = _text_ids(tokenizer)
    for before, after in CONTEXTS:
        if not len(ids):
            return None
        batches = np.array_split(ids, len(ids) // BATCH + 1)
        ids = np.concatenate([_not_produced(tokenizer, batch, before, after) for batch in batches])
    message = (
        f"{counted(len(ids), 'token')} can't be produced from text, alone or within a word. "
        "The model may have seen them rarely or never."
    )
    return Finding("unreachable", message, ids.tolist()) if len(ids) else None


def _not_produced(tokenizer: Tokenizer, ids: Ints, before: str, after: str) -> Ints:
    blob, edges = tokenizer.vocabulary.blob, tokenizer.vocabulary.edges
    spans = zip(edges[ids].tolist(), edges[ids + 1].tolist(), strict=True)
    encoded = tokenizer.engine.encode_batch([before + blob[a:b].decode(errors="replace") + after for a, b in spans])
    sizes = np.fromiter(map(len, encoded), np.int64, len(encoded))
    hits = edges_of(np.concatenate(encoded) == np.repeat(ids, sizes))
    return ids[np.flatnonzero(np.diff(hits[edges_of(sizes)]) == 0)]
