"""Open a GGUF until it is ready to encode, against gguf.GGUFReader, which only reads it. Then encode a megabyte."""

import gguf

import explorer
from benchmarks import harness


def main():
    qwen = harness.real_files() / "qwen2.gguf"
    harness.header()
    ours = harness.milliseconds(lambda: explorer.load(qwen).encode("Hello"))
    theirs = harness.milliseconds(lambda: gguf.GGUFReader(qwen), repeats=3)
    harness.show("A 151k-token GGUF, ready to encode", ours, "gguf.GGUFReader", theirs, "8×")

    names = ["qwen2.gguf", "deepseek-coder.gguf", "llama-spm.gguf", "bert-bge.gguf"]
    tokenizers = [explorer.load(harness.real_files() / name) for name in names]
    print("\n| 1 MB to ids and offsets (ms) | " + " | ".join(names) + " |\n|---|" + "--:|" * len(names))
    for kind in harness.KINDS:
        texts = harness.samples(kind)
        times = [harness.time_offsets(tokenizer, texts) for tokenizer in tokenizers]
        print(f"| {kind} | " + " | ".join(f"{time:,.0f}" for time in times) + " |", flush=True)


if __name__ == "__main__":
    main()
