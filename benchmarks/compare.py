"""`compare` on a megabyte, and `diff` of two 150k vocabularies: python -m benchmarks.compare"""

import time
from functools import partial

import explorer
from benchmarks.harness import KINDS, MB, each_once, header, real_files, samples, show, time_offsets
from explorer.analysis.compare import compare
from explorer.analysis.diff import diff


def align(a, b, text):
    """All that the page needs after a keystroke."""
    compare(a, b, text).costliest()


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
