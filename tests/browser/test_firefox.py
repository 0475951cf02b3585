"""The main paths in Firefox. It needs firefox-esr or firefox, and geckodriver, on PATH: nothing is downloaded."""

import shutil

import pytest

import explorer

webdriver = pytest.importorskip("selenium.webdriver")
waiting = pytest.importorskip("selenium.webdriver.support.wait")

EDITOR = "#text-input .cm-content"
#: Keeps what the page copies, since a headless browser's clipboard can't be read.
KEEP_COPIES = "navigator.clipboard.writeText = async (text) => { window.copied = text; }"


@pytest.fixture
def firefox(monkeypatch):
    browser, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not browser or not driver:
        pytest.skip("Firefox or geckodriver is not on PATH.")
    # With both paths given Selenium Manager isn't asked; if it were, it must fetch nothing.
    monkeypatch.setenv("SE_OFFLINE", "true")
    options = webdriver.FirefoxOptions()
    options.binary_location = browser
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as running:
        running.set_window_size(1280, 800)
        running.implicitly_wait(60)
        yield running


def test_typing_loading_upload_and_a_share_link(firefox, server, folders, tiny_bpe, tmp_path):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def until(script, *arguments):
        return waiting.WebDriverWait(firefox, 60).until(lambda _: firefox.execute_script(script, *arguments))

    def shows(tokenizer, text):
        until(
            """return document.documentElement.dataset.busy === "false"
                && document.querySelector("#token-count")?.textContent === arguments[0]
                && document.querySelector("#tokens").textContent.endsWith(arguments[1])""",
            str(tokenizer.count(text)),
            text.replace("\r", "␍"),
        )

    def load(source):
        find("#tokenizer-input").click()
        find("#tokenizer-input").send_keys(str(source), keys.ENTER)

    keys, tekken = webdriver.Keys, explorer.load("mistral-tekken")
    firefox.get(server.url)
    find(EDITOR).send_keys(keys.CONTROL, "a")
    find(EDITOR).send_keys("the foxes", keys.ENTER, "  jump")
    shows(tekken, "the foxes\n  jump")

    load(folders["bpe"])
    shows(tiny_bpe, "the foxes\n  jump")

    (tmp_path / "a.txt").write_bytes("né 🦊\r\nend".encode())
    firefox.find_element("xpath", "//summary[.='Import']").click()
    find("[data-panel=explore] input[type=file]").send_keys(str(tmp_path / "a.txt"))
    shows(tiny_bpe, "né 🦊\r\nend")
    find(EDITOR).send_keys(keys.CONTROL, keys.HOME)
    webdriver.ActionChains(firefox).send_keys(keys.END, "!").perform()
    shows(tiny_bpe, "né 🦊!\r\nend")

    load("mistral-v1")
    shows(explorer.load("mistral-v1"), "né 🦊!\r\nend")
    firefox.execute_script(KEEP_COPIES)
    firefox.find_element("xpath", "//button[.='Share']").click()
    link = until("return window.copied")
    firefox.switch_to.new_window("tab")
    firefox.get(link)
    shows(explorer.load("mistral-v1"), "né 🦊!\r\nend")
    assert find("#tokenizer-input").get_property("value") == "mistral-v1"
