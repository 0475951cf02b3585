"""Model folders: which file is used, what the configs add, and what is refused."""

import json
import pickle

import pytest

import explorer
from explorer import ExplorerError
from tests.support import older, tiny

LFS = "version https://git-lfs.github.com/spec/v1\noid sha256:0a\nsize 711396\n"


@pytest.fixture
def load(tmp_path):
    """Open a folder with the tiny byte-level tokenizer.json, these other files, and this tokenizer_config.json."""
    return lambda files=None, **config: explorer.load(
        older.write(tmp_path, {"tokenizer.json": tiny.byte_bpe()} | (files or {}), **config)
    )


def next_id():
    return tiny.byte_bpe()["added_tokens"][-1]["id"] + 1


def test_tokenizer_json_wins_over_older_files(load):
    tokenizer = load(older.wordpiece(), tokenizer_class="BertTokenizer")
    assert tokenizer.encode(" the").tokens == ["Ġthe"]
    assert "vocab.txt" not in tokenizer.info.files


def test_a_chosen_file_wins_and_is_known_by_its_content(tmp_path):
    older.write(tmp_path, {"tokenizer.json": tiny.byte_bpe(), "tokenizer.model": tiny.wordpiece()})
    assert explorer.load(tmp_path / "tokenizer.model").engine.algorithm == "WordPiece"


@pytest.mark.parametrize("name", ["my-tokenizer.json", "download"])
def test_a_folder_may_name_its_tokenizer_otherwise(tmp_path, name):
    assert explorer.load(older.write(tmp_path, {name: tiny.wordpiece(), "config.json": {}})).info.files[-1] == name


def test_files_saved_with_a_bom_and_sorted_keys_open(load):
    text = "\ufeff" + json.dumps(tiny.wordpiece(), indent=1, sort_keys=True).replace("\n", "\r\n")
    tokenizer = load({"tokenizer.json": text, "tokenizer_config.json": '\ufeff{"pad_token": "[PAD]"}'})
    assert tokenizer.encode("the", padding="max_length", max_length=4).tokens == ["[CLS]", "the", "[SEP]", "[PAD]"]


def test_tokens_that_only_the_config_declares_are_added_with_their_flags(load):
    declared = {str(next_id()): {"content": "<x>", "lstrip": True, "special": True}}
    encoding = load(added_tokens_decoder=declared, pad_token="<pad>").encode("a <x><pad>")
    assert encoding.ids[1:].tolist() == [next_id(), next_id() + 1]
    assert list(encoding.kinds) == ["ordinary", "special", "special"]


def test_the_older_token_files_count_unless_superseded(load):
    files = {"added_tokens.json": {"word": next_id()}, "special_tokens_map.json": {"eos_token": {"content": "<e>"}}}
    assert list(load(files).encode("word<e>").kinds) == ["added", "special"]
    assert "eos_token" not in load(files, added_tokens_decoder={}).info.special_tokens


def test_a_token_that_cannot_have_its_declared_id_is_noted(load):
    tokenizer = load(added_tokens_decoder={"900": {"content": "<x>"}})
    assert tokenizer.encode("<x>").ids.tolist() == [next_id()]
    assert f"the id 900, but it has {next_id()}" in tokenizer.info.notes[0]


def test_the_file_wins_over_its_config_and_info_says_so(load):
    declared = {str(next_id() - 3): {"content": "<s>", "lstrip": True, "special": True}}
    tokenizer = load(add_bos_token=True, bos_token="<s>", added_tokens_decoder=declared)
    assert tokenizer.encode("a <s>").tokens == ["a", "Ġ", "<s>"]
    assert "does not insert <s>" in tokenizer.info.remarks[0]
    assert "disagree on lstrip" in tokenizer.info.remarks[1]


def test_a_class_gives_only_the_roles_whose_tokens_exist(load):
    info = load({"config.json": {"model_type": "bert"}, "tokenizer.json": tiny.wordpiece()}, sep_token=None).info
    assert info.special_tokens == {"unk_token": "[UNK]", "pad_token": "[PAD]", "cls_token": "[CLS]"}


def test_a_class_gives_the_padding_side(load):
    assert load(tokenizer_class="LlamaTokenizerFast").info.padding_side == "left"
    assert load(tokenizer_class="LlamaTokenizer", padding_side="right").info.padding_side == "right"


def test_cleaning_up_spaces_never_applies_to_bpe(load):
    tokenizer = load(clean_up_tokenization_spaces=True)
    assert tokenizer.decode(tokenizer.encode("a .").ids) == "a ."
    assert load({"tokenizer.json": tiny.unigram()}, clean_up_tokenization_spaces=True).info.clean_up_tokenization_spaces


@pytest.mark.parametrize(
    ("files", "setting", "expected"),
    [
        ({}, "a", {"default": "a"}),
        ({}, [{"name": "default", "template": "a"}, {"name": "rag", "template": "b"}], {"default": "a", "rag": "b"}),
        ({"chat_template.json": {"chat_template": "c"}}, None, {"default": "c"}),
        ({"chat_template.jinja": "d", "additional_chat_templates/t.jinja": "e"}, "a", {"default": "d", "t": "e"}),
    ],
)
def test_templates_come_from_every_source(load, files, setting, expected):
    assert load(files, chat_template=setting).info.chat_templates == expected


