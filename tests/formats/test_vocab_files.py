"""Folders with no tokenizer.json, against transformers' classes."""

import pickle
import random

import pytest

import explorer
from explorer.core.added_token import AddedToken
from explorer.core.vocabulary import BYTE_ALPHABET
from explorer.formats.transformers.builders import CHARACTERS, LINES, MERGES
from explorer.formats.transformers.classes import CLASSES
from tests.support import older
from tests.support.reference import in_reference
from tests.support.spans import assert_spans_hold, pieces

FRAGMENTS = ["the", " fox", " The", " ", "\n", "e\u0301", "é", "中", "🙂", "12", "'S", ".", "TX", "ch", "ß", "|", "\0"]
FRAGMENTS += [
    "<s>",
    "</s>",
    "<mask>",
    "[UNK]",
    "<pad>",
    "<|endoftext|>",
    "<x>",
    "Tok",
    "<extra_id_1>",
    "[S1]",
    "\ue003",
]
_rng = random.Random(0)
TEXTS = ["", *("".join(_rng.choices(FRAGMENTS, k=_rng.randint(1, 6))) for _ in range(60))]

#: transformers 5 differs here from what the models were trained on, or can't open these files at all.
OWN_TESTS = {"Blenderbot", "Deberta", "Luke", "Qwen3_5", "Realm", "RetriBert"}
SIZES_WITHOUT_A_FILE = {"ByT5": 259, "Canine": 0x110000, "Dia": 256, "Perceiver": 262}

ASK_TRANSFORMERS = """
from transformers import AutoTokenizer
answer = {}
for name, folder in request["folders"].items():
    tokenizer, answer[name] = AutoTokenizer.from_pretrained(folder), []
    for text in request["texts"]:
        if tokenizer.is_fast:
            one, pair = (tokenizer.backend_tokenizer.encode(text, second) for second in (None, "the"))
            answer[name].append([one.ids, pair.ids, pair.type_ids])
        else:
            pair = tokenizer([text], ["the"], return_token_type_ids=True)
            ids = pair["input_ids"][0]
            answer[name].append([tokenizer(text)["input_ids"], ids, pair["token_type_ids"][0][: len(ids)]])
"""


def files_for(family):
    special = {
        "CLIP": older.word_ends(BYTE_ALPHABET),
        "Esm": older.proteins(),
        "Herbert": older.word_ends(),
        "OpenAIGPT": older.word_ends(),
        "Whisper": older.whisper(),
    }
    usual = {(): {}, LINES: older.wordpiece(), CHARACTERS: older.characters(), MERGES: older.byte_bpe()}
    return special.get(family, usual[CLASSES[family].vocab_files.files])


def configs():
    """Each class with no settings, and each that is not another's twin with every setting changed and tokens added."""
    seen = []
    for name in sorted(
        {name for name, row in CLASSES.items() if row.vocab_files and not row.vocab_files.is_python} - OWN_TESTS
    ):
        files, plain = files_for(name), {"tokenizer_class": f"{name}Tokenizer", "tags_dict": {}}
        yield name, files, plain
        if any(CLASSES[name].vocab_files is each for each in seen):
            continue
        seen.append(CLASSES[name].vocab_files)
        changed = plain | {"do_lower_case": name == "Wav2Vec2CTC", "strip_accents": True, "add_prefix_space": True}
        changed |= {"tokenize_chinese_chars": False, "add_bos_token": True, "language": "German", "task": "translate"}
        size = SIZES_WITHOUT_A_FILE.get(name) or len(files.get("vocab.json") or files["vocab.txt"].splitlines())
        tokens = [
            {"content": "Tok", "lstrip": True, "normalized": False},
            {"content": "<x>", "rstrip": True, "special": True},
        ]
        added = {} if name == "Whisper" else {"added_tokens_decoder": dict(enumerate(tokens, size))}
        yield f"{name} with settings", files, changed | added


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    root = tmp_path_factory.mktemp("classes")
    folders = {name: str(older.write(root / name, files, **config)) for name, files, config in configs()}
    return folders, in_reference(ASK_TRANSFORMERS, {"folders": folders, "texts": TEXTS})


