"""The table of transformers' classes."""

import pickle

import pytest

import explorer
from explorer.analysis.save import InexactError, save
from explorer.core.backend.staged import engine_for
from explorer.core.backend.steps import python_step, sequence
from explorer.formats.transformers import classes, layouts
from explorer.formats.transformers.builders import LINES, VocabFiles
from explorer.formats.transformers.classes import TokenizerClass
from tests.support import older, tiny
from tests.support.reference import in_reference
from tests.support.spans import pieces


def test_no_name_or_model_type_has_two_rows():
    assert len(classes.CLASSES) == len(classes._ROWS)
    assert len(classes.BY_MODEL_TYPE) == sum(len(row.model_types.split()) for row in classes._ROWS)
    assert all(len(row.tokens.split(" ")) == 7 for row in classes._ROWS)


def cut_at_slashes(word):
    return word.split("/")


def slashed(given):
    step = python_step("cuts at slashes", cut_at_slashes)
    return engine_for(given.spec({"type": "WordLevel", "unk_token": "[UNK]"}, pre_tokenizer=[step]))


def test_a_class_with_a_python_pre_tokenizer_is_one_row(monkeypatch, tmp_path):
    row = TokenizerClass("Slash", tokens=classes.BERT_TOKENS, vocab_files=VocabFiles(LINES, slashed, layouts.BERT))
    monkeypatch.setitem(classes.CLASSES, row.name, row)
    folder = older.write(tmp_path, {"vocab.txt": "[UNK]\n[CLS]\n[SEP]\nthe\nfox\n"}, tokenizer_class="SlashTokenizer")
    tokenizer = pickle.loads(pickle.dumps(explorer.load(folder)))
    assert tokenizer.encode("the/fox/é").tokens == ["[CLS]", "the", "fox", "[UNK]", "[SEP]"]
    assert pieces(tokenizer, "the/fox/é") == ["the", "fox", "é"]
    with pytest.raises(InexactError, match="cuts at slashes"):
        save(tokenizer, tmp_path / "out")


def test_a_file_cannot_name_a_python_step(tmp_path):
    spec = tiny.byte_bpe(pre_tokenizer={"type": "Python", "does": "x", "function": "str.split"})
    with pytest.raises(explorer.ExplorerError, match="can't be built"):
        explorer.load(tiny.write_folder(tmp_path, spec))


ASK_TRANSFORMERS = """
from transformers import AutoTokenizer, PreTrainedTokenizerFast
answer = [
    [loader.from_pretrained(path)(text)["input_ids"] for loader in (AutoTokenizer, PreTrainedTokenizerFast)]
    for path, text in request
]
"""


def test_info_says_where_transformers_rebuilds_a_pipeline(tmp_path):
    digits = sequence("pretokenizers", [{"type": "Digits", "individual_digits": True}, tiny.BYTE_LEVEL])
    cases = {
        "digits": (tiny.byte_bpe(["ĠĠ"], pre_tokenizer=digits), "GPT2Tokenizer", "a  1"),
        "plain": (tiny.byte_bpe(["ĠĠ"]), "GPT2Tokenizer", "a  1"),
        "prepend": (tiny.fallback_bpe(), "LlamaTokenizer", " a"),
    }
    request = [
        (str(tiny.write_folder(tmp_path / name, spec, tokenizer_class=class_name)), text)
        for name, (spec, class_name, text) in cases.items()
    ]
    remarked = []
    for (path, text), (rebuilt, as_filed) in zip(request, in_reference(ASK_TRANSFORMERS, request), strict=True):
        tokenizer = explorer.load(path)
        remarked.append(any("transformers 5" in remark for remark in tokenizer.info.remarks))
        assert tokenizer.encode(text).ids.tolist() == as_filed
        assert remarked[-1] == (rebuilt != as_filed)
    assert remarked == [True, False, True]
