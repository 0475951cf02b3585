"""The page against plain Gradio apps, in one Chromium: keystroke to painted count, scrolling, and launch.

python -m benchmarks.page [typing] [kinds] [tabs] [scroll] [launch]
"""

import json
import random
import socket
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

import explorer
from benchmarks.chat import conversation
from benchmarks.harness import AS_INSTALLED, KINDS, MB, header, real_files, sample, show
from tests.support.browser import Visitor, free_port, start_chromium

HIGHLIGHTED_TEXT = """
import sys, gradio as gr, explorer
tokenizer = explorer.load(sys.argv[2])
def spans(text):
    encoding = tokenizer.encode(text)
    return str(len(encoding)), [(text[a:b], str(n % 5)) for n, (a, b) in enumerate(encoding.offsets.tolist())]
with gr.Blocks(analytics_enabled=False) as app:
    box = gr.Textbox(lines=10, max_lines=10, elem_id="text-input")
    shown = [gr.HTML(elem_id="token-count"), gr.HighlightedText(show_inline_category=False)]
    box.input(spans, box, shown, trigger_mode="always_last", show_progress="hidden")
app.launch(server_port=int(sys.argv[1]))
"""
ONE_TEXTBOX = """
import sys, gradio as gr
with gr.Blocks(analytics_enabled=False) as app:
    gr.Textbox()
app.launch(server_port=int(sys.argv[1]))
"""
# From the key's own timestamp until after the first frame that holds the right count.
STOPWATCH = """([id, wanted]) => {
    window.timed = new Promise((resolve) => addEventListener("keydown", (key) => {
        const observer = new MutationObserver(() => {
            if (document.getElementById(id).textContent.replace(/\\D/g, "") !== wanted) return;
            observer.disconnect();
            requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - key.timeStamp)));
        });
        observer.observe(document.body, { subtree: true, childList: true, characterData: true });
    }, { once: true, capture: true }));
}"""
FRAMES = """async () => {
    const view = document.getElementById("tokens");
    const frames = [];
    let [last, blank] = [await new Promise(requestAnimationFrame), 0];
    view.scrollTop = view.scrollHeight / 2;
    await new Promise((resolve) => setTimeout(resolve, 500));
    for (let frame = 0; frame <= 300; frame++) {
        view.scrollTop += 40;
        const now = await new Promise(requestAnimationFrame);
        const box = view.getBoundingClientRect();
        if (!document.elementFromPoint(box.left + 20, box.bottom - 10).closest(".cells")) blank++;
        if (frame) frames.push(now - last);
        last = now;
    }
    return [frames, blank];
}"""


@contextmanager
def serving(arguments, **variables):
    """Start a server with `arguments(port)`, and give its address and process once it listens."""
    port = free_port()
    command = [sys.executable, *map(str, arguments(port))]
    process = subprocess.Popen(command, env=AS_INSTALLED | variables, stdout=subprocess.DEVNULL)
    try:
        while process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.01)
        yield f"http://127.0.0.1:{port}/", process
    finally:
        process.terminate()
        process.wait()


def ours(*more, **variables):
    return serving(lambda port: ["-m", "explorer", "serve", "--no-browser", "--port", port, *more], **variables)


def keystroke(page, key, element_id, wanted):
    page.evaluate(STOPWATCH, [element_id, str(wanted)])
    page.keyboard.press(key)
    took = page.evaluate("window.timed")
    # Uneven, so that keys fall anywhere between two frames.
    page.wait_for_timeout(random.uniform(100, 150) + took / 2)
    return took


def keystrokes(page, tokenizer, text, count):
    """The median time of keys typed at the text's end, each of which changes the count."""
    times = []
    while len(times) <= count:
        before = len(tokenizer.encode(text))
        key = next(key for key in "q;7Z#x\n" if len(tokenizer.encode(text + key)) != before)
        text += key
        times.append(keystroke(page, key, "token-count", len(tokenizer.encode(text))))
    return statistics.median(times[1:])


def our_keystrokes(user, tokenizer, text, count=41):
    user.write(text)
    user.page.wait_for_timeout(300)
    return keystrokes(user.page, tokenizer, text, count)


