"""The API, against the same answer from a plain Gradio function."""

from contextlib import closing
from pathlib import Path

import gradio as gr
import httpx
from gradio_client import Client

import explorer
from benchmarks import page
from benchmarks.harness import MB, header, milliseconds, sample, show
from explorer.manager import Manager
from explorer.reports.bulk import as_lists
from explorer.reports.tokens import count_json, encoding_json
from explorer.ui.app import launch

SOURCE = "mistral-tekken"
SIZES = {"1 KB": 1000, "100 KB": 100_000, "1 MB": MB}
RESULTS = {"count": count_json, "tokenize": encoding_json}


def plain_gradio(tokenizer):
    def endpoint(result):
        def answer(text: str) -> dict:
            return as_lists(result(tokenizer.encode(text)))

        return answer

    with gr.Blocks(analytics_enabled=False) as blocks:
        for name, result in RESULTS.items():
            gr.api(endpoint(result), api_name=name)
    blocks.launch(prevent_thread_lock=True, quiet=True)
    return blocks


def measure(name, size, http, ours, peer):
    text, repeats = sample("mixed", SIZES[size]), 1 if (name, size) == ("tokenize", "1 MB") else 5
    theirs = milliseconds(lambda: peer.predict(text, api_name=f"/{name}"), repeats)
    ways = {
        "HTTP": lambda: http.post(f"api/{name}", json={"text": text}).raise_for_status().json(),
        "gradio_client": lambda: ours.predict(text, api_name=f"/{name}"),
    }
    for way, call in ways.items():
        show(f"`{name}` of {size} by {way}", milliseconds(call, repeats), "`gr.api`, same library", theirs, "")


def peak_memory():
    """Of a server of its own, on Linux, before and after `tokenize` by HTTP on a text just under the limit."""
    text = sample("mixed", 7 * MB)
    with page.ours() as (url, process), httpx.Client(base_url=url, timeout=120) as http:

        def peak_after(text):
            count = http.post("api/tokenize", json={"text": text}).raise_for_status().json()["count"]
            status = Path(f"/proc/{process.pid}/status").read_text()
            return count, int(status.split("VmHWM:")[1].split()[0]) * 1024 / MB

        (_, before), (count, after) = peak_after(sample("mixed", 50_000)), peak_after(text)
    print(f"\n`tokenize` of {count:,} tokens takes the server's peak from {before:.0f} MB to {after:.0f} MB.")


def main():
    server, blocks = launch(Manager(), host="127.0.0.1"), plain_gradio(explorer.load(SOURCE))
    ours, peer = (Client(url, verbose=False, analytics_enabled=False) for url in (server.url, blocks.local_url))
    with closing(server), closing(ours), closing(peer), httpx.Client(base_url=server.url, timeout=120) as http:
        header()
        for name in RESULTS:
            for size in SIZES:
                measure(name, size, http, ours, peer)
    blocks.close(verbose=False)


if __name__ == "__main__":
    main()
    peak_memory()
