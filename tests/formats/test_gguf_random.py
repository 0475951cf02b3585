"""Random vocabularies and texts, against llama.cpp.

conda-forge's build is older than the one that we follow. For what has changed since, llama_cpp_checksums.json has the
CRC-32 of the ids that `upstream.BUILD` gave. With that build on PATH, a failure here shows the right value.
"""

import json
import random
import zlib
from itertools import pairwise, product
from pathlib import Path

import pytest

import explorer
from explorer.core.vocabulary import BYTE_ALPHABET, spell_bytes
from explorer.formats.gguf.pre_types import PRE_TYPES, Spelling
from tests.support.llama_cpp import (
    BYTE_TOKENS,
    CONTROL,
    LLAMA_TOKENIZE,
    USER_DEFINED,
    llama_cpp_is_current,
    llama_tokenize,
    nfkc_charsmap,
    random_text,
    write_bert,
    write_gguf,
    write_llama,
    write_plamo,
    write_rwkv,
    write_t5,
)
from tests.support.spans import assert_spans_hold

CHECKSUMS = json.loads((Path(__file__).parents[1] / "support/llama_cpp_checksums.json").read_text())
ADDED = {"<c>": CONTROL, "<u>": USER_DEFINED}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gguf"


def assert_agrees(case, path, text, ids=None, **options):
    if ids is None:
        tokenizer = explorer.load(path)
        ids = assert_spans_hold(
            tokenizer, text, add_special_tokens=bool(tokenizer.frame.before), **options
        ).ids.tolist()
    if case not in CHECKSUMS and not LLAMA_TOKENIZE:
        pytest.skip("llama-tokenize is not on PATH")
    if case not in CHECKSUMS or llama_cpp_is_current():
        assert ids == llama_tokenize(path, text, **options)
    if case in CHECKSUMS:
        assert zlib.crc32(json.dumps(ids).encode()) == CHECKSUMS[case], case


def random_scores(rng, letters, *, are_tied=True):
    words = sorted({"".join(rng.choices(letters, k=rng.randint(1, 4))) for _ in range(200)})
    rng.shuffle(words)
    scores = {word: -rng.randint(1, 5) * 1.1 if are_tied else -rank for rank, word in enumerate(words)}
    return scores | dict.fromkeys(ADDED, 0)


@pytest.mark.parametrize("pre", PRE_TYPES)
def test_every_pre_type_agrees_with_llama_cpp(path, pre):
    rng, spelling = random.Random(pre), PRE_TYPES[pre].spelling
    text = "".join(random_text(rng, 30, ["<c>", "[\u200c"]) for _ in range(60))
    if spelling is Spelling.BYTES:
        spelled, letters = spell_bytes(text.encode()), BYTE_ALPHABET
    else:
        spelled = text.replace(" ", "▁")
        letters = [*BYTE_TOKENS, " ", *sorted(set(spelled))[:100]]
    # Any two neighbours can merge, so a cut in the wrong place shows.
    merges = sorted({f"{left} {right}" for left, right in pairwise(spelled)})
    rng.shuffle(merges)
    spellings = list(dict.fromkeys([*letters, "<c>", "Hello", *(merge.replace(" ", "") for merge in merges)]))
    model = "whitespace" if pre == "whitespace" else "gpt2"
    write_gguf(path, model, spellings, merges=merges, pre=pre, types=ADDED, unknown_token_id=0)
    # A fragment at a time, since a text with any rare character takes another route as a whole.
    tokenizer, fragments = explorer.load(path), text.split("<c>")
    ids = tokenizer.frame.before + [n for part in fragments for n in tokenizer.engine.encode(part + "<c>").tolist()]
    assert_agrees(pre, path, text + "<c>", ids)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["llama", "bert", "t5", "t5-nfc"])
def test_random_vocabularies_agree_with_llama_cpp(path, kind, seed):
    rng = random.Random(seed)
    scores = random_scores(rng, "abA▁é中", are_tied=seed > 0)
    options = {"types": ADDED, "add_space_prefix": seed != 1, "remove_extra_whitespaces": seed == 2}
    if kind == "llama":
        write_llama(path, scores, **options)
    elif kind == "bert":
        keys = {"normalizer.lowercase": seed != 1, "normalizer.strip_accents": seed == 0}
        write_bert(path, scores, **options, **keys)
    elif kind == "t5":
        write_t5(path, scores, precompiled_charsmap=nfkc_charsmap(), **options)
    else:
        write_t5(path, scores, **options, **{"normalizer.nfc": True})
    text = "".join(random_text(rng, 40, [*"abA é中" * 4, "e\u0301", *ADDED]) for _ in range(100))
    assert_agrees(f"{kind} {seed}", path, text, split_special_tokens=seed == 1)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("version", [2, 3])
def test_plamo_agrees_with_llama_cpp(path, version, seed):
    rng = random.Random(seed)
    scores = random_scores(rng, "ab é中") | {"[PAD1]": -1000, "bb": -2000, "|>a": -1}
    write_plamo(path, scores, version=version, types=ADDED)
    extra = [*"ab é中" * 4, *ADDED, "aaaa", "<|plamo:a|>", "<|plamo:", "|>", "\uee00", "\ufeff", "[PAD1]"]
    text = "".join(random_text(rng, 40, extra) for _ in range(100))
    assert_agrees(f"plamo{version} {seed}", path, text, split_special_tokens=seed == 1)


def test_rwkv_agrees_with_llama_cpp(path):
    rng = random.Random(0)
    text = "".join(random_text(rng, 40, [*"ab \\", "<s>", "[PAD1]"]) for _ in range(100))
    data = text.encode()
    found = {data[start : start + rng.randint(2, 6)] for start in rng.sample(range(len(data) - 6), 500)}
    assert_agrees("rwkv", write_rwkv(path, sorted(found - {b"<s>", b"[PAD1]"})), text)


@pytest.mark.parametrize("finds_untagged", [False, True])
def test_dna_agrees_with_llama_cpp(path, finds_untagged):
    rng, lengths = random.Random(0), range(1, 7) if finds_untagged else [6]
    kmers = ["".join(bases).ljust(6, "N") + "\ue000" for n in lengths for bases in product("ACGT", repeat=n)]
    spellings = [*BYTE_ALPHABET, "AC", "<c>", "<dna>", "</dna>", "<oov>", *kmers]
    write_gguf(path, "hybriddna", spellings, merges=["A C"], pre="qwen2", types=ADDED, dna_auto_tags=finds_untagged)
    parts = [*"ACNrxé.\n\x1c\xa0 ", "gt", "ACGTA", "ACG ", "T\t", "TTTTTTT", "<dna>", "</dna>"]
    text = "<c>".join("".join(rng.choices(rng.sample(parts, rng.choice([3, 5, 18])), k=20)) for _ in range(300))
    assert_agrees(f"hybriddna {finds_untagged}", path, text)
