"""Add tokens to a tokenizer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from explorer.core import limits
from explorer.core.added_token import AddedToken
from explorer.core.backend.word_split import MARK
from explorer.core.engine import Engine
from explorer.core.errors import ExplorerError
from explorer.core.text import utf8, visible
from explorer.core.tokenizer import Tokenizer
from explorer.formats.transformers.config import ROLES

SUFFIX = " (extended)"


@dataclass(frozen=True)
class Effect:
    """What adding one token did to its own text."""

    token: str
    id: int
    is_new: bool
    ids_before: list[int]
    ids_after: list[int]


def token_lines(text: str) -> list[str]:
    r"""A list with one token a line. Spaces belong to the token, and empty lines are skipped.

    >>> token_lines("\ufeffa\r\n\r\n b\n  \n")
    ['a', ' b']
    """
    return [line for line in re.split("[\r\n]", text.removeprefix("\ufeff")) if line.strip()]


def extend(
    tokenizer: Tokenizer,
    tokens: Sequence[str],
    *,
    special: bool = False,
    single_word: bool = False,
    lstrip: bool = False,
    rstrip: bool = False,
    normalized: bool | None = None,
    role: str | None = None,
) -> Tokenizer:
    """A new tokenizer that matches `tokens` before its model runs. The flags are those of transformers' AddedToken.

    `role`, such as "pad_token", gives that role to the one token, and makes it special.
    """
    tokenizer.require_ids("add tokens")
    contents = [tokens] if isinstance(tokens, str) else list(tokens)
    if not contents:
        raise ExplorerError("There are no tokens to add. Give at least one.")
    limits.ADDED_TOKENS.check(len(contents))
    for content in contents:
        _check(tokenizer, content)
    contents = list(dict.fromkeys(contents))
    if role is not None and role not in ROLES:
        raise ExplorerError(f"{role!r} is not a role. Choose one of {', '.join(ROLES)}.")
    if role is not None and len(contents) > 1:
        raise ExplorerError(f"Only one token can be the {role}. Add it on its own.")
    specials = {token.content for token in tokenizer.engine.added_tokens.values() if token.special}
    special = special or role is not None
    flags = {"single_word": single_word, "lstrip": lstrip, "rstrip": rstrip}
    # A special token that turns up in a list of words stays special.
    added = [
        AddedToken(content, special=special, normalized=normalized, **flags)
        for content in contents
        if special or content not in specials
    ]
    info = replace(
        tokenizer.info,
        name=tokenizer.name.removesuffix(SUFFIX) + SUFFIX,
        special_tokens={**tokenizer.info.special_tokens, **({role: contents[0]} if role else {})},
    )
    engine = tokenizer.engine.with_added_tokens(added)
    _check_normalized(tokenizer.engine, engine, {token.content for token in added if token.normalized})
    return Tokenizer(engine, tokenizer.frame, info)


def effects(original: Tokenizer, extended: Tokenizer, tokens: Sequence[str]) -> list[Effect]:
    contents = list(dict.fromkeys(tokens))
    id_of = {token.content: token_id for token_id, token in extended.vocabulary.added.items()}
    before, after = original.engine.encode_batch(contents), extended.engine.encode_batch(contents)
    present = original.vocabulary.present
    return [
        Effect(content, (n := id_of[content]), n >= len(present) or not present[n], old.tolist(), new.tolist())
        for content, old, new in zip(contents, before, after, strict=True)
    ]


def _check(tokenizer: Tokenizer, content: str) -> None:
    data = utf8(content)
    if not data:
        raise ExplorerError("A token can't be empty. Remove it from the list.")
    limits.ADDED_TOKEN_SIZE.check(len(content))
    vocabulary, token_id = tokenizer.vocabulary, tokenizer.engine.token_id(content)
    if token_id is None or token_id in vocabulary.added or (meaning := vocabulary.bytes_of(token_id)) == data:
        return
    raise ExplorerError(
        f"{content!r} is how this vocabulary spells {visible(meaning)!r} (id {token_id}), so the two would share "
        "one id. Leave it out, or give the text that you mean, with real spaces."
    )


def _check_normalized(before: Engine, after: Engine, new: set[str]) -> None:
    """Refuse new tokens that the normalizer erases, or makes the same as another."""
    way_out = "Leave it out, or unset normalized."
    for token_id, form in after.normalized_forms().items():
        content = after.added_tokens[token_id].content
        if content in new and content.strip(f" {MARK}") and not form.strip(f" {MARK}"):
            becomes = (
                "a space, so it would replace every space" if form else "nothing, which transformers finds everywhere"
            )
            raise ExplorerError(f"The normalizer turns {content!r} into {becomes}. {way_out}", option="no_normalized")
    contents = sorted(new.union(token.content for token in before.added_tokens.values() if token.normalized))
    for content, ids in zip(contents, after.encode_batch(contents), strict=True):
        other = after.added_tokens.get(int(ids[0])) if len(ids) == 1 else None
        if other and other.normalized and other.content != content and new & {content, other.content}:
            latest, twin = (content, other.content) if content in new else (other.content, content)
            raise ExplorerError(
                f"The normalizer makes {latest!r} the same as {twin!r}, and transformers would pick one of the two "
                f"at random. {way_out}",
                option="no_normalized",
            )
