import io
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import settings

import explorer
from explorer.cli import main
from explorer.core import limits
from tests.support import tiny
from tests.support.mock_hub import hub  # noqa: F401 (a fixture)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(tmp_path_factory):
    """Keep the tests out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EXPLORER_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """Each tiny tokenizer's folder, by name."""
    root = tmp_path_factory.mktemp("tokenizers")
    chat = {"chat_template": tiny.CHATML, "bos_token": "<s>", "eos_token": "<|im_end|>"}
    return {
        "bpe": tiny.write_folder(root / "bpe", tiny.byte_bpe(), **chat),
        "wordpiece": tiny.write_folder(root / "wordpiece", tiny.wordpiece(), pad_token="[PAD]", unk_token="[UNK]"),
        "unigram": tiny.write_folder(root / "unigram", tiny.unigram(), eos_token="</s>", unk_token="<unk>"),
        "fallback": tiny.write_folder(root / "fallback", tiny.fallback_bpe(), bos_token="<s>", unk_token="<unk>"),
    }


@pytest.fixture(scope="session")
def tiny_bpe(folders):
    return explorer.load(folders["bpe"])


@pytest.fixture(scope="session")
def tiny_wordpiece(folders):
    return explorer.load(folders["wordpiece"])


@pytest.fixture(scope="session")
def tiny_unigram(folders):
    return explorer.load(folders["unigram"])


@pytest.fixture(scope="session")
def tiny_fallback(folders):
    return explorer.load(folders["fallback"])


@pytest.fixture(scope="session", params=["bpe", "wordpiece", "unigram", "fallback"])
def any_tiny(request):
    return request.getfixturevalue(f"tiny_{request.param}")


@pytest.fixture
def command(capsys, monkeypatch):
    """Run the command line in this process."""

    def run(*words, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = main([str(word) for word in words])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture
def lower(monkeypatch):
    """`lower("TEXT", 100)` changes a limit for this test."""
    return lambda name, value: monkeypatch.setattr(limits, name, replace(getattr(limits, name), value=value))
