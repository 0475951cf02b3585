"""A classroom on one hosted server, on loopback: 50 sessions typing, and 1,000 that come and go.

Each session types into a 10 KB text of its own, a key every 0.4 s on average, and checks every count.
"""

import json
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

import explorer
from benchmarks.harness import MB, real_files, sample
from benchmarks.page import ours
from explorer.manager import RELOAD_SECONDS
from tests.support.typist import Typist

SOURCES = ["gpt2", "bert-uncased", "llama-3.1", "flan-t5", "mistral-v1"]
SESSIONS, KEYS, SECONDS_PER_KEY = 50, 25, 0.4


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


def main():
    pupils, gemma = list(scripts()), str(real_files() / "gemma3")
    offered = [word for source in [*dict.fromkeys(source for source, _, _ in pupils), gemma] for word in ("-t", source)]
    with ours(*offered, SPACE_ID="benchmark/load") as (url, process), TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus.jsonl")
        text = sample("mixed", 100 * MB)
        corpus.write_text("".join(json.dumps({"text": text[n : n + 5000]}) + "\n" for n in range(0, len(text), 5000)))
        analyst = Typist(url).send(tab="corpus")
        batch = analyst.upload(corpus)

        def load_large():
            time.sleep(2)
            assert not Typist(url).send(tokenizer=gemma).errors

        def run_corpus():
            assert not analyst.send(["inputs.add_files", "corpus_files", batch], tab="corpus").errors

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

        memory, client = [], Typist(url).client
        for number in range(1000):
            source, text, _ = pupils[number % SESSIONS]
            typist = Typist(url, client).send(tokenizer=source, text=text)
            client.post(typist.url + "presence", json={"session": typist.session, "leaving": True})
            if number % 250 == 249:
                time.sleep(RELOAD_SECONDS + 6)
                memory.append(f"{psutil.Process(process.pid).memory_info().rss / MB:,.0f}")
        print(f"\nMemory after each 250 of 1,000 sessions opened and closed: {', '.join(memory)} MB")


if __name__ == "__main__":
    main()
