import json
import threading
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import explorer
from explorer.manager import Manager
from explorer.ui.tabs.chat import datasets
from tests.support import chats, tiny


@pytest.fixture
def chat(user):
    user.tab("Chat")
    return user


@pytest.fixture(scope="module")
def agent_model(tmp_path_factory):
    spec = tiny.byte_bpe()
    spec["post_processor"] = tiny.template(["<s>"], [], {each["content"]: each["id"] for each in spec["added_tokens"]})
    config = {"chat_template": "{{ bos_token }}" + chats.AGENT, "bos_token": "<s>"}
    return tiny.write_folder(tmp_path_factory.mktemp("agent"), spec, **config)


def count(user):
    return int(user.page.inner_text("#chat-count").replace(",", ""))


def shown(user, look="token"):
    return "".join(user.page.locator(f"#chat-tokens .{look}").all_text_contents())


def request(user):
    user.click("JSON")
    value = json.loads(user.text("#chat-json"))
    user.click("Messages")
    return value


def fill(user, label, text):
    user.page.get_by_label(label, exact=True).fill(text)
    user.settle()


def open_file(user, path, text, label="Open a request"):
    path.write_text(text, encoding="utf-8")
    user.upload(user.page.locator("[data-panel=chat]").get_by_label(label), path)


def test_the_built_in_chats_at_first_sight(chat):
    prompt = explorer.load("mistral-tekken").chat(request(chat))
    assert (count(chat), shown(chat)) == (len(prompt.ids), prompt.text)
    assert shown(chat, "shade-1") == "Do I need an umbrella in Zürich today?"
    expect(chat.page.locator("#chat-legend + .chart .point").first).to_be_visible()


def test_the_editor_and_the_json_keep_in_step(chat):
    chat.page.get_by_label("Text of message 1").press_sequentially("Hi! ")
    chat.click("Add a message")
    fill(chat, "Text of message 2", "<img src=x onerror=alert(1)> ${1} {{2}}")
    assert "<img src=x onerror=alert(1)> ${1} {{2}}</s>" in shown(chat)
    chat.page.get_by_label("Role of message 2").select_option("user")
    chat.click("Move message 2 up")
    chat.click("Remove message 0")
    first, second = request(chat)["messages"]
    assert first == chats.user("<img src=x onerror=alert(1)> ${1} {{2}}")
    assert "Hi! " in second["content"]

    chat.click("JSON")
    chat.write('[{"role": "user",\n "content": "a" "b"}]', "#chat-json")
    expect(chat.page.locator("#chat-blocked")).to_contain_text("line 2, column 17")
    chat.write('{"conversations": [{"from": "human", "value": "Hello"}]}', "#chat-json")
    chat.click("Messages")
    expect(chat.page.get_by_label("Text of message 0")).to_have_value("Hello")
    assert shown(chat) == "<s>[INST]Hello[/INST]"


def test_tools_documents_and_variables_are_edited_beside_the_messages(chat, agent_model):
    chat.load(agent_model)
    chat.click("Documents (0)")
    fill(chat, "Documents", '[{"title": "Map"')
    expect(chat.page.locator("#chat-messages")).to_contain_text("line 1, column 17")
    fill(chat, "Documents", '[{"title": "Map", "text": "North"}]')
    chat.click("Tools (1)")
    fill(chat, "Tools", '{"tools": [{"name": "ping", "inputSchema": {}}]}')
    chat.click("Options")
    fill(chat, "enable_thinking", "false")
    fill(chat, "Price of a million tokens", "1000000")
    assert shown(chat, "shade-5") == "Map: North"
    assert '"name": "ping"' in shown(chat, "shade-4")
    assert shown(chat).endswith("<think></think>")
    assert float(chat.page.inner_text("#chat-cost")) == count(chat)
    assert request(chat)["chat_template_kwargs"] == {"enable_thinking": False}


def test_a_template_is_offered_edited_replaced_and_reset(chat, folders, tmp_path):
    chat.load(folders["fallback"])
    expect(chat.page.locator("#chat-blocked")).to_contain_text("has no chat template")
    chat.click("Use ChatML")
    assert "<|im_start|>user" in shown(chat)
    chat.write("a\n{% if %}", "#chat-template")
    expect(chat.page.locator("#chat-blocked")).to_contain_text("line 2")
    open_file(chat, tmp_path / "t.jinja", "{{ raise_exception('No, thanks') }}", "Open a template")
    expect(chat.page.locator("#chat-blocked")).to_contain_text("No, thanks")
    chat.load(folders["bpe"])
    chat.click("Reset")
    assert chat.text("#chat-template") == tiny.CHATML
    expect(chat.page.locator("#chat-warnings")).to_contain_text("tools-ignored")


