import io
import pickle
import subprocess
import sys
from dataclasses import dataclass, replace
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import explorer
from explorer import ExplorerError
from explorer.chat.rendering import in_this_process
from explorer.chat.rendering.formats import choose_format
from explorer.chat.requests import read_examples
from explorer.core import limits
from tests.support import tiny
from tests.support.chats import AGENT, as_hosted, assistant, calling, result, system, tool, user
from tests.support.reference import in_reference

HI = [user("Hi")]
TURNS = [user("Q1"), assistant("A1"), user("Q2"), assistant("A2")]
TRIMMING = "{% for m in messages %}<|im_start|>{{ m.role }}\n\n{{ m.content | trim }}\n<|im_end|>{% endfor %}"
LEARNING = (
    "{% for m in messages %}<|im_start|>{% if m.role == 'assistant' %}{% generation %}={{ m.content }}"
    "{% endgeneration %}{% else %}{{ m.content }}{% endif %}<|im_end|>{% endfor %}"
)


def texts(prompt):
    """Each part's decoded tokens."""
    decode = prompt.tokenizer.decode
    return {(p.kind, p.index): decode(prompt.ids[prompt.part_numbers == n]) for n, p in enumerate(prompt.parts)}


def learned(prompt):
    return prompt.tokenizer.decode(prompt.labels[prompt.labels != -100])


def test_it_equals_transformers(tiny_bpe, folders):
    features = (
        "  {% for m in messages %}\n{% if loop.index > 2 %}{% break %}{% endif %}{{ m | tojson(indent=1) }}{% endfor %}"
        "{{ dict(a=bos_token) }}{{ dict.fromkeys('x') }}{{ tools }}{{ missing }}{{ extra }}\n"
    )
    thought = [user("<é>&"), assistant("A ", reasoning="R", name=None)]
    cases = [
        (thought, features, {"extra": [1]}),
        (thought, AGENT, {"tools": [tool()], "documents": [{"title": "T", "text": "x"}]}),
        (thought, AGENT, {"continue_final_message": True}),
        (thought, AGENT, {"continue_final_message": "reasoning_content"}),
        (thought, TRIMMING, {"continue_final_message": True}),
        (TURNS, LEARNING, {}),
    ]
    code = """
from transformers import AutoTokenizer
tokenizer, answer = AutoTokenizer.from_pretrained(request[0]), []
for messages, template, options in request[1]:
    masks = "generation %}" in template
    out = tokenizer.apply_chat_template(messages, chat_template=template, return_assistant_tokens_mask=masks, **options)
    answer.append([out["input_ids"], out.get("assistant_masks")])
"""
    for (messages, template, options), (ids, mask) in zip(
        cases, in_reference(code, [str(folders["bpe"]), cases]), strict=True
    ):
        prompt = tiny_bpe.chat(messages, template=template, add_generation_prompt=False, **options)
        assert prompt.ids.tolist() == ids
        assert mask in (None, prompt.assistant_mask.tolist())


def test_the_date_is_todays(tiny_bpe):
    before = date.today()
    assert tiny_bpe.chat(HI, template="{{ strftime_now('%Y-%m-%d') }}").text in (str(before), str(date.today()))


def test_named_templates(tiny_bpe):
    templates = {"default": "{{ 1 }}", "tool_use": "{{ 2 }}", "rag": "{{ 3 }}"}
    named = replace(tiny_bpe, info=replace(tiny_bpe.info, chat_templates=templates))
    assert [named.chat(HI, **each).text for each in ({}, {"tools": [tool()]}, {"template": "rag"})] == ["1", "2", "3"]
    with pytest.raises(ExplorerError, match="default, tool_use, rag"):
        named.chat(HI, template="tools")


