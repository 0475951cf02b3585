"""The vocabulary behind a hosted model's name: OpenAI's ranks, Gemma 3's file for Gemini, and ctok for Claude."""

import hashlib
from pathlib import Path
from typing import BinaryIO, NamedTuple

from explorer.core.errors import ExplorerError
from explorer.sources import hosted_names, openai
from explorer.sources.access import Access
from explorer.sources.files import Files, Selection
from explorer.sources.hosted_names import HostedName


class KnownFile(NamedTuple):
    size: int
    sha256: str


#: Google's own repos are gated. This one is not, and the hashes show that its files are Google's.
GEMMA_REPO = "unsloth/gemma-3-1b-it"
#: The same vocabulary in two forms. The first is the file that google-genai's local tokenizer downloads.
GEMMA_FILES = {
    "tokenizer.model": KnownFile(4_689_074, "1299c11d7cf632ef3b4e11937501358ada021bbdf7c47638d13c0ee982f2e79c"),
    "tokenizer.json": KnownFile(33_384_568, "4667f2089529e8e7657cfb6d1c19910ae71ff5f28aa7ab2ff2763330affad795"),
}
EXAMPLES = {"gpt": "gpt-5", "chatgpt": "gpt-5", "claude": "claude-sonnet-5", "gemini": "gemini-2.5-flash"}


class ClaudeFiles(Files):
    """No files at all: the ctok package holds what is known of Claude's vocabulary."""

    def __init__(self, model: HostedName) -> None:
        super().__init__(model.name, {}, identity="ctok")
        self.model = model

    def fetch(self, file: str) -> Path:
        raise ExplorerError(f"{self.name} has no files, since Anthropic doesn't publish its tokenizer.")

    def open(self, file: str) -> BinaryIO:
        return self.fetch(file).open("rb")


class GeminiFiles(Selection):
    """Gemma 3's vocabulary, without the template and the window, which are not Gemini's."""

    def __init__(self, model: HostedName, repo: Files) -> None:
        self.model = model
        file = next((file for file, known in GEMMA_FILES.items() if repo.sizes.get(file) == known.size), None)
        if file is None:
            raise self._not_genuine()
        super().__init__(model.name, {file: (repo, file)}, chosen=file)

    def fetch(self, file: str) -> Path:
        path = super().fetch(file)
        if hashlib.sha256(path.read_bytes()).hexdigest() != GEMMA_FILES[file].sha256:
            raise self._not_genuine()
        return path

    def _not_genuine(self) -> ExplorerError:
        return ExplorerError(
            f"{self.model.name} is counted with Gemma 3's vocabulary, and the copy in {GEMMA_REPO} doesn't have "
            "the hash of Google's. Open google/gemma-3-1b-it instead."
        )


def files(source: str, access: Access) -> Files | None:
    """None unless `source` names a vendor's model, or one of OpenAI's encodings."""
    if source.lower().startswith("gpt-oss-"):
        return _hub_repo(f"openai/{source.lower()}", access)
    if example := EXAMPLES.get(source.lower()):
        raise ExplorerError(f"{source} is a family of models, which count differently. Name one, such as {example}.")
    model = hosted_names.parse(source)
    if model is None or model.vendor == "openai":
        return openai.files(source, access)
    if model.vendor == "anthropic":
        return ClaudeFiles(model)
    try:
        repo = _hub_repo(GEMMA_REPO, access)
    except ExplorerError as error:
        error.args = (f"{model.name} is counted with Gemma 3's vocabulary, from {GEMMA_REPO}. {error}",)
        raise
    return GeminiFiles(model, repo) if repo else None


def _hub_repo(repo: str, access: Access) -> Files | None:
    # These import the HTTP client, which a local tokenizer shouldn't wait for.
    from explorer.sources import address, hub

    where = address.parse(repo)
    return hub.files(where, access) if where else None
