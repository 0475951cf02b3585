"""OpenAI's encodings, by their own names or a model's."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from explorer.core.errors import ExplorerError
from explorer.core.progress import no_progress
from explorer.sources import hosted_names
from explorer.sources.access import Access
from explorer.sources.cache import cached_file
from explorer.sources.files import Files

ENDPOINT = "https://openaipublic.blob.core.windows.net/encodings"


class RankFile(NamedTuple):
    name: str
    size: int
    sha256: str


_R50K = RankFile("r50k_base", 835_554, "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930")
_P50K = RankFile("p50k_base", 836_186, "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069")
_CL100K = RankFile("cl100k_base", 1_681_126, "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7")
_O200K = RankFile("o200k_base", 3_613_922, "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d")
ENCODINGS = {
    "r50k_base": _R50K,
    "p50k_base": _P50K,
    "p50k_edit": _P50K,
    "cl100k_base": _CL100K,
    "o200k_base": _O200K,
    "o200k_harmony": _O200K,
}


class OpenAIFiles(Files):
    """One rank file, named for the encoding, as encodings that share their ranks differ in their special tokens."""

    def __init__(self, name: str, encoding: str, access: Access) -> None:
        self.ranks, self.progress = ENCODINGS[encoding], access.progress
        chosen = f"{encoding}.tiktoken"
        super().__init__(name, {chosen: self.ranks.size}, chosen=chosen, identity=self.ranks.sha256)

    def fetch(self, file: str) -> Path:
        url = f"{ENDPOINT}/{self.ranks.name}.tiktoken"
        with suppress(OSError):
            if self._is_genuine((kept := _tiktoken_cache() / hashlib.sha1(url.encode()).hexdigest()).read_bytes()):
                return kept
        return cached_file(f"ranks {self.ranks.sha256}", lambda: self._download(url, file))

    def open(self, file: str) -> BinaryIO:
        return self.fetch(file).open("rb")

    def _download(self, url: str, file: str) -> bytes:
        from explorer.sources import web

        report, size = self.progress or no_progress, self.ranks.size
        with web.request(url, server="OpenAI's file server", headers={}) as response:
            data = web.body(response, 2 * size, lambda done: report(f"Downloading {file}", min(done, size), size))
        if not self._is_genuine(data):
            fault = "a file with the wrong hash" if response.is_success else f"error {response.status_code}"
            raise ExplorerError(f"OpenAI's file server answered with {fault}. Fetch {url} another way, and open it.")
        return data

    def _is_genuine(self, data: bytes) -> bool:
        return hashlib.sha256(data).hexdigest() == self.ranks.sha256


def files(source: str, access: Access) -> Files | None:
    """None unless `source` names an encoding or a model."""
    name = source.lower()
    if name in ENCODINGS:
        return OpenAIFiles(source, name, access)
    if (model := hosted_names.parse(source)) and model.vendor == "openai":
        return OpenAIFiles(source, encoding_of(model), access)
    # GPT-2 is also on the Hub, with the same ids and a config besides.
    if "/" in name or name in ("gpt2", "gpt-2"):
        return None
    from tiktoken.model import MODEL_TO_ENCODING

    # The models that are left have no chat, such as text-embedding-3-small and ft:davinci-002:org::id.
    encoding = MODEL_TO_ENCODING.get(name.removeprefix("ft:").partition(":")[0])
    return OpenAIFiles(source, encoding, access) if encoding else None


def encoding_of(model: hosted_names.HostedName) -> str:
    """GPT-4o and every later model have o200k. A fine-tuned model has its base model's encoding."""
    if model.version <= (4, 0) and "gpt-4o" not in model.base:
        return "cl100k_base"
    return "o200k_base"


def _tiktoken_cache() -> Path:
    chosen = os.environ.get("TIKTOKEN_CACHE_DIR") or os.environ.get("DATA_GYM_CACHE_DIR")
    return Path(chosen) if chosen else Path(tempfile.gettempdir(), "data-gym-cache")
