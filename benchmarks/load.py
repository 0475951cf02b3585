"""A classroom on one hosted server, on loopback: 50 sessions typing, and 1,000 that come and go.

python -m benchmarks.load [classroom] [stalls] [memory]

Each session types into a 10 KB text of its own, a key every 0.4 s on average, and checks every count. `stalls` has a
few of them type while one visitor does something heavy, and fails if a keystroke takes 250 ms or more.
"""

import json
import random
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import psutil

import explorer
from benchmarks.harness import MB, real_files, sample
from benchmarks.page import ours
from explorer.manager import RELOAD_SECONDS
from explorer.manager.jobs import RUNNING
from explorer.ui.tabs.corpus import inputs
from explorer.ui.widgets import picker
from tests.support import tiny
from tests.support.typist import Typist

SOURCES = ["gpt2", "bert-uncased", "llama-3.1", "flan-t5", "mistral-v1"]
SESSIONS, KEYS, SECONDS_PER_KEY = 50, 25, 0.4
WORST_KEYSTROKE_MS = 250
#: The heavy visitor is a process of its own, so that its large requests don't hold up the typists' clocks here.
HEAVY_VISITOR = "import sys; from benchmarks import load; getattr(load, sys.argv[1])(*sys.argv[2:])"
SLOW_SPLIT = {
    "type": "Split",
    "pattern": {"Regex": "(?:a|(?=a)a){1,9}(?=a*b)"},
    "behavior": "Isolated",
    "invert": False,
}


def scripts():
    """Per session: its source, its text, and the right count after each key."""
    prose, sources = sample("prose"), [str(real_files() / name) for name in SOURCES]
    tokenizers = [explorer.load(source) for source in sources]
    for number in range(SESSIONS):
        text, which = prose[number * 5000 :][: 10_000 + KEYS].encode("ascii", "ignore").decode(), number % len(sources)
        counts = [len(tokenizers[which].encode(text[:end])) for end in range(len(text) - KEYS + 1, len(text) + 1)]
        yield sources[which], text, counts


def classroom(url, pupils, meanwhile=None):
    """The 95th percentile of the time from sending a key to having its answer, in milliseconds."""
    typists = [Typist(url).send(tokenizer=source, text=text[:-KEYS]) for source, text, _ in pupils]

    def type_in(number):
        (_, text, counts), typist, rng, times = pupils[number], typists[number], random.Random(number), []
        for at, wanted in enumerate(counts, len(text) - KEYS):
            time.sleep(rng.uniform(0, 2 * SECONDS_PER_KEY))
            start = time.perf_counter()
            typist.send(edits={"text": (at, at, text[at])}, caret=[at + 1, at + 1])
            times.append(time.perf_counter() - start)
            assert (typist.count, typist.errors) == (wanted, "")
        return times

    with ThreadPoolExecutor(len(pupils) + 1) as pool:
        other = pool.submit(meanwhile or int)
        times = [each for times in pool.map(type_in, range(len(pupils))) for each in times]
        other.result()
    return statistics.quantiles(times, n=20)[-1] * 1000


def paste(url, source):
    visitor = Typist(url).send(tokenizer=source)
    assert visitor.send(text=sample("mixed", 8 * MB)).count > MB


def slow_pattern(url, source):
    stages = {"type": "Sequence", "pretokenizers": [SLOW_SPLIT, tiny.BYTE_LEVEL | {"use_regex": False}]}
    visitor = Typist(url)
    with TemporaryDirectory() as folder:
        files = tiny.write_folder(Path(folder), tiny.byte_bpe(pre_tokenizer=stages)).iterdir()
        visitor.send([picker.open_files, "tokenizer", visitor.upload(*files)], text="the")
    assert "unfamiliar pattern's time" in visitor.send(text="a" * MB).errors


def api_tokenize(url, source):
    request = {"text": sample("mixed", 4 * MB), "tokenizer": source}
    assert httpx2.post(f"{url}api/tokenize", json=request, timeout=120, trust_env=False).is_success


def write_corpus(folder, size):
    corpus, text = Path(folder, "corpus.jsonl"), sample("mixed", size)
    corpus.write_text("".join(json.dumps({"text": text[n : n + 5000]}) + "\n" for n in range(0, len(text), 5000)))
    return corpus


