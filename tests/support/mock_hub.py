"""A Hugging Face Hub on loopback, which can be made to fail in each way that the real one does.

def test_it(hub, folders):
    hub.add("acme/model", folders["bpe"], gated=True, readers=["hf_alice"])
    hub.fail("resolve", "cut")
"""

import hashlib
import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlsplit

import pytest

ROUTES = {
    "info": r"/api/(?:models/)?(?P<repo>.+?)/revision/(?P<revision>[^/]+)",
    "tree": r"/api/(?:models/)?(?P<repo>.+?)/tree/(?P<revision>[^/]+)",
    "resolve": r"/(?P<repo>.+?)/resolve/(?P<revision>[^/]+)/(?P<file>.+)",
    "search": r"/api/models",
    "static": r"/.*",
}
CHUNK = 1 << 16


@dataclass(frozen=True)
class Huge:
    """A file of `size` bytes that is all zeros after `head`, and is never held in memory."""

    head: bytes
    size: int

    def __len__(self):
        return self.size

    def __getitem__(self, part):
        return self.head[part].ljust(min(part.stop, self.size) - part.start, b"\0")


@dataclass
class Repo:
    gated: bool = False
    private: bool = False
    downloads: int = 0
    readers: list = field(default_factory=list)
    refs: dict = field(default_factory=dict)
    commits: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    method: str
    route: str
    path: str
    token: str | None
    headers: dict


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.renamed, self.static, self.faults = {}, {}, {}, {}
        self.requests = []
        self.sent_bytes = 0
        self.page_size = 1000
        #: How many more API calls it answers, if it counts them.
        self.api_quota = None
        #: Another MockHub to redirect downloads to, as the real one does to its CDN.
        self.cdn = None
        self.stopping = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, repo, files, *, revision="main", **settings):
        """Commit a folder, or a dict of paths and their bytes, text or JSON. Returns the commit."""
        if isinstance(files, Path):
            files = read_folder(files)
        files = {path: _content(value) for path, value in files.items()}
        entry = self.repos.setdefault(repo, Repo())
        vars(entry).update(settings)
        commit = hashlib.sha1(f"{repo} {len(entry.commits)}".encode()).hexdigest()
        entry.commits[commit], entry.refs[revision] = files, commit
        return commit

    def fail(self, route, how):
        """Until `heal`, answer a route with a status, or "stall", "cut", "short", "html", "no range", "wrong range"."""
        self.faults[route] = how

    def heal(self):
        self.faults.clear()

    def downloads(self):
        return [r.path.split("/resolve/")[1][41:] for r in self.requests if (r.method, r.route) == ("GET", "resolve")]

    def environment(self):
        """What sends a subprocess here."""
        return {"HF_ENDPOINT": self.url}

    def stop(self):
        if not self.stopping.is_set():
            self.stopping.set()
            self.shutdown()
            self.server_close()


