"""Classes that live in their models' repos. Each is checked against its published rules, run by the maker's library."""

import random

import pytest
import tiktoken
from sentencepiece import SentencePieceProcessor

import explorer
from explorer import ExplorerError
from explorer.formats.tiktoken import split_patterns
from tests.support import older
from tests.support.originals import random_texts, rank_file, trained, write_model
from tests.support.spans import assert_spans_hold, pieces
from tests.support.verbs import assert_every_verb_works

TEXTS = random_texts(150, extra=["中文", "a中", "中a", "々〇", "。", "'s", "/\n", "!\n/", "1234", "AbCD"])
BPE = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False, "byte_fallback": True}


def ids(tokenizer, text):
    return assert_spans_hold(tokenizer, text, add_special_tokens=False).ids.tolist()


def text_tokens():
    """Every byte, and pieces of the texts that a wrong split would bring out."""
    rng, data = random.Random(0), "".join(TEXTS).encode()
    starts = (rng.randrange(len(data)) for _ in range(600))
    prefixes = (data[start : start + size] for start in starts for size in range(2, 7))
    return list(dict.fromkeys([*(bytes([byte]) for byte in range(256)), *prefixes]))


RANKS = {token: rank for rank, token in enumerate(text_tokens())}


@pytest.fixture
def kimi(tmp_path):
    names = {0: "[BOS]", 1: "[EOS]", 2: "<|im_end|>", 11: "<|tool_call_begin|>", 255: "[PAD]"}
    added = {len(RANKS) + n: {"content": name, "special": n != 11} for n, name in names.items()}
    files = {"tiktoken.model": rank_file(RANKS)}
    return explorer.load(older.write(tmp_path, files, tokenizer_class="TikTokenTokenizer", added_tokens_decoder=added))


@pytest.fixture
def glm4(tmp_path):
    files = {"tokenizer.model": rank_file(RANKS)}
    return explorer.load(older.write(tmp_path, files, tokenizer_class="ChatGLM4Tokenizer"))


@pytest.mark.parametrize(("name", "pattern"), [("kimi", split_patterns.KIMI), ("glm4", split_patterns.LLAMA3)])
def test_a_rank_file_is_recognised_by_its_class(request, tiny_bpe, tmp_path, name, pattern):
    tokenizer = request.getfixturevalue(name)
    original = tiktoken.Encoding(name, pat_str=pattern, mergeable_ranks=RANKS, special_tokens={})
    for text in TEXTS:
        assert ids(tokenizer, text) == original.encode(text), text
    assert_every_verb_works(tokenizer, tiny_bpe, tmp_path / "saved", saves_exactly=True)


def test_kimi_keeps_chinese_apart_and_reserves_256_ids(kimi):
    text, size = "a中文b's 中", len(RANKS)
    encoding = kimi.encode(text)
    words = [encoding.ids[encoding.word_numbers == word] for word in range(encoding.word_numbers[-1] + 1)]
    assert list(map(kimi.decode, words)) == ["a", "中文", "b's", " ", "中"]
    assert kimi.vocab_size == size + 256
    assert ids(kimi, f"[EOS]<|reserved_token_{size + 7}|><|tool_call_begin|>") == [size + 1, size + 7, size + 11]


def test_glm4_inserts_its_prefix(glm4):
    assert glm4.encode("a<|user|>").ids.tolist() == [len(RANKS) + 2, len(RANKS) + 4, ord("a"), len(RANKS) + 7]


def test_kimi_says_that_its_tools_are_an_estimate(kimi):
    messages, tools = [{"role": "user", "content": "a"}], [{"type": "function", "function": {"name": "f"}}]
    template = "{{ tools | tojson }}{{ messages[0].content }}"
    assert kimi.info.tools_caveat in kimi.chat(messages, tools=tools, template=template).notes
    assert kimi.chat(messages, template=template).notes == []


def test_another_class_of_kimis_name_still_asks_for_its_pattern(tmp_path):
    older.write(tmp_path, {"own.tiktoken": rank_file(RANKS)}, tokenizer_class="TikTokenTokenizer")
    with pytest.raises(ExplorerError, match="split pattern"):
        explorer.load(tmp_path)


YI = {"bos_piece": "<|startoftext|>", "eos_piece": "<|endoftext|>"}


@pytest.mark.parametrize(
    ("name", "options", "repeats_bos"),
    [
        ("InternLM2", {"add_dummy_prefix": False}, False),
        ("InternLM", {}, False),
        ("Baichuan", {"add_dummy_prefix": False}, True),
        ("BaiChuan", {}, True),
        ("Yi", YI, True),
    ],
)
def test_each_stretch_goes_to_sentencepiece_alone(tmp_path, name, options, repeats_bos):
    model = trained("bpe", **BPE, **options)
    original = SentencePieceProcessor(model_proto=model)
    tokenizer = explorer.load(write_model(tmp_path, model, tokenizer_class=f"{name}Tokenizer"))
    for text in TEXTS:
        own = original.encode(text)
        assert assert_spans_hold(tokenizer, text + original.id_to_piece(2) + text).ids.tolist() == [1, *own, 2, *own]
    own = original.encode("the")
    assert tokenizer.encode("the", "the").ids.tolist() == [1, *own, *([1] if repeats_bos else []), *own]
    write_model(tmp_path, model, tokenizer_class=f"{name}Tokenizer", add_bos_token=False, add_eos_token=True)
    assert explorer.load(tmp_path).encode("the").ids.tolist() == [*own, 2]


