"""Pipelines as data, under whichever version of the tokenizers library is installed."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.metadata import version

import pytest

import explorer
from explorer import ExplorerError
from explorer.analysis.extend import extend
from explorer.core.backend.parsing import parse
from explorer.reports.info import info_json
from tests.support import tiny


def reordered(spec, *keys):
    return spec | {"model": {key: spec["model"][key] for key in keys} | spec["model"]}


FALLBACK = tiny.fallback_bpe()
WRITINGS = {
    "indented": json.dumps(FALLBACK, indent=2, ensure_ascii=False),
    "with a BOM and CRLF": "\ufeff" + json.dumps(FALLBACK, indent=2).replace("\n", "\r\n"),
    "sorted keys": json.dumps(FALLBACK, sort_keys=True),
    "the model first": json.dumps({"model": None} | FALLBACK),
    "settings first": json.dumps(reordered(FALLBACK, "byte_fallback", "fuse_unk", "unk_token")),
    "a setting between the tables": json.dumps(reordered(FALLBACK, "vocab", "byte_fallback", "merges")),
    "merges first": json.dumps(reordered(FALLBACK, "merges")),
}


@pytest.mark.parametrize("name", WRITINGS)
def test_the_layout_of_a_file_does_not_matter(name):
    found, wanted = (parse(text.encode(), "f").spec for text in (WRITINGS[name], json.dumps(FALLBACK)))
    assert (found.model.settings, found.model.tables()) == (wanted.model.settings, wanted.model.tables())
    assert found.model.settings["byte_fallback"] and replace(found, model=wanted.model) == wanted


def test_a_usual_files_vocabulary_is_not_parsed():
    assert parse(WRITINGS["indented"].encode(), "f").spec.model.tables_json in WRITINGS["indented"].encode()


def test_a_damaged_vocabulary_is_named_by_its_line(tmp_path):
    (tmp_path / "tokenizer.json").write_text(WRITINGS["indented"].replace('"<0x05>":', '"<0x05>"'), encoding="utf-8")
    with pytest.raises(ExplorerError, match=r"tokenizer\.json is not valid JSON at line"):
        explorer.load(tmp_path)


def test_a_version_2_file_opens(tmp_path):
    spec = tiny.byte_bpe() | {
        "version": "2.0",
        "piece_normalizer": {"type": "PrefixSpace"},
        "pre_tokenizer": {"type": "Split", "pattern": {"Regex": {"pattern": r" ?\pL+", "syntax": "fancy_regex"}}},
        "post_processor": {"type": "TemplateProcessing", "single": [{"ids": [0]}, {"seq": "A"}]},
        "decoder": {"type": "ByteLevel"},
    }
    spec["model"]["byte_level"] = True
    encoding = explorer.load(tiny.write_folder(tmp_path, spec)).encode("the fox")
    assert (encoding.tokens, encoding.word_ids) == (["Ā", "Ġthe", "Ġfox"], [None, 0, 1])


def test_without_a_prefix_space_only_the_first_word_loses_its_mark(tiny_unigram):
    assert tiny_unigram.encode("a \n fox ", add_prefix_space=False).tokens == ["a", "▁fox", "</s>"]


def test_threads_do_not_share_split_special_tokens(tiny_bpe):
    with ThreadPoolExecutor(4) as pool:
        counts = list(
            pool.map(lambda split: tiny_bpe.count("<s>" * 50, split_special_tokens=split), [True, False] * 50)
        )
    assert counts == [150, 50] * 50


def test_plain_encoding_matches_no_added_token(any_tiny):
    assert extend(any_tiny, ["zq"]).engine.encode_plain("a zq").tolist() == any_tiny.engine.encode("a zq").tolist()


def test_info_names_the_engine(tiny_bpe):
    assert info_json(tiny_bpe)["engine"] == f"tokenizers {version('tokenizers')}"


def test_a_pipeline_that_runs_in_stages_decodes_its_added_tokens(tmp_path):
    steps = [tiny.BYTE_LEVEL, {"type": "Split", "pattern": {"Regex": "[0-9]"}}]
    spec = tiny.byte_bpe(pre_tokenizer={"type": "Sequence", "pretokenizers": steps})
    tokenizer = extend(explorer.load(tiny.write_folder(tmp_path, spec)), ["Zürich"])
    assert tokenizer.decode(tokenizer.encode("né Zürich").ids) == "né Zürich"