def test_the_variables_that_a_template_reads_are_offered(tiny_bpe):
    source = "{% if a %}{% set own = 1 %}{% endif %}{{ own }}{% if b is undefined %}{% set b = 1 %}{% endif %}"
    assert choose_format(tiny_bpe, source + "{{ bos_token }}{{ messages }}{{ range(1) }}").variables() == ("a", "b")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"template": "{{ raise_exception('Roles must alternate') }}"}, "refuses this conversation: Roles must"),
        ({"template": "\n\n{% if %}"}, r"error at line 3 \({% if %}\)"),
        ({"template": "\n{{ 1 // messages[0].content | length * 0 // 0 }}"}, "failed at line 2"),
        ({"template": "{{ ''.__class__.__mro__ }}"}, "unsafe"),
        ({"template": "{{ messages.append(1) }}"}, "unsafe"),
        ({"template": "{{ namespace(__html__=1) }}"}, "underscore"),
        ({"template": "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}"}, "recursion"),
        ({"template": "{{ 'x' * 10**11 }}"}, "memory"),
        ({"template": "{{ 'x' * 40000 * (messages | length * 1000) }}"}, "32 MB"),
        ({"add_generation_prompt": True, "continue_final_message": True}, "exclude each other"),
        ({"context_window": 0}, "context window is 0"),
        ({"reserve": "1"}, "reserve is '1'"),
        ({"tools": [print]}, "JSON schema"),
    ],
)
def test_a_fault_is_named_and_the_next_call_works(tiny_bpe, options, message):
    with pytest.raises(ExplorerError, match=message):
        tiny_bpe.chat(HI, **options)
    assert "Hi" in tiny_bpe.chat(HI).text


@pytest.mark.parametrize(
    "template",
    ["{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "{{ 9 ** (9 ** 9) }}"],
)
def test_an_endless_template_is_stopped_running_or_compiling(tiny_bpe, monkeypatch, template):
    with monkeypatch.context() as patch, pytest.raises(ExplorerError, match="running time"):
        patch.setattr(limits, "TEMPLATE_TIME", replace(limits.TEMPLATE_TIME, value=1))
        tiny_bpe.chat(HI, template=template)
    assert "Hi" in tiny_bpe.chat(HI).text


def test_it_works_from_standard_input(folders):
    script = f"import explorer; print(explorer.load({str(folders['bpe'])!r}).chat({HI}).parts[0].token_count)"
    assert subprocess.run([sys.executable], input=script, capture_output=True, text=True).stdout == "2\n"


def test_a_template_sees_only_plain_data(tiny_bpe):
    @dataclass
    class Message:
        role: str
        content: str

    prompt = tiny_bpe.chat([Message("user", "Hi")], template="{{ messages }} {{ stream }}", stream=io.StringIO())
    assert prompt.text == f"{HI} <StringIO>"


def test_a_tokenizer_with_no_template_says_so_and_takes_one(tiny_fallback):
    with pytest.raises(ExplorerError, match=r"no chat template.*chatml"):
        tiny_fallback.chat(HI)
    prompt = tiny_fallback.chat(HI, template="chatml")
    assert prompt.text == "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"


def test_every_token_is_in_its_part(tiny_bpe):
    messages = [system("S"), user("Q"), calling("1", city="Rome"), result("1", "Warm")]
    documents = [{"title": "T", "text": "D"}]
    found = texts(tiny_bpe.chat(messages, template=AGENT, tools=[tool("a"), tool("b")], documents=documents))
    assert found["tool", 1].startswith('{"type": "function", "function": {"name": "b"')
    assert found["tool", 1].rstrip().endswith('"required": ["city"]}}}')
    assert [found["message", index] for index in (0, 1, 3)] == ["S", "Q", "Warm"]
    assert found["message", 2] == '{"name": "look_up", "arguments": {"city": "Rome"}}'
    assert (found["document", 0], found["generation_prompt", None]) == ("T: D", "<|im_start|>assistant\n")


@settings(max_examples=40)
@given(
    st.lists(st.lists(st.sampled_from(["user", " ", "\n", "é", "<|im_end|>", "123_", "a"])).map("".join), min_size=1),
    st.sampled_from([None, TRIMMING]),
)
def test_repeated_empty_and_padded_messages_are_each_found(tiny_bpe, contents, template):
    prompt = tiny_bpe.chat([user(content) for content in contents], template=template)
    found = texts(prompt)
    assert [found["message", n] for n in range(len(contents))] == [c.strip() if template else c for c in contents]
    assert sum(part.token_count for part in prompt.parts) == len(prompt.ids)
    assert "content-dropped" not in [warning.code for warning in prompt.warnings]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("m.content | upper", 'É "1" LONGER\n'),
        ("m.content | trim | tojson", 'é \\"1\\" longer'),
        ("m.content | tojson(ensure_ascii=True)", '\\u00e9 \\"1\\" longer\\n'),
        ("m.content | replace('er', 'est') | trim", 'é "1" longest'),
        ("m.content[:20]", 'é "1" longer\n'),
        ("m.content | replace('_', '-')", 'é "1" longer\n'),
        ("m.content if m.content | length < 20 else raise_exception('long')", 'é "1" longer\n'),
    ],
)
def test_a_text_is_found_after_the_template_changes_it(tiny_bpe, expression, expected):
    template = "{% for m in messages %}<|im_start|>{{ " + expression + " }}<|im_end|>{% endfor %}"
    prompt = tiny_bpe.chat([user('é "1" longer\n')] * 2, template=template)
    assert [texts(prompt)["message", n] for n in (0, 1)] == [expected] * 2
    assert prompt.warnings == []


