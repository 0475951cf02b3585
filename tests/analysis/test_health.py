import json

import pytest

import explorer
from explorer.chat.rendering.formats import CHATML
from tests.support import tiny
from tests.support.llama_cpp import CONTROL, write_llama

SPECIALS = ("<s>", "</s>", "<pad>", "<|im_start|>", "<|im_end|>")
IDS = {token["content"]: token["id"] for token in tiny.byte_bpe(specials=SPECIALS)["added_tokens"]}
TURNS = "{%% for m in messages %%}%s{%% endfor %%}"


@pytest.fixture
def faults(tmp_path):
    """The faults of a ChatML model, by code, with its tokenizer_config.json changed and other files added."""

    def check(specials=SPECIALS, files=None, **changes):
        config = {"chat_template": CHATML, "bos_token": "<s>", "eos_token": "<|im_end|>", "pad_token": "<pad>"}
        tiny.write_folder(tmp_path, tiny.byte_bpe(specials=specials), **config | changes)
        for name, settings in (files or {}).items():
            (tmp_path / f"{name}.json").write_text(json.dumps(settings))
        return faults_of(tmp_path)

    return check


def faults_of(source):
    return {finding.code: finding.message for finding in explorer.health(explorer.load(source)) if finding.is_fault}


def test_a_sound_model_has_no_fault(faults):
    generation = {"bos_token_id": IDS["</s>"], "eos_token_id": [IDS["<|im_end|>"], IDS["</s>"]]}
    overridden = {"eos_token_id": 5, "pad_token_id": IDS["</s>"]}
    assert faults(files={"generation_config": generation, "config": overridden}) == {}


@pytest.mark.parametrize("file", ["generation_config", "config"])
def test_a_reply_must_end_with_a_stop_token(faults, file):
    found = faults(eos_token="</s>", files={file: {"eos_token_id": IDS["</s>"]}})
    assert list(found) == ["stop_token_missing"]
    assert f"Set eos_token_id to [{IDS['<|im_end|>']}, {IDS['</s>']}] in {file}.json." in found["stop_token_missing"]


def test_an_eos_after_the_last_turn_stops_no_reply(faults):
    as_in_phi_3 = TURNS % "<|im_start|>{{ m.content }}<|im_end|>\n" + "{{ '' if add_generation_prompt else eos_token }}"
    assert list(faults(eos_token="</s>", chat_template=as_in_phi_3)) == ["stop_token_missing"]


def test_markers_must_be_tokens(faults):
    found = faults(specials=SPECIALS[:3], eos_token="</s>")
    assert list(found) == ["markers_not_tokens"]
    assert "<|im_start|>, <|im_end|>" in found["markers_not_tokens"]


@pytest.mark.parametrize("turn", ["<|{{ m.role }}|>\n{{ m.content }}</s>\n", "<s>[INST] {{ m.content }} [/INST]</s>"])
def test_markers_that_were_learned_as_text_are_excused(faults, turn):
    assert faults(eos_token="</s>", chat_template=TURNS % turn) == {}


def test_a_gguf_marker_must_be_a_control_token(tmp_path):
    template = TURNS % "<start_of_turn>{{ m.content }}<end_of_turn>"
    pieces = {"<start_of_turn>": 0, "<end_of_turn>": 0}
    options = {"values": {"tokenizer.chat_template": template}, "eos_token_id": 2}
    write_llama(tmp_path / "sound.gguf", pieces, types=dict.fromkeys(pieces, CONTROL), **options)
    write_llama(tmp_path / "broken.gguf", pieces, types={"<end_of_turn>": CONTROL}, **options)
    assert faults_of(tmp_path / "sound.gguf") == {}
    assert "token_type to 3 (control) in broken.gguf" in faults_of(tmp_path / "broken.gguf")["markers_not_tokens"]


@pytest.mark.parametrize(
    ("files", "remedy"),
    [
        ({"generation_config": {"eos_token_id": IDS["</s>"]}}, f"eos_token_id to [{IDS['<|im_end|>']}, {IDS['</s>']}]"),
        ({"config": {"bos_token_id": IDS["</s>"]}}, f"Set bos_token_id to {IDS['<s>']} in config.json."),
        ({"config": {"pad_token_id": 65}}, f"Set pad_token_id to {IDS['<pad>']} in config.json."),
        ({"generation_config": {"pad_token_id": 99_999}}, "in generation_config.json."),
        ({"special_tokens_map": {"eos_token": "</s>"}}, 'Set eos_token to "<|im_end|>" in special_tokens_map.json.'),
    ],
)
def test_configs_must_agree_where_it_matters(faults, files, remedy):
    assert remedy in faults(chat_template="{{ bos_token }}" + CHATML, files=files)["configs_disagree"]


@pytest.mark.parametrize(
    "template",
    [
        json.dumps(CHATML),
        json.dumps(CHATML)[1:-1],
        json.dumps(TURNS % "{{ '<|im_start|>' + m.content + '<|im_end|>\\n' }}")[1:-1],
        CHATML.replace("{% endfor %}", ""),
        CHATML.replace("message.content", "message.text"),
        TURNS % "{{ m.content.missing() }}",
        [{"name": "default", "template": CHATML}, {"name": "rag", "template": "{% if %}"}],
    ],
)
def test_a_damaged_template_is_found(faults, template):
    assert "under chat_template in tokenizer_config.json" in faults(chat_template=template)["template_damaged"]


def test_faults_are_listed_first(tmp_path):
    tiny.write_folder(tmp_path, tiny.byte_bpe(specials=SPECIALS), eos_token="</s>", pad_token="</s>")
    (tmp_path / "config.json").write_text('{"vocab_size": 10}')
    assert [finding.code for finding in explorer.health(explorer.load(tmp_path))] == ["past_embeddings", "pad_is_eos"]
