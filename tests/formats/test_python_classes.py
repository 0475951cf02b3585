"""The classes that cut words in Python, against transformers."""

import json
import random
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec
from itertools import pairwise

import pytest

import explorer
from explorer import ExplorerError
from tests.support import older, tiny
from tests.support.originals import ODD
from tests.support.reference import in_reference
from tests.support.spans import assert_spans_hold, pieces
from tests.support.verbs import assert_every_verb_works

SENTENCE = """
    the The fox fox's quick-brown don't l'été café naïve Việt_Nam ΟΔΟΣ Mr. U.S. 3,5 12 a&b <3 [x] "Hi," ``so'' ...
    … — « » “ ” ’ 。 ， ( ) . , - ' @@ ##ing 東京都に住んでいます ｶﾞｲﾄﾞ 私は学生です。
    今天天气很好 北京大学 한국어 नमस्ते
"""
WORDS = SENTENCE.split()
SPECIALS = ["<s>", "</s>", "<unk>", "<mask>", "[UNK]", "[SEP]", "[X_SEP]", "<special3>", "<x>", "Tok"]
_rng = random.Random(0)
TEXTS = [
    "",
    " ".join(WORDS),
    *(
        "".join(_rng.choice(_rng.choice([WORDS, WORDS, WORDS, [" "], [" "], ODD, SPECIALS])) for _ in range(n % 14))
        for n in range(200)
    ),
]
BERT_SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


@cache
def trained_bpe():
    """Merges, and their symbols. As in a real dictionary, some of those are left out."""
    words = [*WORDS, *map(str.lower, WORDS), "@-@", "&apos;s", "&quot;", "&amp;", "fox", "fox\n", "\n"]
    words = [[*word[:-1], f"{word[-1]}</w>"] for word in words]
    symbols, merges = {symbol for word in words for symbol in word}, []
    while len(merges) < 110:
        counts = Counter(pair for word in words for pair in pairwise(word) if "\n" not in pair[1])
        [((left, right), _)] = counts.most_common(1)
        merges.append((left, right))
        words = [f" {'  '.join(word)} ".replace(f" {left}  {right} ", f" {left}{right} ").strip(" ") for word in words]
        words = [word.split("  ") for word in words]
    symbols = sorted(symbols.union(map("".join, merges)))
    return merges, [symbol for n, symbol in enumerate(symbols) if n % 7 or "fox" in symbol]


def continued(symbols):
    return [symbol.removesuffix("</w>") if symbol.endswith("</w>") else f"{symbol}@@" for symbol in symbols]


def files_for(name):
    merges, symbols = trained_bpe()
    counted = older.lines(f"{left} {right} 9" for left, right in merges)
    if name in ("Phobert", "Bertweet"):
        tokens = dict.fromkeys(token for token in continued(symbols) if "\n" not in token)
        return {"vocab.txt": older.lines(f"{token} 1" for token in tokens), "bpe.codes": counted}
    if name == "CTRL":
        vocab = tiny.numbered(dict.fromkeys([*continued(symbols), "<unk>"]))
        return {"vocab.json": vocab, "merges.txt": older.lines(["#version: 0.2", *map(" ".join, merges)])}
    if name in ("ProphetNet", "BertJapanese", "RoFormer"):
        letters = sorted(set("".join(WORDS) + "".join(WORDS).lower()) - set("住好q"))
        whole = ["the", "fox", "##ing", "東京", "学生", "です", "ガイド", "今天", "天气", "北京大学", "οδος", "\u2028"]
        tokens = [*BERT_SPECIALS, "[X_SEP]", *letters, *(f"##{letter}" for letter in letters), *whole]
        return {"prophetnet.tokenizer" if name == "ProphetNet" else "vocab.txt": older.lines(tokens)}
    specials = [f"<special{n}>" for n in range(10)] if name in ("XLM", "Flaubert") else []
    vocab = tiny.numbered(["<s>", "</s>", "<pad>", "<unk>", *specials, *symbols])
    names = ["vocab-src.json", "vocab-tgt.json"] if name == "FSMT" else ["vocab.json"]
    return dict.fromkeys(names, vocab) | {"merges.txt": counted}


