import json
import random
from dataclasses import replace

import psutil
import pytest

import explorer
from explorer import ExplorerError
from explorer.analysis import train as training
from explorer.analysis.corpus import measure
from explorer.analysis.save import save
from explorer.analysis.train import train
from explorer.core import limits
from explorer.core.info import NativeChat
from explorer.core.vocabulary import Kind
from tests.support import tiny
from tests.support.reference import in_reference

rng = random.Random(0)
WORDS = ["".join(rng.choices("abcdefghijकखग", k=rng.randint(2, 8))) for _ in range(1500)]
DOCS = [" ".join([*rng.choices(WORDS, k=12), "zebra", "zebra"]) for _ in range(300)]
SIZE = 400


@pytest.fixture(scope="module")
def trained(folders):
    return {name: train(explorer.load(folder), DOCS, SIZE) for name, folder in folders.items()}


@pytest.mark.parametrize("name", ["bpe", "wordpiece", "unigram", "fallback"])
def test_the_vocabulary_is_new_and_the_pipeline_is_kept(folders, trained, name):
    old, new = explorer.load(folders[name]), trained[name]
    before, after = measure([old, new], DOCS)
    assert (new.vocab_size, new.engine.algorithm, new.info.remarks) == (SIZE, old.engine.algorithm, ())
    assert len(new.encode("a zebra")) == len(new.encode("a")) + 1
    assert after.bytes_per_token > 1.5 * after.bytes / after.characters
    assert (after.unknown_tokens, after.changed_documents) == (0, 0)
    assert after.tokens < before.tokens or before.lossy
    for stage in ("normalizer", "pre_tokenizer", "decoder"):
        assert getattr(new.engine.spec(), stage) == getattr(old.engine.spec(), stage)
    assert list(new.engine.added_tokens.values()) == list(old.engine.added_tokens.values())
    assert new.encode("", "").tokens == old.encode("", "").tokens
    assert (new.info.special_tokens, new.info.chat_templates) == (old.info.special_tokens, old.info.chat_templates)


@pytest.mark.parametrize("name", ["bpe", "fallback"])
def test_text_that_the_corpus_lacks_still_survives(trained, name):
    text = "Q🦊\t中\x00"
    assert trained[name].decode(trained[name].encode(text, add_special_tokens=False).ids) == text


def test_merges_follow_the_counts_and_never_cross_documents_or_special_tokens(tiny_bpe):
    new = train(tiny_bpe, ["ab"] * 9 + ["abc"] * 5 + ["x<s>y"] * 20 + ["de"] * 3, 256 + 3 + 3)
    assert new.convert_ids_to_tokens([259, 260, 261]) == ["ab", "abc", "de"]


def test_transformers_gives_a_trained_tokenizer_the_same_ids(trained, tmp_path):
    texts = [*DOCS[:5], "Q🦊 the <s> fox\n"]
    folders = [str(save(new, tmp_path / name).path) for name, new in trained.items()]
    code = """
from transformers import AutoTokenizer
answer = [AutoTokenizer.from_pretrained(folder)(request["texts"])["input_ids"] for folder in request["folders"]]
"""
    ours = [[new.encode(text).ids.tolist() for text in texts] for new in trained.values()]
    assert in_reference(code, {"folders": folders, "texts": texts}) == ours


def test_a_word_suffix_is_learned_with_its_letter(tmp_path):
    vocab = tiny.numbered(["<unk>", "a", "a</w>", "aa</w>"])
    model = {"type": "BPE", "vocab": vocab, "merges": [["a", "a</w>"]], "end_of_word_suffix": "</w>"}
    spec = tiny.spec(model | {"unk_token": "<unk>"}, [], pre_tokenizer={"type": "Whitespace"})
    new = train(explorer.load(tiny.write_folder(tmp_path, spec)), ["zebra zebra zebras a"], 30)
    assert new.encode("zebra a ?").tokens == ["zebra</w>", "a</w>", "<unk>"]