def typing(browser):
    source = real_files() / "gpt2"
    tokenizer = explorer.load(source)
    with ours("-t", source) as (url, _), serving(lambda port: ["-c", HIGHLIGHTED_TEXT, port, source]) as (peer_url, _):
        user, peer = Visitor(browser, url), browser.new_page(viewport={"width": 1280, "height": 720})
        times = {size: our_keystrokes(user, tokenizer, sample("prose", size)) for size in (1000, 10_000, 100_000, MB)}
        user.context.close()
        peer.goto(peer_url)
        for size, target in [(1000, "2.5×"), (10_000, "10×"), (100_000, "100×")]:
            text = sample("prose", size - 1) + "q"
            # Gradio reports no input for a box that is only filled.
            peer.fill("#text-input textarea", text[:-1])
            peer.keyboard.press(text[-1], delay=500)
            peer.locator("#token-count", has_text=str(len(tokenizer.encode(text)))).wait_for(timeout=100_000)
            peer.wait_for_timeout(1000)
            theirs = keystrokes(peer, tokenizer, text, 3 if size > 10_000 else 41)
            show(f"keystroke at {size // 1000} KB", times[size], "`gr.HighlightedText`", theirs, target)
        show("keystroke at 1 MB", times[MB], "our own 1 KB", times[1000], "0.5×")
        peer.close()


def kinds(browser):
    source = real_files() / "gpt2"
    with ours("-t", source) as (url, _):
        user, tokenizer = Visitor(browser, url), explorer.load(source)
        small = our_keystrokes(user, tokenizer, sample("prose", 1000))
        for kind, size in [*((kind, MB) for kind in KINDS), ("mixed", 10 * MB)]:
            took = our_keystrokes(user, tokenizer, sample(kind, size), 7)
            show(f"keystroke at {size // MB} MB, {kind}", took, "our own 1 KB", small, "0.5×" if size == MB else "")
        user.context.close()


def tabs(browser):
    """On Tekken, where each digit is one more token."""

    def digits(user, element_id):
        count = int(user.page.inner_text(f"#{element_id}").replace(",", ""))
        return statistics.median([keystroke(user.page, "7", element_id, count + n) for n in range(1, 12)][1:])

    def in_compare(user, scale):
        user.write(sample("mixed", scale * MB) + "\n7", "#compare-text")
        return digits(user, "count-a")

    def in_chat(user, scale):
        user.click("JSON")
        user.write(json.dumps([{"role": "user", "content": "7"}, *conversation(scale * 200)[1:]]), "#chat-json")
        user.click("Messages")
        user.page.get_by_label("Text of message 0").focus()
        return digits(user, "chat-count")

    with ours() as (url, _):
        for tab, size, work in [("Compare", "1 MB", in_compare), ("Chat", "200 turns", in_chat)]:
            user = Visitor(browser, url)
            user.tab(tab)
            usual = work(user, 1)
            show(f"keystroke in {tab}, ten times {size}", work(user, 10), f"our own {size}", usual, "0.1×")
            user.context.close()


def scroll(browser):
    with ours("-t", real_files() / "gpt2") as (url, _):
        user = Visitor(browser, url)
        user.write(sample("mixed", 3 * MB))
        frames, blank = user.page.evaluate(FRAMES)
        worst = statistics.quantiles(frames, n=100)[98]
        print(f"\nScrolling {user.count():,} tokens: median frame {statistics.median(frames):.1f} ms, ", end="")
        print(f"99th percentile {worst:.1f} ms, {blank} of {len(frames)} frames with a blank edge.")
        user.context.close()


def launch(browser):
    def until(server, selector):
        page, start = browser.new_page(), time.perf_counter()
        with server as (url, _):
            page.goto(url, wait_until="commit")
            page.wait_for_function(f"document.querySelector('{selector}')")
            took = time.perf_counter() - start
            page.close()
        return took * 1000

    runs = [
        (until(ours(), "#tokens .token"), until(serving(lambda port: ["-c", ONE_TEXTBOX, port]), "textarea, input"))
        for _ in range(6)
    ]
    mine, theirs = map(statistics.median, zip(*runs[1:], strict=True))
    show("launch to first painted tokens", mine, "a one-textbox Gradio app", theirs, "0.8×")


if __name__ == "__main__":
    header()
    with sync_playwright() as playwright:
        chromium = start_chromium(playwright)
        for part in (typing, kinds, tabs, launch, scroll):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(chromium)