MECAB, SUDACHI = {"word_tokenizer_type": "mecab"}, {"word_tokenizer_type": "sudachi"}
ADDED = {"added_tokens_decoder": {"900": {"content": "<x>", "lstrip": True, "rstrip": True}, "901": {"content": "Tok"}}}
#: A class, its settings, and the module that it needs.
CASES = {
    "phobert": ("Phobert", {}, None),
    "bertweet": ("Bertweet", {}, None),
    "ctrl": ("CTRL", {}, None),
    "ctrl-added": ("CTRL", ADDED, None),
    "prophetnet": ("ProphetNet", {}, None),
    "prophetnet-cased": ("ProphetNet", {"do_lower_case": False, "tokenize_chinese_chars": False}, None),
    "prophetnet-accents": ("ProphetNet", {"strip_accents": False}, None),
    "prophetnet-bare": ("ProphetNet", {"do_basic_tokenize": False}, None),
    "xlm": ("XLM", {}, "sacremoses"),
    "xlm-cased": ("XLM", {"do_lowercase_and_remove_accent": False}, "sacremoses"),
    "flaubert": ("Flaubert", {}, "sacremoses"),
    "flaubert-uncased": ("Flaubert", {"do_lowercase": True}, "sacremoses"),
    "fsmt": ("FSMT", {"langs": ["en", "en"]}, "sacremoses"),
    "fsmt-german": ("FSMT", {"langs": ["de", "de"], "do_lower_case": True}, "sacremoses"),
    "biogpt": ("BioGpt", {}, "sacremoses"),
    "roformer": ("RoFormer", {}, "rjieba"),
    "roformer-cased": ("RoFormer", {"do_lower_case": False}, "rjieba"),
    "japanese": ("BertJapanese", {"do_lower_case": True}, None),
    "japanese-bare": ("BertJapanese", {"do_word_tokenize": False, "subword_tokenizer_type": "character"}, None),
    "mecab": ("BertJapanese", MECAB, "fugashi"),
    "mecab-ipadic": (
        "BertJapanese",
        MECAB | {"mecab_kwargs": {"mecab_dic": "ipadic"}, "do_lower_case": True},
        "fugashi",
    ),
    "mecab-characters": ("BertJapanese", MECAB | {"subword_tokenizer_type": "character"}, "fugashi"),
    "mecab-words": ("BertJapanese", MECAB | {"do_subword_tokenize": False}, "fugashi"),
    "sudachi": ("BertJapanese", SUDACHI, "sudachipy"),
    "sudachi-characters": ("BertJapanese", SUDACHI | {"subword_tokenizer_type": "character"}, "sudachipy"),
    "sudachi-long": (
        "BertJapanese",
        SUDACHI | {"sudachi_kwargs": {"sudachi_split_mode": "C", "normalize_text": False, "trim_whitespace": True}},
        "sudachipy",
    ),
}

ASK_TRANSFORMERS = """
import transformers
answer = {}
for case, (name, folder) in request["folders"].items():
    tokenizer, answer[case] = getattr(transformers, name + "Tokenizer").from_pretrained(folder), []
    if name == "RoFormer":
        # from_pretrained gives jieba the vocabulary's path, in place of its words.
        tokenizer = type(tokenizer)(vocab=tokenizer.get_vocab(), do_lower_case=tokenizer.init_kwargs["do_lower_case"])
    for text in request["texts"]:
        ids, pair = tokenizer(text)["input_ids"], tokenizer([text], ["the"], return_token_type_ids=True)
        answer[case].append([ids, pair["input_ids"][0], pair["token_type_ids"][0], tokenizer.decode(ids)])
"""


def write(folder, name, **settings):
    return older.write(folder, files_for(name), tokenizer_class=f"{name}Tokenizer", **settings)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return {case: write(tmp_path_factory.mktemp(case), name, **settings) for case, (name, settings, _) in CASES.items()}


