import csv
import io
import json
import pickle
import tracemalloc
from collections import Counter

import dask.bag
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import explorer
from explorer import ExplorerError
from explorer.analysis import corpus
from explorer.analysis.corpus import measure
from explorer.analysis.corpus.lengths import document_at, long_documents
from explorer.analysis.corpus.stats import rank_key
from explorer.analysis.documents import Corpus, reading
from explorer.analysis.languages import SAMPLE, languages
from explorer.core.backend.steps import sequence, split_step
from tests.support import tiny

PIECES = [
    "the",
    " the",
    " fox",
    "Fox",
    " ",
    "  ",
    "\n",
    "\u00a0",
    "é",
    "e\u0301",
    "ﬁ",
    "中",
    "🙂",
    "▁",
    "<s>",
    ",",
    "1",
]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join)


def totals(stats):
    found = {name: value for name, value in vars(stats).items() if name in stats.__dataclass_fields__}
    return found | {"counts": stats.counts.tolist()}


def check_against_one_at_a_time(tokenizer, docs):
    (stats,) = measure([tokenizer], docs)
    bare = [tokenizer.encode(doc, add_special_tokens=False).ids for doc in docs]
    back = [tokenizer.decode(ids, clean_up_tokenization_spaces=False) for ids in bare]
    ids = np.concatenate(bare)
    assert stats.lengths == Counter(len(tokenizer.encode(doc)) for doc in docs)
    assert stats.tokens == sum(len(tokenizer.encode(doc)) for doc in docs)
    assert dict(stats.most_frequent(10**6)) == Counter(ids.tolist())
    assert stats.words == sum(len(doc.split()) for doc in docs)
    assert (stats.bytes, stats.characters) == (len("".join(docs).encode()), len("".join(docs)))
    assert stats.unknown_tokens == (ids == tokenizer.vocabulary.unknown_id).sum()
    assert stats.changed_documents == sum(doc != trip for doc, trip in zip(docs, back, strict=True))
    assert +stats.missing == Counter("".join(docs)) - Counter("".join(back))


@given(docs=st.lists(texts, min_size=1, max_size=8))
def test_totals_equal_those_of_encoding_each_document(any_tiny, docs):
    check_against_one_at_a_time(any_tiny, docs)


@pytest.mark.parametrize(
    "stages",
    [
        {"decoder": None},
        {"decoder": {"type": "CTC", "pad_token": "<s>", "word_delimiter_token": "Ġ", "cleanup": False}},
        {"normalizer": {"type": "Lowercase"}},
        {"pre_tokenizer": tiny.BYTE_LEVEL | {"add_prefix_space": True}},
        {"pre_tokenizer": sequence("pretokenizers", [split_step("x", "Removed"), tiny.BYTE_LEVEL])},
    ],
)
def test_a_round_trip_is_the_decoders_own(tmp_path, stages):
    tokenizer = explorer.load(tiny.write_folder(tmp_path, tiny.byte_bpe(**stages)))
    check_against_one_at_a_time(tokenizer, ["the fox", " the", "The Fox", "né", "hello"])


@given(docs=st.lists(texts, max_size=8), cut=st.integers(0, 8))
def test_totals_of_parts_add_up_to_those_of_the_whole(any_tiny, docs, cut):
    parts = [pickle.loads(pickle.dumps(measure([any_tiny], part)[0])) for part in (docs[:cut], docs[cut:])]
    assert totals(sum(parts)) == totals(measure([any_tiny], docs)[0])


def test_totals_of_different_vocabularies_do_not_add_up(tiny_bpe, tiny_unigram):
    with pytest.raises(ExplorerError, match="different vocabularies"):
        sum(measure([tiny_bpe, tiny_unigram], ["the"]))


@given(words=st.lists(st.sampled_from(["the ", "fox ", "Foxes, ", "né\n", "中🙂 ", "<s> "]), min_size=20, max_size=60))
def test_a_document_read_in_parts_counts_as_if_it_were_whole(any_tiny, words):
    text = "".join(words)
    whole = measure([any_tiny], [text])[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "PART_CHARS", 37)
        patch.setattr(corpus, "OVERLAP_CHARS", 20)
        assert totals(measure([any_tiny], [text])[0]) == totals(whole)


def test_a_tokenizer_that_drops_a_script_ranks_last_despite_its_count(tiny_bpe, tiny_wordpiece, tiny_fallback):
    dropping, by_bytes, falling_back = measure([tiny_wordpiece, tiny_bpe, tiny_fallback], ["สวัสดี ครับ"])
    assert dropping.tokens < by_bytes.tokens < falling_back.tokens
    assert sorted([dropping, falling_back, by_bytes], key=rank_key) == [by_bytes, falling_back, dropping]
    assert (dropping.unknown_tokens, dropping.lost_share, dropping.lost["ส"]) == (2, 10 / 11, 2)
    assert (falling_back.byte_tokens, falling_back.lost_share) == (30, 0)