@pytest.mark.parametrize("name", [name for name, _, _ in configs()])
def test_a_class_gives_the_ids_of_transformers(answers, name):
    folders, expected = answers
    tokenizer = pickle.loads(pickle.dumps(explorer.load(folders[name])))
    for text, wanted in zip(TEXTS, expected[name], strict=True):
        one, pair = assert_spans_hold(tokenizer, text), tokenizer.encode(text, "the")
        assert [one.ids.tolist(), pair.ids.tolist(), pair.type_ids.tolist()] == wanted, text


@pytest.fixture
def load(tmp_path):
    return lambda name, **config: explorer.load(
        older.write(tmp_path, files_for(name), tokenizer_class=f"{name}Tokenizer", **config)
    )


def test_classes_that_transformers_5_changed_keep_their_original_tokens(load):
    assert load("Deberta").encode("a", "b").tokens == ["[CLS]", "a", "[SEP]", "b", "[SEP]"]
    assert load("Blenderbot").encode("the").tokens == ["Ġthe", "</s>"]
    assert load("Luke").encode("<ent>[PAD]").tokens == ["<s>", "<ent>", *"[PAD]", "</s>"]


def test_qwen_3_5_keeps_marks_with_their_letters(load):
    assert [len(load(name).encode("ก้")) for name in ("Qwen2", "Qwen3_5")] == [4, 1]


@pytest.mark.parametrize(
    ("name", "config", "text", "spans", "decoded"),
    [
        ("CLIP", {}, "The  FOX", ["The", "FOX"], "the fox"),
        ("ByT5", {}, "é </s> a", ["é", "é", " </s> ", "a"], "é</s>a"),
        ("Canine", {}, "é🙂\ue003", ["é", "🙂", "\ue003"], "é🙂\ue003"),
        ("Esm", {}, "TX zz.S", ["T", "X", "zz", ".", "S"], "T X <unk> . S"),
        ("Wav2Vec2CTC", {}, "THE FOX", list("THE FOX"), "THE FOX"),
        ("Wav2Vec2CTC", {"do_lower_case": True}, "the é", list("the é"), "the é"),
    ],
)
def test_spans_and_decoding(load, name, config, text, spans, decoded):
    tokenizer = load(name, **config)
    assert pieces(tokenizer, text) == spans
    assert tokenizer.decode(tokenizer.encode(text, add_special_tokens=False).ids) == decoded


def test_canine_takes_added_tokens(load):
    engine = load("Canine").engine.with_added_tokens([AddedToken("ab"), AddedToken("é")])
    assert engine.encode("éabc").tolist() == [ord("é"), 0x110000, ord("c")]


def test_a_vocabulary_for_each_language_needs_one_chosen(tmp_path):
    files = {"vocab.json": {"eng": older.characters()["vocab.json"], "fra": {"<unk>": 0, "T": 1}}}
    with pytest.raises(explorer.ExplorerError, match="target_lang"):
        explorer.load(older.write(tmp_path, files, tokenizer_class="Wav2Vec2CTCTokenizer"))
    older.write(tmp_path, files, tokenizer_class="Wav2Vec2CTCTokenizer", target_lang="fra")
    assert explorer.load(tmp_path).encode("TH").ids.tolist() == [1, 0]


@pytest.mark.parametrize("name", ["Bert", "GPT2"])
def test_a_bom_and_crlf_change_nothing(tmp_path, load, name):
    clean = load(name)
    saved = {file: f"\ufeff{text}".replace("\n", "\r\n") for file, text in files_for(name).items() if type(text) is str}
    assert list(explorer.load(older.write(tmp_path, saved)).vocabulary.spellings) == list(clean.vocabulary.spellings)


@pytest.mark.parametrize(
    ("tokens", "casing", "expected"), [(["the", "a"], "uncased", "the"), (["the", "The"], "cased", "The")]
)
def test_a_bare_vocabulary_is_guessed_and_says_so(tmp_path, tokens, casing, expected):
    older.write(tmp_path, {"words": older.lines(["[UNK]", "[CLS]", "[SEP]", *tokens])})
    tokenizer = explorer.load(tmp_path / "words")
    assert tokenizer.encode("The").tokens == ["[CLS]", expected, "[SEP]"]
    assert f"BertTokenizer ({casing}) is a guess" in tokenizer.info.notes[0]


def test_a_bare_vocabulary_of_no_known_kind_is_refused(tmp_path):
    with pytest.raises(explorer.ExplorerError, match="no config names its class"):
        explorer.load(older.write(tmp_path, older.word_ends()))
