"""Model inputs, against transformers."""

import json
from itertools import product

import pytest

import explorer
from explorer import ExplorerError
from tests.support import tiny
from tests.support.reference import in_reference

TRANSFORMERS = """
import warnings
from transformers import AutoTokenizer, RobertaTokenizer
warnings.simplefilter("ignore")
loaded, answer = {}, []
for case in request:
    options = dict(case["options"])
    key = case["path"], options.pop("add_prefix_space", None)
    if key not in loaded:
        prefixed = key[1] is not None
        loaded[key] = RobertaTokenizer.from_pretrained(key[0], add_prefix_space=key[1]) if prefixed else (
            AutoTokenizer.from_pretrained(key[0])
        )
    tok = loaded[key]
    if "ids" in case:
        answer.append(tok.decode(case["ids"], **options))
        continue
    tok.truncation_side = options.pop("truncation_side", "right")
    try:
        windows = tok(*case["texts"], **options, return_overflowing_tokens=True).encodings
    except BaseException:
        answer.append("refused")
        continue
    if options.get("truncation") in ("longest_first", "only_first", "only_second"):
        # Where a text gets no room at all, it answers with windows that are too long.
        if any(len(window) > options["max_length"] for window in windows):
            answer.append("refused")
            continue
    answer.append([{name: getattr(window, name) for name in case["fields"]} for window in windows])
"""
FIELDS = ["ids", "type_ids", "attention_mask", "special_tokens_mask", "word_ids", "sequence_ids"]
LONG, SHORT = "the foxes, a fox 12", "the fox"
TEXTS = [[LONG], [LONG, SHORT], [SHORT, LONG], [LONG, LONG], [SHORT, "a b c"], [""], ["", LONG]]


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")
    roberta = tiny.byte_bpe(specials=("<s>", "</s>", "<pad>", "<unk>", "<mask>"))
    ids = {token["content"]: token["id"] for token in roberta["added_tokens"]}
    roberta["model"]["vocab"] |= ids
    frame = {"cls": ["<s>", ids["<s>"]], "sep": ["</s>", ids["</s>"]], "trim_offsets": False, "add_prefix_space": False}
    roberta["post_processor"] = {"type": "RobertaProcessing", **frame}
    specs = {
        "bert": (tiny.wordpiece(), "[PAD]"),
        "roberta": (roberta, "<pad>"),
        "t5": (tiny.unigram(), "<unk>"),
        "llama": (tiny.fallback_bpe(), "<unk>"),
    }
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": True}
    return {
        name: str(tiny.write_folder(root / name, spec, pad_token=pad, model_max_length=10, **config))
        for name, (spec, pad) in specs.items()
    }


def cases(paths):
    def encoding(name, texts, fields=FIELDS, **options):
        return {"path": paths[name], "texts": texts, "options": options, "fields": fields}

    truncations = ["longest_first", "only_first", "only_second"]
    for name, texts, truncation, side, length, stride in product(
        ["bert", "roberta"], TEXTS, truncations, ["left", "right"], [4, 5, 6, 9, 12, 17], [0, 2]
    ):
        yield encoding(name, texts, truncation=truncation, truncation_side=side, max_length=length, stride=stride)
    for name, texts, padding, side, multiple, truncation in product(
        paths, TEXTS[:3], [True, "max_length"], ["left", "right"], [None, 3, 8], [False, True]
    ):
        options = {"padding": padding, "padding_side": side, "pad_to_multiple_of": multiple, "truncation": truncation}
        yield encoding(name, texts, max_length=16, **options)
    for name, texts in product(paths, TEXTS):
        yield encoding(name, texts, add_special_tokens=False)
        # Here transformers gives RoBERTa's later windows a type id of 1, which the model doesn't have.
        yield encoding(name, texts, ["ids", "word_ids"], add_special_tokens=False, max_length=7)
        yield encoding(name, texts, truncation=True, padding="max_length")
    words = [[["the", "foxes,", "né"]], [["a fox", "", "the"], ["12", "fox"]]]
    for name, texts, length in product(paths, words, [None, 8]):
        yield encoding(name, texts, is_split_into_words=True, max_length=length)
    for add in (True, False):
        yield encoding("roberta", ["the fox<s>the", " the"], add_prefix_space=add)
        yield encoding("roberta", words[0], add_prefix_space=add, is_split_into_words=True)
    for texts, options in [([LONG, "Café  中"], {}), (words[1], {"is_split_into_words": True})]:
        yield encoding("bert", texts, ["offsets"], add_special_tokens=False, max_length=4, stride=1, **options)
    for name, skip, clean_up in product(paths, [True, False], [None, True, False]):
        if not (clean_up and name in ("roberta", "llama")):
            ids = explorer.load(paths[name]).encode("the fox , a ! 中 is n't .", "a").ids.tolist()
            options = {"skip_special_tokens": skip, "clean_up_tokenization_spaces": clean_up}
            yield {"path": paths[name], "ids": ids, "options": options}


def ours(tokenizer, case):
    if "ids" in case:
        return tokenizer.decode(case["ids"], **case["options"])
    try:
        encoding = tokenizer.encode(*case["texts"], **case["options"])
        windows = [encoding, *encoding.overflowing]
    except ExplorerError:
        return "refused"
    found = [{name: getattr(window, name) for name in case["fields"]} for window in windows]
    return json.loads(json.dumps(found, default=lambda array: array.tolist()))


def test_inputs_are_those_of_transformers(paths):
    requests = list(cases(paths))
    tokenizers = {path: explorer.load(path) for path in paths.values()}
    for case, expected in zip(requests, in_reference(TRANSFORMERS, requests), strict=True):
        assert ours(tokenizers[case["path"]], case) == expected, case
