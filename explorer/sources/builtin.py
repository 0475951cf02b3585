"""The tokenizers that need no network: two files that the mistral-common package ships."""

from importlib.util import find_spec
from pathlib import Path

from explorer.sources.disk import DiskFiles
from explorer.sources.files import Files

BUILTINS = {"mistral-tekken": "tekken_240911.json", "mistral-v1": "tokenizer.model.v1"}


def files(name: str) -> Files:
    # Importing the package would take most of a second.
    package = find_spec("mistral_common")
    assert package and package.origin, "mistral-common is a dependency"
    return DiskFiles(Path(package.origin).parent / "data" / BUILTINS[name], name=name)
