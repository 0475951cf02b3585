"""Searching Gemma 3's vocabulary, checking its health, and explaining a word: python -m benchmarks.vocabulary"""

import time

import regex
from playwright.sync_api import sync_playwright

import explorer
from benchmarks.harness import header, milliseconds, real_files, sample, show
from explorer.analysis.explain import explain_tokens
from explorer.analysis.health import health
from explorer.analysis.search import search
from explorer.analysis.search.catalog import catalog
from explorer.manager import Manager
from explorer.reports.explain import explain_report
from explorer.ui.app import launch
from tests.support.browser import Visitor, free_port, start_chromium

QUERIES = [("e", "text"), ("straw", "text"), ("नम", "text"), (r"^ ?\w{12,}$", "regex"), (r"(.)\1{5}", "regex")]
KEYSTROKE = """async (query) => {
    const box = document.querySelector("#vocab-query"), count = document.querySelector("#vocab-count");
    const before = count.textContent, start = performance.now();
    box.value = query;
    box.dispatchEvent(new Event("input", { bubbles: true }));
    while (document.querySelector("#vocab-count").textContent === before) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return performance.now() - start;
}"""


def library(tokenizer):
    texts = catalog(tokenizer.engine).texts.to_pylist()
    for query, by in QUERIES:
        pattern = regex.compile(query if by == "regex" else f"(?i){query}")
        ours = milliseconds(lambda query=query, by=by: search(tokenizer, query, by=by))
        theirs = milliseconds(lambda pattern=pattern: [text for text in texts if pattern.search(text)], 3)
        show(f"search by {by}: `{query}`", ours, "a loop over the tokens", theirs, "100 ms")
    start = time.perf_counter()
    [tokenizer.engine.encode(text) for text in texts]
    one_by_one = (time.perf_counter() - start) * 1000
    show("health", milliseconds(lambda: health(tokenizer), 1), "encoding each token", one_by_one, "a few seconds")

    text = sample()
    encoding = tokenizer.encode(text)
    middle = range(len(encoding) // 2, len(encoding) // 2 + 1)
    ours = milliseconds(lambda: explain_report(explain_tokens(encoding, middle)))
    show("explain a word of 1 MB", ours, "encoding it again", milliseconds(lambda: tokenizer.encode(text).offsets), "")


def page(source):
    server = launch(Manager(), host="127.0.0.1", port=free_port())
    try:
        with sync_playwright() as playwright:
            user = Visitor(start_chromium(playwright), server.url)
            user.load(source)
            start = time.perf_counter()
            user.page.get_by_role("tab", name="Vocabulary").click()
            user.page.locator("#vocab-rows tbody tr").first.wait_for()
            first_rows = time.perf_counter() - start
            user.page.locator("[data-panel=vocabulary] .chart .bars").last.wait_for()
            charts = time.perf_counter() - start
            user.settle()
            times = sorted(user.page.evaluate(KEYSTROKE, word[:n]) for word in ("straw", "token") for n in range(1, 6))
    finally:
        server.close()
    print(f"\n{source.name}: first rows after {first_rows * 1000:.0f} ms, charts after {charts * 1000:.0f} ms")
    print(f"Keystroke to painted results: median {times[5]:.0f} ms, worst {times[-1]:.0f} ms (target 100 ms)")


if __name__ == "__main__":
    header()
    library(explorer.load(real_files() / "gemma3"))
    for name in ("gemma3", "qwen3"):
        page(real_files() / name)
