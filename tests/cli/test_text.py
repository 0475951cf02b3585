import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from explorer.cli import COMMANDS, common, output


def test_count_prints_the_bare_number(command, folders):
    wordpiece = ("-t", folders["wordpiece"])
    assert command("count", "the foxes", *wordpiece).out == "5\n"
    assert command("count", *wordpiece, "--no-special-tokens", stdin=b"the foxes").out == "3\n"
    assert command("count", "", *wordpiece, stdin=b"not read").out == "2\n"


def test_a_file_loses_its_bom_and_keeps_its_line_ends(command, folders, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"\xef\xbb\xbfthe\r\n")
    assert command("count", "-t", folders["bpe"], "--file", tmp_path / "a.txt").out == "3\n"


def test_max_tokens_sets_the_exit_status(command, folders):
    assert [command("count", "the fox", "-t", folders["bpe"], "--max-tokens", n).status for n in (1, 2)] == [1, 0]


def test_tokenize_is_a_plain_table_in_a_pipe(command, folders):
    rows = [line.split("\t") for line in command("tokenize", "the\t\x1b中", "-t", folders["bpe"]).out.splitlines()]
    assert [row[3] for row in rows] == ["text", "the", r"\t", r"\x1b", "<E4>", "<B8>", "<AD>"]


def test_tokenize_is_coloured_on_a_terminal_and_text_cannot_drive_it(command, folders, monkeypatch):
    monkeypatch.setattr(output, "coloured", lambda: True)
    out = command("tokenize", "the\x1b[2J", "-t", folders["bpe"]).out
    assert "\x1b[30;48;5;153mthe\x1b[0m" in out and "\x1b[2J" not in out


def test_tokenize_prints_each_window(command, folders):
    options = ("-t", folders["wordpiece"], "--max-length", 4, "--stride", 1)
    result = json.loads(command("tokenize", "a b c", *options, "--json").out)
    assert [window["tokens"][1:-1] for window in (result, *result["overflowing"])] == [["a", "b"], ["b", "c"]]
    assert len(command("tokenize", "a b c", *options, "--format", "ids").out.splitlines()) == 2
    assert command("tokenize", "a b c", *options, "--format", "csv").out.count("char_start") == 1


def test_a_text_may_start_with_a_dash(command, folders):
    assert command("count", "-t", folders["bpe"], "--", "-x").out == "2\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_a_users_error(folders):
    with Path("/dev/full").open("wb") as full:
        words = [sys.executable, "-m", "explorer", "count", "a", "-t", folders["bpe"]]
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "No space left" in done.stderr


def test_decode_undoes_tokenize(command, folders):
    ids = command("tokenize", "né\r\n🙂", "-t", folders["bpe"], "--format", "ids").out
    assert command("decode", "-t", folders["bpe"], stdin=ids.encode()).out == "né\r\n🙂"


def test_decode_shows_each_id_as_it_was_given(command, folders, tiny_bpe):
    letters = [tiny_bpe.engine.token_id(letter) for letter in "the"]
    done = command("decode", "-t", folders["bpe"], "--json", f"[INFO] label_ids: {[-100, *letters]}")
    result = json.loads(done.out)
    assert (done.status, result["text"], [token["id"] for token in result["tokens"]]) == (0, "the", [-100, *letters])
    assert done.err.startswith("note: read label_ids on line 1 (4 ids: -100, ")
    done = command("decode", "-t", folders["bpe"], "--format", "table", f"[[{letters[0]}], [99999]]")
    assert [line.split("\t")[1:] for line in done.out.splitlines()] == [
        ["id", "token", "text", "streamed", "kind", "mark", "row"],
        [str(letters[0]), "t", "t", "t", "ordinary", "", "0"],
        ["99999", "", "", "", "", "outside-vocabulary", "1"],
    ]
    assert done.status == 2 and "no token with id 99999" in done.err


@pytest.mark.parametrize("words", [["-100,{}"], ["-100,", "{}"], ["-100", "{}"], ["-100;{}"]])
def test_ids_that_start_with_a_minus_are_no_option(command, folders, tiny_bpe, words):
    ids = [word.format(tiny_bpe.engine.token_id("t")) for word in words]
    assert command("decode", *ids, "-t", folders["bpe"]).out == "t"


def test_a_crash_has_a_status_of_its_own(command, monkeypatch):
    monkeypatch.setattr(common, "given_text", lambda args: {}["bug"])
    done = command("tokenize", "a")
    assert done.status == 70 and "KeyError" in done.err


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
@pytest.mark.parametrize(
    ("rest", "status", "out"),
    [("<&-", 2, ""), ("-f - <&-", 2, ""), ("the >&-", 2, ""), ("the --max-tokens 0 2>&-", 1, "1\n")],
)
def test_a_closed_stream_is_no_crash(folders, rest, status, out):
    words = ["sh", "-c", f'"$0" -m explorer count -t "$1" {rest}', sys.executable, folders["bpe"]]
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (status, out) and "Traceback" not in done.stderr


def test_info_names_roles(command, folders):
    facts = json.loads(command("info", "-t", folders["wordpiece"], "--json").out)
    assert {"token": "[PAD]", "id": 0, "roles": ["pad_token"]} in facts["special_tokens"]
    assert (facts["algorithm"], facts["inserted_before"]) == ("WordPiece", ["[CLS]"])


@pytest.mark.parametrize(
    ("words", "stdin", "cause"),
    [
        (["count", "--file", "missing.txt"], b"", "missing.txt can't be read"),
        (["count", "--file", ""], b"a", "can't be read"),
        (["count", __file__], b"", "is a file's name"),
        (["corpus", "~nobody-here"], b"", "~nobody-here"),
        (["count"], b"caf\xe9", "not UTF-8"),
        (["count"], b"\xef\xbb\xbfcaf\xe9", "see byte 6"),
        (["count", "caf\udce9"], b"", "U+DCE9, half of a surrogate pair, or the byte E9"),
        (["count", "a", "--pad-token", "\udce9"], b"", "the byte E9"),
        (["count", "a", "--bogus"], b"", "--bogus"),
        (["decode", "1", "x"], b"", "'x' is not a token id"),
        (["decode"], b"[1, 2]\n[3]", "choose it by its number (--list)."),
        (["count", "--file", "x" * 5000], b"", "name too long"),
        (["tokenise"], b"", "tokenise"),
    ],
)
def test_a_users_error_is_one_line_and_status_2(command, folders, words, stdin, cause):
    done = command(*words, "-t", folders["bpe"], stdin=stdin)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert cause in done.err


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(command, capsys, name):
    with pytest.raises(SystemExit):
        command(name, "--help")
    assert f"tokenizer-explorer {name}" in capsys.readouterr().out


def test_commands_do_not_import_gradio(folders):
    program = (
        "import sys, explorer.cli\n"
        "for name in ('count', 'tokenize', 'decode'): explorer.cli.main([name, '1', '-t', sys.argv[1]])\n"
        "explorer.cli.main(['info', '-t', sys.argv[1]])\n"
        "print({'gradio', 'plotly', 'mistral_common', 'huggingface_hub', 'jinja2'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, folders["bpe"]], capture_output=True, env=os.environ, check=True
    )
    assert done.stdout.splitlines()[-1] == b"set()"
