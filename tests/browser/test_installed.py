"""The app as others get it: in a Space, from a wheel, and from a git URL. Each builds an environment, which is slow."""

import json
import re

import httpx
import pytest

import explorer
from tests.support.browser import Visitor, free_port
from tests.support.installed import Environment, copy_project, front_matter, run, uv
from tests.support.mock_hub import MockHub

TEXT = "Hello, wörld 🦊"
MESSAGES = [{"role": "user", "content": TEXT}]


@pytest.fixture(scope="module")
def tekken():
    return explorer.load("mistral-tekken")


def use_every_tab(browser, url, tekken, **context):
    """Returns the errors in the browser's console."""
    visitor = Visitor(browser, url, **context)
    visitor.write(TEXT)
    assert visitor.count() == len(tekken.encode(TEXT))
    for label in visitor.page.get_by_role("tab").all_inner_texts():
        assert visitor.tab(label).inner_text()
        assert visitor.page.get_by_role("alert").locator("visible=true").all_inner_texts() == []
    visitor.context.close()
    return visitor.errors


def test_a_space_needs_no_settings(browser, folders, tekken, tmp_path):
    space, project, port = front_matter(), copy_project(tmp_path / "app"), free_port()
    gradio = f"gradio[oauth,mcp]=={space['sdk_version']}"
    environment, hub = Environment(tmp_path, "-r", project / "requirements.txt", gradio), MockHub()
    hub.add("acme/gated", folders["bpe"], gated=True, readers=["hf_host"])
    variables = {"SYSTEM": "spaces", "SPACE_ID": "acme/explorer", "GRADIO_SSR_MODE": "true", "HF_TOKEN": "hf_host"}
    variables |= {"GRADIO_SERVER_NAME": "127.0.0.1", "GRADIO_SERVER_PORT": str(port), **hub.environment()}
    url = f"http://127.0.0.1:{port}/"
    try:
        with environment.serving("python", space["app_file"], cwd=project, **variables) as announcement:
            assert url in announcement
            # In a Space, Gradio's own script asks the Hub about it. The mock, as a proxy, turns that away.
            errors = use_every_tab(browser, url, tekken, proxy={"server": hub.url, "bypass": "127.0.0.1"})
            assert [error for error in errors if not re.search("ERR_TUNNEL|Space not found", error)] == []
            with httpx.Client(base_url=url, headers={"Host": "acme-explorer.hf.space"}, timeout=60) as client:
                for source, refusal in [(str(folders["bpe"]), "paths aren't opened"), ("acme/gated", "is gated")]:
                    assert refusal in client.post("api/info", json={"tokenizer": source}).json()["error"]
                assert "explorer_count" in client.get("gradio_api/mcp/schema").text
    finally:
        hub.stop()
    assert {request.token for request in hub.requests} == {None}
    assert environment.hosts_tried() == []


def wheel(project):
    uv("build", "--out-dir", project / "dist", project)
    return next((project / "dist").glob("*.whl"))


def git_url(project):
    for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *words, cwd=project)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_install_runs_offline_and_away_from_the_checkout(browser, tekken, tmp_path, package):
    project = copy_project(tmp_path / "project")
    environment = Environment(tmp_path, package(project))
    project.rename(tmp_path / "gone")
    (environment.home / "chat.json").write_text(json.dumps(MESSAGES))

    def command(*words):
        return json.loads(environment.run("tokenizer-explorer", *words, "--json"))

    ids = command("tokenize", TEXT)["ids"]
    assert ids == tekken.encode(TEXT).ids.tolist()
    assert command("decode", *ids[1:])["text"] == TEXT
    assert command("compare", "mistral-v1", "mistral-tekken", TEXT)["b"]["count"] == len(ids)
    assert command("chat", "chat.json")["ids"] == tekken.chat(MESSAGES).ids.tolist()
    with environment.serving("tokenizer-explorer", "--no-browser", "--port", str(free_port())) as announcement:
        assert use_every_tab(browser, re.search(r"http://[\d.:]+/", announcement)[0], tekken) == []
    assert environment.hosts_tried() == []
    probe = (
        "import socket\ntry: socket.getaddrinfo('name.invalid', 80, flags=socket.AI_NUMERICHOST)\nexcept OSError: pass"
    )
    environment.run("python", "-c", probe)
    assert environment.hosts_tried() == ["name.invalid"]
