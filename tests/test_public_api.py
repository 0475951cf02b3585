import re
import subprocess
import sys
from pathlib import Path

import pytest

import explorer

REFERENCE = (Path(__file__).parents[1] / "docs/library.md").read_text(encoding="utf-8")


def in_new_process(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()


@pytest.mark.parametrize("name", explorer.__all__)
def test_a_public_name_exists_and_is_in_the_reference(name):
    assert getattr(explorer, name).__name__.endswith(name)
    assert re.search(rf"`{name}\b", REFERENCE)


def test_the_chat_verbs_need_no_import_of_their_own():
    assert in_new_process("import explorer; print(explorer.chat.split.__name__)") == ["split"]


def test_counting_imports_no_other_feature():
    modules = in_new_process("import explorer, sys; explorer.load('mistral-v1').count('a'); print(*sys.modules)")
    heavy = ("explorer.analysis", "explorer.ui", "gradio", "jinja2", "pyarrow", "genai_prices", "transformers")
    assert [module for module in modules if module.startswith(heavy)] == []