ALIASES = {"\n": "<n>", "\t": "<|tab|>"} | {" " * n: f"<|blank_{n}|>" for n in range(80, 1, -1)}


def first_chatglm(folder, **settings):
    marks = ("[MASK]", "[gMASK]", "<sop>", "<eop>", *ALIASES.values())
    model = trained("unigram", **BPE, pad_id=3, user_defined_symbols=marks)
    write_model(folder, model, "ice_text.model", tokenizer_class="ChatGLMTokenizer", **settings)
    return explorer.load(folder), SentencePieceProcessor(model_proto=model)


@pytest.mark.parametrize(("settings", "shift"), [({"num_image_tokens": 0}, 0), ({}, 20_000)])
def test_the_first_chatglm_has_pieces_for_whitespace(tmp_path, settings, shift):
    tokenizer, original = first_chatglm(tmp_path, **settings)
    ending = original.piece_to_id(["[gMASK]", "<sop>"])
    for text in [*TEXTS, *(f"a{' ' * n}b" for n in (80, 81, 82, 161)), "a<n>b <image_1>"]:
        written = text
        for plain, alias in ALIASES.items():
            written = written.replace(plain, alias)
        assert assert_spans_hold(tokenizer, text).ids.tolist() == [shift + n for n in original.encode(written) + ending]


def test_the_first_chatglms_whitespace_has_spans_and_decodes(tmp_path, tiny_bpe):
    tokenizer, _ = first_chatglm(tmp_path, num_image_tokens=0)
    text = "the\n\t   fox 🦊\n"
    assert {"\n", "\t", "   "} <= set(pieces(tokenizer, text))
    assert tokenizer.decode(ids(tokenizer, text)) == text
    assert_every_verb_works(tokenizer, tiny_bpe, tmp_path / "saved", saves_exactly=False)


def test_deberta_can_start_a_new_text_at_each_punctuation_mark(tmp_path, tiny_bpe):
    model = trained("unigram", control_symbols=("[CLS]", "[SEP]", "[PAD]"), unk_piece="[UNK]")
    original = SentencePieceProcessor(model_proto=model)
    write_model(tmp_path, model, "spm.model", tokenizer_class="DebertaV2Tokenizer", split_by_punct=True)
    tokenizer = explorer.load(tmp_path)
    parts = ["the fox", ",", " a dog ", "$", "5", "。", "—", "né", "'", "s", "!", " "]
    assert ids(tokenizer, "".join(parts)) == [n for part in parts for n in original.encode(part)]
    assert "".join(pieces(tokenizer, "the,fox")) == "the,fox"
    assert_every_verb_works(tokenizer, tiny_bpe, tmp_path / "saved", saves_exactly=False)


def rwkv_file(tokens):
    def literal(token):
        text = token.decode(errors="ignore")
        return repr(text if text.encode() == token else token)

    return older.lines(f"{n} {literal(token)} {len(token)}" for n, token in enumerate(tokens, 1))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_rwkv_takes_the_longest_token(tmp_path, tiny_bpe, newline):
    tokens = text_tokens()
    tokenizer = explorer.load(older.write(tmp_path, {"rwkv_vocab_v1.txt": rwkv_file(tokens).replace("\n", newline)}))
    for text in TEXTS:
        data, expected = text.encode(), []
        while data:
            longest = next(data[:size] for size in range(6, 0, -1) if data[:size] in RANKS)
            expected.append(RANKS[longest] + 1)
            data = data[len(longest) :]
        assert ids(tokenizer, text) == expected, text
        assert tokenizer.decode(expected) == text
    assert ids(tokenizer, "<|rwkv_tokenizer_end_of_text|>") == [0]
    assert_every_verb_works(tokenizer, tiny_bpe, tmp_path / "saved", saves_exactly=True)


def test_rwkvs_config_names_id_0_and_adds_tokens(tmp_path):
    added = {0: {"content": "<s>", "special": True}, 300: {"content": "\n\n", "special": True}}
    files = {"rwkv_vocab_v1.txt": rwkv_file(text_tokens()[:256])}
    older.write(tmp_path, files, tokenizer_class="Rwkv6Tokenizer", added_tokens_decoder=added, add_bos_token=True)
    assert explorer.load(tmp_path).encode("a\n\n").ids.tolist() == [0, ord("a") + 1, 300]


@pytest.mark.parametrize("line", ["257 'a' + 'b' 2", "257 'ab' 3", "257 'ab", "257 '\\ud800' 3", "5 'ab' 2"])
def test_a_damaged_rwkv_vocabulary_is_refused(tmp_path, line):
    older.write(tmp_path, {"rwkv_vocab_v1.txt": rwkv_file(text_tokens()[:256]) + line})
    with pytest.raises(ExplorerError, match=r"Line 257|an id twice"):
        explorer.load(tmp_path)
