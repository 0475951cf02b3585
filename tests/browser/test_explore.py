import csv
import io
import json
import shutil
import threading

import pytest
from playwright.sync_api import expect

import explorer
from explorer.ui.tabs.explore import typed_text
from tests.support import tiny

HIGHLIGHTED = """(look) => [...CSS.highlights.get(`token-${look}`)].map((ends) => {
    const range = new Range();
    range.setStart(ends.startContainer, ends.startOffset);
    range.setEnd(ends.endContainer, ends.endOffset);
    return range.toString();
}).join("")"""


@pytest.fixture(scope="module")
def tekken():
    return explorer.load("mistral-tekken")


def cells(user, look="token"):
    return user.page.locator(f"#tokens .{look}").all_text_contents()


def test_the_first_screen_is_a_result_and_fits(user, tekken):
    assert user.count() == len(tekken.encode(user.text()))
    assert "".join(cells(user)) == "<s>" + user.text()
    assert user.page.evaluate("document.documentElement.scrollHeight") <= 720


def test_the_page_asks_nothing_of_other_hosts(user, server):
    asked = user.page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert asked and [url for url in asked if not url.startswith((server.url, "data:"))] == []


def test_the_last_keystroke_wins_and_nothing_is_completed_or_indented(user, tekken):
    typed = '  f("a", [1, {2\nx  \n'
    user.write("🦊" * 600)
    user.page.keyboard.type(typed)
    user.settle()
    assert user.text() == "🦊" * 600 + typed
    assert user.count() == len(tekken.encode("🦊" * 600 + typed))
    assert user.page.inner_text("#character-count") == str(600 + len(typed))


def test_replacing_one_emoji_by_its_neighbour_reaches_the_server(user, tekken):
    # The two share their first UTF-16 unit, so the edit that is sent is half a pair.
    user.write("x " * 600 + "😀")
    user.write("x " * 600 + "😁")
    user.click("Options")
    user.page.get_by_text("Export", exact=True).click()
    user.click("Copy ids")
    assert json.loads(user.clipboard()) == tekken.encode("x " * 600 + "😁").ids.tolist()


def test_undo_redo_and_an_input_method_work(user, tekken):
    user.write("one")
    user.page.keyboard.press("ControlOrMeta+z")
    assert user.text().startswith("Models")
    user.page.keyboard.press("ControlOrMeta+Shift+Z")
    devtools = user.context.new_cdp_session(user.page)
    for composing in ("に", "にほ", "にほん"):
        end = len(composing)
        devtools.send("Input.imeSetComposition", {"text": composing, "selectionStart": end, "selectionEnd": end})
        user.settle()
    devtools.send("Input.insertText", {"text": "日本"})
    expect(user.page.locator("#tokens")).to_contain_text("one日本")
    assert user.text() == "one日本"
    assert user.count() == len(tekken.encode("one日本"))


def test_hover_marks_the_editor_and_describes_the_token(user, folders):
    user.load(folders["bpe"])
    user.write("🙂 the fox")
    user.page.locator("#tokens .token").nth(2).hover()
    details = user.page.locator(".token-details")
    for fact in ("#2", "Ġfox", "characters 5–9", "bytes 20 66 6F 78", "ordinary"):
        expect(details).to_contain_text(fact)
    assert user.page.evaluate(HIGHLIGHTED, "hover") == " fox"


def test_the_caret_and_the_arrow_keys_select_tokens_in_every_view(user, folders):
    user.load(folders["bpe"])
    user.write("🙂 the fox")
    user.page.keyboard.press("Home")
    user.page.keyboard.press("ArrowRight")
    expect(user.page.locator("#tokens .selected")).to_have_text(" the")
    user.page.focus("#tokens")
    user.page.keyboard.press("ArrowRight")
    user.settle()
    assert user.page.evaluate(HIGHLIGHTED, "selected") == " fox"
    user.click("Table")
    expect(user.page.locator("#tokens .selected > *")).to_have_text(
        [
            "2",
            str(explorer.load(folders["bpe"]).engine.token_id("Ġfox")),
            "Ġfox",
            "·fox",
            "5–9",
            "8–12",
            "0",
            "ordinary",
        ]
    )


def test_a_split_character_is_drawn_once_with_its_count(user, folders):
    user.load(folders["bpe"])
    user.write("a中👨‍👩‍👧e\u0301")
    assert cells(user) == ["a", "中", "👨‍👩‍👧", "e\u0301"]
    counts = user.page.eval_on_selector_all("#tokens .token", "(all) => all.map((cell) => cell.dataset.count ?? '1')")
    assert counts[:2] == ["1", "3"] and sum(map(int, counts)) == user.count()