def test_composing_an_accent_changes_the_text_but_loses_nothing(tiny_unigram, tiny_wordpiece):
    composing, stripping = measure([tiny_unigram, tiny_wordpiece], ["cafe\u0301"])
    assert (composing.changed_documents, composing.lost) == (1, {})
    assert stripping.lost == {"\u0301": 1}


def test_lengths_count_inserted_tokens_unless_told_not_to(tiny_wordpiece):
    docs = ["the " * count for count in range(1, 101)]
    (stats,) = measure([tiny_wordpiece], docs)
    assert [stats.percentile(percent) for percent in (0, 50, 99, 100)] == [3, 52, 101, 102]
    assert (stats.over(100), stats.vocabulary_used) == (2, 1 / tiny_wordpiece.vocab_size)
    assert measure([tiny_wordpiece], docs, add_special_tokens=False)[0].over(100) == 0


def test_an_exception_from_progress_stops_the_reading(tiny_bpe):
    def cancel(step, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        measure([tiny_bpe], iter(lambda: "an endless corpus", None), progress=cancel)


@pytest.mark.parametrize(("name", "line"), [("a.txt", "{}\n"), ("a.jsonl", '{{"text": "{}"}}\n'), ("a.csv", "{}\n")])
def test_memory_is_the_same_for_ten_times_the_corpus(tiny_bpe, tmp_path, monkeypatch, name, line):
    monkeypatch.setattr(reading, "PART_CHARS", 20_000)

    def peak(lines):
        (tmp_path / name).write_text(line.format("text") + line.format("the fox " * 25) * lines)
        tracemalloc.start()
        measure([tiny_bpe], Corpus(tmp_path / name))
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)
    assert peak(30_000) < 1.3 * peak(3000)


def test_dask_measures_partitions_in_other_processes(tiny_fallback):
    docs = [f"the fox {number} 🙂" for number in range(200)]
    bag = dask.bag.from_sequence(docs, npartitions=4)
    job = bag.reduction(lambda texts: measure([tiny_fallback], texts)[0], sum)
    assert totals(job.compute(scheduler="processes", num_workers=2)) == totals(measure([tiny_fallback], docs)[0])


def costs(found):
    return {language: cost.cost for language, (cost,) in found.costs.items()}


def test_the_sample_has_over_twenty_languages_and_english_costs_one(tiny_bpe):
    found = costs(languages([tiny_bpe]))
    assert len(found) == len(list(SAMPLE.iterdir())) > 20
    assert next(iter(found.items())) == ("English", 1)
    assert found["German"] < found["Russian"] < found["Tamil"]


def test_parallel_files_are_named_by_what_differs_and_read_however_saved(tiny_bpe, tmp_path):
    (tmp_path / "test.eng_Latn.txt").write_bytes(b"ab\ncd\n")
    (tmp_path / "test.deu_Latn.txt").write_bytes(b"\xef\xbb\xbfabc\r\n\r\nxyz")
    found = languages([tiny_bpe], Corpus(tmp_path))
    assert costs(found) == {"eng_Latn": 1, "deu_Latn": 1.5}
    assert costs(languages([tiny_bpe], Corpus(tmp_path), baseline="DEU_latn"))["eng_Latn"] == 4 / 6


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"en.txt": "a\nb", "hi.txt": "a"}, "hi.txt has 1 sentence and en.txt has 2"),
        ({"de.txt": "a", "hi.txt": "a"}, "Set the baseline to one of de, hi"),
        ({"en.txt": "a"}, "two or more files"),
        ({"en.txt": "", "hi.txt": ""}, "en.txt is empty"),
    ],
)
def test_files_that_are_not_parallel_are_refused(tiny_bpe, tmp_path, files, message):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(ExplorerError, match=message):
        languages([tiny_bpe], Corpus(tmp_path))


@pytest.fixture
def thai(tmp_path):
    (tmp_path / "thai.csv").write_text("id,text\n1,สวัสดี ครับ\n2,===\n", encoding="utf-8")
    return tmp_path / "thai.csv"


def test_the_command_warns_of_loss_and_lists_the_loser_last(command, folders, thai):
    out = command("corpus", thai, "-t", folders["wordpiece"], "-t", folders["bpe"]).out
    assert "bpe is the only one that keeps the text." in out.splitlines()[0]
    assert "of the characters, with 5 unknown tokens. Its count is low partly for that reason." in out
    assert "Read thai.csv as a table, column 'text'." in out


def test_json_and_csv_agree_and_a_formula_stays_text(command, folders, thai):
    words = ["corpus", thai, "-t", folders["bpe"], "--max-length", 3, "--top", 30]
    (found,) = json.loads(command(*words, "--json").out)["tokenizers"]
    (row,) = csv.DictReader(io.StringIO(command(*words, "--csv").out))
    assert (found["tokens"], found["lengths"], found["share_over"]) == (34, [[3, 1], [31, 1]], 0.5)
    assert (row["tokens"], row["share_over"]) == ("34", "0.5")
    assert "=" in [token["token"] for token in found["most_frequent"]]
    assert "'=" in row.values()


