"""1 MB to ids and offsets against tokenizers 0.23 and gigatoken, and a cold `count` against AutoTokenizer."""

import random
import statistics
import subprocess
import sys
import time

import explorer
from benchmarks.corpus import documents
from benchmarks.harness import (
    AS_INSTALLED,
    KINDS,
    MB,
    each_once,
    header,
    milliseconds,
    real_files,
    samples,
    show,
    time_offsets,
)
from tests.support.reference import in_reference, reference_python

#: A name, a folder, the kinds of text, and the target.
CASES = [
    ("Llama 3.1", "llama-3.1", KINDS, "30×"),
    ("Qwen3", "qwen3", ["mixed"], "30×"),
    ("GPT-2", "gpt2", ["mixed"], "30×"),
    ("Mistral 7B", "mistral-v1", ["mixed"], "5×"),
    ("Gemma 3", "gemma3", ["mixed", "one line"], "5×"),
    ("BERT", "bert-uncased", KINDS, "5×"),
    ("T5", "flan-t5", KINDS, "5×"),
    ("XLM-R", "xlm-roberta", KINDS, "5×"),
]
#: On text that never repeats. BPE is held to its own ids, with gigatoken as the limit for those.
UNSEEN_BPE = {"Llama 3.1": "llama-3.1", "Qwen3": "qwen3", "Gemma 3": "gemma3", "Mistral 7B": "mistral-v1"}
UNSEEN_OTHERS = [("BERT", "bert-uncased", "8×"), ("XLM-R", "xlm-roberta", "5×")]
GIGATOKEN = "gigatoken==0.10.0"
COLD_TEXT = "The quick brown fox"

TIME_TOKENIZERS = """
import statistics, timeit, tokenizers
tokenizer = tokenizers.Tokenizer.from_file(request["file"])
tokenizer.no_truncation()

def work(text):
    encoding = tokenizer.encode(text, add_special_tokens=False)
    return encoding.ids, encoding.offsets

times = [[timeit.timeit(lambda: work(text), number=1) for text in texts] for texts in request["texts"]]
answer = [1000 * statistics.median(each[1:]) for each in times]
"""
TIME_GIGATOKEN = """
import pathlib, statistics, time, gigatoken
tokenizer = gigatoken.Tokenizer.from_json(pathlib.Path(request["file"]).read_bytes())
times = []
for text in request["texts"]:
    start = time.perf_counter()
    ids = tokenizer.encode(text)
    times.append(time.perf_counter() - start)
answer = [1000 * statistics.median(times[1:]), len(ids)]
"""
COUNT_WITH_TRANSFORMERS = """
import sys
from transformers import AutoTokenizer
print(len(AutoTokenizer.from_pretrained(sys.argv[1])(sys.argv[2]).input_ids))
"""


def megabytes():
    texts = {kind: samples(kind) for kind in KINDS}
    for name, folder, kinds, target in CASES:
        tokenizer = explorer.load(real_files() / folder)
        request = {"file": str(real_files() / folder / "tokenizer.json"), "texts": [texts[kind] for kind in kinds]}
        for kind, theirs in zip(kinds, in_reference(TIME_TOKENIZERS, request), strict=True):
            show(f"{name}, {kind}", time_offsets(tokenizer, texts[kind]), "tokenizers 0.23", theirs, target)


def unseen_texts(count=6):
    """Megabytes of code and news, with no passage in two of them."""
    passages = list(documents(16 * MB))
    random.Random(0).shuffle(passages)
    data = "".join(passages).encode()
    return [data[number * MB : (number + 1) * MB].decode(errors="ignore") for number in range(count)]


def first_and_later(folder, texts, *, prepared=False):
    """Milliseconds to offsets, for the first text after a load and for the median of the others."""
    tokenizer, times = explorer.load(real_files() / folder), []
    if prepared:
        tokenizer.prepare()
    for text in texts:
        start = time.perf_counter()
        _ = tokenizer.encode(text, add_special_tokens=False).offsets
        times.append(1000 * (time.perf_counter() - start))
    return times[0], statistics.median(times[1:])


def show_at_most(work, ours, base, theirs, target):
    print(f"| {work} | {ours:,.1f} | {base} | {theirs:,.1f} | {ours / theirs:.2f} times as long | {target} |")


def unseen():
    texts = unseen_texts()
    subprocess.run(
        [sys.executable, "-m", "uv", "-q", "pip", "install", "--python", reference_python(), GIGATOKEN], check=True
    )
    for name, folder in UNSEEN_BPE.items():
        first, later = first_and_later(folder, texts)
        engine = explorer.load(real_files() / folder).engine
        ids_alone = each_once(engine.encode, texts)
        show_at_most(f"{name}, the first megabyte", first, "our later ones", later, "at most 2")
        show_at_most(f"{name}, unseen", later, "our ids alone", ids_alone, "at most 1.3")
        on_page = first_and_later(folder, texts, prepared=True)[1]
        show_at_most(f"{name}, unseen, prepared as on the page", on_page, "our ids alone", ids_alone, "at most 1.3")
        request = {"file": str(real_files() / folder / "tokenizer.json"), "texts": texts}
        theirs, count = in_reference(TIME_GIGATOKEN, request)
        if count != len(engine.encode(texts[-1])):
            raise SystemExit(f"gigatoken's count for {name} differs from ours.")
        show(f"{name}, unseen, ids alone", ids_alone, "gigatoken", theirs, "none")
    for name, folder, target in UNSEEN_OTHERS:
        first, later = first_and_later(folder, texts)
        request = {"file": str(real_files() / folder / "tokenizer.json"), "texts": [texts]}
        show_at_most(f"{name}, the first megabyte", first, "our later ones", later, "at most 2")
        show(f"{name}, unseen", later, "tokenizers 0.23", in_reference(TIME_TOKENIZERS, request)[0], target)


def cold_count():
    folder, counts = real_files() / "qwen3", set()

    def whole_process(*command):
        return milliseconds(lambda: counts.add(int(subprocess.check_output(command, env=AS_INSTALLED))))

    ours = whole_process(sys.executable, "-m", "explorer", "count", "-t", folder, COLD_TEXT)
    theirs = whole_process(reference_python(), "-c", COUNT_WITH_TRANSFORMERS, folder, COLD_TEXT)
    if len(counts) != 1:
        raise SystemExit(f"The counts differ: {counts}")
    show("Qwen3, cold `count`", ours, "AutoTokenizer", theirs, "2×")


if __name__ == "__main__":
    header()
    unseen()
    megabytes()
    cold_count()
