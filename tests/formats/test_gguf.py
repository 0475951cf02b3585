"""GGUF vocabularies. `tokens` checks each expected value against llama-tokenize too, if that is on PATH."""

import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.core.added_token import AddedToken
from explorer.core.backend.driver import compile_spec
from explorer.core.backend.staged import engine_for
from explorer.core.vocabulary import BYTE_ALPHABET, spell_bytes
from tests.support.llama_cpp import (
    BYTE_TOKENS,
    CONTROL,
    FRAGMENTS,
    UNUSED,
    USER_DEFINED,
    nfkc_charsmap,
    tokens,
    write_bert,
    write_bpe,
    write_gguf,
    write_llama,
    write_plamo,
    write_rwkv,
    write_t5,
)
from tests.support.spans import assert_spans_hold, pieces

MODELS = "gpt2 llama bert t5 plamo2 plamo3 rwkv mmbert first soprano whitespace nemotron".split()  # noqa: SIM905
ADDED = {"<c>": CONTROL, "<u>": USER_DEFINED}
SCORES = {"▁": -1, "a": -2, "b": -3, "▁a": -4, "ab": -5, "▁ab": -5.5, "<c>": 0, "<u>": 0}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gguf"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gguf")
    t5 = {"precompiled_charsmap": nfkc_charsmap(), "add_space_prefix": True, "remove_extra_whitespaces": True}
    marked, first = {"merges": ["a b", "▁ ab"], "types": ADDED}, {"metaspace.prepend_scheme": "first"}
    plain = {"merges": ["a b"], "types": ADDED, "unknown_token_id": 0}
    files = {
        "gpt2": write_bpe(folder / "gpt2", ["a b", "Ġ ab"], ADDED, types=ADDED, pre="qwen2"),
        "llama": write_llama(folder / "llama", SCORES, types=ADDED),
        "bert": write_bert(folder / "bert", ["▁ab", "▁a", "a", "b", "▁e", "▁.", *ADDED], types=ADDED),
        "t5": write_t5(folder / "t5", SCORES, types=ADDED, **t5),
        "plamo2": write_plamo(folder / "plamo2", SCORES, types=ADDED),
        "plamo3": write_plamo(folder / "plamo3", SCORES, version=3, types=ADDED),
        "rwkv": write_rwkv(folder / "rwkv", [b"ab", b" ab"]),
        "mmbert": write_gguf(folder / "mmbert", "gpt2", [*BYTE_TOKENS, *SCORES], pre="mmbert", **marked),
        "first": write_gguf(folder / "first", "gpt2", [*BYTE_TOKENS, *SCORES], pre="domyn-small", **marked, **first),
        "soprano": write_gguf(folder / "soprano", "gpt2", ["?", " ", *SCORES], pre="soprano", **plain),
        "whitespace": write_gguf(folder / "whitespace", "whitespace", ["?", *SCORES], pre="whitespace", **plain),
        "nemotron": write_bpe(folder / "nemotron", extra=ADDED, types=ADDED, pre="nemotron-3.5-embed"),
    }
    return {name: explorer.load(file) for name, file in files.items()}


@pytest.fixture(scope="module", params=MODELS)
def model(request, models):
    return models[request.param]


@pytest.mark.parametrize(
    ("pre", "words"),
    [
        ("gpt-2", ["a", "'", "S", " ", " 1234"]),
        ("llama3", ["a", "'S", "a", " ", "123", "4", "'ſa"]),
        ("llama3", ["a", "\u1c89b"]),  # a letter only since Unicode 16
        ("qwen2", ["a\U00031350b", "\U00011f50", "1"]),  # a letter and a digit since Unicode 15
        ("tekken", ["aÉb", "Cd"]),
        ("youtu", ["aBc", "中"]),
        ("deepseek-coder", ["\u2603", "\u2003", "\u2603"]),
        ("afmoe", ["a", "1", "234", "567", " a"]),
        ("tiny_aya", ["a", "12", "345"]),
        ("superbpe", ["a b", "1", "234", "567"]),
        ("kimi-k2", ["it's", "中文", "aB"]),
        ("jais-2", ["a", " " * 8, " " * 2, " b"]),
        ("falcon", ["a", "`", "123", "4"]),
    ],
)
def test_a_pre_type_cuts_words_as_llama_cpp_does(path, pre, words):
    assert_cuts(path, pre, words, is_recent=False)


