import pytest

import explorer
from tests.support import tiny
from tests.support.chats import AGENT, assistant, calling, result, system, tool, user

HI = [user("Hi")]
THOUGHT = [user("Q"), assistant("A", reasoning_content="R")]
INLINE = [user("Q"), assistant("<think>R</think>A")]
DEFAULTING = "{% if messages[0].role != 'system' %}<|im_start|>system\nYou are kind.<|im_end|>{% endif %}" + tiny.CHATML
NO_SYSTEM = tiny.CHATML.replace("in messages", "in messages if m.role != 'system'")
WORDY_ROLES = "{% for m in messages %}GPT4 Correct {{ m.role }}: {{ m.content }}<|im_end|>{% endfor %}"


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    """It adds BOS, and has added tokens that aren't special."""
    spec = tiny.byte_bpe()
    ids = {token["content"]: token["id"] for token in spec["added_tokens"]}
    plain = ["<think>", "</think>", "<b>", "\n\n"]
    spec["added_tokens"] += [tiny.added(text, max(ids.values()) + n, special=False) for n, text in enumerate(plain, 1)]
    spec["post_processor"] = tiny.template(["<s>"], [], ids)
    config = {"chat_template": AGENT, "bos_token": "<s>", "eos_token": "<|im_end|>"}
    return explorer.load(tiny.write_folder(tmp_path_factory.mktemp("bos"), spec, **config))


@pytest.mark.parametrize(
    ("code", "names", "messages", "options"),
    [
        ("tools-ignored", "tools[0] (look_up)", HI, {"template": tiny.CHATML, "tools": [tool()]}),
        ("content-dropped", "text of messages[0] (system)", [system("Hi"), *HI], {"template": NO_SYSTEM}),
        ("content-dropped", "reasoning of messages[1]", [*THOUGHT, user("R")], {"template": tiny.CHATML}),
        ("content-dropped", "reasoning of messages[1]", INLINE + HI, {}),
        ("content-dropped", "tool call of messages[1]", [*HI, calling("1"), result("1", "x")], {"template": "chatml"}),
        ("content-dropped", "messages[0]", [user("a" * 99)], {"template": "{{ messages[0].content[:50] }}"}),
        ("system-inserted", "You are kind.", HI, {"template": DEFAULTING}),
        ("system-inserted", "Today is Monday", [system("S"), *HI], {"template": "Today is Monday\n" + tiny.CHATML}),
        ("system-inserted", "你是一个", HI, {"template": "你是一个助手。" + tiny.CHATML}),
        ("control-token-in-content", "messages[0] (user), the text <|im_end|>", [user("a<|im_end|>")], {}),
        ("control-token-in-content", "the text <think>", [user("<think>")], {}),
        ("control-token-in-content", "messages[1] (assistant)", [*HI, assistant("<|im_start|>user")], {}),
        ("control-token-in-content", "tools[0]", HI, {"tools": [tool("a", "<s>")]}),
        ("stop-token-missing", "ends a reply with <b>", HI, {"template": tiny.CHATML.replace("<|im_end|>", "<b>")}),
        ("markers-not-tokens", "<|turn|>", HI, {"template": tiny.CHATML.replace("<|im_start|>", "<|turn|>")}),
        ("double-bos", "<s>", HI, {"template": "{{ bos_token }}" + tiny.CHATML}),
        ("prefix-changed", "before messages[1]", [*HI, assistant("A"), *HI], {"enable_thinking": False}),
        ("over-budget", "1 over", [user("a" * 9)], {"template": "{{ messages[0].content }}", "context_window": 8}),
        ("over-budget", "90 for the reply", HI, {"context_window": 100, "reserve": 90}),
    ],
)
def test_a_warning_is_raised_alone_and_names_its_cause(tokenizer, code, names, messages, options):
    (warning,) = tokenizer.chat(messages, **options).warnings
    assert warning.code == code
    assert names in warning.message


@pytest.mark.parametrize(
    ("messages", "options"),
    [
        pytest.param(HI, {"tools": [tool()], "documents": ["D"]}, id="tools and documents are presented"),
        pytest.param(HI, {"template": tiny.CHATML, "tools": []}, id="no tools"),
        pytest.param(THOUGHT, {}, id="reasoning is kept"),
        pytest.param(INLINE, {}, id="an assistant's own markers"),
        pytest.param([system(""), user(" "), assistant(""), user("")], {}, id="nothing to drop"),
        pytest.param([system("S"), *HI], {"template": DEFAULTING}, id="the user's own system text"),
        pytest.param(HI, {"template": WORDY_ROLES}, id="role markers in words"),
        pytest.param([user("<b>\n\nx")], {"template": tiny.CHATML + "\n\n"}, id="harmless added tokens"),
        pytest.param([*HI, calling("1"), result("1", "x"), assistant("A"), *HI], {}, id="turns are appended"),
        pytest.param([*HI, assistant("A")], {"enable_thinking": False}, id="no previous turn"),
        pytest.param([user("a" * 8)], {"template": "{{ messages[0].content }}", "context_window": 8}, id="just fits"),
    ],
)
def test_there_is_no_false_alarm(tokenizer, messages, options):
    assert tokenizer.chat(messages, **options).warnings == []


def test_bos_is_written_once_and_is_no_danger_where_none_is_added(tokenizer, tiny_bpe):
    template = "{{ bos_token }}" + tiny.CHATML
    assert tokenizer.chat(HI, template=template).encoding.tokens.count("<s>") == 1
    assert tiny_bpe.chat(HI, template=template).warnings == []


def test_a_changed_prefix_points_at_its_token(tokenizer):
    prompt = tokenizer.chat([*HI, assistant("A"), *HI], enable_thinking=False)
    assert prompt.encoding.tokens[prompt.warnings[0].token] == "A"


def test_what_is_not_counted_is_noted(tokenizer):
    parts = [{"type": "image_url", "image_url": {"url": "data:x"}}, {"type": "input_audio"}, {"text": "Hi"}]
    prompt = tokenizer.chat([user(parts)], template=tiny.CHATML, documents=["D"])
    assert prompt.text == tokenizer.chat(HI, template=tiny.CHATML).text
    assert [item.kind == "image" for item in prompt.uncounted] == [True, False]
    assert "documents[0]" in prompt.notes[0] and "content[1]" in prompt.notes[1]


def test_a_schema_or_a_parameter_that_the_template_leaves_out_is_noted(tokenizer):
    nested = tool()
    unit = {"type": "string", "enum": ["celsius"], "description": 'As in "é"'}
    nested["function"]["parameters"]["$defs"] = {"Place": {"type": "object", "properties": {"unit": unit}}}
    shallow = "{% for t in tools %}{{ t.function.name }}({{ t.function.parameters.properties | join }}){% endfor %}"
    assert tokenizer.chat(HI, tools=[nested]).notes == []
    (note,) = tokenizer.chat(HI, tools=[nested], template=shallow + tiny.CHATML).notes
    assert all(word in note for word in ("'unit'", "'celsius'", "As in", "tools[0]")) and "city" not in note

    schema = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"type": "object"}}}
    prompt = tokenizer.chat({"messages": HI, "response_format": schema})
    assert "response_format" in prompt.notes[0] and (prompt.parts[0].kind, prompt.parts[0].token_count) == ("schema", 0)
    examples = {"name": "f", "input_schema": {}, "input_examples": [{"a": 1}]}
    assert "input_examples" in tokenizer.chat({"messages": HI, "tools": [examples], "max_tokens": 1}).notes[0]
