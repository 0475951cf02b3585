import pytest
from playwright.sync_api import expect

import explorer

CLAUDE = "claude-sonnet-4-5"


@pytest.fixture
def claude(user):
    pytest.importorskip("ctok", reason="ctok needs Python 3.12")
    user.load(CLAUDE)
    return explorer.load(CLAUDE)


@pytest.mark.parametrize("lines", [1, 5_000], ids=["at once", "as a job"])
def test_explore_counts_claudes_pieces(user, claude, lines):
    text = "Hello, tokenizers 🙂\n" * lines
    user.write(text)
    expect(user.page.locator("#token-count")).to_have_text(f"{claude.count(text):,}")
    expect(user.page.locator("body")).to_contain_text("reconstruct")


def test_the_other_tabs_count_with_claude_or_say_why_not(user, claude):
    expect(user.tab("Compare")).to_contain_text(CLAUDE)
    expect(user.tab("Chat")).to_contain_text("estimate")
    expect(user.tab("Corpus").locator("table").first).to_contain_text(CLAUDE)
    expect(user.tab("Vocabulary")).to_contain_text("no token ids")
