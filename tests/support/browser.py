"""Drive the page in Chromium."""

import os
import shutil
import socket
import subprocess
import sys

from playwright.sync_api import Error

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def start_chromium(playwright):
    """The one named by $CHROMIUM or on PATH, else Playwright's own, fetched if need be."""
    found = (
        shutil.which(name) for name in (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    )
    options = {"executable_path": next(filter(None, found), None), "args": QUIET}
    try:
        return playwright.chromium.launch(**options)
    except Error:
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
        return playwright.chromium.launch(**options)


class Visitor:
    """One browser session. `page` is Playwright's; `errors` holds what the console and uncaught errors said."""

    def __init__(self, browser, url, **context):
        defaults = {"viewport": {"width": 1280, "height": 720}, "permissions": ["clipboard-read", "clipboard-write"]}
        self.context = browser.new_context(**defaults | context)
        self.page = self.context.new_page()
        self.page.set_default_timeout(60_000)
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        self.page.goto(url)
        self.ready()

    def ready(self):
        self.page.wait_for_selector("#tokenizer-input")
        self.settle()

    def settle(self):
        """Wait until the server has answered every change, and no job that the tab shows is running."""
        self.page.wait_for_selector("html[data-busy=false]", state="attached")

    def tab(self, label):
        """Open a tab and return its panel."""
        self.page.get_by_role("tab", name=label).click()
        panel = self.page.locator(f"[data-panel={label.lower()}]")
        panel.locator("> .stack > *").first.wait_for()
        self.settle()
        return panel

    def click(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).locator("visible=true").click()
        self.settle()

    def write(self, text, editor="#text-input"):
        """Replace an editor's text, as a paste does."""
        content = self.page.locator(f"{editor} .cm-content")
        content.focus()
        self.page.keyboard.press("ControlOrMeta+a")
        content.evaluate(
            """(content, text) => {
                const clipboardData = new DataTransfer();
                clipboardData.setData("text/plain", text);
                content.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
            }""",
            text,
        )
        self.settle()

    def text(self, editor="#text-input"):
        return self.page.locator(f"{editor} .cm-content").evaluate(
            "(node) => node.cmTile.root.view.state.doc.toString()"
        )

    def load(self, source, box="#tokenizer-input"):
        self.page.fill(box, str(source))
        self.page.press(box, "Enter")
        self.settle()

    def upload(self, chooser, *files):
        """Choose files in a file input, and wait for the action that follows."""
        with self.page.expect_response(lambda r: r.url.endswith("/update") and '"actions":[[' in r.request.post_data):
            chooser.set_input_files(list(files))
        self.settle()

    def download(self, name):
        """Press a button, and return the bytes that it saves."""
        with self.page.expect_download() as started:
            self.click(name)
        return started.value.path().read_bytes()

    def count(self):
        return int(self.page.inner_text("#token-count").replace(",", ""))

    def clipboard(self):
        self.page.wait_for_selector(".toast:has-text('opied')")
        return self.page.evaluate("navigator.clipboard.readText()")
