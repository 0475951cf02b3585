import json
import threading

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import explorer
from explorer.analysis.compare import Comparison
from explorer.ui.tabs.tokenizing import LONG_TEXT
from tests.support import tiny
from tests.support.llama_cpp import write_bpe

A, B, EDITOR = "#compare-a-tokens", "#compare-b-tokens", "#compare-text"
# The text of the first token that is wholly in view.
TOP = """view => [...view.querySelectorAll(".token")].filter((cell) => cell.offsetTop >= view.scrollTop)
    .slice(0, 12).map((cell) => cell.textContent).join("")"""
# The editor's selected text, if it is on screen.
SELECTION_IN_VIEW = """content => {
    const { view } = content.cmTile.root, { from, to } = view.state.selection.main;
    const { left, top, bottom } = view.coordsAtPos(from);
    return content.contains(document.elementFromPoint(left + 1, (top + bottom) / 2)) && view.state.sliceDoc(from, to);
}"""


@pytest.fixture
def comparing(user, folders):
    user.tab("Compare")
    user.load(folders["bpe"])
    user.load(folders["wordpiece"], "#compare-b")
    return user


def texts(user, selector):
    return user.page.locator(selector).all_text_contents()


def test_the_tab_opens_on_a_result(user):
    user.tab("Compare")
    a, b = (int(user.page.inner_text(f"#count-{side}")) for side in "ab")
    assert (a, user.page.inner_text("#compare-ratio")) == (user.count(), f"{b / a:.2f}×")
    expect(user.page.locator(f"{B} .differs").first).to_be_in_viewport()


def test_differences_stand_out_with_counts_and_hover_is_linked(comparing):
    comparing.write("the cafe fox", EDITOR)
    assert texts(comparing, f"{A} .faint") == ["the", " fox"]
    assert texts(comparing, f"{A} [data-badge='4']") == ["c"]
    assert texts(comparing, f"{B} [data-badge='1']") == ["[CLS]", "cafe", "[SEP]"]
    comparing.page.locator(f"{B} .token", has_text="cafe").hover()
    assert texts(comparing, f"{A} .hover") == list("cafe")


def test_stepping_and_the_costliest_select_both_sides(comparing):
    comparing.write("the cafe fox", EDITOR)
    comparing.click("Previous difference")
    assert (texts(comparing, f"{A} .selected"), texts(comparing, f"{B} .selected")) == (list("cafe"), ["cafe"])
    assert comparing.page.inner_text("#difference-number") == "3 of 4"
    comparing.click("Next difference")
    comparing.click("Next difference")
    assert (texts(comparing, f"{A} .selected"), texts(comparing, f"{B} .selected")) == ([], ["[CLS]"])
    comparing.page.locator("#costliest tbody button").first.click()
    expect(comparing.page.locator("#stretch")).to_contain_text("A takes 4")
    comparing.page.locator(f"{A} .token", has_text="a").click()
    comparing.settle()
    comparing.page.mouse.move(0, 0)
    expect(comparing.page.locator("[data-panel=compare] .token-details")).to_contain_text("id 97")


def test_a_megabyte_scrolls_together_and_stays_live(comparing):
    comparing.write("".join(f"{n} the cafe\n" for n in range(100_000, 162_500)), EDITOR)
    comparing.page.keyboard.type("the")
    expect(comparing.page.locator("#count-a")).to_have_text(f"{62_500 * 13 + 1:,}")
    comparing.settle()
    comparing.page.hover(A)
    comparing.page.locator(A).evaluate("view => view.scrollTop = view.scrollHeight / 2")
    comparing.page.wait_for_function(
        f"""() => {{
            const [a, b] = ["{A}", "{B}"].map((id) => ({TOP})(document.querySelector(id)).match(/\\d{{6}}/)?.[0]);
            return a > 120000 && a < 140000 && Math.abs(a - b) <= 1;
        }}"""
    )


def test_every_tokenizer_of_the_session_is_counted_in_order(comparing, tmp_path):
    hostile = "<img src=x onerror=window.ran=1>"
    comparing.load(tiny.write_folder(tmp_path / hostile, tiny.unigram()), "#compare-b")
    comparing.write("the cafe 🦊", EDITOR)
    ticks = comparing.page.locator("#all-counts .ytick")
    expect(ticks).to_have_count(5)
    expect(comparing.page.locator("#all-counts .bartext").nth(3)).to_have_text("5, loses 1 character")
    counts = list(map(int, texts(comparing, "#all-counts .bartext")[:3]))
    assert counts == sorted(counts) and counts[0] > 5
    assert any(text.endswith(hostile[-20:]) for text in ticks.all_text_contents())
    assert comparing.page.evaluate("window.ran") is None


def test_the_chart_outlasts_its_session(user, visit, folders):
    user.tab("Compare")
    user.load(folders["bpe"], "#compare-b")
    user.load("mistral-tekken", "#compare-b")
    user.click("Share")
    guest = visit(user.clipboard())
    ticks = guest.page.locator("#all-counts .ytick")
    expect(ticks).to_have_text(["mistral-tekken", "mistral-v1"])
    guest.click("Open it")
    expect(ticks).to_have_text(["mistral-tekken", "mistral-v1", "bpe"])


def test_a_difference_inside_a_cluster_is_never_grey(user):
    text = "नमस्ते दुनिया, मैं हिंदी सीख रहा हूँ।"
    result = explorer.compare(explorer.load("mistral-tekken"), explorer.load("mistral-v1"), text)
    user.tab("Compare")
    user.write(text, EDITOR)
    for view, count in ((A, "a_count"), (B, "b_count")):
        badges = user.page.locator(f"{view} .differs[data-badge]").evaluate_all("all => all.map(c => c.dataset.badge)")
        assert sum(map(int, badges)) == sum(getattr(each, count) for each in result.stretches(result.differences))


