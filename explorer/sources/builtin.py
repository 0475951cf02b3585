"""The tokenizers on offer before anything is typed."""

from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from explorer.sources.disk import DiskFiles
from explorer.sources.files import Files

#: These need no network: the mistral-common package ships their files.
BUILTINS = {"mistral-tekken": "tekken_240911.json", "mistral-v1": "tokenizer.model.v1"}
DEFAULT = "mistral-tekken"


class Preset(NamedTuple):
    label: str
    source: str


#: Popular models whose tokenizers need no account.
PRESETS = (
    Preset("Mistral Tekken", "mistral-tekken"),
    Preset("Mistral 7B", "mistral-v1"),
    Preset("GPT-5.6", "gpt-5.6"),
    Preset("GPT-4o", "gpt-4o"),
    Preset("Claude Opus 5", "claude-opus-5"),
    Preset("Claude Sonnet 5", "claude-sonnet-5"),
    Preset("Claude Haiku 4.5", "claude-haiku-4-5"),
    Preset("Gemini 3.6 Flash", "gemini-3.6-flash"),
    Preset("Gemini 2.5 Pro", "gemini-2.5-pro"),
    Preset("Llama 3.1", "unsloth/Meta-Llama-3.1-8B-Instruct"),
    Preset("Gemma 4", "google/gemma-4-E2B-it"),
    Preset("Gemma 3", "unsloth/gemma-3-4b-it"),
    Preset("Qwen3.5", "Qwen/Qwen3.5-27B"),
    Preset("Qwen3", "Qwen/Qwen3-8B"),
    Preset("Kimi K2.6", "moonshotai/Kimi-K2.6"),
    Preset("gpt-oss", "openai/gpt-oss-20b"),
    Preset("DeepSeek V3.1", "deepseek-ai/DeepSeek-V3.1"),
    Preset("GLM-5", "zai-org/GLM-5"),
    Preset("GLM-4.5", "zai-org/GLM-4.5"),
    Preset("Phi-4", "microsoft/phi-4"),
    Preset("SmolLM2", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    Preset("GPT-5 and GPT-4o", "o200k_base"),
    Preset("GPT-4", "cl100k_base"),
    Preset("GPT-2", "openai-community/gpt2"),
    Preset("ModernBERT", "answerdotai/ModernBERT-base"),
    Preset("BERT", "google-bert/bert-base-uncased"),
    Preset("XLM-RoBERTa", "FacebookAI/xlm-roberta-base"),
    Preset("T5", "google-t5/t5-small"),
)


def files(name: str) -> Files:
    # Importing the package would take most of a second.
    package = find_spec("mistral_common")
    assert package and package.origin, "mistral-common is a dependency"
    return DiskFiles(Path(package.origin).parent / "data" / BUILTINS[name], name=name)
