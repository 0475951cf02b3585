import json

import pytest
from playwright.sync_api import expect

OLD, NEW = "#compare-old", "#compare-new"
RECORDS = json.dumps([{"id": n, "name": f"fox {n}"} for n in range(5)], indent=2)


def selected(user, side):
    return "".join(user.page.locator(f"{side}-tokens .selected").all_text_contents())


def test_two_texts_show_each_hunk_and_the_shared_prefix(user, folders):
    user.load(folders["bpe"])
    user.tab("Compare")
    user.click("Two texts")
    user.write("the fox jumps over a dog", OLD)
    user.write("the fox runs over a dog the", NEW)
    expect(user.page.locator("#shared-prefix")).to_have_text("3")
    expect(user.page.locator("#hunks tbody td:last-child")).to_have_text(["-1", "+1"])
    user.click("Next hunk")
    assert (selected(user, OLD), selected(user, NEW)) == ("jump", "run")


def test_next_keeps_a_hunk_in_view_on_a_phone(visit):
    user = visit(viewport={"width": 390, "height": 800})
    user.tab("Compare")
    user.click("Two texts")
    lines = "".join(f"line {number}\n" for number in range(300))
    user.write(f"{lines}zebra\n{lines}", OLD)
    user.write(f"{lines}walrus\n{lines}", NEW)
    user.click("Next hunk")
    for side, word in ((OLD, "zebra"), (NEW, "walrus")):
        expect(user.page.locator(f"{side}-tokens .selected").first).to_be_in_viewport()
        expect(user.page.locator(f"{side} .cm-line", has_text=word)).to_be_in_viewport()


def test_a_preview_opens_at_its_top_on_a_phone(visit):
    user = visit(viewport={"width": 390, "height": 600})
    user.write(RECORDS)
    user.click("Savings")
    user.click("Minify JSON")
    expect(user.page.locator("#savings-preview")).to_be_in_viewport(ratio=1)


def test_two_requests_are_compared_by_their_prompts_unless_told_otherwise(user, folders):
    user.load(folders["bpe"])
    panel = user.tab("Compare")
    user.click("Two texts")
    for side, text in ((OLD, "the"), (NEW, "the fox")):
        user.write(json.dumps([{"role": "user", "content": text}]), side)
    expect(panel.locator(f"{NEW}-tokens")).to_contain_text("<|im_start|>")
    panel.get_by_label("Compare the JSON itself").check()
    expect(panel.locator(f"{NEW}-tokens")).to_contain_text('"role"')


def test_a_saving_is_previewed_applied_and_undone(user):
    user.write(RECORDS)
    before = user.count()
    user.click("Savings")
    for ending in ("Cancel", "Apply"):
        assert user.text() == RECORDS
        user.click("Write a JSON table as CSV")
        expect(user.page.locator(f"{NEW}-tokens")).to_contain_text("id,name")
        previewed = int(user.page.inner_text("#count-new"))
        user.click(ending)
        expect(user.page.locator("#text-input")).to_be_visible()
        user.settle()
    expect(user.page.locator("#token-count")).to_have_text(str(previewed))
    assert previewed < before and user.text().startswith("id,name\n0,fox 0")
    user.click("Undo")
    assert user.text() == RECORDS


def test_a_saving_in_a_request_changes_only_its_message(user):
    request = {"temperature": 0.5, "messages": [{"role": "user", "content": RECORDS}]}
    user.tab("Chat")
    user.click("JSON")
    user.write(json.dumps(request), "#chat-json")
    user.click("Savings")
    user.click("Minify JSON")
    previewed = user.page.inner_text("#count-new")
    user.click("Apply")
    expect(user.page.locator("#chat-count")).to_have_text(previewed)
    request["messages"][0]["content"] = json.dumps(json.loads(RECORDS), separators=(",", ":"))
    assert json.loads(user.text("#chat-json")) == request


@pytest.mark.parametrize("tab", ["Explore", "Chat"])
def test_a_link_opens_a_preview_whole(visit, tab):
    sender = visit()
    if tab == "Chat":
        sender.tab("Chat")
        sender.click("JSON")
        sender.write(json.dumps([{"role": "user", "content": RECORDS}]), "#chat-json")
    else:
        sender.write(RECORDS)
    sender.click("Savings")
    sender.click("Write a JSON table as CSV")
    counts = [sender.page.inner_text(f"#count-{side}") for side in ("old", "new")]
    sender.click("Share")
    receiver = visit(sender.clipboard())
    expect(receiver.page.locator("#count-old, #count-new")).to_have_text(counts)
    receiver.click("Apply")
    expect(receiver.page.locator("#chat-count" if tab == "Chat" else "#token-count")).to_have_text(counts[1])