def test_any_number_of_models_are_compared(chat, agent_model):
    chat.click("Compare models")
    fill(chat, "Window", "100")
    for source in ("mistral-v1", agent_model):
        chat.load(source, "#chat-other")
    rows = chat.page.locator("#chat-compared tbody tr")
    small, large = (len(explorer.load(source).chat(request(chat))) for source in ("mistral-v1", agent_model))
    expect(rows.nth(1)).to_have_text(f"mistral-v1{small}yes, {100 - small} left100✕")
    expect(rows.nth(2)).to_contain_text(f"{large}no, {large - 100} over")
    expect(chat.page.locator("#chat-compared")).to_contain_text("mistral-v1: The model never sees tools[0]")
    chat.click("Remove mistral-v1")
    expect(rows).to_have_count(2)


def test_a_long_text_is_split(chat):
    chat.click("Split a long text into chunks")
    fill(chat, "Tokens in a chunk", "8")
    chat.write("One two three. Four five six.\n\nSeven.", "#split-text")
    lines = chat.download("Download JSONL").splitlines()
    assert [json.loads(line)["text"] for line in lines] == ["One two three.", " Four five six.\n\nSeven."]


def test_job_find_what_an_agent_request_spends_and_make_it_fit(chat, tmp_path):
    given = chats.agent_request()
    open_file(chat, tmp_path / "agent.json", json.dumps(given))
    largest = chat.page.locator("#chat-parts tbody button").first
    expect(largest).to_have_text("messages[17] (tool)")
    largest.click()
    expect(chat.page.locator("#chat-tokens .selected.shade-2").first).to_be_in_viewport()
    expect(chat.page.get_by_label("Text of message 17")).to_be_in_viewport()

    fill(chat, "Window", "8,192")
    chat.click("Later")
    chat.click("Show", within=chat.page.locator(".notice", has_text="over-budget"))
    expect(chat.page.get_by_label("Text of message 17")).to_be_in_viewport()
    chat.click("Fit")
    fitted = json.loads(chat.download("Download"))
    assert 7_800 < count(chat) == len(explorer.load("mistral-tekken").chat(fitted).ids) <= 8_192
    assert fitted == given | {"messages": given["messages"][:1] + given["messages"][1 - len(fitted["messages"]) :]}
    chat.click("Show what went")
    expect(chat.page.locator("#chat-fit")).to_contain_text("messages[17] (tool)")
    fill(chat, "Window", "4000")
    expect(chat.page.locator("#chat-fit")).to_have_count(0)
    chat.click("Fit")
    chat.click("Undo")
    chat.click("Undo")
    assert count(chat) == len(explorer.load("mistral-tekken").chat(given).ids)


def test_job_budget_screenshots_and_make_them_fit(chat, tmp_path):
    folder = chats.vision_folder(tmp_path / "vision")
    chat.load(folder)
    open_file(chat, tmp_path / "agent.json", json.dumps(chats.screenshot_request(model="qwen")))
    expect(chat.page.locator("#chat-legend")).to_contain_text(f"images {5 * 2691:,}")
    before = count(chat)
    chat.click("images[4] (1920×1080)")
    expect(chat.page.locator("#chat-tokens .folded.selected")).to_contain_text("image 1920×1080")
    assert "<|image_pad|>" not in shown(chat)
    expect(chat.page.locator("#chat-images")).to_contain_text("5 images of 1920×1080 at 1536×864: 4,930 tokens fewer")
    chat.click("Shrink")
    assert count(chat) == before - 4930
    chat.click("Undo")
    assert count(chat) == before

    fill(chat, "Window", "6000")
    fill(chat, "Reply", "100")
    chat.click("Fit")
    fitted = json.loads(chat.download("Download"))
    afresh = explorer.load(folder).chat(fitted, context_window=6000)
    assert (fitted["max_tokens"], len(afresh), afresh.fits) == (100, count(chat), True)
    fill(chat, "Reply", "50")
    chat.page.get_by_text("Export", exact=True).locator("visible=true").click()
    assert json.loads(chat.download("Download the request"))["max_tokens"] == 50