@pytest.fixture(scope="module")
def load(written):
    @cache
    def load(case):
        if (module := CASES[case][2]) and not find_spec(module):
            pytest.skip(f"needs {module}")
        return explorer.load(written[case])

    return load


@pytest.fixture(scope="module")
def answers(written):
    folders = {case: (CASES[case][0], str(folder)) for case, folder in written.items()}
    return in_reference(ASK_TRANSFORMERS, {"folders": folders, "texts": TEXTS})


@pytest.mark.parametrize("case", CASES)
def test_a_class_gives_transformers_ids_and_text(load, answers, case):
    tokenizer = load(case)
    for text, (ids, pair_ids, type_ids, decoded) in zip(TEXTS, answers[case], strict=True):
        pair = tokenizer.encode(text, "the")
        assert assert_spans_hold(tokenizer, text).ids.tolist() == ids, text
        assert (pair.ids.tolist(), pair.type_ids.tolist()) == (pair_ids, type_ids), text
        assert tokenizer.decode(ids) == decoded, text


@pytest.mark.parametrize("case", ["phobert", "ctrl", "xlm-cased", "flaubert", "biogpt", "fsmt", "mecab", "sudachi"])
def test_a_token_of_letters_spans_those_letters_after_any_rewriting(load, case):
    tokenizer = load(case)
    # MeCab stops at a NUL.
    text = " the ".join(TEXTS).replace("\0", "")
    encoding = assert_spans_hold(tokenizer, text, add_special_tokens=False)
    found = [text[start:end] for start, end in encoding.offsets[encoding.ids == encoding.ids[0]]]
    assert len(found) >= len(TEXTS) - 1
    assert set(found) == {found[0]}


@pytest.mark.parametrize(
    ("case", "text", "expected"),
    [
        ("biogpt", "the-fox - fox's", ["the", "-", "fox", "-", "fox", "'s"]),
        ("xlm", "THE… ''fox 1\u00a02", ["THE", "…", "''", "fox", "1\u00a02"]),
        ("ctrl", "fox\n\n  the", ["fox\n", "the"]),
        ("mecab", "ｶﾞｲﾄﾞ 学生です", ["ｶﾞｲﾄﾞ", "学生", "です"]),
        ("prophetnet", "The 住好 Fox", ["The", "住", "好", "Fox"]),
        ("roformer", "北京大学很好 Fox", ["北京大学", "很", "好", "Fox"]),
    ],
)
def test_words_slice_the_text_as_it_was_typed(load, case, text, expected):
    encoding = assert_spans_hold(load(case), text, add_special_tokens=False)
    spans = [encoding.offsets[encoding.word_numbers == word] for word in sorted(set(encoding.word_numbers))]
    assert [text[each[0, 0] : each[-1, 1]] for each in spans] == expected


@pytest.mark.parametrize(("case", "unit"), [("biogpt", "fox-"), ("ctrl", "fox\n"), ("xlm", "fox''")])
def test_spans_do_not_drift_over_a_text_that_repeats_itself(load, case, unit):
    text = unit * 500 + "fox"
    encoding = load(case).encode(text, add_special_tokens=False)
    starts = encoding.offsets[[token.startswith("f") for token in encoding.tokens], 0]
    assert starts.tolist() == list(range(0, len(text), len(unit)))


def test_an_unknown_token_spans_its_whole_piece(tmp_path):
    files = {"vocab.txt": "c 1\nd 1\ne 1\nf 1\n", "bpe.codes": "a b 1\nab x 1\ny z</w> 1\n"}
    tokenizer = explorer.load(older.write(tmp_path, files, tokenizer_class="PhobertTokenizer"))
    assert pieces(tokenizer, "abxabyz abc <unk>") == ["abx", "ab", "yz", "ab", "c", "<unk>"]
    kinds = tokenizer.encode("abc <unk>", add_special_tokens=False).kinds.tolist()
    assert kinds == ["unknown", "ordinary", "special"]


