"""What a model folder's files say besides its tokens: chat templates, lengths, stop tokens and image settings."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from explorer.core.errors import ExplorerError
from explorer.core.info import Info, NativeChat, RoleSetting
from explorer.formats.transformers.classes import class_of
from explorer.formats.transformers.config import (
    MODEL_CONFIG,
    SPECIAL_TOKENS_MAP,
    SURROGATE,
    TOKENIZER_CONFIG,
    ModelConfig,
    checked,
)

GENERATION_CONFIG = "generation_config.json"
PROCESSOR_CONFIGS = ("preprocessor_config.json", "processor_config.json")
#: sentence_bert_config.json, or the name that an early version of sentence-transformers gave it.
SENTENCE_CONFIG = re.compile(r"sentence_[a-z-]+_config\.json")
#: The keys of config.json that say how an image becomes tokens.
IMAGE_KEY = re.compile("model_type|vision|visual|image|img|patch|spatial|downsample|scale_factor|pixel|bo[iv]_|eo[iv]_")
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


def model_info(
    config: ModelConfig,
    format: str,
    *,
    special_tokens: Mapping[str, str] | None = None,
    notes: Sequence[str] = (),
    remarks: Sequence[str] = (),
    native_chat: NativeChat | None = None,
) -> Info:
    """`special_tokens` are the format's own roles, which the files override."""
    files, roles = config.files, config.roles(special_tokens or {})
    padding_side = _side(config, "padding_side", "left" if class_of(config).pads_left else "right")
    optional, damaged = _optional_files(config)
    templates = _chat_templates(config, optional)
    length, length_source = _context_length(config)
    controls = checked(config.tokenizer.get("chat_control_tokens"), list, "chat_control_tokens", TOKENIZER_CONFIG)
    if splits := config.setting("split_special_tokens", bool, False):
        notes = [*notes, f"{TOKENIZER_CONFIG} sets split_special_tokens, so typed special tokens are plain text."]
    return Info(
        files.name,
        format,
        tuple(files.used),
        files.commit,
        special_tokens=roles,
        additional_special_tokens=tuple(dict.fromkeys(token.content for token in config.extra_special_tokens)),
        chat_templates=templates,
        native_chat=native_chat,
        context_length=length,
        context_length_source=length_source,
        embedding_size=next((size for _, size in _model_numbers(config, ["vocab_size"])), None),
        notes=(*files.notes, *notes),
        remarks=(*remarks, *damaged),
        padding_side=padding_side,
        truncation_side=_side(config, "truncation_side", "right"),
        clean_up_tokenization_spaces=config.setting("clean_up_tokenization_spaces", bool, False),
        split_special_tokens=splits,
        role_settings=tuple(_role_settings(config, optional)),
        model_type=config.model_type,
        processor_configs=_processor_configs(config, optional),
        sanitize_control_tokens=config.setting("sanitize_control_tokens", bool, False),
        chat_control_tokens=None if controls is None else tuple(each for each in controls if type(each) is str),
    )


def _optional_files(config: ModelConfig) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """The files that have no say in the ids, and a remark on each that is damaged, which needn't stop the load."""
    parsed, remarks = dict(config.token_settings), []
    for file in (GENERATION_CONFIG, SPECIAL_TOKENS_MAP, *PROCESSOR_CONFIGS):
        if file in config.files and file not in parsed:
            config.files.path(file)  # A failed download is still an error.
            try:
                parsed[file] = config.files.json(file)
            except ExplorerError as error:
                remarks.append(f"{file} is not used. {error}")
    return parsed, remarks


def _role_settings(config: ModelConfig, parsed: Mapping[str, dict[str, Any]]) -> Iterator[RoleSetting]:
    roles = ("bos_token", "eos_token", "pad_token")
    sections = [(GENERATION_CONFIG, "", parsed.get(GENERATION_CONFIG, {}))]
    # As in transformers' GenerationConfig, the whole model's value comes before the text model's.
    sections += [(MODEL_CONFIG, path, section) for path, section in reversed(_model_sections(config))]
    for file, path, settings in sections:
        for role in roles:
            given = settings.get(f"{role}_id")
            ids: tuple[Any, ...] = tuple(given) if isinstance(given, list) else (given,)
            if ids and all(type(each) is int for each in ids):
                yield RoleSetting(role, file, f"{path}{role}_id", ids)
    for file in (TOKENIZER_CONFIG, SPECIAL_TOKENS_MAP):
        for role in roles:
            given = parsed.get(file, {}).get(role)
            content = given.get("content") if isinstance(given, dict) else given
            if content and isinstance(content, str) and not SURROGATE.search(content):
                yield RoleSetting(role, file, role, content)


