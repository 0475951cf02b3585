"""tokenizer.json, the tokenizers library's own file."""

import re

import tokenizers

from explorer.core.errors import engine_errors
from explorer.core.frame import Frame
from explorer.core.pipeline import PipelineEngine
from explorer.core.tokenizer import Tokenizer
from explorer.formats.config import ModelConfig
from explorer.sources.files import Files


def recognises(head: bytes) -> bool:
    return bool(re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"(version|truncation|added_tokens|normalizer|model)"', head))


def build(files: Files, file: str) -> Tokenizer:
    with engine_errors(f"{file} is not a valid tokenizer ({{reason}}). Fetch it again."):
        spec = tokenizers.Tokenizer.from_str(files.text(file))
    return Tokenizer(PipelineEngine(spec), Frame.of(spec), ModelConfig(files).info("tokenizer.json"))
