"""What a model folder's config files say about its tokenizer."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeVar

from explorer.core.added_token import FLAGS, AddedToken, Declared
from explorer.core.backend.parsing import token_id_of
from explorer.core.cached import cached_property
from explorer.core.engine import Engine
from explorer.core.errors import ExplorerError
from explorer.core.info import Info, NativeChat, RoleSetting
from explorer.formats.transformers import classes
from explorer.sources.files import Files

T = TypeVar("T")

TOKENIZER_CONFIG, MODEL_CONFIG = "tokenizer_config.json", "config.json"
SPECIAL_TOKENS_MAP, ADDED_TOKENS = "special_tokens_map.json", "added_tokens.json"
GENERATION_CONFIG = "generation_config.json"
PROCESSOR_CONFIGS = ("preprocessor_config.json", "processor_config.json")
#: sentence_bert_config.json, or the name that an early version of sentence-transformers gave it.
SENTENCE_CONFIG = re.compile(r"sentence_[a-z-]+_config\.json")
#: The keys of config.json that say how an image becomes tokens.
IMAGE_KEY = re.compile("model_type|vision|visual|image|img|patch|spatial|downsample|scale_factor|pixel|bo[iv]_|eo[iv]_")
ROLES = classes.ROLES
SURROGATE = re.compile("[\ud800-\udfff]")
TYPE_NAMES = {bool: "true or false", int: "a whole number", str: "text", list: "a list", dict: "an object"}

#: Where config.json keeps the text model of a model that also sees or hears.
TEXT_MODELS = ("text_config", "llm_config", "language_config", "thinker_config", "decoder")
LENGTH_KEYS = (
    "max_position_embeddings",
    "n_positions",
    "max_seq_len",
    "seq_length",
    "max_sequence_length",
    "max_target_positions",
    "n_ctx",
)
#: From here up a length is a placeholder, such as 1e30 or 2**31 - 1.
NO_LENGTH = 1_000_000_000
#: These models number their positions from 2, so they hold two tokens fewer than they have positions.
POSITIONS_FROM_TWO = {"roberta", "xlm-roberta", "xlm-roberta-xl", "camembert", "longformer", "mpnet", "luke", "xmod"}


class ModelConfig:
    """Each file is read on first use, and a missing one is empty."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self._passed_over: dict[str, str] = {}

    @cached_property
    def tokenizer(self) -> dict[str, Any]:
        return self.files.json(TOKENIZER_CONFIG)

    @cached_property
    def model(self) -> dict[str, Any]:
        return self.files.json(MODEL_CONFIG)

    def setting(self, name: str, kind: type[T], default: T) -> T:
        """A value of tokenizer_config.json, checked to be of this type. Null counts as not given."""
        value = _checked(self.tokenizer.get(name), kind, name, TOKENIZER_CONFIG)
        return default if value is None else value

    @cached_property
    def model_type(self) -> str | None:
        return _checked(self.model.get("model_type"), str, "model_type", MODEL_CONFIG)

    @cached_property
    def tokenizer_class(self) -> str | None:
        """As AutoTokenizer resolves it, without "Fast". None where the files name no class with rules of its own."""
        name = (
            self.setting("tokenizer_class", str, "")
            or _checked(self.model.get("tokenizer_class"), str, "tokenizer_class", MODEL_CONFIG)
            or classes.CLASS_OF_MODEL_TYPE.get(self.model_type or "", "")
        ).removesuffix("Fast")
        return None if not name or name in classes.GENERIC else name

    @property
    def family(self) -> str:
        return classes.family(self.tokenizer_class)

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
            for file, settings in self._token_settings
            for key in ("additional_special_tokens", "extra_special_tokens")
            if not isinstance(settings.get(key), dict)
            for value in _checked(settings.get(key), list, key, file) or ()
            if (token := _token(value, key, file, special=True))
        ]

    def info(
        self,
        format: str,
        *,
        special_tokens: Mapping[str, str] | None = None,
        notes: Sequence[str] = (),
        remarks: Sequence[str] = (),
        native_chat: NativeChat | None = None,
    ) -> Info:
        """`special_tokens` are the format's own roles, which the files override."""
        roles, templates = self.roles(special_tokens or {}), self._chat_templates()
        length, length_source = self._context_length()
        embedding_size = next((size for _, size in self._model_numbers(["vocab_size"])), None)
        padding_side = self._side("padding_side", "left" if self.family in classes.PADS_LEFT else "right")
        controls = _checked(self.tokenizer.get("chat_control_tokens"), list, "chat_control_tokens", TOKENIZER_CONFIG)
        role_settings, processor_configs = tuple(self._role_settings()), self._processor_configs()
        if self.setting("split_special_tokens", bool, False):
            remarks = [
                *remarks,
                f"{TOKENIZER_CONFIG} sets split_special_tokens. Here that is an option, off by default.",
            ]
        return Info(
            self.files.name,
            format,
            tuple(self.files.used),
            self.files.commit,
            special_tokens=roles,
            chat_templates=templates,
            native_chat=native_chat,
            context_length=length,
            context_length_source=length_source,
            embedding_size=embedding_size,
            notes=(*self.files.notes, *notes),
            remarks=(*remarks, *self._passed_over.values()),
            padding_side=padding_side,
            truncation_side=self._side("truncation_side", "right"),
            clean_up_tokenization_spaces=self.setting("clean_up_tokenization_spaces", bool, False),
            role_settings=role_settings,
            model_type=self.model_type,
            processor_configs=processor_configs,
            sanitize_control_tokens=self.setting("sanitize_control_tokens", bool, False),
            chat_control_tokens=None if controls is None else tuple(each for each in controls if type(each) is str),
        )

    def _optional(self, file: str) -> dict[str, Any]:
        """A file that has no say in the ids, so that a damaged one needn't stop the tokenizer from opening."""
        if file in self.files:
            self.files.path(file)  # A failed download is still an error.
        try:
            return self.files.json(file)
        except ExplorerError as error:
            self._passed_over[file] = f"{file} is not used. {error}"
            return {}

    def _role_settings(self) -> Iterator[RoleSetting]:
        roles = ("bos_token", "eos_token", "pad_token")
        sections = [(GENERATION_CONFIG, "", self._optional(GENERATION_CONFIG))]
        # As in transformers' GenerationConfig, the whole model's value comes before the text model's.
        sections += [(MODEL_CONFIG, path, section) for path, section in reversed(self._model_sections())]
        for file, path, settings in sections:
            for role in roles:
                given = settings.get(f"{role}_id")
                ids = tuple(given) if isinstance(given, list) else (given,)
                if ids and all(type(each) is int for each in ids):
                    yield RoleSetting(role, file, f"{path}{role}_id", ids)
        token_files = dict(self._token_settings)
        if SPECIAL_TOKENS_MAP not in token_files:
            token_files[SPECIAL_TOKENS_MAP] = self._optional(SPECIAL_TOKENS_MAP)
        for file, settings in token_files.items():
            for role in roles:
                given = settings.get(role)
                content = given.get("content") if isinstance(given, dict) else given
                if content and isinstance(content, str) and not SURROGATE.search(content):
                    yield RoleSetting(role, file, role, content)

    def _processor_configs(self) -> dict[str, dict[str, Any]]:
        configs = {file: self._optional(file) for file in PROCESSOR_CONFIGS}
        configs[MODEL_CONFIG] = {key: value for key, value in self.model.items() if IMAGE_KEY.search(key)}
        return {file: settings for file, settings in configs.items() if settings}

    @cached_property
    def _token_settings(self) -> list[tuple[str, dict[str, Any]]]:
        """The files that name special tokens. `added_tokens_decoder` supersedes the two older ones."""
        older = [] if "added_tokens_decoder" in self.tokenizer else [SPECIAL_TOKENS_MAP]
        return [(TOKENIZER_CONFIG, self.tokenizer), *((file, self.files.json(file)) for file in older)]

    def _role_tokens(
        self, defaults: Mapping[str, str], flags: Mapping[str, Mapping[str, bool]]
    ) -> dict[str, AddedToken]:
        given: dict[str, tuple[Any, str]] = {role: (token, "") for role, token in defaults.items()}
        for file, settings in self._token_settings:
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

    def _chat_templates(self) -> dict[str, str]:
        """From the first source that has any: .jinja files, tokenizer_config.json, a processor's files."""
        paths = {"default": "chat_template.jinja"} if "chat_template.jinja" in self.files else {}
        for path in sorted(self.files.sizes):
            folder, _, file = path.partition("/")
            if folder == "additional_chat_templates" and file.endswith(".jinja"):
                paths[file.removesuffix(".jinja")] = path
        return (
            {name: self.files.text(path) for name, path in paths.items()}
            or _templates(self.tokenizer, TOKENIZER_CONFIG)
            or _templates(self.files.json("chat_template.json"), "chat_template.json")
            or _templates(self._optional("processor_config.json"), "processor_config.json")
        )

    def _context_length(self) -> tuple[int | None, str | None]:
        """The lower of the tokenizer's length and the model's, since an input must fit both."""
        found = [
            (length, f"{key} in {TOKENIZER_CONFIG}")
            for key in ("model_max_length", "max_len")
            if (length := _count(self.tokenizer.get(key)))
        ][:1]
        # sentence-transformers puts its own length in place of the tokenizer's.
        for file in sorted(filter(SENTENCE_CONFIG.fullmatch, self.files.sizes))[:1]:
            if length := _count(self.files.json(file).get("max_seq_length")):
                found = [(length, f"max_seq_length in {file}")]
        for key, length in self._model_numbers(LENGTH_KEYS):
            if self.model_type in POSITIONS_FROM_TWO and length > 2:
                found.append((length - 2, f"{key} in {MODEL_CONFIG}, less 2 reserved positions"))
            else:
                found.append((length, f"{key} in {MODEL_CONFIG}"))
            break
        return min(found, key=lambda pair: pair[0]) if found else (None, None)

    def _model_numbers(self, keys: Sequence[str]) -> Iterator[tuple[str, int]]:
        """Those of these settings that config.json gives, the text model's first."""
        for path, section in self._model_sections():
            yield from ((path + key, number) for key in keys if (number := _count(section.get(key))))

    def _model_sections(self) -> list[tuple[str, dict[str, Any]]]:
        """config.json's text model and then the whole, each with the path to its keys."""
        sections = [("", self.model)]
        for _ in range(2):
            path, section = sections[0]
            sections[:0] = [(f"{path}{key}.", section[key]) for key in TEXT_MODELS if type(section.get(key)) is dict]
        return sections

    def _side(self, name: str, default: str) -> Literal["left", "right"]:
        side = self.setting(name, str, default)
        if side not in ("left", "right"):
            raise ExplorerError(f'{name} in {TOKENIZER_CONFIG} is {side[:40]!r}. Set it to "left" or "right".')
        return "left" if side == "left" else "right"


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


