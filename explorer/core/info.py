"""What is known about a tokenizer besides how it cuts text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class NativeChat:
    """A chat encoding that is code, not a template."""

    family: Literal["mistral", "chatglm3", "deepseek", "openai", "anthropic", "google"]
    #: Mistral: the file's name as mistral-common expects it, such as tokenizer.model.v3. OpenAI: the model or encoding.
    #: DeepSeek: the model's name in deepseek-recipe.
    variant: str = ""
    #: Mistral: where that file is.
    path: str = ""


@dataclass(frozen=True)
class StopTokens:
    """The tokens that end generation, and the setting that says so."""

    ids: tuple[int, ...]
    file: str
    key: str


@dataclass(frozen=True)
class RoleSetting:
    """One config file's own value for "bos_token", "eos_token" or "pad_token"."""

    role: str
    file: str
    #: Such as "eos_token" or "text_config.eos_token_id".
    key: str
    #: A token's text, or one or more ids, which may be outside the vocabulary.
    value: str | tuple[int, ...]


@dataclass(frozen=True)
class Info:
    name: str
    format: str
    files: tuple[str, ...] = ()
    commit: str | None = None
    #: transformers' name for a role, and its token: {"bos_token": "<s>"}.
    special_tokens: Mapping[str, str] = field(default_factory=dict)
    #: The special tokens that the config or the class lists without a role, as T5 does its sentinels.
    additional_special_tokens: tuple[str, ...] = ()
    #: Jinja source by name. A lone template is named "default".
    chat_templates: Mapping[str, str] = field(default_factory=dict)
    native_chat: NativeChat | None = None
    context_length: int | None = None
    context_length_source: str | None = None
    #: The rows of the model's embedding table, where its config gives them.
    embedding_size: int | None = None
    #: Corrections, guesses and choices, each a sentence, to be shown beside every result.
    notes: tuple[str, ...] = ()
    #: Disagreements between the files that don't change the result, shown only with this info.
    remarks: tuple[str, ...] = ()
    #: Why a prompt with tools may not be the one that the model's own code writes. It is stated beside such a prompt.
    tools_caveat: str | None = None
    padding_side: Literal["left", "right"] = "right"
    truncation_side: Literal["left", "right"] = "right"
    clean_up_tokenization_spaces: bool = False
    #: Whether typed special tokens are plain text unless a caller says otherwise.
    split_special_tokens: bool = False
    stop_tokens: StopTokens | None = None
    #: From generation_config.json, config.json, tokenizer_config.json and special_tokens_map.json, in that order.
    role_settings: tuple[RoleSetting, ...] = ()
    #: config.json's `model_type`.
    model_type: str | None = None
    #: By file name, unchecked: preprocessor_config.json, processor_config.json, and what config.json says of images.
    processor_configs: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    #: Whether control tokens that are typed in a message stay text, as transformers' setting of this name asks.
    sanitize_control_tokens: bool = False
    #: Those control tokens, where the config lists them.
    chat_control_tokens: tuple[str, ...] | None = None
