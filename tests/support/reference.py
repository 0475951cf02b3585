"""transformers, in an environment of its own: it pins tokenizers 0.23, and most tests run on 1.x."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

ENVIRONMENT = Path(__file__).parents[2] / ".venv-reference"
PACKAGES = ["transformers==5.27.1", "tokenizers==0.23.3", "jinja2", "protobuf", "pillow", "sentencepiece", "tiktoken"]
#: What transformers' Python tokenizers split words with.
PACKAGES += ["fugashi", "ipadic", "rjieba", "sacremoses", "sudachidict-core", "sudachipy", "unidic-lite"]


@cache
def reference_python():
    python = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    uv = [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, ENVIRONMENT], check=True)
    subprocess.run([*uv, "pip", "install", "--python", python, *PACKAGES], check=True)
    return python


def in_reference(code, request=None):
    """Run `code` there with `request` as a variable, and return its variable `answer`. Both travel as JSON."""
    program = f"import json, sys\nrequest = json.load(sys.stdin)\n{code}\nprint('\\n' + json.dumps(answer))"
    done = subprocess.run(
        [reference_python(), "-I", "-c", program], input=json.dumps(request), capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])
