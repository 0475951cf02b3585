"""A config's `split_special_tokens` is the default wherever a text is encoded."""

import pytest

import explorer
from tests.support import tiny

TEXT = "the<|im_end|> fox"


@pytest.fixture
def folder(tmp_path):
    return tiny.write_folder(tmp_path / "model", tiny.byte_bpe(), split_special_tokens=True, chat_template=tiny.CHATML)


def test_the_config_sets_the_default_and_an_option_overrides_it(folder, tiny_bpe):
    tokenizer = explorer.load(folder)
    for option, split in [(None, True), (False, False)]:
        found = tokenizer.encode(TEXT, split_special_tokens=option)
        assert found.tokens == tiny_bpe.encode(TEXT, split_special_tokens=split).tokens
        assert ("<|im_end|>" in found.tokens) != split


def test_every_count_follows_it(folder, tmp_path, command):
    tokenizer = explorer.load(folder)
    wanted = tokenizer.count(TEXT, split_special_tokens=True)
    (tmp_path / "a.txt").write_text(TEXT)
    assert explorer.measure([tokenizer], [TEXT])[0].tokens == wanted
    assert explorer.count_files(tokenizer, tmp_path / "a.txt").count == wanted
    assert int(command("count", "-t", folder, TEXT).out) == wanted
    assert int(command("count", "-t", folder, "--no-split-special-tokens", TEXT).out) < wanted


def test_a_templates_control_tokens_stay_whole(folder):
    assert "<|im_end|>" in explorer.load(folder).chat([{"role": "user", "content": "the"}]).encoding.tokens


def test_saving_keeps_it(folder, tmp_path):
    explorer.save(explorer.load(folder), tmp_path / "saved")
    assert explorer.load(tmp_path / "saved").info.split_special_tokens