def test_kinds_and_dropped_text_are_marked(user, folders):
    user.load(folders["wordpiece"])
    user.write("the [SEP] ☃ \0fox")
    assert cells(user, "inserted") == ["[CLS]", "[SEP]"]
    assert (cells(user, "special"), cells(user, "unknown"), cells(user, "dropped")) == (["[SEP]"], ["☃"], ["␀"])
    user.click("Options")
    user.page.get_by_label("Add special tokens").uncheck()
    user.page.get_by_label("Treat typed special tokens as plain text").check()
    user.settle()
    assert cells(user, "inserted") == cells(user, "special") == []


def test_the_switch_shows_whitespace(user):
    user.write("a b\tc\u00a0\n")
    user.click("Show whitespace")
    assert "".join(cells(user)) == "<s>a·b→\tc⟨NBSP⟩↵\n"


def test_a_file_keeps_its_line_ends_and_loses_its_bom(user, tekken, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    user.upload(user.page.get_by_label("Open a text file"), tmp_path / "a.txt")
    user.page.locator("#text-input .cm-content").focus()
    user.page.keyboard.press("ControlOrMeta+End")
    user.page.keyboard.type("x")
    user.settle()
    assert user.text() == "one\r\ntwo\r\nx"
    assert user.count() == len(tekken.encode("one\r\ntwo\r\nx"))


def test_exports_hold_every_token_and_no_formula(user, tekken):
    user.write("=1+2 é")
    user.page.get_by_text("Export", exact=True).click()
    assert json.loads(user.download("Download JSON"))["offsets"] == tekken.encode("=1+2 é").offsets.tolist()
    user.page.get_by_text("Export", exact=True).click()
    rows = list(csv.DictReader(io.StringIO(user.download("Download CSV").decode("utf-8-sig"))))
    assert [row["text"] for row in rows] == ["", "'=", "1", "'+", "2", " é"]


def test_exports_show_progress_queue_up_and_hold_every_window(user, folders, monkeypatch):
    go, real = threading.Event(), typed_text.encoding_json
    monkeypatch.setattr(typed_text, "encoding_json", lambda *given, **options: go.wait(60) and real(*given, **options))
    user.load(folders["wordpiece"])
    user.write("a b c d e")
    user.click("Options")
    user.click("Pairs, truncation and padding")
    user.page.get_by_role("textbox", name="max_length").fill("4")
    saved = []
    user.page.on("download", lambda download: saved.append(download))
    for name in ("Download JSON", "Download JSON", "Download CSV"):
        user.page.get_by_text("Export", exact=True).click()
        user.page.get_by_role("button", name=name).click()
    expect(user.page.get_by_role("progressbar", name="Making tokens.json and tokens.json")).to_be_visible()
    go.set()
    while len(saved) < 3:
        user.page.wait_for_timeout(50)
    table = next(each for each in saved if each.suggested_filename == "tokens.csv").path().read_text("utf-8-sig")
    rows = [(row["window"], row["text"]) for row in csv.DictReader(io.StringIO(table)) if row["text"]]
    assert rows == [("0", "a"), ("0", "b"), ("1", "c"), ("1", "d"), ("2", "e")]


def test_a_link_keeps_a_token_picked_in_the_second_text(user, visit):
    user.write("first")
    user.click("Options")
    user.click("Pairs, truncation and padding")
    user.write("the second text", ".editor:has([aria-label='Second text'])")
    user.page.locator("#tokens .token", has_text="second").click()
    user.settle()
    user.click("Share")
    expect(visit(user.clipboard()).page.locator("#tokens .selected")).to_have_text(" second")


def test_go_to_a_token_a_character_and_the_end_of_the_models_length(user, folders, tmp_path):
    folder = shutil.copytree(folders["bpe"], tmp_path / "short")
    (folder / "tokenizer_config.json").write_text('{"model_max_length": 5001}')
    user.load(folder)
    user.write("".join(f"{number:04}\n" for number in range(3000)))
    details = user.page.locator(".token-details")
    for label, typed, fact in [("Token index", "10,000", "#10000"), ("Character offset", "12500", "12500–12501")]:
        user.page.get_by_text("Go to").click()
        user.page.get_by_label(label).fill(typed)
        user.page.keyboard.press("Enter")
        expect(details).to_contain_text(fact)
    expect(user.page.locator("#text-input").get_by_text("2500", exact=True)).to_be_in_viewport()
    expect(user.page.locator("#over-length")).to_contain_text("9,999 tokens over the model's length of 5,001")
    user.click("Show where")
    expect(user.page.locator("#tokens .selected")).to_be_in_viewport()
    expect(user.page.locator("#text-input").get_by_text("1000", exact=True)).to_be_in_viewport()


def test_a_repetitive_text_stays_in_place_when_it_is_drawn_again(user):
    user.write("Some words here too\n" * 400)
    user.page.get_by_text("Go to").click()
    user.page.get_by_label("Token index").fill("1000")
    user.page.keyboard.press("Enter")
    for _ in range(4):
        user.click("Options")
    expect(user.page.locator("#tokens .selected")).to_be_in_viewport()
    assert user.page.eval_on_selector(
        "#tokens", "(view) => view.querySelectorAll('.cells').length === view.widget.scroller.blocks.length"
    )


def test_an_example_can_be_undone(user):
    text = "🦊 mine " * 300
    user.write(text)
    user.click("Emoji")
    assert user.text().startswith("🙂")
    user.click("Undo")
    assert user.text() == text


def test_the_table_shows_long_offsets_and_every_column_whole(user):
    user.write("word " * 250_000)
    user.click("Options")
    user.click("Pairs, truncation and padding")
    user.click("Table")
    user.page.focus("#tokens")
    user.page.keyboard.press("End")
    expect(user.page.locator("#tokens .selected")).to_contain_text("1249999–1250000")
    clipped = "(all) => all.filter((each) => each.scrollWidth > each.clientWidth).length"
    assert user.page.eval_on_selector_all("#tokens, #tokens .head > *, #tokens .selected > *", clipped) == 0


def test_half_a_surrogate_pair_is_explained_and_can_be_deleted(user):
    user.write("a")
    user.page.locator("#text-input .cm-content").evaluate(
        "(node) => node.cmTile.root.view.dispatch({ changes: { from: 1, insert: '\\ud83d' } })"
    )
    expect(user.page.get_by_role("alert")).to_contain_text("U+D83D")
    user.write("ab")
    assert user.count() == 2


def test_truncation_windows_and_padding_show(user, folders):
    user.load(folders["wordpiece"])
    user.write("a b c d e")
    user.click("Options")
    user.click("Pairs, truncation and padding")
    user.page.get_by_role("textbox", name="max_length").fill("6")
    user.page.get_by_label("stride").fill("1")
    user.page.get_by_role("combobox", name="Pad").select_option("max_length")
    user.settle()
    assert ("".join(cells(user, "cut")), cells(user, "overlap")) == (" e", ["d"])
    user.click("Next")
    assert ("".join(cells(user, "cut")), cells(user, "padding")) == ("a b c ", ["[PAD]", "[PAD]"])
    user.click("Table")
    expect(user.page.locator("#tokens .head")).to_contain_text("WordTypeAttention")
    user.page.get_by_label("stride").fill("9")
    expect(user.page.get_by_role("alert")).to_contain_text("stride 9 must be less")


@pytest.mark.parametrize("mode", ["Text", "Table"])
def test_a_million_tokens_scroll_with_few_elements(user, folders, mode):
    user.load(folders["bpe"])
    user.click(mode)
    user.write("".join(f"{number:09}\n" for number in range(100_000)))
    view = user.page.locator("#tokens")
    assert user.count() == 1_000_000
    on_screen = """(view) => {
        const box = view.getBoundingClientRect();
        const cell = document.elementFromPoint(box.left + 14, box.top + 40).closest(".cells");
        return cell?.block.first ?? -1;
    }"""
    for share, low, high in [(0, 0, 1), (0.5, 450_000, 550_000), (1, 998_000, 1_000_000)]:
        view.evaluate("(view, share) => view.scrollTop = share * view.scrollHeight", share)
        user.page.wait_for_function(
            f"(view) => ({on_screen})(view) >= {low} && ({on_screen})(view) < {high}", arg=view.element_handle()
        )
        assert user.page.locator("#tokens .cells > *").count() < 3000
    view.hover()
    before = view.evaluate(on_screen)
    for _ in range(40):
        user.page.mouse.wheel(0, -400)
    user.page.wait_for_function(
        f"(view) => ({on_screen})(view) >= 0 && ({on_screen})(view) < {before - 256}", arg=view.element_handle()
    )


def test_the_box_shows_a_config_that_splits_special_tokens(user, folders, tmp_path):
    box = user.page.get_by_label("Treat typed special tokens as plain text")
    user.click("Options")
    user.load(tiny.write_folder(tmp_path / "splitting", tiny.byte_bpe(), split_special_tokens=True))
    expect(box).to_be_checked()
    expect(box).to_be_disabled()
    user.load(folders["bpe"])
    expect(box).not_to_be_checked()
    expect(box).to_be_enabled()
