"""Libraries that only some tokenizers need, and that are installed as extras."""

from importlib import import_module
from typing import Any

from explorer.core.errors import ExplorerError

#: Each module, and the extra in pyproject.toml that installs it.
EXTRAS = {
    "deepseek_recipe": "deepseek",
    "fugashi": "mecab",
    "ipadic": "mecab",
    "rjieba": "jieba",
    "sacremoses": "moses",
    "sudachidict_core": "sudachi",
    "sudachipy": "sudachi",
    "unidic_lite": "mecab",
}


def require(module: str, needed_by: str = "This tokenizer") -> Any:
    """Import a module, or say how to install it. Its name must never come from a tokenizer's files."""
    try:
        return import_module(module)
    except ImportError:
        package = f"'tokenizer-explorer[{EXTRAS[module]}]'" if module in EXTRAS else module
        raise ExplorerError(
            f"{needed_by} needs {module}, which isn't installed. Install it with `pip install {package}`."
        ) from None


def versioned(package: str) -> str:
    # Imported here because it is slow to import, and every load passes through this module.
    from importlib.metadata import version

    return f"{package} {version(package)}"
