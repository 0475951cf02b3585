"""Corpus counts against a batched transformers loop, training against its trainer, and the sample's ranking."""

import json
import random
import subprocess
import sys
import sysconfig
import tempfile
import time
from itertools import chain
from pathlib import Path

import numpy as np

import explorer
from benchmarks.harness import MB, header, news, prose, real_files, sample, show
from explorer.analysis.corpus import measure
from explorer.analysis.documents import Corpus
from explorer.analysis.languages import languages
from explorer.analysis.train import train
from tests.support.reference import in_reference

#: The sample's languages, by their codes in NTREX.
NTREX = {
    "amh": "Amharic", "arb": "Arabic", "ben": "Bengali", "zho-CN": "Chinese", "eng": "English", "fin": "Finnish",
    "fra": "French", "kat": "Georgian", "deu": "German", "ell": "Greek", "heb": "Hebrew", "hin": "Hindi",
    "ind": "Indonesian", "jpn": "Japanese", "kor": "Korean", "fas": "Persian", "pol": "Polish", "por": "Portuguese",
    "rus": "Russian", "spa": "Spanish", "swa": "Swahili", "tam": "Tamil", "tha": "Thai", "tur": "Turkish",
    "ukr": "Ukrainian", "vie": "Vietnamese",
}  # fmt: skip
# Each size runs in a process of its own, so that its peak memory is its own.
OURS = """
import json, sys, time
import psutil
import explorer
from explorer import Corpus, measure

tokenizer, process, sizes = explorer.load(sys.argv[1]), psutil.Process(), []
start = time.perf_counter()
(stats,) = measure([tokenizer], Corpus(sys.argv[2]), progress=lambda *_: sizes.append(process.memory_info().rss))
print(json.dumps([time.perf_counter() - start, stats.tokens, max(sizes)]))
"""
# The limit: the engine's ids alone, with the documents already in memory.
ENGINE_ALONE = """
import sys, time
import explorer
from explorer.analysis.documents import parts

tokenizer, batches = explorer.load(sys.argv[1]), list(parts(explorer.Corpus(sys.argv[2])))
start = time.perf_counter()
for batch in batches:
    tokenizer.engine.encode_batch(batch)
print(time.perf_counter() - start)
"""
THEIR_COUNT = """
import itertools, time
from transformers import PreTrainedTokenizerFast

tokenizer, tokens = PreTrainedTokenizerFast(tokenizer_file=request["tokenizer"]), 0
start = time.perf_counter()
with open(request["corpus"], encoding="utf-8") as lines:
    while batch := [json.loads(line)["text"] for line in itertools.islice(lines, 1000)]:
        tokens += sum(map(len, tokenizer(batch, return_attention_mask=False)["input_ids"]))
answer = [time.perf_counter() - start, tokens]
"""
THEIR_TRAINING = """
import time
from transformers import PreTrainedTokenizerFast

tokenizer = PreTrainedTokenizerFast(tokenizer_file=request["tokenizer"])
start = time.perf_counter()
trained = tokenizer.train_new_from_iterator(request["seen"], request["size"], show_progress=False)
answer = [time.perf_counter() - start, sum(map(len, trained(request["unseen"])["input_ids"]))]
"""


def documents(size):
    """Real code and text, each passage once: the news in 128 languages, then the files of the installed packages."""
    rng, seen = random.Random(0), set()
    for text in chain(map("\n".join, news().values()), [prose()], installed_texts()):
        start = 0
        while start < len(text) and size > 0:
            document = text[start : (start := start + rng.randrange(200, 4000))]
            if document not in seen:
                seen.add(document)
                size -= len(document.encode())
                yield document
        if size <= 0:
            return
    raise SystemExit("The installed packages have too little text. Install the development tools.")


def installed_texts():
    folders = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib")]
    for file in sorted(
        {file for folder in folders for kind in ("py", "md", "rst") for file in folder.rglob(f"*.{kind}")}
    ):
        yield file.read_text(encoding="utf-8", errors="ignore")


def counts(scratch):
    small, large = scratch / "10.jsonl", scratch / "100.jsonl"
    lines = [json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in documents(100 * MB)]
    random.Random(0).shuffle(lines)
    small.write_text("".join(lines[::10]), encoding="utf-8")
    large.write_text("".join(lines), encoding="utf-8")
    memory = []
    header()
    for name in ("llama-3.1", "gemma3", "bert-uncased"):
        folder = real_files() / name
        (_, _, low), (seconds, tokens, high) = (
            json.loads(subprocess.check_output([sys.executable, "-c", OURS, folder, path])) for path in (small, large)
        )
        request = {"tokenizer": str(folder / "tokenizer.json"), "corpus": str(large)}
        theirs, expected = in_reference(THEIR_COUNT, request)
        # tokenizers 1.x knows a newer Unicode than 0.23, which moves one token in 30 million for BERT.
        assert abs(tokens - expected) <= expected / 1e7, (name, tokens, expected)
        show(f"corpus with loss, 100 MB, {name}", seconds * 1000, "transformers, counts only", theirs * 1000, "10×")
        alone = float(subprocess.check_output([sys.executable, "-c", ENGINE_ALONE, folder, large]))
        show(f"the engine's ids alone, {name}", alone * 1000, "transformers, counts only", theirs * 1000, "none")
        memory.append(f"Peak memory, {name}: {low / MB:,.0f} MB on 10 MB, {high / MB:,.0f} MB on 100 MB.")
    return memory


def training():
    text = sample("mixed", MB)
    parts = [text[start : start + 2000] for start in range(0, len(text), 2000)]
    seen, unseen = [part for n, part in enumerate(parts) if n % 10], parts[::10]
    remarks = []
    for name in ("gpt2", "bert-uncased", "xlm-roberta"):
        folder = real_files() / name
        original = explorer.load(folder)
        start = time.perf_counter()
        trained = train(original, seen, 8000)
        seconds = time.perf_counter() - start
        request = {"tokenizer": str(folder / "tokenizer.json"), "seen": seen, "unseen": unseen, "size": 8000}
        theirs, tokens = in_reference(THEIR_TRAINING, request)
        show(f"train 8,000 tokens, {name}", seconds * 1000, "train_new_from_iterator", theirs * 1000, "none")
        remarks.append(f"Held-out tokens, {name}: {measure([trained], unseen)[0].tokens:,} ours, {tokens:,} theirs.")
    return remarks


def ranking(scratch):
    """Spearman's correlation between the costs on the shipped sample and on NTREX's human translations."""
    for code, language in NTREX.items():
        (scratch / f"{language}.txt").write_text("\n".join(news()[code]), encoding="utf-8")
    names = ("gpt2", "llama-3.1", "qwen3", "gemma3", "mistral-v1", "xlm-roberta", "tekken.json")
    tokenizers = [explorer.load(real_files() / name) for name in names]
    ours, theirs = (
        np.array([[each.cost for each in found.costs[language]] for language in NTREX.values()]).T
        for found in (languages(tokenizers), languages(tokenizers, Corpus(scratch.glob("*.txt"))))
    )
    print("\n| tokenizer | rank correlation with NTREX | median gap in cost |\n|---|--:|--:|")
    for name, mine, real in zip(names, ours, theirs, strict=True):
        correlation = np.corrcoef(mine.argsort().argsort(), real.argsort().argsort())[0, 1]
        print(f"| {name} | {correlation:.2f} | {np.median(abs(mine / real - 1)):.0%} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print("", *counts(Path(folder)), *training(), sep="\n\n")
        ranking(Path(folder))
