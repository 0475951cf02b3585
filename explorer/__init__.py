"""Load any tokenizer, and see exactly what it makes of a text or a conversation."""

from explorer.core.encoding import Encoding
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Kind
from explorer.loading import load

__all__ = ["Encoding", "ExplorerError", "Kind", "Tokenizer", "load"]