@pytest.mark.parametrize(
    ("pre", "words"),
    [
        ("deepseek-v3", ["!~!", "1"]),
        ("tekken", ["e\u0301a", "Bc"]),
        ("gpt-4o", ["किताब", " e\u0301's"]),
        ("pixtral", ["a", "Bc", "1", "2"]),
        ("tekken-num3", ["a", "12", "345", " ", "1"]),
        ("minicpm5", ["a", "  ", "123", "4"]),
        ("spark2_5", ["!", "\n", "\n", "1", "2"]),
        ("flint", ["aB's", "中", "123", "4"]),
        ("laguna", ["a", "!", "\n\n", " b"]),
        ("ufakzeka", ["Ali", "'den"]),
        ("k2-horizon", ["a\u200cb\u0301", "'ſ", "a"]),
        ("zonos3", ["a b. c", "123", " !!\n", "d"]),
    ],
)
def test_a_recent_pre_type_cuts_words_as_llama_cpp_does(path, pre, words):
    assert_cuts(path, pre, words, is_recent=True)


def assert_cuts(path, pre, words, *, is_recent):
    text = "".join(words)
    spelled = spell_bytes(text.encode())
    # Every stretch of the text can be merged, so only the cuts between words keep it from being one token.
    spans = [(start, end) for start in range(len(spelled)) for end in range(start + 2, len(spelled) + 1)]
    merges = [f"{spelled[start:cut]} {spelled[cut:end]}" for start, end in spans for cut in range(start + 1, end)]
    write_bpe(path, merges, pre=pre, add_bos_token=False)
    assert tokens(path, text, is_recent=is_recent) == [spell_bytes(word.encode()) for word in words]


@pytest.mark.parametrize(("pre", "expected"), [("llama3", ["ċ", "abc"]), ("dbrx", ["ab", "c"])])
def test_a_pre_type_can_add_bos_and_take_words_whole(path, pre, expected):
    assert tokens(write_bpe(path, extra=["abc"], pre=pre), "abc") == expected


@pytest.mark.parametrize(("pre", "expected"), [("glm4", ["abc"]), ("glm5", ["abc"]), ("chatglm-bpe", ["ab", "c"])])
def test_glm_4_takes_words_whole(path, pre, expected):
    assert tokens(write_bpe(path, extra=["abc"], pre=pre), "abc", is_recent=True) == expected


def test_the_first_of_a_repeated_merge_counts(path):
    assert tokens(write_bpe(path, ["a b", "b c", "a b"]), "abc") == ["ab", "c"]


def test_bytes_and_merges_with_no_token_are_lost(path):
    letters = [letter for letter in BYTE_ALPHABET if letter != "x"]
    write_gguf(path, "gpt2", [*letters, "ab"], merges=["a b", "Ġ c"], pre="gpt-2")
    assert tokens(path, "axb c") == ["a", "b", "c"]
    assert pieces(explorer.load(path), "axb") == ["a", "b"]


def test_a_text_bpe_loses_the_fallback_bytes_that_it_lacks(path):
    write_gguf(path, "gpt2", [*BYTE_TOKENS[:0xC0], "a", "aa"], merges=["a a"], pre="sarvam-moe")
    assert tokens(path, "aéaa") == ["a", "<0xA9>", "aa"]
    assert (converted := compile_spec(explorer.load(path).engine.spec())).encode("aa").tolist() == [
        converted.token_id("aa")
    ]


@pytest.mark.parametrize(("model", "pre"), [("gpt2", {"pre": "gemma4"}), ("gemma4", {}), ("gemma4", {"pre": "qwen2"})])
def test_gemma_4_merges_text_and_keeps_runs_of_newlines(path, model, pre):
    spellings = [*BYTE_TOKENS, "<bos>", "a", "▁", "a▁", "\n", "\n\n"]
    write_gguf(path, model, spellings, merges=["a ▁"], bos_token_id=256, add_bos_token=False, **pre)
    assert tokens(path, "a \n\né\n\n\n") == ["<bos>", "a▁", "\n\n", "<0xC3>", "<0xA9>", "\n", "\n", "\n"]


@pytest.mark.parametrize("pre", ["gpt-2", "tekken", "jais-2", "tiny_aya", "superbpe", "tekken-num3", "zonos3"])
def test_long_runs_do_not_overflow_the_regex_engine(path, pre):
    tokenizer, text = explorer.load(write_bpe(path, pre=pre)), " " * 1_100_000 + "1" * 100_000
    assert len(tokenizer.encode(text, add_special_tokens=False)) == len(text)


def test_llama_puts_a_space_before_each_fragment_and_falls_back_to_bytes(path):
    write_llama(path, SCORES, types=ADDED, add_eos_token=True)
    assert tokens(path, "ab<c> aé") == ["<s>", "▁ab", "<c>", "▁", "▁a", "<0xC3>", "<0xA9>", "</s>"]


