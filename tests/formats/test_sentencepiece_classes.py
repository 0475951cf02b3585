"""Folders that hold a SentencePiece model and no tokenizer.json, against transformers' class for each."""

import json

import pytest
from sentencepiece import SentencePieceProcessor

import explorer
from explorer import ExplorerError
from explorer.analysis.extend import effects, extend
from explorer.analysis.train import train
from tests.support.originals import MISTRAL, random_texts, trained, write_model
from tests.support.reference import in_reference
from tests.support.spans import assert_spans_hold, pieces

TEXTS = ["the quick brown fox", "The Fox, ``naïve'' CAFÉ!", "a lazy  dog 🦊🦊 你好", "people", ""]
BPE = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False, "byte_fallback": True}
MODELS = {
    "plain": trained,
    "t5": lambda: trained(pad_id=0, eos_id=1, unk_id=2, bos_id=-1),
    "albert": lambda: trained(pad_id=0, unk_id=1, bos_id=-1, eos_id=-1, control_symbols=("[CLS]", "[SEP]", "[MASK]")),
    "deberta": lambda: trained(
        pad_id=0,
        bos_id=1,
        eos_id=2,
        unk_id=3,
        pad_piece="[PAD]",
        bos_piece="[CLS]",
        eos_piece="[SEP]",
        unk_piece="[UNK]",
    ),
    "barthez": lambda: trained(bos_id=0, pad_id=1, eos_id=2, unk_id=3, control_symbols="<mask>"),
    "xlnet": lambda: trained(control_symbols=("<cls>", "<sep>", "<pad>", "<mask>", "<eod>", "<eop>")),
    "bpe": lambda: trained("bpe"),
    "trimmed bytes": lambda: trained("bpe", byte_fallback=True),
    "llama": lambda: trained("bpe", **BPE),
    "gemma": lambda: trained(
        "bpe",
        pad_id=0,
        eos_id=1,
        bos_id=2,
        unk_id=3,
        bos_piece="<bos>",
        eos_piece="<eos>",
        add_dummy_prefix=False,
        **BPE,
    ),
    "characters": lambda: trained("char", bos_id=0, pad_id=1, eos_id=2, unk_id=3),
}
SPIECE, FAIRSEQ, LLAMA = "spiece.model", "sentencepiece.bpe.model", "tokenizer.model"
CODES = {
    "added_tokens_decoder": {
        str(161 + n): {"content": code, "special": True} for n, code in enumerate(["ace_Arab", "ace_Latn"])
    }
}
#: The class, its model, that file's name, settings, and a text with special tokens in it.
CASES = [
    ("Albert", "albert", SPIECE, {}, "the [MASK] fox"),
    ("Albert", "albert", SPIECE, {"do_lower_case": False, "keep_accents": True}, ""),
    ("Albert", "albert", SPIECE, {"added_tokens_decoder": {"115": {"content": "Zed", "normalized": True}}}, "a ZED s"),
    ("Bartpho", "plain", FAIRSEQ, {}, "the <mask> fox"),
    ("BertGeneration", "plain", SPIECE, {}, "the<::::>fox"),
    ("BigBird", "albert", SPIECE, {}, "the [MASK] fox"),
    ("Camembert", "plain", FAIRSEQ, {}, "the <mask> fox"),
    ("CodeLlama", "llama", LLAMA, {}, "the</s> fox"),
    ("DebertaV2", "deberta", "spm.model", {"do_lower_case": True}, "the [MASK] fox"),
    ("Gemma", "gemma", LLAMA, {"add_bos_token": True}, "the<eos>fox"),
    ("GPTSw3", "llama", SPIECE, {}, "the\u2009f\u00adox<|endoftext|>"),
    ("Lasr", "barthez", SPIECE, {"extra_ids": 3}, "the <extra_id_0> fox"),
    ("Llama", "llama", LLAMA, {"add_bos_token": True, "add_eos_token": True}, "the</s>fox</s> dog"),
    ("Llama", "llama", LLAMA, {"legacy": True}, "the</s>fox"),
    ("Llama", "llama", LLAMA, {"add_prefix_space": False}, "the</s>fox"),
    ("M2M100", "bpe", FAIRSEQ, {"src_lang": "fr"}, "the 한"),
    ("Marian", "plain", "source.spm", {}, ">>fr<< the 한 >>fr<<"),
    ("MBart", "plain", FAIRSEQ, {"src_lang": "ro_RO"}, "the <mask> zh_CN"),
    ("MBart50", "plain", FAIRSEQ, {}, "the <mask> sl_SI"),
    ("Nllb", "bpe", FAIRSEQ, CODES | {"src_lang": "ace_Latn"}, "ace_Arab the"),
    ("Nllb", "bpe", FAIRSEQ, CODES | {"src_lang": "ace_Arab", "legacy_behaviour": True}, ""),
    ("Pegasus", "t5", SPIECE, {}, "<mask_1><mask_2><unk_102>"),
    ("PLBart", "bpe", FAIRSEQ, {"language_codes": "multi", "src_lang": "go"}, ""),
    ("PLBart", "bpe", FAIRSEQ, {}, ""),
    ("Reformer", "bpe", SPIECE, {}, ""),
    ("SeamlessM4T", "bpe", FAIRSEQ, {"additional_special_tokens": ["__eng__", "__fra__"]}, ""),
    ("Siglip", "t5", SPIECE, {}, "the fox</s>"),
    ("Siglip2", "gemma", LLAMA, {"add_eos_token": True}, ""),
    ("Speech2Text", "plain", FAIRSEQ, {}, "the 한"),
    ("SpeechT5", "characters", "spm_char.model", {}, ""),
    ("T5", "t5", SPIECE, {}, "the <extra_id_0> fox<extra_id_99>"),
    ("Tipsv2", "trimmed bytes", LLAMA, {}, ""),
    ("VideoPrism", "t5", SPIECE, {}, "the <extra_id_0> fox"),
    ("XLMRoberta", "plain", FAIRSEQ, {}, "the <mask> fox<pad>"),
    ("XLNet", "xlnet", SPIECE, {}, "the <mask> fox<eop>"),
]
REFERENCE = """
import transformers
answer = []
for folder, texts in request:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    pair = tokenizer("the fox", "a dog", return_token_type_ids=True)
    answer.append([[tokenizer(text).input_ids for text in texts], pair.input_ids, pair.token_type_ids])
"""


