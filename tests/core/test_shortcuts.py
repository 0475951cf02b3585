"""Each shortcut gives exactly what the long way does."""

import multiprocessing
import pickle
import random
from dataclasses import replace

import numpy as np
import pytest

import explorer
from explorer.core.added_token import AddedToken
from explorer.core.backend import cutting, lazy, pipeline
from explorer.core.backend.pipeline import PipelineEngine
from explorer.core.offsets import alignment, arrays
from explorer.core.offsets.clusters import distinct_texts
from explorer.core.vocabulary import code_points
from explorer.formats.tiktoken import bpe, split_patterns
from tests.core.test_alignment import FRAGMENTS
from tests.support.originals import random_ranks


def texts(fragments, count, longest=30):
    rng = random.Random(0)
    return ["".join(rng.choices(fragments, k=rng.randrange(longest))) for _ in range(count)]


def spans(encoding):
    return encoding.offsets.tolist(), encoding.byte_offsets.tolist(), encoding.kind_codes.tolist()


@pytest.mark.parametrize("unreachable", [[], [b"\xc3\xa9zz"]])
@pytest.mark.parametrize("split", [False, True])
def test_a_model_of_a_texts_own_tokens_gives_the_whole_models_ids(monkeypatch, unreachable, split):
    monkeypatch.setattr(lazy, "BUDGET_CHARS", 10**9)
    tokens, specials = [*random_ranks(1, "the é\n".encode(), 500), *unreachable], {"<s>": 0, "<s>>": 2000}
    model = bpe.ranked_model(tokens, range(3, len(tokens) + 3), specials, "ranks")
    spec = bpe.ranked_spec(model, split_patterns.LLAMA3, specials)
    small = bpe.cached_engine(lambda: spec, f"test {unreachable}", lambda spec: spec)
    whole = PipelineEngine(spec)
    for text in texts([*"the é\n>", "the", "ézz", "<s>", "🙂"], 40):
        found, wanted = (each.encode_batch([text, text[3:]], split_special_tokens=split) for each in (small, whole))
        assert [ids.tolist() for ids in found] == [ids.tolist() for ids in wanted], text
    assert small.vocabulary.spellings == whole.vocabulary.spellings and small.added_tokens == whole.added_tokens
    for spelling in [*filter(None, whole.vocabulary.spellings[::7]), "", " ", "中", "zzz"]:
        assert small.token_id(spelling) == whole.token_id(spelling)
    assert "whole" not in vars(small._compiled)


def test_the_default_tokenizer_is_compiled_whole_only_for_a_long_text():
    tokenizer, text = explorer.load("mistral-tekken"), "Zürich's 12 foxes[INST] 你好 🦊\n\n  def f(x):"
    short = tokenizer.encode(text)
    found = short.ids.tolist(), spans(short), len(tokenizer.chat([{"role": "user", "content": text}]))
    assert "whole" not in vars(tokenizer.engine._compiled) and "vocabulary" not in vars(tokenizer.engine)
    tokenizer.count("a " * lazy.BUDGET_CHARS)
    assert "whole" in vars(tokenizer.engine._compiled)
    tokenizer.prepare()
    again = tokenizer.encode(text)
    assert found == (again.ids.tolist(), spans(again), len(tokenizer.chat([{"role": "user", "content": text}])))


def test_tokens_read_as_they_turn_up_give_the_same_spans(any_tiny):
    prepared = replace(any_tiny)
    prepared.prepare()
    for text in texts(FRAGMENTS, 60, longest=8):
        assert spans(replace(any_tiny).encode(text)) == spans(prepared.encode(text)), text


def test_unknown_words_sized_apart_get_the_same_spans(tiny_wordpiece, monkeypatch):
    fragments = [*FRAGMENTS, " ", " ", "the ", "É", "\v", "\t", "#", ".", "a" * 60, "ж"]
    samples = texts(fragments, 300)
    wanted = [spans(tiny_wordpiece.encode(text)) for text in samples]
    shortcut, results = alignment.Aligner._size_from_rare_words, []
    monkeypatch.setattr(alignment, "SHORTEST_SIFTED", 0)
    monkeypatch.setattr(
        alignment.Aligner, "_size_from_rare_words", lambda *args: results.append(shortcut(*args)) or results[-1]
    )
    assert [spans(tiny_wordpiece.encode(text)) for text in samples] == wanted
    assert set(results) == {True, False}


@pytest.mark.parametrize("normalizer", ["NFKC", "Lowercase"])
@pytest.mark.parametrize("name", ["tiny_wordpiece", "tiny_unigram"])
def test_a_text_cut_for_the_cores_gets_the_same_ids(request, monkeypatch, name, normalizer):
    spec = request.getfixturevalue(name).engine.spec()
    spec = replace(spec, normalizer=({"type": normalizer},))
    engine, samples = PipelineEngine(spec), texts([*FRAGMENTS, "a b", " the ", "x"], 100)
    wanted = [engine.encode(text).tolist() for text in samples]
    monkeypatch.setattr(cutting, "PART_CHARS", 1)
    monkeypatch.setattr(pipeline, "LONG_TEXT", 1)
    assert engine.can_cut_at_spaces and [engine.encode(text).tolist() for text in samples] == wanted
    assert not PipelineEngine(spec.with_added_tokens([AddedToken("the fox")])).can_cut_at_spaces


def test_distinct_texts_are_the_spans_own():
    rng = np.random.default_rng(0)
    text = "".join(random.Random(0).choices(["a", "\0", "\u0301", "\U0010ffff"], k=300))
    starts = rng.integers(0, len(text) - 6, 500)
    ends = starts + rng.integers(1, 7, 500)
    found, which = distinct_texts(text, code_points(text), starts, ends)
    assert [found[n] for n in which] == [text[start:end] for start, end in zip(starts, ends, strict=True)]
    assert len(set(found)) == len(found)


def test_encodings_pickled_apart_share_one_compiled_tokenizer(tiny_bpe, monkeypatch):
    compile_spec, compiled = pipeline.compile_spec, []
    pickles = [pickle.dumps(replace(tiny_bpe).encode("other"))] + [pickle.dumps(tiny_bpe.encode("the fox"))] * 3
    other, *copies = map(pickle.loads, pickles)
    monkeypatch.setattr(pipeline, "compile_spec", lambda spec: compiled.append(spec) or compile_spec(spec))
    assert [copy.tokens for copy in copies] == [tiny_bpe.encode("the fox").tokens] * 3
    assert len(compiled) <= 1 and other.tokenizer is not copies[0].tokenizer is copies[2].tokenizer


def test_a_pool_of_processes_encodes(tiny_bpe):
    samples = texts(FRAGMENTS, 20)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        encodings = pool.map(tiny_bpe.encode, samples, chunksize=3)
    assert list(map(spans, encodings)) == [spans(tiny_bpe.encode(text)) for text in samples]
    assert len({id(each.tokenizer) for each in encodings}) == 1


def test_offsets_held_in_half_the_memory_are_given_as_any_others(any_tiny, monkeypatch):
    samples = texts(FRAGMENTS, 50)
    wanted = [spans(any_tiny.encode(text, add_special_tokens=False)) for text in samples]
    monkeypatch.setattr(arrays, "MANY_TOKENS", 0)
    for text, expected in zip(samples, wanted, strict=True):
        encoding = any_tiny.encode(text, add_special_tokens=False)
        assert spans(encoding) == expected
        for offsets in (encoding.offsets, encoding.byte_offsets):
            assert offsets.dtype == np.int64 and offsets.flags.writeable
