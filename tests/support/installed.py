"""Build clean environments, and run the app from them with no way out to the network."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from uv import find_uv_bin

ROOT = Path(__file__).parents[2]
#: Put on PYTHONPATH as sitecustomize.py, so that it holds in worker processes too.
OFFLINE = """
import os, sys

def refuse(event, args):
    if event in ("socket.getaddrinfo", "socket.connect"):
        target = args[0] if event == "socket.getaddrinfo" else args[1][0] if isinstance(args[1], tuple) else None
        if target not in (None, "127.0.0.1", b"127.0.0.1", "::1", "localhost", b"localhost"):
            with open(os.path.join(os.path.dirname(__file__), "attempts"), "a") as log:
                print(target, file=log)
            raise OSError("offline")

sys.addaudithook(refuse)
"""


def run(*words, **options):
    result = subprocess.run([str(word) for word in words], capture_output=True, encoding="utf-8", **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def uv(*words):
    return run(find_uv_bin(), *words)


def front_matter():
    """The README's settings for a Space."""
    match = re.match(r"---\n(.*?)\n---\n", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    assert match, "README.md starts with no front matter"
    return {key: value.strip("\"'") for key, value in re.findall(r"^(\w+): *(.*)$", match[1], re.MULTILINE)}


def copy_project(folder):
    """What a clone would hold if the work tree were committed now."""
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


class Environment:
    """A new virtual environment with `requirements`, an empty home, and no network."""

    def __init__(self, folder, *requirements):
        self.bin, self.home, self.hook = folder / "venv/bin", folder / "home", folder / "hook"
        uv("venv", "--no-project", "--python", sys.executable, folder / "venv")
        uv("pip", "install", "--python", self.bin / "python", *requirements)
        self.home.mkdir()
        self.hook.mkdir()
        (self.hook / "sitecustomize.py").write_text(OFFLINE)
        self.variables = {"HOME": str(self.home), "PATH": os.defpath, "PYTHONPATH": str(self.hook)}

    def run(self, program, *words):
        return run(self.bin / program, *words, cwd=self.home, env=self.variables)

    def hosts_tried(self):
        return (self.hook / "attempts").read_text().split() if (self.hook / "attempts").exists() else []

    @contextmanager
    def serving(self, program, *words, cwd=None, **variables):
        """Start the page, and give the line that announces it."""
        command, env = [self.bin / program, *words], self.variables | variables
        with subprocess.Popen(command, cwd=cwd or self.home, env=env, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield next((line for line in process.stdout if "Tokenizer Explorer" in line), "")
            finally:
                process.terminate()