@pytest.mark.parametrize(
    ("limit", "model", "length", "source"),
    [
        (1e30, {}, None, None),
        (512, {"n_positions": 1024}, 512, "model_max_length in tokenizer_config.json"),
        (10**30, {"n_positions": 1024}, 1024, "n_positions in config.json"),
        (9000, {"text_config": {"seq_length": 77}, "n_ctx": 5}, 77, "text_config.seq_length in config.json"),
        (None, {"model_type": "roberta", "n_ctx": 514}, 512, "n_ctx in config.json, less 2 reserved positions"),
    ],
)
def test_the_context_length_names_its_source(load, limit, model, length, source):
    info = load({"config.json": model}, model_max_length=limit).info
    assert (info.context_length, info.context_length_source) == (length, source)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"bos_token": 1}, "bos_token in tokenizer_config.json should be text"),
        ({"bos_token": "\ud800"}, "surrogate"),
        ({"added_tokens_decoder": []}, "should be an object"),
        ({"added_tokens_decoder": {"x": {"content": "a"}}}, "the id 'x'"),
        ({"added_tokens_decoder": {"9" * 30: {"content": "a"}}}, "highest token id"),
        ({"added_tokens_decoder": {"1": {"content": "a", "lstrip": "no"}}}, "lstrip of added token 1"),
        ({"additional_special_tokens": "a"}, "should be a list"),
        ({"chat_template": [1]}, "chat_template"),
        ({"padding_side": "top"}, "'top'"),
        ({"tokenizer_class": []}, "tokenizer_class"),
    ],
)
def test_a_malformed_config_names_the_setting(load, config, words):
    with pytest.raises(ExplorerError, match=words):
        load(**config)


def with_model(**changes):
    spec = tiny.byte_bpe()
    return spec | {"model": spec["model"] | changes}


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("tokenizer.json", LFS, "tokenizer.json is a Git LFS pointer"),
        ("tokenizer_config.json", LFS, "tokenizer_config.json is a Git LFS pointer"),
        ("tokenizer.json", "", "is empty"),
        ("tokenizer.json", "<!DOCTYPE html><p>", "web page"),
        ("tokenizer.json", "{}".encode("utf-16"), "UTF-16"),
        ("tokenizer.json", pickle.dumps({"a": 1}), "pickle"),
        ("tokenizer.json", b'\x10\0\0\0\0\0\0\0{"a":{}}', "weights"),
        ("tokenizer.json", json.dumps(tiny.byte_bpe())[:2000], "not valid JSON at line 1"),
        ("tokenizer.json", {"added_tokens": [], "model": []}, "parts of a tokenizer"),
        ("tokenizer.json", with_model(vocab={"a": 4_000_000_000}, merges=[]), "highest token id"),
        ("tokenizer.json", with_model(vocab={"a": 4e18}, merges=[]), "whole numbers"),
        ("tokenizer.json", with_model(merges=[["no", "such"]]), "can't be built"),
        ("tokenizer.json", tiny.byte_bpe(post_processor=tiny.template(["x"], [], {"x": 999})), "inserts id 999"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_broken_file_is_explained(load, name, content, words):
    with pytest.raises(ExplorerError, match=words):
        load({name: content})


@pytest.mark.parametrize(
    ("name", "files", "words"),
    [
        ("TransfoXLTokenizer", older.word_ends(), "Moses"),
        ("CpmTokenizerFast", {"tokenizer.json": tiny.wordpiece()}, "jieba.*open that file"),
        ("OwnTokenizer", older.wordpiece(), "OwnTokenizer keeps its rules in Python code"),
        ("BertTokenizer", {}, "names BertTokenizer but has no vocabulary"),
        ("BertTokenizer", older.byte_bpe(), "reads vocab.txt"),
        ("GPT2Tokenizer", {"vocab.json": older.byte_bpe()["vocab.json"]}, "needs its merges.txt"),
        ("GPT2Tokenizer", older.byte_bpe() | {"merges.txt": LFS}, "merges.txt is a Git LFS pointer"),
        ("GPT2Tokenizer", older.byte_bpe() | {"merges.txt": "t h\nt"}, "Line 2 of merges.txt"),
        ("WhisperTokenizer", older.byte_bpe(), "startoftranscript"),
    ],
)
def test_what_cannot_be_exact_is_refused_by_name(tmp_path, name, files, words):
    with pytest.raises(ExplorerError, match=words):
        explorer.load(older.write(tmp_path, files, tokenizer_class=name))


def test_the_tokenizer_json_of_a_refused_class_opens_on_its_own_with_a_note(tmp_path):
    older.write(tmp_path, {"tokenizer.json": tiny.wordpiece()}, tokenizer_class="CpmTokenizer")
    assert "jieba" in explorer.load(tmp_path / "tokenizer.json").info.notes[0]


def test_an_image_model_holds_no_tokenizer(tmp_path):
    for name in ("config.json", "preprocessor_config.json"):
        (tmp_path / name).write_text("{}")
    with pytest.raises(explorer.ExplorerError, match="holds no tokenizer"):
        explorer.load(tmp_path)
