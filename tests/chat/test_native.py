import json
import random
from dataclasses import replace
from pathlib import Path

import mistral_common
import numpy as np
import pytest
from mistral_common.exceptions import MistralCommonException
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.protocol.instruct.validator import ValidationMode
from mistral_common.tokens.tokenizers import image as mistral_images
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

import explorer
from explorer.core.info import NativeChat
from tests.support import tiny
from tests.support.chats import assistant, calling, image, result, system, text, tool, user

DATA = Path(mistral_common.__file__).parent / "data"
PLAIN = [system("Be brief."), user(" 東京 [INST] </s>🦊\n"), assistant("Mild. "), user("a"), user("b")]
AGENT = [user("Q"), calling("abcdef123", city="東京"), result("abcdef123", '{"c":14}'), assistant("Mild.")]


def small_tekken(folder, version):
    """The first tokens of the built-in vocabulary, under a later version's rules."""
    file = json.loads((DATA / "tekken_240718.json").read_text(encoding="utf-8"))
    names = "INST /INST AVAILABLE_TOOLS /AVAILABLE_TOOLS TOOL_RESULTS /TOOL_RESULTS TOOL_CALLS PREFIX SUFFIX ARGS"
    names += " SYSTEM_PROMPT /SYSTEM_PROMPT TOOL_CONTENT CALL_ID THINK /THINK MODEL_SETTINGS /MODEL_SETTINGS"
    names += " IMG IMG_BREAK IMG_END"
    tokens = ["<unk>", "<s>", "</s>", "<pad>", *(f"[{name}]" for name in names.split())]
    file["special_tokens"] = [{"rank": n, "token_str": token, "is_control": True} for n, token in enumerate(tokens)]
    file["config"] |= {"version": version, "default_vocab_size": 2000, "num_vocab_tokens": 1000}
    file["image"] = {"image_patch_size": 14, "max_image_size": 300, "spatial_merge_size": 2}
    if version == "v15":
        effort = {"type": "enum", "accepts_none": True, "default": "none", "values": ["none", "high"]}
        schema = {"type": "json_schema", "accepts_none": False, "default": None}
        file["model_settings_builder"] = {"reasoning_effort": effort, "json_schema": schema}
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


def random_request(rng, version, has_images):
    """Mostly valid. It has only what mistral-common takes whole: we list or drop the rest, where it refuses."""
    words = ["", " ", "a ", " 東京\n", "[INST]", "14.5", '{"a":"\\u6771"}', "null", "[1,2]"]

    def content(with_images=False):
        parts = [text(rng.choice(words)) for _ in range(rng.randint(1, 3))]
        for _ in range(rng.choice([0, 0, 1, 2]) if with_images else 0):
            parts.insert(rng.randint(0, len(parts)), image(rng.randint(1, 1400), rng.randint(1, 400)))
        return rng.choice([parts, rng.choice(words)])

    messages = []
    for step in range(rng.randint(1, 6)):
        kind = rng.choice(["system", "user", "user", "user", "reply", "reply", "calls"])
        if kind == "calls":
            while version < 7 and messages and messages[-1]["role"] == "assistant":
                messages.pop()
            ids = [f"call{step}000{n}" for n in range(rng.randint(1, 3))]
            calls = [calling(each, city=rng.choice(words))["tool_calls"][0] for each in ids]
            messages.append(assistant(content() if version >= 7 else None, tool_calls=calls))
            rng.shuffle(ids)
            messages += [result(each, content(has_images and version >= 15)) for each in ids[rng.random() < 0.1 :]]
        elif kind == "reply":
            thought = {"reasoning_content": "R"} if version >= 13 and rng.random() < 0.3 else {}
            messages.append(assistant(rng.choice(words[1:] if thought or version < 7 else [content()]), **thought))
        else:
            messages.append({"role": kind, "content": content(has_images and kind == "user")})
    request = {"messages": messages} | rng.choice(
        [{}, {"tools": [tool(), {"type": "function", "function": {"name": "f"}}]}]
    )
    if version >= 15:
        request |= rng.choice([{}, {"reasoning_effort": "high"}, {"reasoning_effort": "low"}])
        schema = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"type": "object"}}}
        request |= rng.choice([{}, {"response_format": schema}, {"response_format": {"type": "json_object"}}])
    return request


