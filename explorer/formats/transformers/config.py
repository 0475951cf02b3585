"""What a model folder's config files say about its tokens."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn, TypeVar

from explorer.core.added_token import FLAGS, AddedToken, Declared
from explorer.core.backend.parsing import token_id_of
from explorer.core.cached import cached_property
from explorer.core.engine import Engine
from explorer.core.errors import ExplorerError
from explorer.sources.files import Files

T = TypeVar("T")

TOKENIZER_CONFIG, MODEL_CONFIG = "tokenizer_config.json", "config.json"
SPECIAL_TOKENS_MAP, ADDED_TOKENS = "special_tokens_map.json", "added_tokens.json"
#: In the order in which transformers gives ids to those that the vocabulary lacks.
ROLES = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
SURROGATE = re.compile("[\ud800-\udfff]")
TYPE_NAMES = {bool: "true or false", int: "a whole number", str: "text", list: "a list", dict: "an object"}


class ModelConfig:
    """Each file is read on first use, and a missing one is empty."""

    def __init__(self, files: Files) -> None:
        self.files = files

    @cached_property
    def tokenizer(self) -> dict[str, Any]:
        return self.files.json(TOKENIZER_CONFIG)

    @cached_property
    def model(self) -> dict[str, Any]:
        return self.files.json(MODEL_CONFIG)

    def setting(self, name: str, kind: type[T], default: T) -> T:
        """A value of tokenizer_config.json, checked to be of this type. Null counts as not given."""
        value = checked(self.tokenizer.get(name), kind, name, TOKENIZER_CONFIG)
        return default if value is None else value

    def choice(self, name: str, choices: Sequence[str]) -> str:
        """A setting that must be one of these. The first is the default."""
        chosen = self.setting(name, str, choices[0])
        if chosen not in choices:
            raise ExplorerError(f"{name} in {TOKENIZER_CONFIG} is {chosen[:40]!r}. Set it to {' or '.join(choices)}.")
        return chosen

    def refuse(self, why: str) -> NoReturn:
        """For a setting that can't be followed. `why` comes after "its"."""
        raise ExplorerError(
            f"{self.files.name} can't be tokenized exactly here: its {why}. "
            "Use it through transformers, or open a copy of the model that has a tokenizer.json."
        )

    @cached_property
    def model_type(self) -> str | None:
        return checked(self.model.get("model_type"), str, "model_type", MODEL_CONFIG)

    @property
    def named_class(self) -> str | None:
        """The tokenizer class that either config names."""
        return self.setting("tokenizer_class", str, "") or checked(
            self.model.get("tokenizer_class"), str, "tokenizer_class", MODEL_CONFIG
        )

    @cached_property
    def special_tokens(self) -> dict[str, str]:
        """Each role that the files give, and its token."""
        return self.roles({})

    def roles(self, defaults: Mapping[str, str]) -> dict[str, str]:
        """A class's roles with the files' on top. A role that the files set to null is gone."""
        return {role: token.content for role, token in self._role_tokens(defaults, {}).items()}

    @cached_property
    def declared_tokens(self) -> list[Declared]:
        """Every token that the config files declare, once: those with an id by id, then the rest as they get ids."""
        return self.declared({}, {})

    def declared(self, defaults: Mapping[str, str], flags: Mapping[str, Mapping[str, bool]]) -> list[Declared]:
        """The same with a class's own roles, and the flags that it gives a role's token where the files give none."""
        roles = self._role_tokens(defaults, flags).values()
        named = {token.content for token in roles}
        declared: dict[str, Declared] = {}
        for token_id, token in sorted(self._numbered_tokens(), key=lambda pair: pair[0]):
            declared.setdefault(
                token.content, (token_id, replace(token, special=True) if token.content in named else token)
            )
        for token in [*roles, *self.extra_special_tokens]:
            declared.setdefault(token.content, (None, token))
        return list(declared.values())

    @cached_property
    def extra_special_tokens(self) -> list[AddedToken]:
        """The special tokens that have no role."""
        return [
            token
            for file, settings in self.token_settings
            for key in ("additional_special_tokens", "extra_special_tokens")
            if not isinstance(settings.get(key), dict)
            for value in checked(settings.get(key), list, key, file) or ()
            if (token := _token(value, key, file, special=True))
        ]

    @cached_property
    def token_settings(self) -> list[tuple[str, dict[str, Any]]]:
        """The files that name special tokens. `added_tokens_decoder` supersedes the two older ones."""
        older = [] if "added_tokens_decoder" in self.tokenizer else [SPECIAL_TOKENS_MAP]
        return [(TOKENIZER_CONFIG, self.tokenizer), *((file, self.files.json(file)) for file in older)]

    def _role_tokens(
        self, defaults: Mapping[str, str], flags: Mapping[str, Mapping[str, bool]]
    ) -> dict[str, AddedToken]:
        given: dict[str, tuple[Any, str]] = {role: (token, "") for role, token in defaults.items()}
        for file, settings in self.token_settings:
            for key, value in settings.items():
                is_token = isinstance(value, str) or (isinstance(value, dict) and "content" in value)
                if key in ROLES or (key.endswith("_token") and is_token):
                    given[key] = value, file
            for key in ("extra_special_tokens", "model_specific_special_tokens"):
                if isinstance(named := settings.get(key), dict):
                    given |= {role: (value, file) for role, value in named.items()}
        return {
            role: token
            for role, (value, file) in ({role: given[role] for role in ROLES if role in given} | given).items()
            if (token := _token(value, role, file, special=True, **flags.get(role, {}) if type(value) is str else {}))
        }

    def _numbered_tokens(self) -> Iterator[tuple[int, AddedToken]]:
        if "added_tokens_decoder" in self.tokenizer:
            for key, value in self.setting("added_tokens_decoder", dict, {}).items():
                if token := _token(value, f"added token {key[:20]}", TOKENIZER_CONFIG):
                    yield token_id_of(int(key) if key.isdecimal() and len(key) < 99 else key, TOKENIZER_CONFIG), token
            return
        special = {*self.special_tokens.values(), *(token.content for token in self.extra_special_tokens)}
        for content, value in self.files.json(ADDED_TOKENS).items():
            if token := _token(content, "a token", ADDED_TOKENS, special=content in special):
                yield token_id_of(value, ADDED_TOKENS), token


