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
    user.click("too-long: 15 lines")
    user.click("Last")
    user.click("30", within=tab.locator("#chat-lines"))
    expect(tab.locator("#chat-tokens")).to_contain_text("Count.")
    user.click("Fit every line")
    assert list(map(json.loads, user.download("Download the fitted lines").splitlines())) == [SHORT] * 30


def test_a_row_shows_its_own_conversation(user, tmp_path):
    question, reply = turns("Hi", "Hello there")
    preference = {"prompt": [question], "chosen": [reply], "rejected": [reply | {"content": " "}]}
    (tmp_path / "set.jsonl").write_text(f"{jsonl(preference, LONG)}{{oops\n")
    tab = user.tab("Chat")
    user.upload(tab.get_by_label("Open a request"), tmp_path / "set.jsonl")
    rows = tab.locator("#chat-lines tbody tr")
    for number, name in enumerate(["Line 1, chosen", "Line 1, rejected", "Line 2"]):
        rows.nth(number).get_by_role("button").click()
        expect(tab.locator("#chat-line")).to_have_text(name)
        expect(tab.locator("#chat-count")).to_have_text(rows.nth(number).locator("td").nth(1).inner_text())
    user.click("blank-reply: 1 line")
    expect(tab.locator("#chat-warnings")).to_contain_text("The reply is blank")
    user.click("error: 1 line")
    expect(tab).to_contain_text("not valid JSON at line 3")