def test_a_language_cost_carries_its_loss(command, folders):
    out = command("corpus", "--languages", "-t", folders["wordpiece"]).out
    assert "% lost)" in next(line for line in out.splitlines() if line.startswith("Thai"))
    assert "model-translated" in out


def test_a_corpus_with_no_text_is_an_error(command, folders, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": ""}\n')
    done = command("corpus", tmp_path, "-t", folders["bpe"])
    assert (done.status, done.out) == (2, "")
    assert "The corpus has no text." in done.err


def test_tokenizers_with_one_name_are_told_apart(command, thai, tmp_path):
    sources = [str(tiny.write_folder(tmp_path / parent / "same", tiny.byte_bpe())) for parent in "ab"]
    found = json.loads(command("corpus", thai, "-t", sources[0], "-t", sources[1], "--json").out)
    assert [row["tokenizer"] for row in found["tokenizers"]] == sources


@pytest.fixture(scope="module")
def sentencepiece():
    return explorer.load("mistral-v1")


@settings(max_examples=20)
@given(docs=st.lists(texts, min_size=1, max_size=20))
def test_a_round_trip_is_right_where_special_tokens_change_the_spacing(sentencepiece, docs):
    check_against_one_at_a_time(sentencepiece, [*docs, "a<s>the<s> fox"])


def test_the_long_documents_are_those_that_are_counted_as_over(tiny_wordpiece, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "PART_CHARS", 5000)
    texts = ["the", "the " * 9, "", "the " * 2000, "the " * 8]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    (tmp_path / "b.txt").write_text("the " * 50_000)
    found = long_documents(tiny_wordpiece, Corpus(tmp_path), 10)
    assert [(each.file, each.place, each.tokens) for each in found.longest] == [
        ("b.txt", "", 50_002),
        ("a.jsonl", "line 4", 2002),
        ("a.jsonl", "line 2", 11),
    ]
    assert [document_at(each.source, each.index) for each in found.longest] == ["the " * 50_000, texts[3], texts[1]]
    capped = long_documents(tiny_wordpiece, Corpus(tmp_path), 10, most=1)
    assert (len(capped.longest), capped.count) == (1, measure([tiny_wordpiece], Corpus(tmp_path))[0].over(10))
    (tmp_path / "b.txt").write_text("another")
    with pytest.raises(ExplorerError, match="has changed"):
        document_at(found.longest[0].source, 0)


def test_the_command_lists_the_long_documents_and_the_first_ones(command, folders, thai):
    words = ["corpus", thai, "-t", folders["bpe"], "--max-length", 3, "--list-over"]
    result = json.loads(command(*words, "--json").out)
    assert [(each["place"], each["tokens"]) for each in result["tokenizers"][0]["over"]] == [("line 2", 31)]
    assert result["files"][0]["first"] == ["สวัสดี ครับ", "==="]
    out = command(*words).out
    assert "1 document over 3 tokens in bpe" in out and 'thai.csv  "==="' in out


def test_following_the_advice_on_an_encoding_gives_the_true_count(command, folders, tiny_bpe, tmp_path):
    (tmp_path / "a.csv").write_bytes("text\ncafé".encode("cp1252"))
    (tmp_path / "b.jsonl").write_bytes('{"text": "naïve"}'.encode())
    words = ["corpus", tmp_path, "-t", folders["bpe"], "--json"]
    assert f"--encoding {tmp_path / 'a.csv'}=NAME" in command(*words).err
    for setting in ("cp1252", "a.csv=cp1252", f"{tmp_path / 'a.csv'}=cp1252"):
        (found,) = json.loads(command(*words, "--encoding", setting).out)["tokenizers"]
        assert found["tokens"] == tiny_bpe.count("café") + tiny_bpe.count("naïve")


def test_languages_count_the_text_of_records_and_not_their_syntax(tiny_bpe, tmp_path):
    (tmp_path / "en.jsonl").write_text('{"text": "zz"}\n')
    (tmp_path / "hi.jsonl").write_text(json.dumps({"text": "कक"}))
    (tmp_path / "de.csv").write_text("id,text\n1,zzzz\n")
    assert costs(languages([tiny_bpe], Corpus(tmp_path))) == {"en": 1, "de": 2, "hi": 3}


def test_claude_has_counts_and_no_figures_that_need_ids(command, thai):
    pytest.importorskip("ctok")
    claude = explorer.load("claude-sonnet-4-5")
    (found,) = json.loads(command("corpus", thai, "-t", claude.name, "--json").out)["tokenizers"]
    assert found["tokens"] == claude.count("สวัสดี ครับ") + claude.count("===")
    assert (found["lost_share"], found["vocabulary_used"], found["most_frequent"]) == (None, None, [])
    assert "Hindi" in command("corpus", "--languages", "-t", claude.name).out
    assert "Most frequent" not in command("corpus", thai, "-t", claude.name).out
    counted = json.loads(command("count", "-f", thai.parent, "-t", claude.name, "--json").out)
    assert counted["count"] == claude.count(thai.read_text(encoding="utf-8"))
