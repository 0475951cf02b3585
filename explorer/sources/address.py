"""Hub ids and URLs, as people type and paste them."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qs, quote, unquote, urlsplit

from huggingface_hub import constants

from explorer.core.errors import ExplorerError

_HOSTS = ("huggingface.co", "www.huggingface.co", "hf.co", "www.hf.co")
_WEB_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]*://|[^/]*(\.(com?|org|net|io|cn)|:\d+)/", re.IGNORECASE)
_NAME = r"\w(?:[\w.-]{0,94}\w)?"
_REPO = rf"(?:(?:datasets|spaces)/(?=[^/]+/))?{_NAME}(?:/{_NAME})?"
#: The Hub's own refs are the only revisions whose slashes are not escaped.
_REVISION = r"refs/(?:pr|convert|heads|tags)/[^/]+|[^/]+"
_ID = re.compile(rf"(?P<repo>{_REPO})(?::(?P<tag>[\w.-]+))?(?:@(?P<revision>{_REVISION}))?(?:/(?P<path>.*))?", re.ASCII)
_PAGE = re.compile(
    rf"(?P<repo>{_REPO})(?::(?P<tag>[\w.-]+))?"
    rf"(?:/(?:tree|blob|resolve|raw|blame|commits?)(?:/(?P<revision>{_REVISION})(?:/(?P<path>.*))?)?"
    r"|/discussions/(?P<pull>\d+)/files|/(?:discussions|settings)(?:/.*)?)?",
    re.ASCII,
)


@dataclass(frozen=True)
class Address:
    #: owner/name, after datasets/ or spaces/ for those kinds. A few old models also answer to their name alone.
    repo: str
    revision: str = "main"
    #: A subfolder or a file.
    path: str = ""
    #: A quantization, as Ollama and llama.cpp name one after a colon.
    tag: str = ""

    def __str__(self) -> str:
        revision = self.revision if re.fullmatch(_REVISION, self.revision) else quote(self.revision, safe="")
        return (
            self.repo
            + (f":{self.tag}" if self.tag else "")
            + (f"@{revision}" if revision != "main" else "")
            + (f"/{self.path}" if self.path else "")
        )

    @property
    def kind(self) -> str:
        return self.repo.split("/")[0] if self.repo.count("/") == 2 else "models"

    @property
    def typed_repo(self) -> str:
        """The repo as the Hub's API and cache name it: always after its kind."""
        return f"models/{self.repo}" if self.kind == "models" else self.repo


def parse(source: str) -> Address | None:
    """None for what is neither an id nor a URL.

    >>> str(parse("https://hf.co/google-t5/t5-small/blob/v2/onnx/tokenizer.json?download=true"))
    'google-t5/t5-small@v2/onnx/tokenizer.json'
    """
    if source.lower().startswith("hf://"):
        source = source[len("hf://") :].removeprefix("models/")
    elif _WEB_ADDRESS.match(source):
        return _parse_url(source)
    match = _ID.fullmatch(source.rstrip("/"))
    if not match:
        return None
    path, revision = match["path"] or "", match["revision"]
    if not revision and "@" in path:
        path, _, revision = path.rpartition("@")
    return _checked(Address(match["repo"], unquote(revision or "main"), path, match["tag"] or ""))


def _parse_url(source: str) -> Address:
    try:
        url = urlsplit(source if "://" in source else f"https://{source}")
    except ValueError:
        url = urlsplit("")
    # The host is only compared. Every request goes to the configured endpoint.
    if url.netloc.lower() not in (*_HOSTS, urlsplit(constants.ENDPOINT).netloc):
        raise ExplorerError(
            f"Only the Hugging Face Hub's addresses are opened, and {url.hostname or 'this'} is not one. "
            "Download the tokenizer's files, and open those."
        )
    route = url.path.strip("/")
    match = _PAGE.fullmatch(route) or _PAGE.fullmatch(unquote(route))
    if match:
        path = parse_qs(url.query).get("show_file_info", [unquote(match["path"] or "")])[0]
        revision = f"refs/pr/{match['pull']}" if match["pull"] else unquote(match["revision"] or "main")
        if address := _checked(Address(match["repo"], revision, path, match["tag"] or "")):
            return address
    raise ExplorerError("That page of the Hub is not a repo, folder or file. Paste the address of a model's page.")


def _checked(address: Address) -> Address | None:
    parts = f"{address.repo}/{address.revision}/{address.path}".rstrip("/").split("/")
    leads_outside = any(part in ("", ".", "..") or "\\" in part for part in parts)
    return None if leads_outside or not "".join(parts).isprintable() else address
