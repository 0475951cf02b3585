"""Where a tokenizer's files come from: a built-in name, disk, an upload, Ollama, OpenAI or the Hub."""

from explorer.sources.access import VISITOR, Access, NeedsToken
from explorer.sources.builtin import BUILTINS, DEFAULT, PRESETS
from explorer.sources.files import Files
from explorer.sources.finding import resolve, uploaded
from explorer.sources.layout import Ambiguous

__all__ = [
    "BUILTINS",
    "DEFAULT",
    "PRESETS",
    "VISITOR",
    "Access",
    "Ambiguous",
    "Files",
    "NeedsToken",
    "resolve",
    "uploaded",
]