def test_messages_are_found_out_of_order(tiny_bpe):
    template = "{% for m in messages | reverse %}[{{ m.content }}]{% endfor %}"
    prompt = tiny_bpe.chat([user("a"), assistant("a"), user("b")], template=template)
    assert [part.first_token for part in prompt.parts[:3]] == [7, 4, 1]


def test_an_inferred_mask_has_each_reply_and_its_end_of_turn(tiny_bpe):
    messages = [user("Q"), calling("1", city="Rome"), result("1", "R"), assistant("A", reasoning_content="T")]
    prompt = tiny_bpe.chat(messages, template=AGENT)
    call = '<call>{"name": "look_up", "arguments": {"city": "Rome"}}</call>'
    assert learned(prompt) == f"{call}<|im_end|><think>T</think>A<|im_end|>"
    assert prompt.assistant_mask_inferred


@pytest.mark.parametrize(
    ("turn", "expected"),
    [
        ("<{{ m.role }}>{{ m.content }}", "A1<user>A2"),
        ("{{ '[INST]' + m.content + '[/INST]' if m.role == 'user' else ' ' + m.content + '</s>' }}", " A1</s> A2</s>"),
        ("<a>{{ m.role }}:{{ m.content }}{{ '</r>' if m.role == 'assistant' }}<e>\n", "A1</r><e>A2</r><e>"),
        ("{{ m.role }}:\n{{ m.content }}\n\n", "A1A2"),
    ],
)
def test_the_end_of_turn_is_inferred_from_any_layout(tiny_bpe, turn, expected):
    opener = turn.split("{{ m.content }}")[0].replace("{{ m.role }}", "assistant") if "INST" not in turn else ""
    template = "{% for m in messages %}" + turn + "{% endfor %}{% if add_generation_prompt %}" + opener + "{% endif %}"
    assert learned(tiny_bpe.chat(TURNS, template=template, add_generation_prompt=False)) == expected


def test_role_markers_are_not_learned_where_the_template_has_no_generation_prompt(tiny_bpe):
    template = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    assert learned(tiny_bpe.chat(TURNS, template=template)) == "A1<|im_end|>A2<|im_end|>"


def test_a_mask_follows_generation_tags_and_weights(tiny_bpe):
    prompt = tiny_bpe.chat(TURNS, template=LEARNING)
    assert (learned(prompt), prompt.assistant_mask_inferred) == ("=A1=A2", False)
    assert learned(tiny_bpe.chat([user("Q"), assistant("Bad", weight=0), *TURNS[2:]])) == "A2<|im_end|>"
    assert learned(tiny_bpe.chat(TURNS[:2], continue_final_message=True)) == "A1"


def test_the_budget(tiny_bpe):
    prompt = tiny_bpe.chat({"messages": HI, "max_tokens": 10}, context_window=100)
    assert (prompt.remaining, prompt.cost(2e6)) == (90 - len(prompt.ids), 2 * len(prompt.ids))


