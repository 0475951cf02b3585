"""From a conversation to a prompt's text: Jinja, and the encodings that have no template."""
