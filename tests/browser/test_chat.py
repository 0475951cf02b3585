import json

import pytest
from playwright.sync_api import expect

import explorer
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


def test_a_second_tokenizer_and_splitting(chat):
    chat.click("Size under a second tokenizer")
    other = explorer.load("mistral-v1").chat(request(chat))
    expect(chat.page.locator("#chat-compared tr").last).to_have_text(f"total{count(chat)}{len(other.ids)}")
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

    fill(chat, "Window", "8,192")
    expect(chat.page.locator("#chat-warnings")).to_contain_text("over-budget")
    chat.click("Fit")
    fitted = json.loads(chat.download("Download"))
    assert 7_800 < count(chat) == len(explorer.load("mistral-tekken").chat(fitted).ids) <= 8_192
    assert fitted == given | {"messages": given["messages"][:1] + given["messages"][1 - len(fitted["messages"]) :]}
    chat.click("Show what went")
    expect(chat.page.locator("#chat-fit")).to_contain_text("messages[17] (tool)")
    fill(chat, "Window", "4000")
    chat.click("Fit")
    chat.click("Undo")
    assert count(chat) == len(explorer.load("mistral-tekken").chat(given).ids)


def test_job_check_a_fine_tune(chat, agent_model, tmp_path):
    chat.load(agent_model)
    open_file(chat, tmp_path / "train.jsonl", chats.training_lines())
    fill(chat, "Window", "256")
    examples = chat.page.locator("#chat-examples")
    for expected in ("1 over 256", "add_special_tokens=False", "empty-mask: 1 line7", "inferred"):
        expect(examples).to_contain_text(expected)
    assert shown(chat, "learned") == "the fox.<|im_end|>"
    chat.click("Line 7", examples.locator(".warning"))
    assert "fox 6?" in shown(chat) and shown(chat, "learned") == ""
    chat.click("Previous")
    chat.page.get_by_text("Export", exact=True).locator("visible=true").click()
    labels = json.loads(chat.download("Download ids, labels and parts"))["labels"]
    assert explorer.load(agent_model).decode([label for label in labels if label != -100]) == "the fox.<|im_end|>"


def test_a_link_restores_the_conversation_and_an_edited_template(chat, visit):
    fill(chat, "Text of message 1", "Shared")
    chat.click("Template")
    chat.write("{{ messages[-1].content }}!", "#chat-template")
    chat.click("Messages")
    chat.click("Share")
    other = visit(chat.clipboard())
    expect(other.page.locator("#chat-tokens")).to_have_text("Shared!")
