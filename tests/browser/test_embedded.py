"""The page inside another site's frame, and behind a proxy under a sub-path."""

import threading
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from gradio_client import Client
from playwright.sync_api import expect

import explorer
from explorer.manager import Manager
from explorer.ui.app import launch
from tests.support.browser import free_port

PREFIX = "/tools/tokens"
SANDBOX = "allow-downloads allow-forms allow-modals allow-popups allow-same-origin allow-scripts"
TEXT = "the quick fox"


@contextmanager
def serving(answer):
    """A loopback server that passes each request's handler to `answer`. Gives its port."""
    methods = {"do_GET": answer, "do_POST": answer, "do_HEAD": answer, "log_message": lambda *_: None}
    with ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (BaseHTTPRequestHandler,), methods)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


@contextmanager
def hosted(root_path=""):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADIO_ROOT_PATH", root_path)
        running = launch(Manager(hosted=True), host="127.0.0.1", port=free_port())
    yield running.url
    running.close()


@pytest.fixture(scope="module")
def expected_count():
    return len(explorer.load("mistral-v1").encode(TEXT))


@pytest.fixture(scope="module")
def proxied():
    """The app's address behind a proxy that serves nothing outside PREFIX, and strips it."""

    def forward(handler):
        if not handler.path.startswith(f"{PREFIX}/"):
            # The site's icon is the site's own business.
            return handler.send_error(204 if handler.path == "/favicon.ico" else 404)
        body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        headers = dict(handler.headers) | {"X-Forwarded-Host": handler.headers["Host"], "X-Forwarded-Proto": "http"}
        with closing(HTTPConnection(urlsplit(url).netloc)) as upstream, suppress(ConnectionError):
            upstream.request(handler.command, handler.path.removeprefix(PREFIX), body, headers)
            response = upstream.getresponse()
            handler.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() not in ("transfer-encoding", "connection"):
                    handler.send_header(name, value)
            handler.end_headers()
            while chunk := response.read1():
                handler.wfile.write(chunk)
        return None

    with hosted(PREFIX) as url, serving(forward) as port:
        yield f"http://127.0.0.1:{port}{PREFIX}/"


def type_in(frame, expected_count):
    frame.locator("#tokenizer-input").fill("mistral-v1")
    frame.locator("#tokenizer-input").press("Enter")
    editor = frame.locator("#text-input .cm-content")
    editor.press("ControlOrMeta+a")
    editor.press_sequentially(TEXT)
    expect_restored(frame, expected_count)
    expect(frame.locator("html")).to_have_attribute("data-busy", "false")


def expect_restored(frame, expected_count):
    expect(frame.locator("#tokenizer-input")).to_have_value("mistral-v1")
    expect(frame.locator("#tokens")).to_contain_text(TEXT)
    expect(frame.locator("#token-count")).to_have_text(str(expected_count))


def test_typing_uploads_and_links_work_under_a_sub_path(visit, proxied, folders, tiny_wordpiece, expected_count):
    author = visit(proxied)
    type_in(author.page, expected_count)
    author.click("Share")
    link = author.clipboard()
    assert link.startswith(f"{proxied}#")
    expect_restored(visit(link).page, expected_count)
    author.upload(author.page.get_by_label("Open file"), *folders["wordpiece"].iterdir())
    assert author.count() == len(tiny_wordpiece.encode(TEXT))


def test_the_api_works_under_a_sub_path(proxied, expected_count):
    with closing(Client(proxied, verbose=False, analytics_enabled=False)) as client:
        assert client.predict(TEXT, "mistral-v1", api_name="/count")["count"] == expected_count


@pytest.mark.parametrize("allow", ["clipboard-write", ""], ids=["with a clipboard", "without"])
def test_typing_and_links_work_in_another_sites_frame(browser, visit, expected_count, allow):
    def embed(handler):
        handler.send_response(200)
        handler.send_header("Content-Type", "text/html")
        handler.end_headers()
        frame = f'<iframe src="{url}?__theme=light" sandbox="{SANDBOX}" allow="{allow}" width="1200" height="690">'
        handler.wfile.write(f"{frame}</iframe>".encode())

    with (
        hosted() as url,
        serving(embed) as port,
        browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context,
    ):
        page = context.new_page()
        # To a browser, localhost and 127.0.0.1 are different sites.
        page.goto(f"http://localhost:{port}/")
        frame = page.frame_locator("iframe")
        type_in(frame, expected_count)
        frame.get_by_role("button", name="Share", exact=True).click()
        if allow:
            expect(frame.locator(".toast")).to_contain_text("opied")
        link = (
            page.evaluate("navigator.clipboard.readText()")
            if allow
            else frame.get_by_label("Text to copy").input_value()
        )
        assert link.startswith(url)
        reader = visit(link)
        expect_restored(reader.page, expected_count)
        reader.page.close()
