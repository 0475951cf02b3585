"""What is asked of the Hub, on one caller's behalf, and what each refusal means.

huggingface_hub's own calls can't serve visitors: they share one jar of cookies, send the token to whatever host a
next-page link names, read answers of any size, and sleep through a rate limit.
"""

import json
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from posixpath import join
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode, urlsplit

import httpx2
from huggingface_hub import constants, get_token

from explorer.core import limits
from explorer.core.cached import cached_property
from explorer.core.errors import ExplorerError
from explorer.core.progress import no_progress
from explorer.core.wording import shorten
from explorer.sources import hub_quota, layout, web
from explorer.sources.access import Access, NeedsToken
from explorer.sources.address import Address

COMMIT = re.compile("[0-9a-f]{40}")
_LISTING_BYTES = 20 * limits.MB
#: Most repos have one of these, and a gated repo refuses them, as it doesn't its README and licence.
_PROBES = ("tokenizer_config.json", "config.json", "tokenizer.json")
_PROBES_AT_ONCE = 8


class NoSuchRepo(NeedsToken):
    """Missing, or private: the Hub doesn't say which."""


class _NoSuchFile(ExplorerError):
    pass


class RepoFile(NamedTuple):
    size: int
    #: The content's SHA-256, or its SHA-1 as a Git blob. Empty where the Hub doesn't say.
    digest: str = ""


