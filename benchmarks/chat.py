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
from tests.support.chats import calling, tool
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
records = [json.loads(line) for line in open(request[1])]
conversations, tools = [record["messages"] for record in records], records[0].get("tools")
counts = list(map(len, tokenizer.apply_chat_template(conversations, tools=tools, return_dict=False)))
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


def write_set(path, *, has_tools=False):
    """Conversations of a system message and one to four exchanges. With tools, half the replies follow a call."""
    words, rng = sample("prose").split(), random.Random(0)

    def message(role, most_words):
        start = rng.randrange(len(words) - most_words)
        return {"role": role, "content": " ".join(words[start : start + rng.randint(5, most_words)])}

    with path.open("w") as file:
        for _ in range(SET_SIZE):
            messages = [message("system", 30)]
            for _ in range(rng.randint(1, 4)):
                messages.append(message("user", 60))
                if has_tools and rng.random() < 0.5:
                    messages += [calling("call_1", city=rng.choice(words)) | {"content": ""}, message("tool", 60)]
                messages.append(message("assistant", 200))
            tools = {"tools": [tool(), tool("forecast", "The weather in a city.")]} if has_tools else {}
            print(json.dumps({"messages": messages, **tools}), file=file)


def time_set(folder, *, has_tools):
    """Ours is the whole command, with its start. Theirs leaves out importing and loading, and only counts."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "set.jsonl"
        write_set(path, has_tools=has_tools)
        command = [sys.executable, "-m", "explorer", "chat", path, "-t", folder]
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=AS_INSTALLED)
        ours = (time.perf_counter() - start) * 1000
        theirs = in_reference(SET_PEER, [folder, str(path)])
    work = f"qwen3: `chat` on {SET_SIZE:,} conversations{' with tools' if has_tools else ''}"
    show(work, ours, "batched apply_chat_template", theirs, "2×")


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
    for has_tools in (False, True):
        time_set(str(real_files() / "qwen3"), has_tools=has_tools)


if __name__ == "__main__":
    main()
