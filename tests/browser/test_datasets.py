import gzip
import json

import pytest
from playwright.sync_api import expect

from tests.chat.test_datasets import jsonl, parquet, turns

SHORT, LONG = {"messages": turns("Hi", "Hello")}, {"messages": turns("Count. " * 30, "No.", "Hi", "Hello")}
RECORDS = [SHORT, LONG] * 15


@pytest.mark.parametrize("name", ["set.parquet", "set.jsonl.gz"])
def test_every_flagged_line_is_reached_and_the_set_is_fitted(user, tmp_path, name):
    (tmp_path / name).write_bytes(parquet(RECORDS) if "parquet" in name else gzip.compress(jsonl(*RECORDS).encode()))
    tab = user.tab("Chat")
    user.upload(tab.get_by_label("Open a request"), tmp_path / name)
    tab.get_by_label("Window").fill("30")
    expect(tab).to_contain_text("too-long: 15 lines")
    user.click("List too-long")
    user.click("Last")
    user.click("30", within=tab.locator("#chat-lines"))
    expect(tab.locator("#chat-tokens")).to_contain_text("Count.")
    user.click("Fit every line")
    assert list(map(json.loads, user.download("Download the fitted lines").splitlines())) == [SHORT] * 30