def misplaced(engine: Engine, declared: Sequence[Declared]) -> list[str]:
    """A note, if tokens did not get the ids that the files give them."""
    ids = {token.content: token_id for token_id, token in engine.added_tokens.items()}
    moved = [(n, token.content) for n, token in declared if n is not None and ids.get(token.content, n) != n]
    if not moved:
        return []
    given, content = moved[0]
    note = (
        f"The files give {content[:60]!r} the id {given}, but it has {ids[content]}, as in transformers: an added "
        "token keeps its id in the vocabulary or takes the next one."
    )
    return [f"{note} {len(moved) - 1:,} more moved too." if len(moved) > 1 else note]


def checked(value: Any, kind: type[T], name: str, file: str) -> T | None:
    if type(value) is str and SURROGATE.search(value):
        raise ExplorerError(f"{name} in {file} holds half of a surrogate pair. Correct it there.")
    if value is None or type(value) is kind:
        return value
    raise ExplorerError(f"{name} in {file} should be {TYPE_NAMES[kind]}, not {repr(value)[:40]}. Correct it there.")


def _token(value: Any, name: str, file: str, **fixed: bool) -> AddedToken | None:
    """A token as config files write it: its text, or an object with its text and flags."""
    settings = value if isinstance(value, dict) else {"content": value}
    content = checked(settings.get("content"), str, name, file)
    flags = {flag: checked(settings.get(flag), bool, f"{flag} of {name}", file) for flag in FLAGS}
    given = {flag: value for flag, value in flags.items() if value is not None}
    return AddedToken(content, **(given | fixed)) if content else None
