"""What a health check found."""

from collections.abc import Sequence

from explorer.analysis.health import Finding
from explorer.analysis.pipeline_tables import label
from explorer.core.tokenizer import Tokenizer
from explorer.reports.blocks import Block, Literally, Pieces, Table, Text
from explorer.reports.explain import token_pieces

EXAMPLES_SHOWN = 8
#: The findings that list tokens, and what to call those.
CAPTIONS = {"unreachable": "unreachable tokens", "duplicates": "duplicates", "past_embeddings": "tokens without a row"}


def health_report(tokenizer: Tokenizer, findings: Sequence[Finding]) -> list[Block]:
    blocks: list[Block] = []
    if not any(finding.is_fault for finding in findings):
        blocks.append(Text("No faults found.", "good"))
    for finding in findings:
        blocks += _finding_blocks(tokenizer, finding)
    if tokenizer.info.embedding_size is None:
        blocks.append(Text("The files don't give the size of the embedding table, so that was not checked.", "quiet"))
    return blocks


def _finding_blocks(tokenizer: Tokenizer, finding: Finding) -> list[Block]:
    blocks: list[Block] = [Text(f"{finding.code}: {finding.message}", "warning" if finding.is_fault else "plain")]
    if finding.code not in CAPTIONS:
        return blocks
    examples = finding.ids[:EXAMPLES_SHOWN]
    rows = [(str(token_id), Literally(label(tokenizer.vocabulary, token_id))) for token_id in examples]
    if finding.code == "past_embeddings":
        blocks.append(Table(["Id", "Token"], rows))
    else:
        with_pieces = [(*row, _cut(tokenizer, token_id)) for row, token_id in zip(rows, examples, strict=True)]
        blocks.append(Table(["Id", "Token", "Its text becomes"], with_pieces))
    if len(finding.ids) > EXAMPLES_SHOWN:
        blocks.append(Text(f"And {len(finding.ids) - EXAMPLES_SHOWN:,} more.", "quiet"))
    return blocks


def _cut(tokenizer: Tokenizer, token_id: int) -> Pieces:
    text = tokenizer.vocabulary.bytes_of(token_id).decode(errors="replace")
    return token_pieces(tokenizer, tokenizer.engine.encode(text).tolist())
