"""transformers' `sanitize_control_tokens`: a control token in the user's text is encoded as plain text.

Each is wrapped in two private characters before the template sees it, and the prompt is encoded piece by piece.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from explorer.chat.conversation import Conversation
from explorer.chat.rendering.encoder import joined
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints

START, END = "\U000f0000", "\U000f0001"
WRAPPER = re.compile(f"[{START}{END}]")


def with_texts_changed(conversation: Conversation, change: Callable[[str], str]) -> Conversation:
    """Every string that a template is given, but for the keys of objects."""

    def changed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: changed(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(changed, value))
        return change(value) if isinstance(value, str) else value

    given = {name: getattr(conversation, name) for name in ("messages", "tools", "documents", "variables")}
    return replace(conversation, **changed(given))


def wrap_control_tokens(tokenizer: Tokenizer, conversation: Conversation, template_literals: str) -> Conversation:
    """Control tokens are the special ones, with those that the config lists or else those that the template holds."""
    listed = tokenizer.info.chat_control_tokens

    def is_control(content: str) -> bool:
        return content in listed if listed is not None else content in template_literals and not content.isspace()

    added = tokenizer.engine.added_tokens.values()
    control = re.compile(_any_of(token.content for token in added if token.special or is_control(token.content)))
    return with_texts_changed(conversation, lambda text: control.sub(f"{START}\\g<0>{END}", WRAPPER.sub("", text)))


def encode_wrapped(tokenizer: Tokenizer, text: str) -> Ints:
    """A template can cut a wrapped token out, as in `split("</think>")`. The lone wrappers still break the text."""
    engine = tokenizer.engine
    added = _any_of(token.content for token in engine.added_tokens.values())
    first, *rest = re.split(f"{START}({added}){END}|{WRAPPER.pattern}", text)
    newline = engine.encode("\n").tolist()

    def continuing(encode: Callable[[str], Ints], piece: str) -> Ints:
        # After a newline, SentencePiece adds no space before it.
        ids = encode("\n" + piece)
        return ids[len(newline) :] if ids[: len(newline)].tolist() == newline else encode(piece)

    as_plain_text = {token: continuing(engine.encode_plain, token) for token in set(rest[::2]) if token}
    for token, ids in as_plain_text.items():
        if engine.token_id(token) in ids.tolist():
            raise ExplorerError(f"{token} can't be sanitized: {tokenizer.name} makes it of plain text too. Remove it.")
    pieces = [engine.encode(first)]
    for token, after in zip(rest[::2], rest[1::2], strict=True):
        if token:
            pieces.append(as_plain_text[token])
        if after:
            pieces.append(continuing(engine.encode, after))
    return joined(pieces)


def _any_of(tokens: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(tokens, key=len, reverse=True))) or "(?!)"