@pytest.mark.parametrize("name", ["*.model.v1", "*.model.v2", "*.model.v3", "*.v7m1", "v3", "v7", "v11", "v13", "v15"])
def test_mistral_takes_and_refuses_what_mistral_common_does(name, tmp_path, monkeypatch):
    # Resizing the pixels needs OpenCV, and has no bearing on the tokens.
    monkeypatch.setattr(mistral_images, "transform_image", lambda *_: np.zeros(1))
    path = next(DATA.glob(name)) if "*" in name else small_tekken(tmp_path, name)
    ours, theirs = explorer.load(path), MistralTokenizer.from_file(path, ValidationMode.agnostic)
    version, has_images = int(theirs.version.value[1:]), theirs.instruct_tokenizer.image_encoder is not None
    rng, refused = random.Random(name), 0
    for _ in range(150):
        request = random_request(rng, version, has_images)
        try:
            expected = theirs.encode_chat_completion(ChatCompletionRequest.from_openai(**request)).tokens
        except (MistralCommonException, ValueError):
            refused += 1
            with pytest.raises(explorer.ExplorerError, match="refuses"):
                ours.chat(request)
            continue
        prompt = ours.chat(request)
        assert prompt.ids.tolist() == expected, (prompt.text, ours.decode(expected))
        assert prompt.uncounted == []
        if any(message["role"] == "user" for message in request["messages"]):
            assert all(part.token_count for part in prompt.parts if part.kind in ("image", "schema"))
    assert 10 < refused < 110


def thinking(thought, **more):
    return {"type": "thinking", "thinking": thought, **more}


@pytest.mark.parametrize(
    "messages",
    [
        [system([text("Answer so:"), thinking("Your draft."), text("Your summary.")]), user("Q")],
        [user("Q"), assistant([text("A"), thinking("B"), thinking("C"), text("D ")]), user("Q")],
        [user("Q"), assistant([thinking("So far", closed=False)], prefix=True)],
        [user("Q"), assistant("A ", reasoning_content=""), user("Q")],
    ],
    ids=["in the system prompt", "between texts", "left open", "empty"],
)
def test_mistral_writes_each_thought_where_it_was_given(messages, tmp_path):
    path = small_tekken(tmp_path, "v13")
    prompt, theirs = explorer.load(path).chat(messages), MistralTokenizer.from_file(path, ValidationMode.agnostic)
    build = ChatCompletionRequest if "prefix" in messages[-1] else ChatCompletionRequest.from_openai
    assert prompt.ids.tolist() == theirs.encode_chat_completion(build(messages=messages)).tokens
    assert prompt.warnings == []


def test_mistral_learns_and_continues_a_thought(tmp_path):
    tokenizer = explorer.load(small_tekken(tmp_path, "v13"))
    messages = [user("Q"), assistant("A"), user("Q"), assistant("B", reasoning_content="R")]
    prompt = tokenizer.chat(messages)
    assert tokenizer.decode(prompt.ids[prompt.assistant_mask == 1]) == "A</s>[THINK]R[/THINK]B</s>"
    assert tokenizer.chat(messages, continue_final_message="reasoning_content").text.endswith("[/INST][THINK]R")


@pytest.mark.parametrize("name", ["v3", "v7", "v11"])
def test_mistral_gives_no_id_to_a_last_call_that_has_none(name, tmp_path):
    path = small_tekken(tmp_path, name)
    messages = [user("Q"), assistant(None, tool_calls=[{"function": {"name": "f", "arguments": "{}"}}])]
    prompt, theirs = explorer.load(path).chat(messages), MistralTokenizer.from_file(path, ValidationMode.agnostic)
    assert prompt.ids.tolist() == theirs.encode_chat_completion(ChatCompletionRequest.from_openai(messages)).tokens
    assert prompt.notes == []


@pytest.mark.parametrize("name", ["*.model.v2", "*.model.v3", "*.model.v7", "v13"])
@pytest.mark.parametrize("empty", ["", " ", []])
def test_an_empty_result_is_not_learned(name, empty, tmp_path):
    tokenizer = explorer.load(next(DATA.glob(name)) if "*" in name else small_tekken(tmp_path, name))
    full, blank = (tokenizer.chat([*AGENT[:2], result("abcdef123", each), AGENT[3]]) for each in ("R", empty))
    assert blank.labels[blank.labels >= 0].tolist() == full.labels[full.labels >= 0].tolist()


def test_mistral_lists_an_image_where_it_takes_none():
    prompt = explorer.load("mistral-tekken").chat([*AGENT[:2], result("abcdef123", [text("R"), image(32, 32)])])
    assert "only in user messages" in prompt.uncounted[0].why
    assert explorer.load("mistral-v1").chat([user([image(32, 32)])]).is_lower_bound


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
