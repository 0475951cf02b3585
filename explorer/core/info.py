"""What is known about a tokenizer besides how it cuts text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class NativeChat:
    """A chat encoding that is code, not a template."""

    family: Literal["mistral", "chatglm3", "openai"]
    #: Mistral: the file's name as mistral-common expects it, such as tokenizer.model.v3. OpenAI: the model or encoding.
    variant: str = ""
    #: Mistral: where that file is.
    path: str = ""


@dataclass(frozen=True)
class Info:
    name: str
    format: str
    files: tuple[str, ...] = ()
    commit: str | None = None
    #: transformers' name for a role, and its token: {"bos_token": "<s>"}.
    special_tokens: Mapping[str, str] = field(default_factory=dict)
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
    padding_side: Literal["left", "right"] = "right"
    truncation_side: Literal["left", "right"] = "right"
    clean_up_tokenization_spaces: bool = False