@pytest.mark.parametrize("viewport", [{"width": 1280, "height": 720}, {"width": 375, "height": 667}])
def test_stepping_keeps_the_difference_in_view_everywhere(visit, folders, viewport):
    user = visit(viewport=viewport)
    user.tab("Compare")
    user.load(folders["bpe"])
    user.load(folders["fallback"], "#compare-b")
    user.write("the" + "".join(" fox" * 900 + word for word in ("né", "🙂")) + " fox" * 900, EDITOR)
    user.page.locator(EDITOR).evaluate("editor => editor.scrollIntoView()")
    for button, word in (("Previous", "🙂"), ("Previous", "né"), ("Next", "🙂")):
        user.click(f"{button} difference")
        for view in (A, B):
            expect(user.page.locator(f"{view} .selected").last).to_be_in_viewport()
            assert "".join(texts(user, f"{view} .selected")) == word
        assert user.page.locator(f"{EDITOR} .cm-content").evaluate(SELECTION_IN_VIEW) == word


def test_a_verdict_goes_when_b_fails_to_load_and_follows_a_changed_file(user, tmp_path):
    source, copy = (tiny.write_folder(tmp_path / name, tiny.byte_bpe()) for name in ("source", "copy"))
    panel = user.tab("Compare")
    user.load(source)
    user.load(copy, "#compare-b")
    user.click("Check a conversion")
    expect(panel).to_contain_text("No difference in ids")
    user.load(tmp_path / "nowhere", "#compare-b")
    expect(panel).not_to_contain_text("No difference in ids")
    tiny.write_folder(copy, tiny.byte_bpe(normalizer={"type": "Lowercase"}))
    user.load(copy, "#compare-b")
    expect(panel).to_contain_text("Only B lowercases")


def test_pasted_ids_are_checked_against_both_sides(comparing, tiny_wordpiece):
    comparing.write("the fox", EDITOR)
    comparing.click("Check ids")
    box, card = comparing.page.get_by_label("Ids from another runtime"), comparing.page.locator("#pasted-ids")
    box.fill("1, two")
    expect(card.get_by_role("alert")).to_contain_text("'two' is not a token id")
    box.fill(str(tiny_wordpiece.encode("the fox").ids.tolist()))
    expect(card).to_contain_text("The ids differ from bpe's at token 0")
    expect(card).to_contain_text("The ids are the same as wordpiece's")
    box.fill("[INFO] input_ids: [1, 2]\n[INFO] output_ids: [3, 4]")
    card.get_by_label("There are 2 lists of ids").select_option(index=2)
    expect(card.locator("tr", has_text="Theirs").first).to_contain_text("3 4")


def test_a_link_restores_both_sides_after_a_swap(user, visit):
    user.tab("Compare")
    user.write("naïve", EDITOR)
    user.click("Swap")
    user.click("Share")
    guest = visit(user.clipboard())
    expect(guest.page.locator("#compare-b")).to_have_value("mistral-tekken")
    expect(guest.page.locator("#tokenizer-input")).to_have_value("mistral-v1")
    expect(guest.page.locator(A)).to_contain_text("naïve")


def test_a_gguf_is_checked_against_its_source_for_a_bug_report(user, tmp_path):
    source = tiny.write_folder(tmp_path / "source", tiny.byte_bpe(["Ġfox"], specials=()))
    gguf = write_bpe(tmp_path / "model.gguf", ["Ġ f", "Ġf o"], ["Ġf", "Ġfo", "Ġfox"])
    panel = user.tab("Compare")
    user.load(source)
    user.upload(panel.get_by_label("Open file"), gguf)
    user.click("Check a conversion")
    finding = panel.locator(".finding", has_text="B lacks a merge")
    user.click("Copy a bug report", finding)
    assert 'Input: " fox"\n    A, source (tokenizer.json): [258] ["Ġfox"]' in user.clipboard()

    user.write("a fox", EDITOR)
    expect(panel.locator(".verdict")).to_have_count(0)
    user.click("Check again with this text")
    expect(finding).to_contain_text("in your text")
    assert json.loads(user.download("Download JSON"))["merges"]["only_a"] == 1
    violations = Axe().run(user.page, options={"preload": False}).response["violations"]
    assert [each["id"] for each in violations if each["impact"] in ("serious", "critical")] == []


def test_in_a_long_text_the_costliest_differences_wait_for_a_pause(comparing, monkeypatch):
    paused, rank = threading.Event(), Comparison.costliest
    monkeypatch.setattr(Comparison, "costliest", lambda self: paused.wait(60) and rank(self))
    card, times = comparing.page.locator("#costliest"), LONG_TEXT // 5
    first_row = card.locator("tbody tr").first
    paused.set()
    comparing.write("the cafe " * times, EDITOR)
    expect(first_row.locator("td").nth(4)).to_have_text(f"{times:,}")

    paused.clear()
    count = int(comparing.page.inner_text("#count-b").replace(",", ""))
    comparing.page.keyboard.insert_text("the cafe")
    expect(comparing.page.locator("#count-b")).to_have_text(f"{count + 2:,}")
    expect(card.locator("[inert]")).to_have_css("opacity", "0.3")
    expect(card.locator("[inert]")).to_contain_text(f"{times:,}")

    paused.set()
    expect(first_row.locator("td").nth(4)).to_have_text(f"{times + 1:,}")
    first_row.click()
    expect(comparing.page.locator(f"{B} .selected")).to_have_text("cafe")