@pytest.mark.parametrize("repeats", [1, 10_000])
def test_llama_takes_the_leftmost_of_equal_scores(path, repeats):
    write_llama(path, dict.fromkeys(["bc", "ab", "a", "b", "c"], -1000), add_space_prefix=False, add_bos_token=False)
    assert tokens(path, "abc" * repeats) == ["ab", "c"] * repeats
    assert "share a score" in explorer.load(path).engine.spec_caveat


def test_llama_refuses_a_text_that_needs_a_missing_byte(path):
    tokenizer = explorer.load(write_gguf(path, "llama", ["<unk>", "<s>", "</s>", "▁", "a"]))
    assert tokenizer.encode("a").tokens == ["<s>", "▁", "a"]
    assert compile_spec(tokenizer.engine.spec()).encode("a").tolist() == [3, 4]
    with pytest.raises(explorer.ExplorerError, match="<0x62>"):
        tokenizer.encode("b")


def test_bert_keeps_the_first_code_point_of_each_decomposition(path):
    write_bert(path, ["▁e", "▁ᄒ", "▁中", "▁$", "a", "▁a"])
    expected = ["[CLS]", "▁e", "▁ᄒ", "▁e", "▁a", "a", "▁$", "▁中", "[SEP]"]
    assert tokens(path, "É 한 e\u0301 a\u200bA$中", is_recent=True) == expected
    assert len(tokens(path, "a" * 300)) == 302


def test_t5_normalizes_and_fuses_unknown_characters(path):
    write_t5(path, SCORES, types={"▁a": UNUSED}, precompiled_charsmap=nfkc_charsmap(), remove_extra_whitespaces=True)
    assert tokens(path, "  ａｂ \tx中 ") == ["▁ab", "▁", "<unk>", "</s>"]


@pytest.mark.parametrize(
    ("scores", "expected"), [({"a": -1}, ["中 中", "a", " "]), ({"▁": -1, "a▁": -1}, ["中", " ", "中", "a "])]
)
def test_t5_spans_hold_where_tokens_cross_spaces(path, scores, expected):
    assert pieces(explorer.load(write_t5(path, scores)), "中 中a ") == expected


def test_t5_matches_tokens_by_the_types_in_the_file(path):
    assert tokens(write_t5(path, {"<|tool_response>": -1}), "</s>") == ["<unk>", "</s>"]


def test_t5_ties_are_exact(path):
    write_t5(path, {"-": -5.129043579101562, "---": -12.370158195495605, "▁": -2.0122928619384766})
    assert tokens(path, " -------") == ["▁", "-", "---", "---", "</s>"]


def test_t5_breaks_a_character_that_starts_like_a_user_defined_token(path):
    write_t5(path, {"…": -1, "\ufffd": -1, "▁<u>": 0}, types={"▁<u>": USER_DEFINED})
    assert tokens(path, "…") == ["<unk>", "\ufffd", "</s>"]


def test_the_longest_special_token_is_cut_out_first(path):
    write_bpe(path, extra=["<a>", "a>bc"], types={"<a>": CONTROL, "a>bc": USER_DEFINED})
    assert tokens(path, "<a>bc<a>") == ["<", "a>bc", "<a>"]
    assert tokens(path, "a>bc<a>", split_special_tokens=True) == ["a>bc", "<", "a", ">"]
    assert "overlap" in explorer.load(path).engine.spec_caveat


@pytest.mark.parametrize(
    ("extra", "options", "kind"),
    [
        (["<|im_end|>"], {}, "special"),
        (["<PRE>"], {}, "special"),
        (["<PRE>"], {"fim_pre_token_id": 5}, "ordinary"),
        (["<|channel|>"], {"types": {"<|channel|>": CONTROL}}, "added"),
        (["<|end|>", "<|call|>", "<|return|>"], {}, "added"),
        (["</s>", "<|tool_response>"], {"types": {"</s>": CONTROL}}, "ordinary"),
    ],
)
def test_some_tokens_get_their_kind_from_their_text(path, extra, options, kind):
    text = extra[0]
    assert explorer.load(write_bpe(path, extra=extra, **options)).encode(text).kinds[0] == kind
    assert (tokens(path, text) == [text]) == (kind != "ordinary")
    assert (tokens(path, text, split_special_tokens=True) == [text]) == (kind == "added")


def test_a_choice_that_depends_on_the_build_is_stated(path):
    assert "<|fim_prefix|> is taken" in explorer.load(write_bpe(path, extra=["<PRE>", "<|fim_prefix|>"])).info.notes[0]


