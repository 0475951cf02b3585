"""Files in, a Tokenizer out."""

from explorer.core.tokenizer import Tokenizer
from explorer.formats import tokenizer_json
from explorer.sources.files import Files


def build(files: Files, *, split_pattern: str | None = None) -> Tokenizer:
    return tokenizer_json.build(files, files.chosen or "tokenizer.json")
