"""`count -f` on 5,000 files and 50 MB against a threaded tiktoken script, each as a whole process."""

import json
import random
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from benchmarks.corpus import documents
from benchmarks.harness import AS_INSTALLED, MB, header, milliseconds, real_files, show

FILES, SIZE = 5000, 50 * MB
THEIRS = """
import os, pathlib, sys
from concurrent.futures import ThreadPoolExecutor
import tiktoken, tiktoken.load, tiktoken_ext.openai_public as public

public.load_tiktoken_bpe = lambda *_, **__: tiktoken.load.load_tiktoken_bpe(sys.argv[1])
encoding = tiktoken.Encoding(**getattr(public, sys.argv[2])())
files = [file for file in pathlib.Path(sys.argv[3]).rglob("*") if file.is_file()]
with ThreadPoolExecutor(os.cpu_count()) as threads:
    print(sum(threads.map(lambda file: len(encoding.encode_ordinary(file.read_bytes().decode())), files)))
"""


def write_repository(folder):
    """Files of uneven sizes, in nested folders. No passage is in two of them."""
    passages, rng = [text.replace("\0", "").replace("\ufeff", "") for text in documents(SIZE)], random.Random(0)
    cuts = [0, *sorted(rng.sample(range(1, len(passages)), FILES - 1)), len(passages)]
    for number, (start, end) in enumerate(pairwise(cuts)):
        file = folder / f"package{number % 20}" / f"part{number % 250}" / f"module{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes("".join(passages[start:end]).encode())


def compare(folder, name):
    ranks = real_files() / f"{name}.tiktoken"
    ours = [sys.executable, "-m", "explorer", "count", "--json", "--split-special-tokens", "-t", ranks, "-f", folder]
    theirs = [sys.executable, "-c", THEIRS, ranks, name, folder]

    def run(command):
        return json.loads(subprocess.check_output(command, env=AS_INSTALLED | {"TIKTOKEN_CACHE_DIR": ""}))

    assert run(ours)["count"] == run(theirs)
    our_time, their_time = (milliseconds(lambda each=each: run(each), repeats=3) for each in (ours, theirs))
    show(f"`count -f`, 5,000 files and 50 MB, {name}", our_time, "a threaded tiktoken script", their_time, "3×")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_repository(Path(scratch))
        header()
        for encoding in ("cl100k_base", "o200k_base"):
            compare(Path(scratch), encoding)