@pytest.mark.parametrize("listed", [None, ["<b>"]])
@pytest.mark.parametrize("make", [tiny.byte_bpe, tiny.fallback_bpe])
def test_control_tokens_are_sanitized_as_in_transformers(tmp_path, make, listed):
    spec = make()
    last = max([*spec["model"]["vocab"].values(), *(token["id"] for token in spec["added_tokens"])])
    spec["added_tokens"] += [tiny.added(tag, last + n, special=False) for n, tag in enumerate(["</think>", "<b>"], 1)]
    config = {"chat_template": "<s>" + AGENT, "sanitize_control_tokens": True, "chat_control_tokens": listed}
    folder = tiny.write_folder(tmp_path, spec, **config)
    messages = [user("a<s> the<b></think>\U000f0000"), assistant("R</think>the fox"), user("<s><s>")]
    options = {"tools": [tool("f", "<s>")], "add_generation_prompt": True}
    code = """
from transformers import AutoTokenizer
answer = AutoTokenizer.from_pretrained(request[0]).apply_chat_template(request[1], **request[2])["input_ids"]
"""
    tokenizer = explorer.load(folder)
    prompt = tokenizer.chat(messages, **options)
    assert prompt.ids.tolist() == in_reference(code, [str(folder), messages, options])
    assert prompt.encoding.tokens.count("<s>") == 1 and texts(prompt)["message", 2].strip() == "<s><s>"
    assert tokenizer.chat(messages, **options, sanitize_control_tokens=False).encoding.tokens.count("<s>") == 5


@pytest.mark.parametrize("template", [None, "chatml"])
def test_a_prompt_pickles(template):
    prompt = explorer.load("mistral-v1").chat(TURNS, template=template)
    copy = pickle.loads(pickle.dumps(prompt))
    assert (copy.ids.tolist(), copy.parts, copy.warnings) == (prompt.ids.tolist(), prompt.parts, prompt.warnings)


def test_what_is_learned_about_a_template_serves_the_next_conversation(tiny_bpe, monkeypatch):
    from explorer.chat.rendering import template

    with in_this_process():
        assert tiny_bpe.chat(TURNS).warnings == []
        calls, render = [], template.render_adapted
        monkeypatch.setattr(template, "render_adapted", lambda *args: calls.append(args) or render(*args))
        prompt = tiny_bpe.chat([message | {"content": "the fox"} for message in TURNS])
        assert (learned(prompt), prompt.warnings) == ("the fox<|im_end|>the fox<|im_end|>", [])
    assert len(calls) == 2


def test_of_a_prompt_and_completion_only_the_completion_is_learned(tiny_bpe):
    (request,) = read_examples({"prompt": TURNS[:3], "completion": TURNS[3:]})
    assert learned(tiny_bpe.chat(request)) == "A2<|im_end|>"
    assert learned(tiny_bpe.chat(request, template=LEARNING)) == "=A2"


def test_a_notebook_shows_the_count_and_escapes_the_text(tiny_bpe):
    html = tiny_bpe.chat([user([{"type": "text", "text": "<b>"}, {"type": "image"}])])._repr_html_()
    assert "at least" in html and "Not counted" in html and "<b>" not in html


def test_a_hosted_models_texts_are_shown_a_line_each_and_its_overhead_is_a_number(tiny_bpe):
    messages = [system("é the"), user("fox\n"), assistant("A"), user("Q")]
    prompt = as_hosted(tiny_bpe).chat(messages, tools=[tool()])
    assert "é the\nfox\nA\nQ" in prompt.text
    for number, part in enumerate(prompt.parts):
        spans = prompt.encoding.offsets[prompt.part_numbers == number]
        assert len(spans) + part.overhead == part.token_count
        if part.kind == "message":
            assert prompt.text[spans[0, 0] : spans[-1, 1]] == messages[part.index]["content"]
    assert sum(part.token_count for part in prompt.parts) == len(prompt) > len(prompt.ids)
    assert not prompt.assistant_mask.any() and prompt.size.startswith("about")
    with pytest.raises(ExplorerError, match="no template"):
        tiny_bpe.chat(HI, model="gpt-4o", template="chatml")


def test_a_prefill_is_continued_unless_it_is_closed(tiny_bpe):
    prefill = {"model": "claude-sonnet-4-5", "max_tokens": 9, "messages": TURNS[:2]}
    assert tiny_bpe.chat(prefill).text.endswith("A1")
    assert tiny_bpe.chat(prefill, continue_final_message=False).text.endswith("A1<|im_end|>\n")
