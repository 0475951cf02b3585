"""A vocabulary's tokens, one token, and its make-up."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from explorer.analysis.pipeline_tables import label
from explorer.analysis.search import Details
from explorer.analysis.search.catalog import SCRIPTS, catalog_of, length_counts, script_counts
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import KINDS
from explorer.core.wording import counted
from explorer.reports.blocks import Block, Cell, Facts, Heading, Literally, Pieces, Table, Text
from explorer.reports.explain import merge_tree, token_pieces

MERGES_SHOWN = 6
VARIANTS_SHOWN = 20
#: The range that OpenAI's API and vLLM take.
LARGEST_BIAS = 100
#: Longer tokens are counted together.
LONGEST_COUNTED = 20


def token_rows(tokenizer: Tokenizer, ids: Sequence[int]) -> list[dict[str, Any]]:
    vocabulary = tokenizer.vocabulary
    tokens = catalog_of(vocabulary, np.array(ids, np.int64))
    return [
        {
            "id": token_id,
            "text": text,
            "token": vocabulary.spellings[token_id],
            "kind": KINDS[vocabulary.kind_codes[token_id]].value,
            "script": SCRIPTS[script],
            "length": int(length),
        }
        for token_id, text, script, length in zip(
            ids, tokens.texts.to_pylist(), tokens.scripts, tokens.lengths, strict=True
        )
    ]


def token_table(tokenizer: Tokenizer, ids: Sequence[int]) -> Table:
    return Table(
        ["Id", "Text", "Spelled", "Kind", "Script", "Length"],
        [
            (str(row["id"]), Literally(row["text"]), row["token"], row["kind"], row["script"], row["length"])
            for row in token_rows(tokenizer, ids)
        ],
    )


def details_json(token: Details) -> dict[str, Any]:
    facts = {name: value for name, value in vars(token).items() if name not in ("data", "tree")}
    return facts | {"bytes": list(token.data), "merges": [asdict(merge) for merge in token.merges]}


def details_report(tokenizer: Tokenizer, token: Details) -> list[Block]:
    facts: list[tuple[str, Cell | Literally | Pieces]] = [
        ("Id", str(token.id)),
        ("Text", Literally(token.text)),
        ("Spelled", token.spelling),
        ("Bytes", token.data.hex(" ").upper()),
        ("Kind", token.kind),
        ("Script", token.script),
    ]
    if token.score is not None:
        facts.append(("Score", f"{token.score:.4f}"))
    if added := tokenizer.engine.added_tokens.get(token.id):
        flags = [flag for flag in ("single_word", "lstrip", "rstrip", "normalized") if getattr(added, flag)]
        facts.append(("Flags", ", ".join(flags) or "none"))
    if roles := [role for role in tokenizer.info.special_tokens if tokenizer.special_id(role) == token.id]:
        facts.append(("Role", ", ".join(roles)))
    blocks: list[Block] = [Facts(facts)]
    if token.variants:
        variants = [(str(n), Literally(label(tokenizer.vocabulary, n))) for n in token.variants[:VARIANTS_SHOWN]]
        blocks += [Heading("Variants in case and leading space"), Table(["Id", "Token"], variants)]
    return blocks


def merges_report(tokenizer: Tokenizer, token: Details) -> list[Block]:
    blocks: list[Block] = []
    if token.merges:
        rows = [(merge.rank, token_pieces(tokenizer, [merge.left, merge.right])) for merge in token.merges]
        blocks += [Heading("Merged from"), Table(["Rank", "Parts"], rows[:MERGES_SHOWN])]
        if len(rows) > MERGES_SHOWN:
            blocks.append(Text(f"And {counted(len(rows) - MERGES_SHOWN, 'more way')}.", "quiet"))
    return [*blocks, merge_tree(tokenizer, token.tree)] if token.tree else blocks


def length_bars(tokenizer: Tokenizer) -> dict[str, int]:
    bars: dict[str, int] = {}
    for length, count in length_counts(tokenizer.engine).items():
        name = str(length) if length < LONGEST_COUNTED else f"{LONGEST_COUNTED}+"
        bars[name] = bars.get(name, 0) + count
    return bars


def stats_report(tokenizer: Tokenizer) -> list[Block]:
    def table(what: str, counts: dict[str, int]) -> Table:
        total = tokenizer.vocab_size
        return Table([what, "Tokens", "%"], [(name, count, 100 * count / total) for name, count in counts.items()])

    scripts, lengths = table("Script", script_counts(tokenizer.engine)), table("Characters", length_bars(tokenizer))
    return [Heading("Scripts"), scripts, Heading("Lengths"), lengths]


def logit_bias(ids: Sequence[int], bias: float) -> dict[str, float]:
    """As the `logit_bias` of a Chat Completions request takes it.

    >>> logit_bias([13, 7], -100.0)
    {'13': -100, '7': -100}
    """
    if not -LARGEST_BIAS <= bias <= LARGEST_BIAS:
        raise ExplorerError(f"A bias can't be {bias:g}. Give a number from -{LARGEST_BIAS} to {LARGEST_BIAS}.")
    return dict.fromkeys(map(str, ids), int(bias) if bias == int(bias) else bias)
