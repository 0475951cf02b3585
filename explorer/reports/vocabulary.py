"""A vocabulary's tokens, one token, its make-up and its health."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from explorer.analysis.health import Finding
from explorer.analysis.pipeline_tables import label
from explorer.analysis.search import Details
from explorer.analysis.search.catalog import SCRIPTS, catalog, length_counts, script_counts
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import KINDS
from explorer.reports.blocks import Block, Cell, Facts, Heading, Literally, Pieces, Table, Text
from explorer.reports.explain import merge_tree, token_pieces

MERGES_SHOWN, EXAMPLES_SHOWN, VARIANTS_SHOWN = 6, 8, 20
CAPTIONS = {"unreachable": "unreachable tokens", "duplicates": "duplicates", "past_embeddings": "tokens without a row"}
#: Longer tokens are counted together.
LONGEST_COUNTED = 20


def token_rows(tokenizer: Tokenizer, ids: Sequence[int]) -> list[dict[str, Any]]:
    vocabulary, tokens = tokenizer.vocabulary, catalog(tokenizer.engine)
    return [
        {
            "id": token_id,
            "text": tokens.texts[token_id].as_py(),
            "token": vocabulary.spellings[token_id],
            "kind": KINDS[vocabulary.kind_codes[token_id]].value,
            "script": SCRIPTS[tokens.scripts[token_id]],
            "length": int(tokens.lengths[token_id]),
        }
        for token_id in ids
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
        blocks += [Text(f"And {len(rows) - MERGES_SHOWN:,} more ways.", "quiet")] * (len(rows) > MERGES_SHOWN)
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


def health_report(tokenizer: Tokenizer, findings: Sequence[Finding]) -> list[Block]:
    blocks: list[Block] = []
    for finding in findings:
        blocks.append(Text(finding.message, "warning"))
        if examples := finding.ids[:EXAMPLES_SHOWN]:
            rows = [(str(n), Literally(label(tokenizer.vocabulary, n)), _cut(tokenizer, n)) for n in examples]
            width = 3 if finding.code in ("unreachable", "duplicates") else 2
            blocks.append(Table(["Id", "Token", "Its text becomes"][:width], [row[:width] for row in rows]))
        if len(finding.ids) > EXAMPLES_SHOWN:
            blocks.append(Text(f"And {len(finding.ids) - EXAMPLES_SHOWN:,} more.", "quiet"))
    blocks = blocks or [Text("No faults found.", "good")]
    if tokenizer.info.embedding_size is None:
        blocks.append(Text("The files don't give the size of the embedding table, so that was not checked.", "quiet"))
    return blocks


def _cut(tokenizer: Tokenizer, token_id: int) -> Pieces:
    text = tokenizer.vocabulary.bytes_of(token_id).decode(errors="replace")
    return token_pieces(tokenizer, tokenizer.engine.encode(text).tolist())
