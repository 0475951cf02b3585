"""`compare`, two texts and savings on a megabyte, and `diff` of two 150k vocabularies: python -m benchmarks.compare"""

import json
import time
from functools import partial

import explorer
from benchmarks.harness import (
    KINDS,
    MB,
    each_once,
    header,
    milliseconds,
    real_files,
    sample,
    samples,
    show,
    time_offsets,
)
from explorer.analysis.compare import compare
from explorer.analysis.diff import diff
from explorer.analysis.savings import savings
from explorer.analysis.two_texts import compare_texts


def align(a, b, text):
    """All that the page needs after a keystroke."""
    compare(a, b, text).costliest()


def changes(tokenizer):
    prose = sample()
    rows = [{"id": n, "text": line} for n, line in enumerate(prose[: MB // 2].splitlines())]
    records = json.dumps(rows, indent=2)
    pairs = {
        "an edit in every 10 KB": (prose, "x".join(prose[at : at + 10_000] for at in range(0, len(prose), 10_000))),
        "JSON and its minified form": (records, json.dumps(rows, separators=(",", ":"))),
    }
    for name, texts in pairs.items():
        ours = milliseconds(lambda texts=texts: compare_texts(tokenizer, *texts).hunks, 3)
        floor = milliseconds(lambda texts=texts: [tokenizer.count(text) for text in texts], 3)
        show(f"two texts of {len(texts[0]) / MB:.1f} MB: {name}", ours, "counting both", floor, "")
    for name, text in {"mixed text": prose, "JSON": records}.items():
        ours = milliseconds(partial(savings, tokenizer, text), 3)
        floor = milliseconds(partial(tokenizer.count, text), 3)
        show(f"savings in {len(text) / MB:.1f} MB of {name}", ours, "counting it", floor, "")


def main():
    qwen, llama, bert = (explorer.load(real_files() / name) for name in ("qwen3", "llama-3.1", "bert-uncased"))
    header()
    cases = [(kind, llama, MB) for kind in KINDS] + [("mixed", llama, 10 * MB), ("mixed", bert, MB)]
    for kind, other, size in cases:
        texts = samples(kind, size)
        ours = each_once(partial(align, qwen, other), texts)
        # Shortened, so that the engine has seen none of these texts whole.
        floor = sum(time_offsets(each, [text[4:] for text in texts]) for each in (qwen, other))
        show(f"compare qwen3 with {other.name}, {size // MB} MB of {kind}", ours, "both sides' offsets", floor, "")
    changes(qwen)

    print("\n| diff | tokens | probes | kinds | load (s) | diff (s) | target |\n|---|--:|--:|--:|--:|--:|---|")
    for names in [("qwen3", "qwen2.gguf"), ("llama-3.1", "llama-bpe.gguf"), ("bert-uncased", "bert-bge.gguf")]:
        start = time.perf_counter()
        a, b = (explorer.load(real_files() / name) for name in names)
        loaded = time.perf_counter()
        result = diff(a, b)
        counts = f"{a.vocab_size:,} | {result.probes:,} | {len(result.findings)}"
        times = f"{loaded - start:.1f} | {time.perf_counter() - loaded:.1f}"
        print(f"| {' and '.join(names)} | {counts} | {times} | a few seconds |", flush=True)


if __name__ == "__main__":
    main()
