"""A long conversation with its parts and warnings, and a set of many, against transformers' apply_chat_template."""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import explorer
from benchmarks.harness import AS_INSTALLED, header, milliseconds, real_files, sample, show
from tests.support.reference import in_reference

BYTES_PER_MESSAGE = 2100
PEER = """
import statistics, timeit
from transformers import AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained(request[0])
times = timeit.repeat(lambda: tokenizer.apply_chat_template(request[1], add_generation_prompt=True), number=1, repeat=6)
answer = statistics.median(times[1:]) * 1000
"""
SET_SIZE = 20_000
SET_PEER = """
import json, time
from transformers import AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained(request[0])
start = time.perf_counter()
conversations = [json.loads(line)["messages"] for line in open(request[1])]
counts = list(map(len, tokenizer.apply_chat_template(conversations, return_dict=False)))
answer = (time.perf_counter() - start) * 1000
"""


def conversation(turns):
    text = sample("mixed", turns * BYTES_PER_MESSAGE)
    size = len(text) // (turns + 1)
    roles = ["user", "assistant"]
    return [{"role": roles[n % 2], "content": text[n * size : (n + 1) * size]} for n in range(turns + 1)]


def analyse(tokenizer, messages):
    prompt = tokenizer.chat(messages)
    return prompt.parts, prompt.warnings, prompt.assistant_mask


def write_set(path):
    """Conversations of a system message and one to four exchanges."""
    words, rng = sample("prose").split(), random.Random(0)

    def message(role, most_words):
        start = rng.randrange(len(words) - most_words)
        return {"role": role, "content": " ".join(words[start : start + rng.randint(5, most_words)])}

    with path.open("w") as file:
        for _ in range(SET_SIZE):
            messages = [message("system", 30)]
            for _ in range(rng.randint(1, 4)):
                messages += [message("user", 60), message("assistant", 200)]
            print(json.dumps({"messages": messages}), file=file)


def time_set(folder):
    """Ours is the whole command, with its start. Theirs leaves out importing and loading, and only counts."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "set.jsonl"
        write_set(path)
        command = [sys.executable, "-m", "explorer", "chat", path, "-t", folder]
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=AS_INSTALLED)
        ours = (time.perf_counter() - start) * 1000
        theirs = in_reference(SET_PEER, [folder, str(path)])
    show(f"qwen3: `chat` on {SET_SIZE:,} conversations", ours, "batched apply_chat_template", theirs, "2×")


def main():
    header()
    for name in ("qwen3", "llama-3.1", "gemma3"):
        folder = str(real_files() / name)
        tokenizer = explorer.load(folder)
        short, long = conversation(200), conversation(2000)
        ours = milliseconds(lambda: analyse(tokenizer, short))  # noqa: B023
        work = f"{name}: 200 turns, {len(tokenizer.chat(short)):,} tokens, with parts, warnings and mask"
        show(work, ours, "apply_chat_template", in_reference(PEER, [folder, short]), "2×")
        tenfold = milliseconds(lambda: analyse(tokenizer, long), repeats=3)  # noqa: B023
        show(f"{name}: 2,000 turns", tenfold, "ten times our 200 turns", 10 * ours, "about 1×")
    time_set(str(real_files() / "qwen3"))


if __name__ == "__main__":
    main()