def _processor_configs(config: ModelConfig, parsed: Mapping[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    configs = {file: parsed.get(file, {}) for file in PROCESSOR_CONFIGS}
    configs[MODEL_CONFIG] = {key: value for key, value in config.model.items() if IMAGE_KEY.search(key)}
    return {file: settings for file, settings in configs.items() if settings}


def _chat_templates(config: ModelConfig, parsed: Mapping[str, dict[str, Any]]) -> dict[str, str]:
    """From the first source that has any: .jinja files, tokenizer_config.json, a processor's files."""
    files = config.files
    paths = {"default": "chat_template.jinja"} if "chat_template.jinja" in files else {}
    for path in sorted(files.sizes):
        folder, _, file = path.partition("/")
        if folder == "additional_chat_templates" and file.endswith(".jinja"):
            paths[file.removesuffix(".jinja")] = path
    return (
        {name: files.text(path) for name, path in paths.items()}
        or _templates(config.tokenizer, TOKENIZER_CONFIG)
        or _templates(files.json("chat_template.json"), "chat_template.json")
        or _templates(parsed.get("processor_config.json", {}), "processor_config.json")
    )


def _templates(settings: dict[str, Any], file: str) -> dict[str, str]:
    """One template, a list of named ones, or an object of them."""
    given = settings.get("chat_template") or {}
    if isinstance(given, list) and all(isinstance(each, dict) and isinstance(each.get("name"), str) for each in given):
        given = {each["name"]: each.get("template") for each in given}
    named = given if isinstance(given, dict) else {"default": given}
    for text in (*named, *named.values()):
        checked(text, str, "chat_template", file)
    return {name: text for name, text in named.items() if text}


def _context_length(config: ModelConfig) -> tuple[int | None, str | None]:
    """The lower of the tokenizer's length and the model's, since an input must fit both."""
    found = [length for length in (_tokenizer_length(config), _model_length(config)) if length]
    return min(found, key=lambda pair: pair[0]) if found else (None, None)


def _tokenizer_length(config: ModelConfig) -> tuple[int, str] | None:
    # sentence-transformers puts its own length in place of the tokenizer's.
    for file in sorted(filter(SENTENCE_CONFIG.fullmatch, config.files.sizes))[:1]:
        if length := _count(config.files.json(file).get("max_seq_length")):
            return length, f"max_seq_length in {file}"
    for key in ("model_max_length", "max_len"):
        if length := _count(config.tokenizer.get(key)):
            return length, f"{key} in {TOKENIZER_CONFIG}"
    return None


def _model_length(config: ModelConfig) -> tuple[int, str] | None:
    for key, length in _model_numbers(config, LENGTH_KEYS):
        if config.model_type in POSITIONS_FROM_TWO and length > 2:
            return length - 2, f"{key} in {MODEL_CONFIG}, less 2 reserved positions"
        return length, f"{key} in {MODEL_CONFIG}"
    return None


def _model_numbers(config: ModelConfig, keys: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Those of these settings that config.json gives, the text model's first."""
    for path, section in _model_sections(config):
        yield from ((path + key, number) for key in keys if (number := _count(section.get(key))))


def _model_sections(config: ModelConfig) -> list[tuple[str, dict[str, Any]]]:
    """config.json's text model and then the whole, each with the path to its keys."""
    sections = [("", config.model)]
    for _ in range(2):
        path, section = sections[0]
        sections[:0] = [(f"{path}{key}.", section[key]) for key in TEXT_MODELS if type(section.get(key)) is dict]
    return sections


def _count(value: Any) -> int | None:
    return int(value) if type(value) in (int, float) and 0 < value < NO_LENGTH else None


def _side(config: ModelConfig, name: str, default: str) -> Literal["left", "right"]:
    side = config.setting(name, str, default)
    if side not in ("left", "right"):
        raise ExplorerError(f'{name} in {TOKENIZER_CONFIG} is {side[:40]!r}. Set it to "left" or "right".')
    return "left" if side == "left" else "right"
