"""The real tokenizers and templates beside the project. A test that needs them is skipped where they are not."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[3] / "shared/conformance/check.py"


@cache
def conformance_folder():
    if not CHECK.exists():
        pytest.skip("the conformance files are not here")
    return Path(subprocess.check_output([sys.executable, CHECK, "--where"], text=True).strip())
