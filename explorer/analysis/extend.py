"""Add tokens to a tokenizer."""

from collections.abc import Collection, Sequence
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


def content_of(token: str | AddedToken) -> str:
    return token if isinstance(token, str) else token.content


def extend(
    tokenizer: Tokenizer,
    tokens: Sequence[str | AddedToken],
    *,
    special: bool = False,
    single_word: bool = False,
    lstrip: bool = False,
    rstrip: bool = False,
    normalized: bool | None = None,
    role: str | None = None,
) -> Tokenizer:
    """A new tokenizer that matches `tokens` before its model runs. The flags are those of transformers' AddedToken.

    `role`, such as "pad_token", gives that role to the one token, and makes it special. An `AddedToken` keeps
    its own flags, and gains those that are set here.
    """
    tokenizer.require_ids("add tokens")
    given = [tokens] if isinstance(tokens, str) else list(tokens)
    contents = list(map(content_of, given))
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
    flagged = _flagged(given, normalized, single_word=single_word, lstrip=lstrip, rstrip=rstrip, special=special)
    # A special token that turns up in a list of words stays special.
    added = [token for token in flagged if token.special or token.content not in specials]
    unnamed = [token.content for token in added if token.special and role is None]
    info = replace(
        tokenizer.info,
        name=tokenizer.name.removesuffix(SUFFIX) + SUFFIX,
        special_tokens={**tokenizer.info.special_tokens, **({role: contents[0]} if role else {})},
        additional_special_tokens=tuple(dict.fromkeys([*tokenizer.info.additional_special_tokens, *unnamed])),
    )
    engine = tokenizer.engine.with_added_tokens(added)
    _check_normalized(tokenizer.engine, engine, dict.fromkeys(token.content for token in added if token.normalized))
    return Tokenizer(engine, tokenizer.frame, info)


def _flagged(tokens: Sequence[str | AddedToken], normalized: bool | None, **flags: bool) -> list[AddedToken]:
    """Each token once, with its own flags and those that are set here."""
    changes = {flag: True for flag, is_set in flags.items() if is_set}
    if normalized is not None:
        changes["normalized"] = normalized
    by_content: dict[str, AddedToken] = {}
    for token in tokens:
        own_flags = token.flags if isinstance(token, AddedToken) else {}
        by_content.setdefault(content_of(token), AddedToken(content_of(token), **own_flags | changes))
    return list(by_content.values())


def effects(original: Tokenizer, extended: Tokenizer, tokens: Sequence[str | AddedToken]) -> list[Effect]:
    contents = list(dict.fromkeys(map(content_of, tokens)))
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
    token_id = tokenizer.engine.token_id(content)
    if token_id is None or token_id in tokenizer.engine.added_tokens:
        return
    if (meaning := tokenizer.vocabulary.bytes_of(token_id)) == data:
        return
    raise ExplorerError(
        f"{content!r} is how this vocabulary spells {visible(meaning)!r} (id {token_id}), so the two would share "
        "one id. Leave it out, or give the text that you mean, with real spaces."
    )


def _check_normalized(before: Engine, after: Engine, new: Collection[str]) -> None:
    """Refuse new tokens that the normalizer erases, or makes the same as another."""
    way_out = "Leave it out, or unset normalized."
    for token_id, form in after.normalized_forms().items():
        content = after.added_tokens[token_id].content
        if content in new and content.strip(f" {MARK}") and not form.strip(f" {MARK}"):
            becomes = (
                "a space, so it would replace every space" if form else "nothing, which transformers finds everywhere"
            )
            raise ExplorerError(f"The normalizer turns {content!r} into {becomes}. {way_out}", option="no_normalized")
    # Not from `after`, where tokenizers 1.x keeps only one of two such tokens.
    old = [token.content for token in before.added_tokens.values() if token.normalized and token.content not in new]
    contents = [*old, *new]
    for content, found in zip(contents, after.encode_batch(contents), strict=True):
        other = after.added_tokens.get(int(found[0])) if len(found) == 1 else None
        if other and other.normalized and other.content != content and (content in new or other.content in new):
            twin, latest = sorted([content, other.content], key=contents.index)
            raise ExplorerError(
                f"The normalizer makes {latest!r} the same as {twin!r}, and transformers would pick one of the two "
                f"at random. {way_out}",
                option="no_normalized",
            )
