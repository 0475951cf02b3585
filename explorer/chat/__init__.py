"""A conversation as the model receives it: its tokens, where they go, and whether they fit."""

from explorer.chat.checks import ChatWarning
from explorer.chat.chunks import Chunk, split
from explorer.chat.fitting import Fit, fit
from explorer.chat.prompt import Part, Prompt, render

__all__ = ["ChatWarning", "Chunk", "Fit", "Part", "Prompt", "fit", "render", "split"]