def write_class(folder, name, model, file, settings):
    model = MODELS[model]()
    write_model(folder, model, file, tokenizer_class=f"{name}Tokenizer", **settings)
    original = SentencePieceProcessor(model_proto=model)
    # A dictionary in another order, which lacks a piece and has tokens that the model lacks.
    tokens = [
        *(piece for piece in original.id_to_piece(list(range(3, len(original)))) if piece != "▁dog"),
        "한",
        ">>fr<<",
    ]
    if name == "Bartpho":
        (folder / "dict.txt").write_text("".join(f"{token} 1\n" for token in reversed(tokens)), encoding="utf-8")
    if name in ("M2M100", "Marian", "Speech2Text"):
        ids = {token: n for n, token in enumerate(["<s>", "<pad>", "</s>", "<unk>", *reversed(tokens)])}
        (folder / "vocab.json").write_text(json.dumps(ids))
        (folder / "target.spm").write_bytes(model)
    return folder


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folders = [write_class(tmp_path_factory.mktemp(case[0]), *case[:4]) for case in CASES]
    request = [[str(folder), [*TEXTS, case[4]]] for folder, case in zip(folders, CASES, strict=True)]
    return list(zip(request, in_reference(REFERENCE, request), strict=True))


@pytest.mark.parametrize("index", range(len(CASES)), ids=[case[0] for case in CASES])
def test_a_class_gives_transformers_ids(answers, index):
    (folder, texts), answer = answers[index]
    tokenizer = explorer.load(folder)
    for text, ids in zip(texts, answer[0], strict=True):
        assert assert_spans_hold(tokenizer, text).ids.tolist() == ids, text
    pair = tokenizer.encode("the fox", "a dog")
    assert pair.ids.tolist() == answer[1]
    # These models take no type ids, and the ones that transformers makes up are off by one.
    if CASES[index][0] not in ("M2M100", "Marian", "Speech2Text"):
        assert pair.type_ids.tolist() == answer[2]
    for text in random_texts(15, ["``", ">>fr<<", "</s>"]):
        tokenizer.decode(assert_spans_hold(tokenizer, text).ids)


def load_class(folder, name, model, **settings):
    return explorer.load(write_class(folder, name, model, LLAMA, settings))


@pytest.mark.parametrize(
    ("name", "model", "before", "shift", "after"),
    [
        ("Barthez", "barthez", [0], 0, [2]),
        ("FNet", "albert", [2], 0, [3]),
        ("RemBert", "albert", [2], 0, [3]),
        ("XGLM", "plain", [2], 1, []),
    ],
)
def test_what_transformers_loses_is_kept_and_said(tmp_path, name, model, before, shift, after):
    tokenizer = load_class(tmp_path, name, model)
    own = SentencePieceProcessor(model_proto=MODELS[model]()).encode("the fox")
    assert tokenizer.encode("the fox").ids.tolist() == [*before, *(n + shift for n in own), *after]
    assert "transformers 5.27 loses" in tokenizer.info.notes[0]


def test_nllbs_language_codes_follow_the_pieces(tmp_path):
    tokenizer = load_class(tmp_path, "Nllb", "bpe")
    assert tokenizer.encode("ace_Arab zul_Latn<mask>").ids.tolist() == [161 + 46, 161, 161 + 201, 161 + 202, 2]
    assert "eng_Latn" in tokenizer.info.notes[0]