def test_a_word_level_model_keeps_the_commonest_words(tmp_path):
    model = {"type": "WordLevel", "vocab": {"a": 0, "[UNK]": 1}, "unk_token": "[UNK]"}
    old = explorer.load(tiny.write_folder(tmp_path, tiny.spec(model, [], pre_tokenizer={"type": "Whitespace"})))
    assert train(old, ["rare the fox the fox the"], 3).encode("fox the rare").ids.tolist() == [2, 1, 0]


def test_rare_characters_fall_back_to_bytes_when_room_is_short(tiny_fallback):
    new = train(tiny_fallback, [*DOCS, "".join(map(chr, range(0x4E00, 0x5000)))], SIZE)
    assert new.vocab_size == SIZE
    assert set(new.encode("俿").kinds[2:]) == {Kind.BYTE}
    assert "spelled in bytes" in new.info.remarks[0]


def test_what_is_not_kept_or_reached_is_stated(tmp_path):
    spec = tiny.byte_bpe()
    spec["added_tokens"] += [tiny.added(token, 900, special=False) for token in ("<think>", "covid")]
    old = explorer.load(tiny.write_folder(tmp_path, spec, chat_template="<think>{{ messages[0].content }}"))
    new = train(old, ["the fox"], SIZE)
    assert "<think>" in new.encode("<think>covid").tokens
    assert new.engine.token_id("covid") is None
    assert f"only {new.vocab_size} of the 400" in new.info.remarks[0]
    assert new.info.remarks[1].endswith("were left out: 1.")


def test_a_chat_format_that_is_tied_to_the_old_ids_is_dropped(tiny_fallback):
    old = replace(tiny_fallback, info=replace(tiny_fallback.info, native_chat=NativeChat("mistral")))
    assert train(old, DOCS, SIZE).info.native_chat is None


@pytest.mark.parametrize(
    ("docs", "size", "message"),
    [
        (DOCS, 259, "alphabet take 259"),
        (DOCS, 0, "not a vocabulary size"),
        (DOCS, limits.TRAINED_SIZE.value + 1, "over the limit"),
        (["", "<s>"], SIZE, "no words"),
        (["\ud83e"], SIZE, "surrogate"),
    ],
)
def test_what_cannot_be_trained_is_refused(tiny_bpe, docs, size, message):
    with pytest.raises(ExplorerError, match=message):
        train(tiny_bpe, docs, size)


def test_one_string_is_one_document(tiny_bpe):
    assert train(tiny_bpe, "hello hello hello", 300).encode(" hello").tokens == ["Ġhello"]


def test_a_model_with_no_vocabulary_says_so(tmp_path):
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "ByT5Tokenizer"}))
    with pytest.raises(ExplorerError, match="no vocabulary to train"):
        train(explorer.load(tmp_path), DOCS, SIZE)


def test_cancelling_ends_the_trainers_process(tiny_unigram):
    others, seen = set(psutil.Process().children()), []
    docs = ["".join(rng.choices("abcdefghij ", k=400_000)) for _ in range(5)]

    def cancel_while_learning(stage, done, total):
        seen.append(stage)
        if seen.count(training.LEARNING) == 2:
            assert set(psutil.Process().children()) - others
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(tiny_unigram, docs, 5000, progress=cancel_while_learning)
    assert training.learning.COUNTING in seen
    assert not set(psutil.Process().children()) - others


def test_the_command_saves_compares_and_never_overwrites(command, folders, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(DOCS), encoding="utf-8")
    words = ["train", tmp_path / "a.txt", "-t", folders["bpe"], "-n", SIZE, "-o", tmp_path / "new"]
    assert "(trained) suits this corpus best" in command(*words).out
    assert explorer.load(tmp_path / "new").vocab_size == SIZE
    assert "already exists" in command(*words).err


@pytest.mark.parametrize("name", ["bpe", "unigram"])
def test_a_corpus_with_nothing_to_merge_gives_the_alphabet(folders, name):
    new = train(explorer.load(folders[name]), ["a"], SIZE)
    assert new.decode(new.encode("a", add_special_tokens=False).ids) == "a"
