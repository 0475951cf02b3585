"""What a health check found."""

from collections.abc import Sequence

from explorer.analysis.health import Finding
from explorer.analysis.pipeline_tables import label
from explorer.core.tokenizer import Tokenizer
from explorer.reports.blocks import Block, Literally, Pieces, Table, Text
from explorer.reports.explain import token_pieces

EXAMPLES_SHOWN = 8
CAPTIONS = {"unreachable": "unreachable tokens", "duplicates": "duplicates", "past_embeddings": "tokens without a row"}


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
