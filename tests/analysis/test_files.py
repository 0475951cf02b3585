import random
import shutil
import subprocess

import pytest

from explorer import ExplorerError
from explorer.analysis.files import count_files, find_files
from tests.support.folders import write


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def found(*paths, **options):
    return sorted(file.path for file in find_files(paths, **options)[0])


def test_each_file_counts_as_it_does_alone(any_tiny, here):
    texts = {"a.csv": "id,text\r\n1,the fox", "src/.env": "né <s>", "src/deep/b.jsonl": '{"text": "a"}', "empty": ""}
    write(here, texts | {"utf16.txt": "the fox".encode("utf-16"), "bom.md": "\ufeffthe"})
    texts |= {"utf16.txt": "the fox", "bom.md": "the"}
    counts = count_files(any_tiny, [".", "src", "a.csv"])
    expected = {path: any_tiny.count(text) for path, text in texts.items()}
    assert {file.path: file.count for file in counts.files} == expected
    assert [file.count for file in counts.files] == sorted(expected.values(), reverse=True)
    assert [(folder.path, folder.count) for folder in counts.folders] == [
        ("src", expected["src/.env"] + expected["src/deep/b.jsonl"]),
        ("src/deep", expected["src/deep/b.jsonl"]),
    ]


def test_what_is_not_counted_is_named(tiny_bpe, here, lower):
    lower("TEXT", 10_000)
    png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
    write(here, {"a.png": png, "b.txt": b"caf\xe9", "c.txt": "plain".encode("utf-16-le"), "d.log": "a" * 20_000})
    write(here, {"e.bin": bytes(50_000), "f.c": "one \0 in a text"})
    (here / "loop").symlink_to(here)
    counts = count_files(tiny_bpe, ".")
    assert [file.path for file in counts.files] == ["f.c"]
    assert {file.path: file.is_text for file in counts.skipped} == {
        **dict.fromkeys(["a.png", "e.bin", "loop"], False),
        **dict.fromkeys(["b.txt", "c.txt", "d.log"], True),
    }


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("seed", range(25))
def test_a_folder_has_the_files_that_git_sees(here, seed):
    rng = random.Random(seed)
    folders = ["", "src/", "src/build/", "src/build/x/", "build/", "docs/", "docs/src/"]
    patterns = ["*.log", "build/", "build", "/a.py", "src/*", "**/x", "docs/**", "*", "*/", "*.py", ".env", "x/", "src"]
    write(here, {folder + name: "a" for folder in folders for name in ("a.py", "b.log", ".env")})
    for folder in ("", "src/", "docs/"):
        lines = [rng.choice(["", "", "!"]) + pattern for pattern in rng.sample(patterns, 3)]
        write(here, {folder + ".gitignore": "\r\n".join(lines)})
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "add", "--force", *(folder + "b.log" for folder in rng.sample(folders, 2))], check=True)
    git = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    assert found(".", exclude="nothing") == sorted(subprocess.check_output(git, text=True).split())


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_each_repository_has_its_own_rules_and_the_users(here, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(here / "config"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(here / "none"))
    write(here, {"config/git/ignore": "*.swp", "a/.gitignore": "*.log"})
    write(here, dict.fromkeys(["a/src/kept.log", "a/src/b.log", "a/src/c.swp", "a/inner/d.log"], "a"))
    for command in ("init -q a", "init -q a/inner", "-C a add --force src/kept.log"):
        subprocess.run(["git", *command.split()], check=True)
    assert found("a") == ["a/.gitignore", "a/inner/d.log", "a/src/kept.log"]
    assert found("a/src") == ["a/src/kept.log"]


def test_a_subfolder_inherits_its_repositorys_patterns_unless_they_ignore_it(here):
    write(here, {".git/info/exclude": "*.tmp", ".gitignore": "*.log\nbuild/\n\\", "build/a.log": "a"})
    write(here, dict.fromkeys(["src/a.py", "src/b.log", "src/c.tmp"], "a"))
    assert found("src") == ["src/a.py"]
    assert found("build", "src/b.log") == ["build/a.log", "src/b.log"]


@pytest.mark.parametrize("pattern", ["*.lock", "old/", "src/old", "./src/old/*", "/old"])
def test_a_pattern_excludes_from_here_or_from_the_named_folder(here, pattern):
    write(here, {"src/a.py": "a", "src/old/b.lock": "b"})
    assert found("src", exclude=pattern) == ["src/a.py"]


def test_missing_and_empty_folders_are_refused(tiny_bpe, here):
    with pytest.raises(ExplorerError, match="no files to count"):
        count_files(tiny_bpe, ".")
    with pytest.raises(ExplorerError, match="nothing can't be read"):
        count_files(tiny_bpe, "nothing")
