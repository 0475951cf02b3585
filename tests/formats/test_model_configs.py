"""What a folder's other configs say about the model."""

import pytest

import explorer
from explorer.core.info import RoleSetting, StopTokens
from tests.support import older, tiny


@pytest.fixture
def load(tmp_path):
    return lambda files, **config: explorer.load(
        older.write(tmp_path, {"tokenizer.json": tiny.byte_bpe()} | files, **config)
    )


def test_stop_tokens_come_from_the_first_config_that_has_them(load):
    own = load({}, eos_token="<|im_end|>")
    assert own.info.stop_tokens == StopTokens((own.special_id("eos_token"),), "tokenizer_config.json", "eos_token")
    model = load({"config.json": {"text_config": {"eos_token_id": 7}}}, eos_token="<|im_end|>")
    assert model.info.stop_tokens == StopTokens((7,), "config.json", "text_config.eos_token_id")
    generation = load({"generation_config.json": {"eos_token_id": [3, 4]}}, eos_token="<|im_end|>")
    assert generation.info.stop_tokens == StopTokens((3, 4), "generation_config.json", "eos_token_id")
    assert generation.info.role_settings[1:] == (
        RoleSetting("eos_token", "config.json", "text_config.eos_token_id", (7,)),
        RoleSetting("eos_token", "tokenizer_config.json", "eos_token", "<|im_end|>"),
    )


def test_a_damaged_generation_config_is_named_and_passed_over(load):
    tokenizer = load({"generation_config.json": "{"})
    assert tokenizer.count(" the") == 1 and "generation_config.json is not used" in tokenizer.info.remarks[0]


def test_processor_settings_are_kept(load):
    model = {"model_type": "llava", "image_token_index": 5, "hidden_size": 8}
    info = load({"config.json": model, "processor_config.json": {"patch_size": 14}}, sanitize_control_tokens=True).info
    assert info.sanitize_control_tokens and info.processor_configs == {
        "processor_config.json": {"patch_size": 14},
        "config.json": {"model_type": "llava", "image_token_index": 5},
    }


@pytest.mark.parametrize("file", ["sentence_bert_config.json", "sentence_xlm-roberta_config.json"])
@pytest.mark.parametrize(("given", "length"), [(64, 64), (256, 256), (1024, 512), (None, 128)])
def test_sentence_transformers_length_replaces_the_tokenizers(load, file, given, length):
    files = {file: {"max_seq_length": given}, "config.json": {"max_position_embeddings": 512}}
    assert load(files, model_max_length=128).info.context_length == length
