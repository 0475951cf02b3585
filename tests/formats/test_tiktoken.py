import base64
import codecs
import hashlib
import json
import random
from dataclasses import replace

import pytest
import tiktoken
from mistral_common.tokens.tokenizers.base import SpecialTokenPolicy
from mistral_common.tokens.tokenizers.tekken import Tekkenizer
from tiktoken_ext import openai_public

import explorer
from explorer import ExplorerError
from explorer.core.errors import NeedsSplitPattern
from explorer.formats.tiktoken import rank_file as reader
from explorer.formats.tiktoken import split_patterns
from tests.support.originals import MISTRAL, random_ranks, random_texts, rank_file, write_model
from tests.support.spans import assert_spans_hold

PLAIN = {"add_special_tokens": False, "split_special_tokens": True}
# As in cl100k_base, no token goes on past its last newline.
TOKENS = [token for token in random_ranks(0, b"the -\n'S1", 400) if b"\n" not in token or token.endswith(b"\n")]
RANKS = {token: rank for rank, token in enumerate(TOKENS)}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EXPLORER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def pose_as(monkeypatch, tmp_path, cache):
    """Load the tiny ranks as if they were a well-known file."""

    def load(name, content=None, file="tokenizer.model", **config):
        digest = hashlib.sha256(rank_file(RANKS)).hexdigest()
        for other, scheme in list(reader.SCHEMES.items()):
            if scheme.sha256 == reader.SCHEMES[name].sha256 and other != name:
                monkeypatch.setitem(reader.SCHEMES, other, replace(scheme, sha256=digest))
        monkeypatch.setitem(reader.SCHEMES, name, replace(reader.SCHEMES[name], sha256=digest))
        return explorer.load(write_model(tmp_path / "model", content or rank_file(RANKS), file, **config))

    return load


def load_ranks(folder, content, pattern=split_patterns.LLAMA3, **config):
    return explorer.load(write_model(folder, content, **config), split_pattern=pattern)


def tekken_json(**changes):
    vocab = [
        {"rank": rank, "token_bytes": base64.b64encode(token).decode(), "token_str": None}
        for token, rank in RANKS.items()
    ]
    config = {"pattern": split_patterns.TEKKEN, "default_vocab_size": 400, "default_num_special_tokens": 30}
    specials = [
        {"rank": rank, "token_str": token, "is_control": True}
        for rank, token in enumerate(["<unk>", "<s>", "</s>", "[THINK]"])
    ]
    return {"config": config | {"version": "v13"}, "vocab": vocab, "special_tokens": specials} | changes


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("pattern", [r"[\s\S]+", r" ?\S+", split_patterns.GPT2])
def test_ranks_in_any_order_merge_as_in_tiktoken(tmp_path, seed, pattern):
    rng, table = random.Random(seed), random_ranks(seed)
    original = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=table, special_tokens={})
    tokenizer = load_ranks(tmp_path, rank_file(table), pattern)
    for length in [*range(12)] * 20 + [70, 300, 5000]:
        text = "".join(rng.choices("abc ", k=length))
        assert assert_spans_hold(tokenizer, text).ids.tolist() == original.encode(text), text


@pytest.mark.parametrize("name", ["r50k_base", "p50k_base", "p50k_edit", "cl100k_base", "o200k_base", "o200k_harmony"])
def test_openais_encodings_have_tiktokens_patterns_and_special_tokens(pose_as, monkeypatch, name):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: RANKS)
    original = tiktoken.Encoding(**openai_public.ENCODING_CONSTRUCTORS[name]() | {"explicit_n_vocab": None})
    tokenizer = pose_as(name, file=f"{name}.tiktoken")
    # Harmony has two names for this id.
    specials = sorted(original.special_tokens_set - {"<|reserved_200018|>"})
    assert sorted(token.content for token in tokenizer.engine.added_tokens.values()) == specials
    assert tokenizer.info.native_chat.variant == name
    for text in ["".join(specials), *random_texts(300, specials[:3])]:
        assert tokenizer.encode(text).ids.tolist() == original.encode(text, allowed_special="all"), text
    for text in random_texts(300, specials[:3], seed=1):
        assert assert_spans_hold(tokenizer, text, **PLAIN).ids.tolist() == original.encode_ordinary(text), text


@pytest.mark.parametrize(
    ("name", "text", "ids", "size"),
    [
        ("Llama 3", "<|eot_id|><|reserved_special_token_245|>", [128000, 128009, 128255], 256),
        ("Llama 4", "<|eot|><|image|><|reasoning_thinking_end|>", [200000, 200008, 200090, 201143], 2048),
        ("Qwen", "<|im_end|><|extra_204|>e\u0301", [151645, 151850, 0xC3, 0xA9], 208),
    ],
)
def test_other_makers_files_get_their_special_tokens(pose_as, name, text, ids, size):
    tokenizer = pose_as(name)
    assert tokenizer.encode(text).ids.tolist() == ids
    assert len(tokenizer.engine.added_tokens) == size


def test_a_file_is_recognised_however_it_was_saved(pose_as):
    saved = codecs.BOM_UTF8 + b"\r\n" + rank_file(RANKS).replace(b"\n", b"\r\n\r\n").replace(b" ", b"\t").strip()
    assert pose_as("Llama 3", saved).info.format == "tiktoken ranks (Llama 3)"


