"""From a conversation to a prompt's tokens: Jinja, the encodings that have no template, and hosted models' rules."""

from explorer.chat.rendering.jobs import in_this_process

__all__ = ["in_this_process"]