def read_folder(folder, prefix=""):
    return {prefix + p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def git_hash(data):
    return None if isinstance(data, Huge) else hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()


def _content(value):
    if isinstance(value, dict | list):
        value = json.dumps(value)
    return value.encode() if isinstance(value, str) else value


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub, url = self.server, urlsplit(self.path)
        route, match = next((name, m) for name, pattern in ROUTES.items() if (m := re.fullmatch(pattern, url.path)))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ") or None
        hub.requests.append(Request(self.command, route, unquote(url.path), self.token, dict(self.headers)))
        self.fault, self.always = hub.faults.get(route), {}
        with suppress(ConnectionError):
            if hub.api_quota is not None and url.path.startswith("/api/"):
                self.fault = self.fault if hub.api_quota else 429
                hub.api_quota = max(hub.api_quota - 1, 0)
                self.always["RateLimit"] = f'"api";r={hub.api_quota};t=77'
            if isinstance(self.fault, int):
                self.send(self.fault, headers={"Retry-After": "42"} if self.fault == 429 else {})
            elif self.fault == "html":
                self.send(200, b"<html>Sign in to this network</html>")
            elif route == "search":
                self.search(parse_qs(url.query))
            elif route == "static":
                self.send(200, hub.static[url.path]) if url.path in hub.static else self.send(404)
            else:
                self.about_repo(route, {key: unquote(value) for key, value in match.groupdict().items()}, url)

    do_HEAD = do_GET

    def search(self, query):
        found = [
            {"id": name, "downloads": repo.downloads, "gated": repo.gated and "manual"}
            for name, repo in self.server.repos.items()
            if query["search"][0].lower() in name.lower() and (not repo.private or self.token in repo.readers)
        ]
        if query.get("sort") == ["downloads"]:
            found.sort(key=lambda model: -model["downloads"])
        self.send(200, _content(found[: int(query["limit"][0])]))

    def about_repo(self, route, asked, url):
        hub, name = self.server, asked["repo"]
        if name in hub.renamed:
            return self.send(307, headers={"Location": self.path.replace(name, hub.renamed[name], 1)})
        if self.token == "hf_expired":
            return self.send(401, headers={"X-Error-Message": "Invalid credentials in Authorization header"})
        repo = hub.repos.get(name)
        if not repo or (repo.private and self.token not in repo.readers):
            return self.refuse(404, "RepoNotFound") if self.token else self.send(401)
        commit = repo.refs.get(asked["revision"], asked["revision"])
        if commit not in repo.commits:
            return self.refuse(404, "RevisionNotFound")
        files = repo.commits[commit]
        if route == "info":
            info = {"id": "/".join(name.split("/")[-2:]), "sha": commit, "gated": repo.gated and "manual"}
            return self.send(200, _content(info | {"siblings": [{"rfilename": path} for path in files]}))
        if route == "tree":
            start = int(parse_qs(url.query).get("cursor", [0])[0])
            entries = [
                {"type": "file", "path": path, "size": len(data), "oid": git_hash(data)} for path, data in files.items()
            ]
            end = start + hub.page_size
            link = {"Link": f'<{hub.url}{url.path}?recursive=true&cursor={end}>; rel="next"'}
            return self.send(200, _content(entries[start:end]), link if end < len(entries) else {})
        if repo.gated and self.token not in repo.readers and asked["file"] not in ("README.md", "LICENSE"):
            return self.refuse(403 if self.token else 401, "GatedRepo")
        self.always["X-Repo-Commit"] = commit
        if asked["file"] not in files:
            return self.refuse(404, "EntryNotFound")
        if hub.cdn:
            hub.cdn.static[path := f"/blobs/{quote(asked['file'])}"] = files[asked["file"]]
            return self.send(302, headers={"Location": hub.cdn.url + path})
        return self.send(200, files[asked["file"]], {"Set-Cookie": f"reader={self.token}; Path=/"})

    def refuse(self, status, code):
        self.send(status, headers={"X-Error-Code": code})

    def send(self, status, data=b"", headers=None):
        headers, start, end = self.always | (headers or {}), 0, len(data)
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if wanted and status == 200 and self.fault != "no range":
            status, start, end = 206, int(wanted[1]), min(int(wanted[2]) + 1, end)
            start += self.fault == "wrong range"
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{len(data)}"
        if self.fault != "short":
            headers["Content-Length"] = str(end - start)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.fault in ("cut", "short", "stall"):
            end = (start + end) // 2
        for position in range(start, end if self.command == "GET" else start, CHUNK):
            self.wfile.write(chunk := data[position : min(position + CHUNK, end)])
            self.server.sent_bytes += len(chunk)
        if self.fault == "stall":
            self.server.stopping.wait(60)


@pytest.fixture
def hub(tmp_path_factory, monkeypatch):
    """A mock Hub that this process and its children use, with empty caches and no login."""
    from huggingface_hub import constants

    server, home = MockHub(), tmp_path_factory.mktemp("home")
    for name, value in {**server.environment(), "HF_HOME": home, "EXPLORER_CACHE": home / "explorer"}.items():
        monkeypatch.setenv(name, str(value))
    for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_CACHE", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(home / "hub"))
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(home / "token"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    yield server
    server.stop()