@pytest.mark.parametrize("case", ["phobert", "ctrl-added", "prophetnet", "biogpt", "roformer", "mecab-characters"])
def test_every_verb_works(load, tiny_bpe, tmp_path, case):
    assert_every_verb_works(load(case), tiny_bpe, tmp_path / "saved", saves_exactly=False)


@pytest.mark.parametrize("case", ["mecab", "sudachi"])
def test_a_long_text_is_analyzed_whole_on_several_threads(load, case):
    tokenizer, line = load(case), "私は東京の学生です。\n"
    with ThreadPoolExecutor(2) as pool:
        counts = set(pool.map(lambda text: len(tokenizer.engine.encode(text)), [line * 3000] * 2))
    assert counts == {3000 * len(tokenizer.engine.encode(line))}


def test_a_python_class_passes_over_a_tokenizer_json(tmp_path):
    older.write(write(tmp_path, "Phobert"), {"tokenizer.json": tiny.wordpiece()})
    assert explorer.load(tmp_path).info.format == "vocab.txt + bpe.codes"
    assert explorer.load(tmp_path / "vocab.txt").info.format == "vocab.txt + bpe.codes"
    assert "cuts words in Python" in explorer.load(tmp_path / "tokenizer.json").info.notes[0]
    (tmp_path / "vocab.txt").unlink()
    with pytest.raises(ExplorerError, match=r"lacks vocab\.txt.*open that file"):
        explorer.load(tmp_path)


def test_roformer_takes_its_vocabulary_from_a_tokenizer_json(load, tmp_path):
    original = load("roformer")
    explorer.save(original, tmp_path, approximate=True)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "RoFormerTokenizer"}))
    assert explorer.load(tmp_path).encode(TEXTS[1]).tokens == original.encode(TEXTS[1]).tokens


@pytest.mark.parametrize(
    ("name", "module", "extra"), [("BioGpt", "sacremoses", "moses"), ("RoFormer", "rjieba", "jieba")]
)
def test_a_missing_library_is_named_with_its_extra(tmp_path, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ExplorerError, match=rf"needs {module}.*tokenizer-explorer\[{extra}\]"):
        explorer.load(write(tmp_path, name))


@pytest.mark.parametrize(
    ("name", "settings", "files", "words"),
    [
        ("Bertweet", {"normalization": True}, {}, "normalization"),
        ("BertJapanese", {"word_tokenizer_type": "jumanpp"}, {}, "Juman"),
        ("BertJapanese", {"subword_tokenizer_type": "sentencepiece"}, {}, "SentencePiece"),
        ("BertJapanese", MECAB | {"mecab_kwargs": {"mecab_option": "-u own.dic"}}, {}, "mecab_option"),
        ("BertJapanese", MECAB | {"mecab_kwargs": {"mecab_dic": "this"}}, {}, "not one of unidic_lite"),
        ("BertJapanese", SUDACHI | {"sudachi_kwargs": {"sudachi_dict_type": ["own"]}}, {}, "not one of core"),
        ("ProphetNet", {"never_split": ["a.b"]}, {}, "never_split"),
        ("ProphetNet", {"unk_token": "<?>"}, {}, "lacks its unknown token"),
        ("FSMT", {}, {}, "langs"),
        ("Phobert", {}, {"vocab.txt": "a 1\nb 1\nc 1\nd 1\ne"}, "Line 5 of vocab.txt"),
        ("Phobert", {}, {"bpe.codes": "version https://git-lfs.github.com/spec/v1\n"}, "Git LFS pointer"),
        ("Phobert", {}, {"bpe.codes": ""}, "is empty"),
    ],
)
def test_what_cannot_be_exact_is_refused_by_name(tmp_path, name, settings, files, words):
    with pytest.raises(ExplorerError, match=words):
        explorer.load(older.write(write(tmp_path, name, **settings), files))


def test_training_from_a_vocabulary_that_marks_continued_pieces_learns_word_ends(load):
    trained = explorer.train(load("phobert"), ["the fox"] * 20, vocab_size=40)
    assert trained.encode("the fox").tokens == ["<s>", "the</w>", "fox</w>", "</s>"]
