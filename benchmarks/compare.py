"""`compare` on a megabyte, and `diff` of two 150k vocabularies: python -m benchmarks.compare"""

import time

import explorer
from benchmarks.harness import KINDS, MB, header, milliseconds, real_files, sample, show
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
        text = sample(kind, size)
        ours = milliseconds(lambda text=text, other=other: align(qwen, other, text), 3)
        floor = milliseconds(lambda text=text, other=other: [each.encode(text).offsets for each in (qwen, other)], 3)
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