def test_the_model_wins_over_the_class_on_a_leading_space(tmp_path):
    folder = write_model(tmp_path, (MISTRAL / "tokenizer.model.v1").read_bytes(), tokenizer_class="LlamaTokenizer")
    tokenizer = explorer.load(folder)
    assert tokenizer.encode(" Hello</s>x").tokens == ["<s>", "▁", "▁Hello", "</s>", "x"]
    assert tokenizer.decode([1, 22557, 0]) == "<s> Hello<unk>"
    assert "add_bos_token" in tokenizer.info.notes[0]


def test_a_config_renames_pieces_and_numbers_tokens_past_a_gap(tmp_path):
    declared = {"3": {"content": "<|end|>", "special": True}, "200": {"content": "<far>", "special": False}}
    folder = write_model(tmp_path, trained(control_symbols="<spare>"), added_tokens_decoder=declared)
    assert explorer.load(folder).encode("<|end|><far>").ids.tolist() == [3, 200]


def test_spans_survive_a_classs_own_normalization(tmp_path):
    tokenizer = load_class(tmp_path, "Albert", "albert")
    assert [piece.strip() for piece in pieces(tokenizer, "THÉ  FOX [MASK] Dog")] == ["THÉ", "FOX", "[MASK]", "Dog"]


def test_a_dictionarys_own_tokens_decode(tmp_path):
    tokenizer = explorer.load(write_class(tmp_path, "Marian", "plain", "source.spm", {}))
    assert tokenizer.decode(tokenizer.encode("the 한 fox").ids) == "the 한 fox</s>"


def test_chatglm_never_finds_sop_or_eop_in_a_text(tmp_path):
    tokenizer = load_class(tmp_path, "ChatGLM", "llama")
    size, encoding = len(SentencePieceProcessor(model_proto=MODELS["llama"]())), tokenizer.encode("people sop<|user|>")
    assert [n - size for n in encoding.ids.tolist() if n >= size] == [1, 3, 6]
    assert tokenizer.decode(encoding.ids, skip_special_tokens=True) == "people sop"
    assert (tokenizer.info.native_chat.family, tokenizer.info.padding_side) == ("chatglm3", "left")
    assert load_class(tmp_path, "ChatGLM", "llama", name_or_path="THUDM/chatglm2-6b").info.native_chat is None


def test_chatglms_untyped_tokens_can_be_added_again_and_trained_with(tmp_path):
    tokenizer = load_class(tmp_path, "ChatGLM", "llama")
    (effect,) = effects(tokenizer, extend(tokenizer, ["eop"]), ["eop"])
    assert (effect.id, effect.is_new) == (tokenizer.engine.token_id("eop"), False)
    assert not any("left out" in remark for remark in train(tokenizer, ["the fox"], 400).info.remarks)


def test_chatglms_tokens_stay_special_whatever_its_config_says(tmp_path):
    size = len(SentencePieceProcessor(model_proto=MODELS["llama"]()))
    declared = {str(size + n): {"content": token, "special": False} for n, token in [(4, "eop"), (6, "<|user|>")]}
    tokenizer = load_class(tmp_path, "ChatGLM", "llama", added_tokens_decoder=declared)
    assert tokenizer.encode("people<|user|>", add_special_tokens=False, split_special_tokens=True).ids.max() < size


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("Own", {}, "OwnTokenizer"),
        ("Cpm", {}, "jieba"),
        ("SpeechT5", {"normalize": True}, "numbers"),
        ("ChatGLM", {"num_image_tokens": 0}, "inserts .*gMASK.*, which its vocabulary lacks"),
        ("MBart", {"src_lang": "xx_XX"}, "xx_XX"),
        ("PLBart", {"language_codes": "all"}, "base or multi"),
        ("T5", {"extra_ids": 10**9}, "limit"),
    ],
)
def test_what_cannot_be_exact_is_refused_by_name(tmp_path, name, settings, message):
    with pytest.raises(ExplorerError, match=message):
        load_class(tmp_path, name, "plain", **settings)


def test_a_bos_token_of_null_inserts_nothing_as_in_transformers(tmp_path):
    tokenizer = load_class(tmp_path, "Llama", "plain", add_bos_token=True, bos_token=None)
    assert tokenizer.encode("the").tokens == ["▁the"]


def test_the_model_of_a_refused_class_opens_by_its_own_name(tmp_path):
    tokenizer = explorer.load(write_class(tmp_path, "Own", "plain", LLAMA, {}) / LLAMA)
    assert tokenizer.encode("the").tokens == ["▁the"]
    assert "OwnTokenizer" in tokenizer.info.notes[0]


def test_a_token_that_only_a_class_could_place_makes_the_ids_a_stated_guess(tmp_path):
    (tmp_path / "sentencepiece.bpe.model").write_bytes(MODELS["llama"]())
    for pad_token, is_guess in {"</s>": False, "<nowhere>": True}.items():
        config = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": pad_token}
        (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
        assert any("number otherwise" in note for note in explorer.load(tmp_path).info.notes) == is_guess


def test_a_missing_dictionary_is_named(tmp_path):
    with pytest.raises(ExplorerError, match=r"lacks vocab\.json"):
        explorer.load(write_model(tmp_path, trained(), "source.spm", tokenizer_class="MarianTokenizer"))
