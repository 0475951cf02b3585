"""A split text, as JSONL and as a table."""

import json
from collections.abc import Iterable, Sequence

from explorer.chat.chunks import Chunk
from explorer.reports.blocks import Literally, Table


def chunk_lines(chunks: Iterable[Chunk], *, ensure_ascii: bool = False) -> str:
    lines = (json.dumps({"index": n} | vars(chunk), ensure_ascii=ensure_ascii) for n, chunk in enumerate(chunks))
    # Some readers take these for line ends.
    return "".join(f"{line}\n" for line in lines).translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)})


def chunk_table(chunks: Sequence[Chunk]) -> Table:
    rows = [(n, c.token_count, Literally(c.text[:24]), Literally(c.text[-24:])) for n, c in enumerate(chunks)]
    return Table(["chunk", "tokens", "starts", "ends"], rows)