def test_a_lower_bound_is_never_said_to_fit(chat, tmp_path):
    open_file(chat, tmp_path / "linked.json", json.dumps([chats.user([chats.text("Hi"), chats.linked_image()])]))
    fill(chat, "Window", "100")
    expect(chat.page.locator("#chat-size")).to_have_text("at least 4 tokens")
    expect(chat.page.locator("#chat-uncounted")).to_contain_text("messages[0].content[1]")
    expect(chat.page.locator("#chat-left")).to_have_count(0)
    fill(chat, "Tokens to assume for each", "x")
    expect(chat.page.locator("#chat-blocked")).to_contain_text("Type a whole number")
    fill(chat, "Tokens to assume for each", "90")
    assert (count(chat), chat.page.inner_text("#chat-left")) == (94, "6")


def test_one_click_counts_for_the_model_that_the_request_names(chat, tiny_bpe, tmp_path, monkeypatch):
    hosted, given = chats.as_hosted(tiny_bpe), chats.screenshot_request()
    opener = Manager.open
    monkeypatch.setattr(Manager, "open", lambda self, *_, **__: replace(opener(self, "mistral-v1"), tokenizer=hosted))
    open_file(chat, tmp_path / "agent.json", json.dumps(given))
    chat.click("Count for gpt-4o")
    prompt = hosted.chat(given)
    expect(chat.page.locator("#chat-size")).to_have_text(f"{len(prompt):,} tokens, estimated")
    assert float(chat.page.inner_text("#chat-cost").removeprefix("$")) == pytest.approx(prompt.cost(), rel=0.01)
    expect(chat.page.locator("#chat-reply-cost")).to_have_text("up to $0.005")
    for gone in ("Count for gpt-4o", "Loss mask"):
        expect(chat.page.get_by_role("button", name=gone)).to_have_count(0)


def test_a_slow_tokenizer_counts_in_the_background(chat, tiny_bpe, folders, monkeypatch):
    chat.load(folders["bpe"])
    release, render = threading.Event(), explorer.chat.render
    monkeypatch.setattr(type(tiny_bpe.engine), "is_slow", True)
    monkeypatch.setattr(explorer.chat, "render", lambda *args, **options: release.wait(60) and render(*args, **options))
    chat.page.get_by_label("Text of message 1").fill("the fox " * 3000)
    expect(chat.page.locator("#chat-blocked progress")).to_be_visible()
    release.set()
    chat.settle()
    assert count(chat) == len(render(tiny_bpe, request(chat)))


def test_the_budget_bar_is_drawn_while_a_set_is_still_being_checked(chat, monkeypatch, tmp_path):
    release, check = threading.Event(), datasets.check_dataset
    monkeypatch.setattr(datasets, "check_dataset", lambda *args, **more: release.wait(60) and check(*args, **more))
    bar = chat.page.locator(".budget .js-plotly-plot")
    expect(bar).to_be_visible()
    (tmp_path / "set.jsonl").write_text(f"{json.dumps([chats.user('the fox ' * 300)])}\n" * 2)
    chat.page.get_by_label("Open a request").set_input_files(tmp_path / "set.jsonl")
    expect(chat.page.get_by_role("progressbar", name="Checking the conversations")).to_be_visible()
    is_drawn = "plot => plot.data.flatMap((trace) => trace.x).reduce((sum, each) => sum + each) > 200"
    chat.page.wait_for_function(is_drawn, arg=bar.element_handle(), timeout=10_000)
    release.set()
    chat.settle()


def test_savings_are_offered_for_the_request(chat):
    fill(chat, "Text of message 1", json.dumps([{"city": "Zürich", "rain": n} for n in range(9)], indent=4))
    chat.click("Savings")
    expect(chat.page.locator("#chat-savings")).to_contain_text("CSV")


def test_a_link_restores_the_conversation_and_an_edited_template(chat, visit):
    fill(chat, "Text of message 1", "Shared")
    chat.click("Template")
    chat.write("{{ messages[-1].content }}!", "#chat-template")
    chat.click("Messages")
    chat.click("Share")
    other = visit(chat.clipboard())
    expect(other.page.locator("#chat-tokens")).to_have_text("Shared!")
