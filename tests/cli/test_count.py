import json
import re
import subprocess
import sys

import pytest

from tests.support.folders import write


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def count(command, folders):
    return lambda *words, **options: command("count", "-t", folders["bpe"], "--no-special-tokens", *words, **options)


def test_the_gates_count_every_file(count, here):
    write(here, {"long.txt": "z" * 200, "docs/short.txt": "zz"})
    files = ["-f", "long.txt", "-f", "docs/short.txt"]
    assert [count(*files, "--max-tokens", most).status for most in (201, 202)] == [1, 0]
    assert count(*files, "--max-file-tokens", 200).status == 0
    done = count("--max-file-tokens", 199, "-f", "long.txt", "docs")
    assert (done.status, done.err) == (1, "note: long.txt is 1 over --max-file-tokens 199\n")
    assert done.out.split("\n")[1].split() == ["200", "99.01", "long.txt"]
    result = json.loads(count(*files, "--json").out)
    assert (result["count"], result["files"][1]) == (202, {"path": "docs/short.txt", "count": 2})


def test_a_terminal_lists_the_largest_files_and_a_pipe_all(count, here, monkeypatch):
    write(here, {f"{size}.txt": "z" * size for size in range(1, 24)})
    assert count("-f", ".").out.count(".txt") == 23
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    done = count("-f", ".", "--max-tokens", 275)
    assert re.findall(r"(\d+)\.txt", done.out) == [str(size) for size in range(23, 3, -1)]
    assert "And 3 more" in done.out and "276 tokens in 23 files" in done.out and done.status == 1


def test_words_that_the_shell_expanded_get_the_way_to_write_them(count):
    assert "-f before files" in count("a.md", "b.md").err
    assert "b.md follows no option" in count("-f", ".", "--exclude", "a.md", "b.md", "c.md").err


def test_one_file_prints_a_bare_number(count, here):
    write(here, {"a.txt": "zzz".encode("utf-16"), "a.png": bytes(20)})
    assert count("-f", "a.txt").out == count("-f", "a.txt", "--max-file-tokens", 5).out == "3\n"
    assert json.loads(count("-f", "a.txt", "--json").out)["files"] == [{"path": "a.txt", "count": 3}]
    assert count("-f", "a.png", "--max-file-tokens", 5).status == 0


def test_a_text_that_cannot_be_decoded_fails_a_gate_unless_excluded(count, here):
    write(here, {"a.txt": "z", "old.txt": b"caf\xe9", "a.png": bytes(20)})
    assert (count("-f", ".").status, "At least 1 token" in count("-f", ".").out) == (0, True)
    done = count("-f", ".", "--max-tokens", 9)
    assert done.status == 1 and "old.txt isn't counted (not UTF-8 text)" in done.err
    assert count("-f", ".", "--max-tokens", 9, "--exclude", "old.txt").status == 0
    assert count("-f", "old.txt", "--max-file-tokens", 9, "--exclude", "old.txt").status == 0


@pytest.mark.parametrize("option", [["--max-length", 3], ["--is-split-into-words"]])
def test_no_option_shortens_what_a_gate_counts(count, here, option):
    done = count("z" + "\t" * 30, "--max-tokens", 5, *option)
    assert int(done.out) < 5 and done.status == 1
    write(here, {"a.txt": "z"})
    assert "is for one text" in count("-f", ".", *option).err


def test_a_bare_folder_name_gets_a_note(count, here):
    write(here, {"zz/a.txt": "z"})
    done = count("zz")
    assert done.out == "2\n" and "write -f zz" in done.err


def test_savings_are_listed_beside_the_count_and_the_gate_takes_the_text_as_it_is(count):
    text = json.dumps([{"id": number} for number in range(9)], indent=4)
    result = json.loads(count(text, "--savings", "--json").out)
    assert result["savings"] and result["count"] == int(count(text).out)
    assert count(text, "--savings", "--max-tokens", result["count"] - 1).status == 1


@pytest.mark.parametrize("words", [["a text"], ["-f", "."]])
def test_counting_imports_no_heavy_library(folders, here, words):
    write(here, {"a.txt": "z"})
    code = "import sys, explorer.cli; explorer.cli.main(sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, "count", "-t", folders["bpe"], *words], text=True)
    heavy = {"gradio", "httpx", "huggingface_hub", "jinja2", "pandas", "pyarrow", "sentencepiece", "yaml"}
    heavy |= {"explorer.formats.gguf", "explorer.formats.tiktoken.rank_file"}
    assert "numpy" in loaded.split() and not heavy.intersection(loaded.split())