@pytest.mark.parametrize(
    ("token", "options", "expected"),
    [
        ("<c>", {"values": {"general.name": "Phi-3 mini"}}, ["Ġ", "<c>", "a"]),
        ("<s>", {"values": {"general.name": "Phi3"}}, ["Ġ", "<s>", "Ġ", "a"]),
        ("[MASK]", {"values": {"general.name": "modern-bert"}}, ["[MASK]", "Ġ", "a"]),
        ("<mask>", {"pre": "jina-v2-de"}, ["<mask>", "Ġ", "a"]),
        ("<mask>", {}, ["Ġ", "<mask>", "Ġ", "a"]),
    ],
)
def test_a_model_name_makes_tokens_swallow_whitespace(path, token, options, expected):
    special = dict.fromkeys([token, "<unk>", "<s>", "</s>", "<|endoftext|>"], CONTROL)
    assert tokens(write_bpe(path, extra=special, types=special, **options), f" {token} a") == expected


def test_pairs_are_laid_out_as_for_reranking(path, models):
    encoding = models["bert"].encode("a", "e")
    assert encoding.tokens == ["[CLS]", "▁a", "[SEP]", "▁e", "[SEP]"]
    assert encoding.type_ids.tolist() == [0, 0, 0, 1, 1]
    ids = {"bos_token_id": 256, "eos_token_id": 257, "seperator_token_id": 257}
    write_bpe(path, extra=["<s>", "</s>"], pre="roberta-bpe", add_bos_token=True, add_eos_token=True, **ids)
    assert tokens(path, "a") == ["<s>", "a", "</s>"]
    assert explorer.load(path).encode("a", "b").tokens == ["<s>", "a", "</s>", "</s>", "b", "</s>"]


@pytest.mark.parametrize(("pre", "expected"), [("llama3", "a, b's 't c'd"), ("qwen2", "a , b 's 't c ' d")])
def test_decoding_cleans_up_spaces_by_pre_type(path, pre, expected):
    assert explorer.load(write_bpe(path, pre=pre)).decode(list(b"a , b 's 't c ' d")) == expected


def test_decoding_follows_token_types(path):
    tokenizer = explorer.load(write_llama(path, {"▁a": 0, "▁u": 0, "x": 0}, types={"▁u": USER_DEFINED, "x": UNUSED}))
    assert tokenizer.decode([259, 259, 260, 261, 3 + 0xC3, 3 + 0xA9]) == "a a▁ué"
    assert tokenizer.decode([1, 259]) == "<s> a"
    assert tokenizer.decode([1, 259], skip_special_tokens=True) == "a"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gpt2", ["ab", " ab", "<c>", "a", " ", "中", "中", "中"]),
        ("llama", ["ab", " ab", "<c>", "a", " ", "中", "中", "中"]),
        ("bert", ["ab", " ab", "<c>", "a", " 中"]),
        ("t5", ["ab", " ab", "<c>", "a", " ", "中"]),
    ],
)
def test_spans_slice_the_text(models, name, expected):
    assert [piece for piece in pieces(models[name], "ab ab<c>a 中") if piece] == expected
    assert models[name].encode("ab ab<u>", add_special_tokens=False).word_ids == [0, 1, 2]


@given(
    st.lists(st.sampled_from([*FRAGMENTS, *ADDED, "<unk>", "[UNK]", " ab"]), max_size=12).map("".join), st.booleans()
)
def test_spans_hold(model, text, split):
    assert_spans_hold(model, text, split_special_tokens=split)


def test_a_batch_a_pickle_and_the_spec_agree_with_encode(model):
    texts = ["ab a<c>b", "", " ab  <u> ab.", "<c>", "ab a<c>b"]
    expected = [model.engine.encode(text).tolist() for text in texts]
    assert [ids.tolist() for ids in pickle.loads(pickle.dumps(model)).engine.encode_batch(texts)] == expected
    assert [ids.tolist() for ids in engine_for(model.engine.spec()).encode_batch(texts)] == expected


def test_the_spec_is_called_exact_only_where_it_is(models):
    assert [name for name, model in models.items() if model.engine.spec_caveat is None] == [
        "llama",
        "rwkv",
        "mmbert",
        "first",
    ]


def test_added_tokens_keep_or_take_the_next_id(model):
    new = len(model.vocabulary)
    engine = model.engine.with_added_tokens([AddedToken("b"), AddedToken("xy z", lstrip=True, single_word=True)])
    assert engine.encode("b  xy z").tolist() == [model.engine.token_id("b"), new]
    assert new not in engine.encode("axy z")
    assert engine_for(engine.spec()).token_id("xy z") == new
    assert engine.decode(engine.encode("xy z")) == "xy z"
    assert model.engine.token_id("xy z") is None


def test_the_prefix_space_can_be_switched(models):
    assert models["gpt2"].encode("ab", add_prefix_space=True).tokens == ["Ġab"]
    assert models["llama"].encode("ab", add_prefix_space=False).tokens == ["<s>", "ab"]