def test_a_config_renames_and_adds_special_tokens(pose_as):
    declared = {"128002": {"content": "<think>", "special": False}, "130000": {"content": "<far>", "special": True}}
    encoding = pose_as("Llama 3", added_tokens_decoder=declared, add_bos_token=False).encode("<think><far>")
    assert (encoding.ids.tolist(), encoding.kinds.tolist()) == ([128002, 130000], ["added", "special"])


def test_only_a_well_known_file_is_cached(pose_as, cache, tmp_path):
    load_ranks(tmp_path, rank_file(RANKS))
    (tmp_path / "tekken.json").write_text(json.dumps(tekken_json()))
    explorer.load(tmp_path / "tekken.json")
    assert not cache.exists()
    ids = pose_as("Qwen").encode("the").ids.tolist()
    (kept,) = cache.iterdir()
    kept.write_text("{")
    assert pose_as("Qwen").encode("the").ids.tolist() == ids


def test_a_cache_that_cannot_be_written_is_done_without(pose_as, cache):
    cache.write_text("a file, not a folder")
    assert pose_as("Qwen").encode("<|im_end|>").ids.tolist() == [151645]


def test_an_unknown_file_asks_for_its_pattern(tmp_path):
    with pytest.raises(NeedsSplitPattern, match="split pattern"):
        load_ranks(tmp_path, rank_file(RANKS), None)


@pytest.mark.parametrize("pattern", ["(a", r"\p{Nope}", "\ud800"])
def test_a_bad_pattern_is_refused(tmp_path, pattern):
    with pytest.raises(ExplorerError, match="not a valid regular expression"):
        load_ranks(tmp_path, rank_file(RANKS), pattern)


def test_a_pattern_that_loses_text_is_refused_or_noted(tmp_path):
    with pytest.raises(ExplorerError, match="quotes"):
        load_ranks(tmp_path, rank_file(RANKS), r'r"\S+"')
    assert "no token" in load_ranks(tmp_path, rank_file(RANKS), r"\S+").info.notes[0]
    assert not load_ranks(tmp_path, rank_file(RANKS), r"\S+|\s").info.notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (rank_file(RANKS)[:900].rpartition(b"\n")[0], "no token for the byte"),
        (rank_file(RANKS) + b"dGhl", "cut short"),
        (rank_file(RANKS) + b"d!hl 900\n", "cut short"),
        (rank_file(RANKS) + b"enp6 -1\n", "cut short"),
        (rank_file(RANKS) + b"enp6 3\n", "twice"),
        (rank_file(RANKS) + b"AA== 900\n", "twice"),
        (rank_file(RANKS) + b"enp6 99999999999999999999999\n", "highest token id"),
        (rank_file(RANKS | {b"z" * 2000: 900}), "length of a token"),
        (rank_file(RANKS | {b"z" * 990 + b"%d" % n: n for n in range(1000, 1300)}), "squares"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_rank_file_is_refused(tmp_path, content, message):
    with pytest.raises(ExplorerError, match=message):
        load_ranks(tmp_path, content)


def test_the_built_in_tekken_is_mistral_commons():
    tokenizer, original = explorer.load("mistral-tekken"), Tekkenizer.from_file(MISTRAL / "tekken_240911.json")
    texts = random_texts(600, ["<s>", "[INST]"])
    for text in [*texts, "".join(texts), "".join(original.vocab()[1000::7])]:
        encoding = assert_spans_hold(tokenizer, text, split_special_tokens=True)
        assert encoding.ids.tolist() == original.encode(text, bos=True, eos=False), text
        data = text.encode()
        assert b"".join(data[start:end] for start, end in encoding.byte_offsets) == data
    rng = random.Random(0)
    for ids in [list(range(1000)), *(rng.choices(range(1400), k=6) for _ in range(300))]:
        assert tokenizer.decode(ids) == original.decode(ids, SpecialTokenPolicy.KEEP)
    assert tokenizer.vocab_size == original.n_words


def test_a_later_tekken_lists_its_special_tokens(tmp_path):
    (tmp_path / "tekken.json").write_text(json.dumps(tekken_json(), sort_keys=True), encoding="utf-8-sig")
    tokenizer = explorer.load(tmp_path)
    assert tokenizer.encode("[THINK]<SPECIAL_29>\0").ids.tolist() == [1, 3, 29, 30]
    assert tokenizer.vocab_size == 400


@pytest.mark.parametrize(
    "changes",
    [
        {"special_tokens": None},
        {"special_tokens": [{"rank": 0, "token_str": "<s>"}] * 2},
        {"special_tokens": [{"rank": 50, "token_str": "<s>"}]},
        {"special_tokens": [{"rank": 0, "token_str": "\ud800"}]},
        {"special_tokens": 3},
        {"vocab": tekken_json()["vocab"][:300]},
        {"vocab": tekken_json()["vocab"][::-1]},
        {"vocab": [{"rank": 0, "token_bytes": None}] * 400},
        {"config": []},
        {"config": tekken_json()["config"] | {"pattern": "(a"}},
        {"config": tekken_json()["config"] | {"default_vocab_size": "many"}},
        {"config": tekken_json()["config"] | {"default_num_special_tokens": 10**12}},
    ],
)
def test_a_damaged_tekken_is_refused(tmp_path, changes):
    (tmp_path / "tekken.json").write_text(json.dumps(tekken_json(**changes)))
    with pytest.raises(ExplorerError):
        explorer.load(tmp_path)


def test_a_truncated_tekken_is_refused(tmp_path):
    (tmp_path / "tekken.json").write_text(json.dumps(tekken_json())[:9000])
    with pytest.raises(ExplorerError, match="cut short"):
        explorer.load(tmp_path)
