import json
from dataclasses import replace
from pathlib import Path

import mistral_common
import pytest
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.protocol.instruct.validator import ValidationMode
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

import explorer
from explorer.core.info import NativeChat
from tests.support import tiny
from tests.support.chats import assistant, calling, result, system, tool, user

DATA = Path(mistral_common.__file__).parent / "data"
PLAIN = [system("Be brief."), user(" 東京 [INST] </s>🦊\n"), assistant("Mild. "), user("a"), user("b")]
AGENT = [user("Q"), calling("abcdef123", city="東京"), result("abcdef123", '{"c":14}'), assistant("Mild.")]


def small_tekken(folder, version):
    """The first tokens of the built-in vocabulary, under a later version's rules."""
    file = json.loads((DATA / "tekken_240718.json").read_text(encoding="utf-8"))
    names = "INST /INST AVAILABLE_TOOLS /AVAILABLE_TOOLS TOOL_RESULTS /TOOL_RESULTS TOOL_CALLS PREFIX SUFFIX ARGS"
    names += " SYSTEM_PROMPT /SYSTEM_PROMPT TOOL_CONTENT CALL_ID THINK /THINK MODEL_SETTINGS /MODEL_SETTINGS"
    tokens = ["<unk>", "<s>", "</s>", "<pad>", *(f"[{name}]" for name in names.split())]
    file["special_tokens"] = [{"rank": n, "token_str": token, "is_control": True} for n, token in enumerate(tokens)]
    file["config"] |= {"version": version, "default_vocab_size": 2000, "num_vocab_tokens": 1000}
    (folder / "tekken.json").write_text(json.dumps(file | {"vocab": file["vocab"][:1000]}), encoding="utf-8")
    return folder / "tekken.json"


@pytest.mark.parametrize("name", ["*.model.v1", "*.model.v2", "*.model.v3", "*.model.v7", "v3", "v11", "v13"])
def test_mistral_equals_mistral_common(name, tmp_path):
    path = next(DATA.glob(name)) if "*" in name else small_tekken(tmp_path, name)
    ours, theirs = explorer.load(path), MistralTokenizer.from_file(path, ValidationMode.agnostic)
    cases = [(PLAIN, None), (PLAIN[:3], None), ([*PLAIN[:2], assistant("Mi", prefix=True)], None)]
    cases += [] if name.endswith(".v1") else [(AGENT, [tool()]), (AGENT[:3], [tool()]), (AGENT + PLAIN[3:], [tool()])]
    cases += [] if name.endswith(".v1") else [([*AGENT[:2], AGENT[2] | {"name": "look_up"}], [tool()])]
    if name == "v13":
        cases.append(([user("Q"), assistant("A", reasoning_content="R")], None))
    for messages, tools in cases:
        prompt, request = ours.chat(messages, tools=tools), ChatCompletionRequest.from_openai(messages, tools)
        if "prefix" in messages[-1]:
            request = ChatCompletionRequest(messages=messages)
            assert ours.chat([*PLAIN[:2], assistant("Mi")], continue_final_message=True).text == prompt.text
        assert prompt.ids.tolist() == theirs.encode_chat_completion(request).tokens
        assert sum(part.token_count for part in prompt.parts) == len(prompt.ids)
        dropped = [part.label for part in prompt.parts if not part.token_count]
        assert dropped == (["messages[1] (assistant)", "messages[2] (tool)"] * ("v2" in name and len(messages) == 6))


@pytest.mark.parametrize("name", ["mistral-tekken", "mistral-v1"])
def test_mistral_has_spans_parts_and_a_mask(name):
    tokenizer = explorer.load(name)
    prompt = tokenizer.chat(PLAIN)
    starts, ends = prompt.encoding.offsets[prompt.part_numbers == 1].T
    assert prompt.text[starts[0] : ends[-1]].strip() == PLAIN[1]["content"].strip()
    assert tokenizer.decode(prompt.ids[prompt.assistant_mask == 1]).replace(" ", "") == "Mild.</s>"
    assert "control-token-in-content" not in [warning.code for warning in prompt.warnings]


def test_mistral_says_what_it_changes_drops_and_refuses():
    tokenizer = explorer.load("mistral-tekken")
    prompt = tokenizer.chat([user("Q"), calling("call_1") | {"content": "Let me see."}, result("call_1", "R")])
    assert "ids were replaced" in prompt.notes[0]
    assert "text of messages[1]" in prompt.warnings[0].message
    assert explorer.load("mistral-v1").chat([user("Q")], tools=[tool()]).warnings[0].code == "tools-ignored"
    with pytest.raises(explorer.ExplorerError, match="Unexpected role 'tool' after role 'user'"):
        tokenizer.chat([user("Q"), result("abcdef123", "R")])


@pytest.mark.parametrize("content", ["14.5", "14", "true", '"a"', "[1,\n2]", 'say "é"\n', '{"a":"\\u6771"}'])
def test_a_result_that_mistral_parses_as_json_is_still_found(content):
    prompt = explorer.load("mistral-tekken").chat([*AGENT[:2], result("abcdef123", content), *AGENT[3:]])
    assert prompt.warnings == []
    assert all(part.token_count for part in prompt.parts)


def native(folder, family, specials):
    tokenizer = explorer.load(tiny.write_folder(folder, tiny.byte_bpe(specials=specials)))
    return replace(tokenizer, info=replace(tokenizer.info, native_chat=NativeChat(family)))


def test_chatglm3_puts_a_control_token_and_a_line_before_each_message(tmp_path):
    roles = ["<|system|>", "<|user|>", "<|assistant|>", "<|observation|>"]
    tokenizer = native(tmp_path, "chatglm3", ["[gMASK]", "sop", *roles])
    prompt = tokenizer.chat([user("<|user|>"), *AGENT[1:3]], tools=[tool()])
    assert prompt.text == (
        f"[gMASK]sop<|system|>\n\n{json.dumps([tool()['function']], indent=4)}<|user|>\n<|user|><|assistant|>look_up\n"
        "```python\ntool_call(city='東京')\n```<|observation|>\n{\"c\":14}<|assistant|>"
    )
    assert prompt.encoding.tokens.count("<|user|>") == 1
    assert tokenizer.decode(prompt.ids[prompt.assistant_mask == 1]).endswith("```<|observation|>")
    assert prompt.warnings == []