def corpus_jobs_and_a_load(url, source):
    """The load, of a tokenizer that the server hasn't opened yet, must end while all the jobs still run."""
    analysts = [Typist(url).send(tab="corpus") for _ in range(RUNNING)]
    with TemporaryDirectory() as folder, ThreadPoolExecutor(RUNNING) as pool:
        corpus = write_corpus(folder, 100 * MB)
        actions = [[inputs.add_files, "corpus_files", analyst.upload(corpus)] for analyst in analysts]
        jobs = [pool.submit(each.send, action, tab="corpus") for each, action in zip(analysts, actions, strict=True)]
        time.sleep(2)
        assert not Typist(url).send(tokenizer=str(real_files() / "qwen3")).errors
        assert not any(job.done() for job in jobs)
        assert not any(job.result().errors for job in jobs)


def worst_keystroke(url, pupils, heavy):
    """In milliseconds, over the whole time that `heavy` runs."""
    typists = [Typist(url).send(tokenizer=source, text=text) for source, text, _ in pupils]
    with subprocess.Popen([sys.executable, "-c", HEAVY_VISITOR, heavy.__name__, url, pupils[0][0]]) as visitor:

        def type_in(typist):
            times = []
            while visitor.poll() is None:
                time.sleep(0.1)
                start = time.perf_counter()
                assert not typist.send(edits={"text": (0, 0, "a ")}).errors
                times.append(time.perf_counter() - start)
            return max(times)

        with ThreadPoolExecutor(len(typists)) as pool:
            worst = max(pool.map(type_in, typists))
    assert visitor.returncode == 0
    return worst * 1000


def stalls(url, process, pupils):
    cases = {
        "pastes 8 MB": paste,
        "runs a slow uploaded pattern": slow_pattern,
        "tokenizes 4 MB through the API": api_tokenize,
        "loads a tokenizer beside four corpus jobs": corpus_jobs_and_a_load,
    }
    print("\n| while one visitor | the others' worst keystroke (ms) |\n|---|--:|")
    times = []
    for name, heavy in cases.items():
        times.append(worst_keystroke(url, pupils[: len(SOURCES)], heavy))
        print(f"| {name} | {times[-1]:.0f} |", flush=True)
    if max(times) >= WORST_KEYSTROKE_MS:
        sys.exit(f"A keystroke took {WORST_KEYSTROKE_MS} ms or more.")


def fifty_typists(url, process, pupils):
    with TemporaryDirectory() as folder:
        analyst = Typist(url).send(tab="corpus")
        batch = analyst.upload(write_corpus(folder, 100 * MB))

    def load_large():
        time.sleep(2)
        assert not Typist(url).send(tokenizer=str(real_files() / "gemma3")).errors

    def run_corpus():
        assert not analyst.send([inputs.add_files, "corpus_files", batch], tab="corpus").errors

    def check_conversion():
        assert not Typist(url).send(tab="compare", compare_question="conversion").errors

    lone = statistics.mean(classroom(url, [pupil]) for pupil in pupils[: len(SOURCES)])
    print("| sessions | 95th percentile (ms) | against one alone |\n|---|--:|--:|")
    print(f"| one | {lone:.1f} | |")
    cases = {
        "50": None,
        "50, while one loads Gemma 3": load_large,
        "50, while one runs a 100 MB corpus": run_corpus,
        "50, while one checks a conversion": check_conversion,
    }
    for name, meanwhile in cases.items():
        took = classroom(url, pupils, meanwhile)
        print(f"| {name} | {took:.1f} | {took / lone:.1f}× |", flush=True)


def memory(url, process, pupils):
    sizes, client = [], Typist(url).client
    for number in range(1000):
        source, text, _ = pupils[number % SESSIONS]
        typist = Typist(url, client).send(tokenizer=source, text=text)
        client.post(typist.url + "presence", json={"session": typist.session, "leaving": True})
        if number % 250 == 249:
            time.sleep(RELOAD_SECONDS + 6)
            sizes.append(f"{psutil.Process(process.pid).memory_info().rss / MB:,.0f}")
    print(f"\nMemory after each 250 of 1,000 sessions opened and closed: {', '.join(sizes)} MB")


def main():
    parts = {"classroom": fifty_typists, "memory": memory, "stalls": stalls}
    pupils = list(scripts())
    offered = [word for name in [*SOURCES, "gemma3", "qwen3"] for word in ("-t", str(real_files() / name))]
    with ours(*offered, SPACE_ID="benchmark/load") as (url, process):
        for name in sys.argv[1:] or parts:
            parts[name](url, process, pupils)


if __name__ == "__main__":
    main()