def _checked(value: Any, kind: type[T], name: str, file: str) -> T | None:
    if type(value) is str and SURROGATE.search(value):
        raise ExplorerError(f"{name} in {file} holds half of a surrogate pair. Correct it there.")
    if value is None or type(value) is kind:
        return value
    raise ExplorerError(f"{name} in {file} should be {TYPE_NAMES[kind]}, not {repr(value)[:40]}. Correct it there.")


def _count(value: Any) -> int | None:
    return int(value) if type(value) in (int, float) and 0 < value < NO_LENGTH else None


def _token(value: Any, name: str, file: str, **fixed: bool) -> AddedToken | None:
    """A token as config files write it: its text, or an object with its text and flags."""
    settings = value if isinstance(value, dict) else {"content": value}
    content = _checked(settings.get("content"), str, name, file)
    flags = {flag: _checked(settings.get(flag), bool, f"{flag} of {name}", file) for flag in FLAGS}
    given = {flag: value for flag, value in flags.items() if value is not None}
    return AddedToken(content, **(given | fixed)) if content else None


def _templates(settings: dict[str, Any], file: str) -> dict[str, str]:
    """One template, a list of named ones, or an object of them."""
    given = settings.get("chat_template") or {}
    if isinstance(given, list) and all(isinstance(each, dict) and isinstance(each.get("name"), str) for each in given):
        given = {each["name"]: each.get("template") for each in given}
    named = given if isinstance(given, dict) else {"default": given}
    for text in (*named, *named.values()):
        _checked(text, str, "chat_template", file)
    return {name: text for name, text in named.items() if text}
