"""What the benchmarks share: their inputs, their clock, and how they print a ratio."""

import base64
import json
import os
import random
import statistics
import subprocess
import sys
import sysconfig
import tarfile
import time
from functools import cache
from pathlib import Path

SHARED = Path(__file__).parents[2] / "shared"
MB = 1_000_000
#: Gives a process the compiled modules that an installation has, whatever this machine's settings.
AS_INSTALLED = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "TRANSFORMERS_VERBOSITY": "error"}


@cache
def real_files():
    """The folder of real tokenizers that the conformance checker unpacks."""
    where = [sys.executable, SHARED / "conformance/check.py", "--where"]
    return Path(subprocess.run(where, capture_output=True, text=True, check=True).stdout.strip()) / "files"


@cache
def news():
    """NTREX-128's lines, by the language code in each file's name."""
    with tarfile.open(SHARED / "data/ntrex-100.tar.xz") as archive:
        texts = {m.name: archive.extractfile(m).read().decode() for m in archive if m.name.endswith(".txt")}
    return {name.split(".")[-2]: text.splitlines() for name, text in texts.items()}


def prose():
    """English that doesn't repeat, since repetition flatters a word cache: news, and Python's help topics."""
    from pydoc_data.topics import topics

    return "\n".join(news()["eng"] + list(topics.values()))


def code():
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(file.read_text(encoding="utf-8") for file in files)


def sample(kind="mixed", size=MB, seed=0):
    """About `size` bytes of one kind of text. A source that runs out is repeated."""
    rng = random.Random(seed)

    def shuffled(*languages):
        lines = [line for language in languages for line in news()[language]]
        return "\n".join(rng.choices(lines, k=size // 50 + 1))

    makers = {
        "mixed": lambda: prose()[: size // 2] + shuffled(*news())[: size // 8] + code(),
        "prose": prose,
        "code": code,
        "cjk": lambda: shuffled("zho-CN", "zho-TW", "jpn", "kor"),
        "thai": lambda: shuffled("tha"),
        "emoji": lambda: "".join(chr(rng.randrange(0x1F300, 0x1F650)) for _ in range(size // 4)),
        "json": lambda: json.dumps([{"id": n, "v": rng.random()} for n in range(size // 25)], separators=(",", ":")),
        "base64": lambda: base64.b64encode(rng.randbytes(size)).decode(),
        "one line": lambda: " ".join(prose().split()),
        "one character": lambda: "a",
        "spaces": lambda: " ",
    }
    data = makers[kind]().encode()
    return (data * (size // len(data) + 1))[seed:size].decode(errors="ignore")


def samples(kind, size=MB):
    """Texts for `each_once`. The engine remembers long words, so one text timed again would flatter it."""
    return [sample(kind, size, seed) for seed in range(4)]


KINDS = ["mixed", "prose", "code", "cjk", "thai", "emoji", "json", "base64", "one line", "one character", "spaces"]


def milliseconds(work, repeats=5):
    return each_once(lambda _: work(), range(repeats + 1))


def each_once(work, inputs):
    """The median time of `work` on these inputs, in milliseconds. The first only warms up."""
    times = []
    for each in inputs:
        start = time.perf_counter()
        work(each)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]) * 1000


def time_offsets(tokenizer, texts):
    return each_once(lambda text: tokenizer.encode(text, add_special_tokens=False).offsets, texts)


def show(work, ours, peer, theirs, target):
    """One Markdown row."""
    print(f"| {work} | {ours:,.1f} | {peer} | {theirs:,.1f} | {theirs / ours:,.1f}× | {target} |", flush=True)


def header():
    print("| work | ours (ms) | against | theirs (ms) | ratio | target |\n|---|--:|---|--:|--:|--:|")
