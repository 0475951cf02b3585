"""Two tokenizers on one text."""

from collections.abc import Sequence
from typing import Any

from explorer.analysis.compare import Comparison, RepeatedDifference, Stretch, TextCount
from explorer.analysis.parting import Parting
from explorer.analysis.pipeline_tables import label
from explorer.core.encoding import Encoding
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints
from explorer.core.wording import counted, shorten
from explorer.reports.blocks import Block, Heading, Literally, Pieces, Table, Text

TOKENS_SHOWN = 12
CHARACTERS_SHOWN = 40
CONTEXT = 3
#: By `Comparison.same_ids`.
ALIKE = {
    True: "They cut the text alike, and give the same ids.",
    False: "They cut the text alike, but give other ids.",
    None: "They cut the text alike.",
}


def comparison_json(comparison: Comparison, *, top: int = 10, limit: int | None = None) -> dict[str, Any]:
    """`top` is how many of the costliest differences to list, and `limit` how many from the text's start."""

    def side(encoding: Encoding, tokens: slice) -> dict[str, Any]:
        ids = encoding.ids[tokens].tolist() if encoding.tokenizer.has_ids else None
        return {"index": tokens.start, "ids": ids, "tokens": encoding.tokens[tokens]}

    def row(stretch: Stretch) -> dict[str, Any]:
        place = {"text": stretch.text, "char_start": stretch.char_start, "char_end": stretch.char_end}
        return place | {"a": side(comparison.a, stretch.a), "b": side(comparison.b, stretch.b)}

    a_count, b_count = comparison.counts
    return {
        "a": named(comparison.a.tokenizer) | {"count": a_count.tokens, "lost": a_count.lost},
        "b": named(comparison.b.tokenizer) | {"count": b_count.tokens, "lost": b_count.lost},
        "ratio": comparison.ratio,
        "same_ids": comparison.same_ids,
        "stretch_count": len(comparison),
        "difference_count": len(comparison.differences),
        "costliest": [
            row(cost.stretch) | {"times": cost.times, "extra": cost.extra} for cost in comparison.costliest(top)
        ],
        "differences": [row(stretch) for stretch in comparison.stretches(comparison.differences[:limit])],
    }


def comparison_report(comparison: Comparison, *, top: int = 10) -> list[Block]:
    a, b = comparison.a, comparison.b
    blocks: list[Block] = [
        Table(["", "Tokenizer", "Tokens"], [("A", a.tokenizer.name, len(a)), ("B", b.tokenizer.name, len(b))]),
        Text(comparison_summary(comparison)),
        *losses_report(comparison),
    ]
    if len(comparison.differences):
        blocks += [Heading("Differences that cost the most"), costliest_table(comparison, comparison.costliest(top))]
    return blocks


def comparison_summary(comparison: Comparison) -> str:
    if not (count := len(comparison.differences)):
        return ALIKE[comparison.same_ids]
    ratio = "" if comparison.ratio is None else f"B takes {comparison.ratio:.2f} times as many tokens as A. "
    return f"{ratio}They differ in {count:,} of {counted(len(comparison), 'stretch', 'stretches')}."


def losses_report(comparison: Comparison) -> list[Block]:
    return [
        Text(f"{side} loses {counted(count.lost, 'character')}, unknown or dropped, so its count is low.", "warning")
        for side, count in zip("AB", comparison.counts, strict=True)
        if count.lost
    ]


def costliest_table(comparison: Comparison, costs: Sequence[RepeatedDifference]) -> Table:
    rows = [
        (
            shortened(cost.stretch.text) if cost.stretch.text else "no text",
            token_pieces(comparison.a.tokenizer, comparison.a.entries[cost.stretch.a]),
            token_pieces(comparison.b.tokenizer, comparison.b.entries[cost.stretch.b]),
            f"{cost.stretch.a_count:,} : {cost.stretch.b_count:,}",
            cost.times,
            cost.extra,
            cost.stretch.char_start,
        )
        for cost in costs
    ]
    return Table(["Text", "A", "B", "A : B", "Times", "B − A", "First at"], rows)


def counts_json(counts: Sequence[TextCount]) -> list[dict[str, Any]]:
    return [
        {"tokenizer": each.name, "count": each.tokens, "unknown": each.unknown, "lost": each.lost} for each in counts
    ]


def counts_report(counts: Sequence[TextCount]) -> list[Block]:
    return [Heading("All counts"), Table(["Tokenizer", "Tokens", "Unknown", "Characters lost"], counts)]


def parting_json(parting: Parting) -> dict[str, Any]:
    return named(parting.ours.tokenizer) | {
        "same": parting.index is None,
        "index": parting.index,
        "their_index": parting.their_index,
        "char_start": parting.char_start,
        "reason": parting.reason,
        "our_count": len(parting.ours),
        "their_count": len(parting.theirs),
    }


def parting_report(parting: Parting) -> list[Block]:
    tokenizer, index = parting.ours.tokenizer, parting.index
    if index is None:
        return [Text(f"The ids are the same as {tokenizer.name}'s: {counted(len(parting.ours), 'token')}.", "good")]
    start = max(index - CONTEXT, parting.skipped)
    rows = []
    # Without the tokens that theirs lack at the start, the two rows line up.
    for name, ids, skipped in (("Ours", parting.ours.ids, 0), ("Theirs", parting.theirs, parting.skipped)):
        near = ids[start - skipped : index - skipped + CONTEXT + 1]
        rows.append((name, len(ids), token_pieces(tokenizer, near, [index - start]), id_list(near)))
    where = f"The ids differ from {tokenizer.name}'s at token {index:,}, character {parting.char_start:,}."
    return [Text(where, "warning"), Text(parting.reason), Table(["", "Count", f"From token {start:,}", "Ids"], rows)]


def named(tokenizer: Tokenizer) -> dict[str, Any]:
    return {"tokenizer": tokenizer.name, "notes": list(tokenizer.info.notes)}


def token_pieces(tokenizer: Tokenizer, ids: Ints, marked: Sequence[int] = (), *, most: int = TOKENS_SHOWN) -> Pieces:
    vocabulary = tokenizer.vocabulary

    def shown(token_id: int) -> str:
        known = 0 <= token_id < len(vocabulary) and vocabulary.present[token_id]
        return label(vocabulary, token_id) if known else f"no id {token_id}"

    texts = [shortened(shown(token_id)).text for token_id in ids[:most].tolist()]
    if len(ids) > most:
        texts.append("…")
    return Pieces(texts, list(marked))


def id_list(ids: Ints) -> str:
    listed = " ".join(map(str, ids[:TOKENS_SHOWN].tolist()))
    return f"{listed} …" if len(ids) > TOKENS_SHOWN else listed


def shortened(text: str) -> Literally:
    return Literally(shorten(text, CHARACTERS_SHOWN))