class Hub:
    def __init__(self, address: Address, access: Access) -> None:
        self.address, self.access = address, access

    @property
    def is_anonymous(self) -> bool:
        return not self._credentials

    @cached_property
    def _credentials(self) -> dict[str, str]:
        token = self.access.token
        if self.access.uses_login:
            token = get_token() if token or not constants.HF_HUB_DISABLE_IMPLICIT_TOKEN else None
        if not isinstance(token, str) or not token.strip():
            return {}
        if not re.fullmatch("[!-~]+", token.strip()):
            raise NeedsToken("The Hub token has a space or a character that no token has. Copy it again.")
        return {"Authorization": f"Bearer {token.strip()}"}

    def pin(self) -> tuple[Address, str]:
        """The address under the repo's present name, and its commit. It fails unless the caller may read the files."""
        # /resolve/ has a far larger quota than the API, and some mirrors serve nothing else.
        probes = [join(layout.folder_of(self.address.path), file) for file in _PROBES]
        heads = (self._head(self.address.revision, file) for file in probes)
        response = next(filter(None, heads), None)
        for hop in [*response.history, response] if response else ():
            if COMMIT.fullmatch(commit := hop.headers.get("X-Repo-Commit", "")):
                # A renamed repo has redirected by now.
                route = hop.url.path.removeprefix(urlsplit(constants.ENDPOINT).path)
                renamed = re.match(r"/((?:[\w.-]+/){0,2}?[\w.-]+)/resolve/", route)
                return replace(self.address, repo=renamed[1] if renamed else self.address.repo), commit
        return self._pin_by_api()

    def _pin_by_api(self) -> tuple[Address, str]:
        address = self.address
        with _understood():
            info, _ = self._json(f"api/{address.typed_repo}/revision/{quote(address.revision, safe='')}")
            commit, repo = info["sha"], info["id"] if address.kind == "models" else f"{address.kind}/{info['id']}"
            if not COMMIT.fullmatch(commit):
                raise ValueError(commit)
            # Anyone may list a gated repo, and read its README and licence. Only its other files are refused.
            gated = [sibling["rfilename"] for sibling in info["siblings"]] if info.get("gated") else []
        if gated:
            probe = max(gated, key=lambda file: (file.endswith(".json"), layout.marks_tokenizer(file)))
            with self._ask(f"{repo}/resolve/{commit}/{quote(probe)}", method="HEAD"):
                pass
        return replace(address, repo=repo), commit

    def listing(self, commit: str) -> dict[str, RepoFile]:
        entries: dict[str, RepoFile] = {}
        query, seen = "recursive=true&expand=false", 0
        while query:
            with _understood():
                page, query = self._json(f"api/{self.address.typed_repo}/tree/{commit}?{query}")
                for file in page:
                    if file["type"] == "file":
                        entries[file["path"]] = RepoFile(
                            int(file["size"]), _digest((file.get("lfs") or file).get("oid"))
                        )
            limits.FILES_LISTED.check(seen := seen + max(len(page), 1))
        return entries

    def probe(self, commit: str, files: Sequence[str]) -> dict[str, RepoFile]:
        """Those of these files that exist, found without the API."""
        with ThreadPoolExecutor(_PROBES_AT_ONCE) as threads:
            responses = dict(zip(files, threads.map(partial(self._head, commit), files), strict=True))
        with _understood():
            return {
                file: RepoFile(int(response.headers["Content-Length"]), _digest(response.headers.get("ETag")))
                for file, response in responses.items()
                if response
            }

    def search(self, words: str, count: int) -> list[dict[str, Any]]:
        """The most downloaded models whose ids match. The address plays no part."""
        query = {"search": words, "sort": "downloads", "limit": count, "expand": ["downloads", "gated"]}
        with _understood():
            models, _ = self._json(f"api/models?{urlencode(query, doseq=True)}")
            return [
                {"id": str(model["id"]), "downloads": int(model.get("downloads", 0)), "gated": bool(model.get("gated"))}
                for model in models[:count]
            ]

    def download(self, commit: str, file: str, start: int, end: int, *, size: int) -> bytes:
        """Bytes `start` to `end` of a file of `size` bytes."""
        whole = (start, end) == (0, size)
        headers = {} if whole else {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        with self._ask(f"{self.address.repo}/resolve/{commit}/{quote(file)}", headers=headers) as response:
            if response.status_code == 206:
                first = start
                if not response.headers.get("Content-Range", "").startswith(f"bytes {start}-"):
                    raise web.Unavailable(f"The Hub sent the wrong part of {file}. Try again, or download the file.")
            else:
                # A server that ignores Range sends the file from its first byte.
                first = 0
                limits.TOKENIZER_FILE.check(end)
            report = partial(self.access.progress or no_progress, f"Downloading {file}")
            report(first, end)
            # One byte more shows whether a whole file ends where it should.
            most = end - first + 1 if whole else end - first
            data = web.body(response, most, lambda done: report(min(first + done, end), end))
        if len(data) != end - first:
            raise web.Unavailable(f"{file} arrived with the wrong size, so it was not kept. Try again.")
        return data[start - first :]

    def _head(self, revision: str, file: str) -> httpx2.Response | None:
        """None for a file that isn't there."""
        route = f"{self.address.repo}/resolve/{quote(revision, safe='')}/{quote(file)}"
        try:
            with self._ask(route, method="HEAD", headers={"Accept-Encoding": "identity"}) as response:
                return response
        except _NoSuchFile:
            return None

    def _json(self, route: str) -> tuple[Any, str]:
        """An answer, and the query for its next page. A link's host is not followed, as the token would go there."""
        with self._ask(route) as response:
            following = response.links.get("next", {}).get("url", "")
            return json.loads(web.body(response, _LISTING_BYTES)), urlsplit(following).query

    @contextmanager
    def _ask(
        self, route: str, *, method: str = "GET", headers: dict[str, str] | None = None
    ) -> Iterator[httpx2.Response]:
        if constants.is_offline_mode():
            raise web.Unavailable(f"HF_HUB_OFFLINE is set, and {self.address} isn't saved here. Unset it to download.")
        url, headers = f"{constants.ENDPOINT}/{route}", self._credentials | (headers or {})
        bucket: hub_quota.Bucket = "api" if route.startswith("api/") else "resolvers"
        if self.is_anonymous:
            hub_quota.check(bucket)
        read_quota = partial(hub_quota.read, bucket, is_shared=self.is_anonymous)
        with web.request(url, server="The Hub", method=method, headers=headers, inspect=read_quota) as response:
            if not response.is_success:
                raise self._refusal(response)
            yield response

    def _refusal(self, response: httpx2.Response) -> ExplorerError:
        repo, status = self.address.repo, response.status_code
        code, reason = response.headers.get("X-Error-Code"), response.headers.get("X-Error-Message")
        log_in = "run `hf auth login` or give your Hub token" if self.access.uses_login else "give your Hub token"
        terms = f"Accept its terms at https://huggingface.co/{repo}"
        if reason == "Invalid credentials in Authorization header":
            return NeedsToken(f"The Hub doesn't accept the token. Make a new one in its settings, then {log_in}.")
        if code == "GatedRepo" and self._credentials:
            return NeedsToken(f"{repo} is gated, and this token has no access. {terms}, and await its approval.")
        if code == "GatedRepo":
            return NeedsToken(f"{repo} is gated. {terms}, then {log_in}.")
        if code == "EntryNotFound" or (status == 404 and not code and "/resolve" in response.url.path):
            return _NoSuchFile(f"A file that {repo} lists is missing from the Hub. Try another revision.")
        if code == "RevisionNotFound" or (status == 404 and not code and self.address.revision != "main"):
            return ExplorerError(
                f"{repo} has no branch, tag or commit {shorten(self.address.revision, 100)}. "
                "Check it, write any / in it as %2F, or leave it out."
            )
        # To a caller with no token, the Hub answers 401 for a missing repo as for a private one.
        if status in (401, 404):
            return NoSuchRepo(f"{repo} was not found on the Hub. Check the spelling or, if it is private, {log_in}.")
        if status == 403:
            return NeedsToken(
                f"Access to {repo} is forbidden (error 403). Check that the repo isn't disabled, that your token may "
                "read it, and that your network allows it."
            )
        return ExplorerError(f"The Hub refused the request for {repo} (error {status}). Check the id, and try again.")


def _digest(stated: object) -> str:
    digest = str(stated).strip('"')
    return digest if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", digest) else ""


@contextmanager
def _understood() -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError):
        raise web.Unavailable(
            "Something other than the Hub answered, such as a network's sign-in page. Check the connection."
        ) from None
