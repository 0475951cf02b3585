"""Each command as a whole process, on the built-in tokenizers: at a usual large size, and at ten times that."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.chat import conversation
from benchmarks.harness import AS_INSTALLED, MB, milliseconds, sample

COMMANDS = [
    "count -f text.txt",
    "tokenize -f text.txt",
    "tokenize -f text.txt --json",
    "decode -f ids.txt",
    "compare mistral-tekken mistral-v1 -f text.txt",
    "explain -f text.txt",
    "split -f text.txt --max-tokens 512",
    "corpus text.txt",
    "chat request.json",
    "chat request.json --fit --context-window 8192",
]


def run(command, folder):
    words = [sys.executable, "-m", "explorer", *command.split()]
    return subprocess.run(words, cwd=folder, env=AS_INSTALLED, check=True, capture_output=True).stdout


def inputs(folder, scale):
    folder.mkdir()
    (folder / "text.txt").write_bytes(sample("mixed", scale * MB).encode())
    (folder / "ids.txt").write_bytes(run("tokenize -f text.txt --format ids", folder))
    (folder / "request.json").write_text(json.dumps(conversation(scale * 200)))
    return folder


def peak_megabytes(command, folder):
    """Of a new process that runs the command and then reads its own peak, on Linux."""
    program = (
        "import sys, explorer.cli; explorer.cli.main(sys.argv[1:]);"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0], file=sys.stderr)"
    )
    words = [sys.executable, "-c", program, *command.split()]
    done = subprocess.run(words, cwd=folder, env=AS_INSTALLED, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return int(done.stderr.split()[-1]) * 1024 / MB


def seconds(command, folder):
    return milliseconds(lambda: run(command, folder), repeats=1) / 1000


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        folders = [inputs(Path(scratch, str(scale)), scale) for scale in (1, 10)]
        Path(scratch, "short.json").write_text(json.dumps([{"role": "user", "content": "Hello there"}]))
        for command in ("count Hello", "chat short.json"):
            print(f"A cold `{command}` takes {milliseconds(partial(run, command, scratch)):.0f} ms.")
        print("\n| command | 1 MB or 200 turns (s) | ten times that (s) | its peak (MB) |\n|---|--:|--:|--:|")
        for command in COMMANDS:
            times = (f"{seconds(command, folder):.1f} |" for folder in folders)
            print(f"| `{command}` |", *times, f"{peak_megabytes(command, folders[1]):.0f} |", flush=True)
