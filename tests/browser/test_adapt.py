"""Explaining a text's ending, and adding tokens from a file."""

import io
import json
import zipfile

from playwright.sync_api import expect

import explorer
from tests.support import tiny


def test_why_names_the_tokens_that_a_trailing_space_rules_out(user, folders):
    user.load(folders["bpe"])
    user.write("the ")
    user.click("Why these tokens?")
    panel = user.page.locator("[data-panel=explore]")
    expect(panel).to_contain_text("The text ends in a space")
    user.write("the fox")
    expect(panel).not_to_contain_text("Longer tokens")


def test_a_json_list_keeps_its_flags_and_the_zip_unpacks_to_the_folder_named(user, folders, tmp_path):
    (listed := tmp_path / "tokens.json").write_text(json.dumps({"added_tokens": [tiny.added("<new>", 900)]}))
    user.load(folders["bpe"])
    card = user.tab("Vocabulary").locator("#adapt")
    user.click("Add tokens and save")
    user.upload(card.locator("input[type=file]"), listed)
    expect(card).to_contain_text("The vocabulary grew")
    zipfile.ZipFile(io.BytesIO(user.download("Save as zip"))).extractall(tmp_path)
    expect(card).to_contain_text('from_pretrained("bpe-extended")')
    assert explorer.load(tmp_path / "bpe-extended").info.additional_special_tokens == ("<new>",)
