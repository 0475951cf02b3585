import json

import pytest
import sentencepiece
import tiktoken
import tokenizers

import explorer
from tests.support import tiny
from tests.support.originals import MISTRAL

TEXT = "the fox né 🙂 <|end|> 12345\n"


def ids(live, text=TEXT):
    return explorer.load(live).encode(text, add_special_tokens=False).ids.tolist()


def test_a_tokenizers_object_keeps_its_added_tokens():
    live = tokenizers.Tokenizer.from_str(json.dumps(tiny.byte_bpe()))
    live.add_tokens(["<|end|>"])
    copy = explorer.load(live)
    assert copy.encode("the fox<|end|>").tokens == ["the", "Ġfox", "<|end|>"]
    assert copy.encode("<|end|>").ids.tolist() == [copy.vocab_size - 1]


def test_a_tiktoken_encoding_keeps_its_pattern_and_special_tokens():
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"12": 256, b"34": 257, b"45": 258, b"th": 259}
    live = tiktoken.Encoding("own", pat_str=r"\d{1,3}|\D+", mergeable_ranks=ranks, special_tokens={"<|end|>": 300})
    assert ids(live) == live.encode(TEXT, allowed_special="all")
    assert explorer.load(live).name == "own"


def test_a_sentencepiece_processor_gives_its_ids_and_its_chat_encoding():
    live = sentencepiece.SentencePieceProcessor(model_file=str(MISTRAL / "tokenizer.model.v1"))
    assert ids(live) == live.encode(TEXT)
    messages = [{"role": "user", "content": "Hi"}]
    assert explorer.load(live).chat(messages).ids.tolist() == explorer.load("mistral-v1").chat(messages).ids.tolist()


@pytest.mark.parametrize("kind", ["bpe", "wordpiece", "unigram", "bytes"])
def test_a_transformers_tokenizer_keeps_what_was_done_to_it(folders, kind):
    transformers = pytest.importorskip("transformers")
    live = (
        transformers.ByT5Tokenizer() if kind == "bytes" else transformers.AutoTokenizer.from_pretrained(folders[kind])
    )
    live.add_tokens(["12345"])
    live.add_special_tokens({"pad_token": "<|end|>"})
    live.chat_template = "{{ messages[0].content }}{{ pad_token }}"
    copy, messages = explorer.load(live), [{"role": "user", "content": "the fox"}]
    assert copy.encode(TEXT).ids.tolist() == live(TEXT).input_ids
    assert copy.chat(messages).ids.tolist() == live.apply_chat_template(messages).input_ids


def test_a_subclass_that_its_files_do_not_describe_is_refused():
    transformers = pytest.importorskip("transformers")
    live = transformers.ByT5Tokenizer()
    live._tokenize = lambda text: ["a"]
    with pytest.raises(explorer.ExplorerError, match="other ids"):
        explorer.load(live)


@pytest.mark.parametrize("given", [7, None, sentencepiece.SentencePieceProcessor()])
def test_anything_else_is_refused(given):
    with pytest.raises(explorer.ExplorerError, match=r"Expected a tokenizer's name|no model"):
        explorer.load(given)
