"""1 MB to ids and offsets against tokenizers 0.23, and a cold `count` against AutoTokenizer."""

import subprocess
import sys

import explorer
from benchmarks.harness import AS_INSTALLED, KINDS, header, milliseconds, real_files, samples, show, time_offsets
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
    megabytes()
    cold_count()
