import pickle
import random

import pytest
from sentencepiece import SentencePieceProcessor

import explorer
from explorer import ExplorerError
from explorer.core.added_token import AddedToken
from explorer.core.backend.pipeline import PipelineEngine
from explorer.core.tokenizer import Tokenizer
from explorer.formats.sentencepiece.pieces import LONG, NORMAL, UNUSED
from tests.support.originals import MISTRAL, edited, random_texts, trained, write_model
from tests.support.spans import assert_spans_hold, pieces

USER_DEFINED = ("<sep>", "<sep>x", "ＡＢ", "▁▁▁", "ow", "\n")
TYPED = (*USER_DEFINED, "<s>", "</s>", "<unk>", "<ctl>", "[INST]", "[REF]", "[REFERENCE_DOC_1]")
VERBATIM = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False, "byte_fallback": True}
RUNS = VERBATIM | {"allow_whitespace_only_pieces": True}


def mark_unused(model):
    for piece in [piece for piece in model.pieces if piece.type == NORMAL and len(piece.piece) > 1][::4]:
        piece.type = UNUSED


def share_scores(model):
    for piece in model.pieces:
        piece.score //= 20


def drop_a_letter(model):
    model.pieces.remove(next(piece for piece in model.pieces if piece.piece == "h"))


MODELS = {
    "unigram": trained,
    "unigram, user-defined": lambda: trained(user_defined_symbols=USER_DEFINED, control_symbols="<ctl>"),
    "unigram, bytes": lambda: trained(**VERBATIM),
    "unigram, unused": lambda: edited(trained(), mark_unused),
    "unigram, folded": lambda: trained(normalization_rule_name="nmt_nfkc_cf", add_dummy_prefix=False),
    "bpe": lambda: trained("bpe"),
    "bpe, user-defined": lambda: trained("bpe", user_defined_symbols=USER_DEFINED, control_symbols="<ctl>"),
    "bpe, bytes": lambda: trained("bpe", **RUNS),
    "bpe, trimmed": lambda: trained("bpe", normalization_rule_name="identity"),
    "bpe, no prefix": lambda: trained("bpe", add_dummy_prefix=False, user_defined_symbols=USER_DEFINED, **VERBATIM),
    "bpe, across words": lambda: trained("bpe", split_by_whitespace=False, **VERBATIM),
    "bpe, suffix": lambda: trained("bpe", treat_whitespace_as_suffix=True, **VERBATIM),
    "bpe, unused": lambda: edited(trained("bpe"), mark_unused),
    "bpe, ties": lambda: edited(trained("bpe", **RUNS), share_scores),
    "bpe, missing letter": lambda: edited(trained("bpe", **RUNS), drop_a_letter),
    "characters": lambda: trained("char"),
    "mistral v1": (MISTRAL / "tokenizer.model.v1").read_bytes,
    "mistral v7": (MISTRAL / "mistral_instruct_tokenizer_241114.model.v7").read_bytes,
}
EXACT = {"bpe, bytes", "bpe, trimmed", "bpe, across words", "mistral v1"}
PLAIN = {"add_special_tokens": False, "split_special_tokens": True}


@pytest.fixture(scope="module", params=MODELS)
def pair(request, tmp_path_factory):
    model = MODELS[request.param]()
    folder = write_model(tmp_path_factory.mktemp("model"), model)
    return explorer.load(folder / "tokenizer.model"), SentencePieceProcessor(model_proto=model), request.param


@pytest.fixture(scope="module")
def mistral():
    return explorer.load("mistral-v1")


def test_ids_and_decoding_are_sentencepieces(pair):
    tokenizer, original, _ = pair
    for text in random_texts(150, TYPED):
        ids = assert_spans_hold(tokenizer, text, **PLAIN).ids.tolist()
        assert ids == original.encode(text), text
        assert tokenizer.decode(ids) == original.decode(ids), text


def test_long_texts_and_large_batches_give_the_same_ids(pair):
    tokenizer, original, _ = pair
    texts = [*random_texts(1500, TYPED, seed=1), *(" " * n + "a" for n in range(80)), *("-" * n for n in range(80))]
    whole = "".join(texts)
    assert len(whole) > LONG
    assert assert_spans_hold(tokenizer, whole, **PLAIN).ids.tolist() == original.encode(whole)
    batch = tokenizer.engine.encode_batch(texts, split_special_tokens=True)
    assert [ids.tolist() for ids in batch] == original.encode(texts)


def test_any_ids_decode_as_in_sentencepiece(pair):
    tokenizer, original, _ = pair
    rng = random.Random(0)
    ordinary = [n for n in range(min(len(original), 1200)) if not original.is_control(n)]
    for ids in (rng.choices(ordinary, k=rng.randrange(8)) for _ in range(200)):
        assert tokenizer.decode(ids) == original.decode(ids)


def test_tokens_tile_the_stream(pair):
    tokenizer = pair[0]
    for text in random_texts(60, TYPED, seed=2):
        ids = tokenizer.engine.encode(text).tolist()
        if tokenizer.vocabulary.unknown_id not in ids:
            assert b"".join(map(tokenizer.vocabulary.bytes_of, ids)) == tokenizer.engine.stream(text).data


def test_the_spec_is_exact_where_it_has_no_caveat_and_close_elsewhere(pair):
    tokenizer, _, name = pair
    converted, exact = PipelineEngine(tokenizer.engine.spec()), name in EXACT
    assert (tokenizer.engine.spec_caveat is None) == exact
    texts = random_texts(400, TYPED, seed=3) if exact else ["the quick<s> fox", "a  lazy dog<sep>brown", "", " café "]
    if name not in ("bpe, unused", "bpe, ties", "bpe, missing letter"):
        for text in texts:
            assert converted.encode(text).tolist() == tokenizer.engine.encode(text).tolist(), text


def test_a_used_tokenizer_pickles(pair):
    tokenizer, text = pair[0], "the fox</s> é 🦊"
    ids = tokenizer.encode(text).ids.tolist()
    assert pickle.loads(pickle.dumps(tokenizer)).encode(text).ids.tolist() == ids


def test_spans_and_kinds_follow_the_original_text(tmp_path):
    tokenizer = explorer.load(write_model(tmp_path, MODELS["unigram, user-defined"]()))
    text = "ｔｈｅ   fox<sep>🦊🦊 dog<ctl>"
    assert [piece.strip() for piece in pieces(tokenizer, text)] == ["ｔｈｅ", "fox", "<sep>", "🦊🦊", "dog", "<ctl>"]
    assert tokenizer.encode(text).kinds.tolist() == ["ordinary", "ordinary", "added", "unknown", "ordinary", "special"]
    assert tokenizer.encode("the fox dog").word_ids == [0, 1, 2]


def test_mistral_inserts_bos_and_round_trips_its_control_tokens(mistral):
    encoding = mistral.encode("Hello 🦊</s>x")
    assert encoding.tokens == ["<s>", "▁Hello", "▁", "<0xF0>", "<0x9F>", "<0xA6>", "<0x8A>", "</s>", "▁x"]
    assert encoding.offsets.tolist() == [[0, 0], [0, 5], [5, 6], *[[6, 7]] * 4, [7, 11], [11, 12]]
    assert mistral.decode(encoding.ids) == "<s>Hello 🦊</s>x"
    assert mistral.decode(encoding.ids[:3], skip_special_tokens=True) == "Hello "


def test_an_unknown_model_inserts_nothing(tmp_path):
    tokenizer = explorer.load(write_model(tmp_path, trained("bpe")))
    assert tokenizer.encode("the").tokens == ["▁the"]
    assert tokenizer.info.native_chat is None


@pytest.mark.parametrize(
    ("source", "saved_as", "version"),
    [
        ("tokenizer.model.v1", "a.bin", "v1"),
        ("mistral_instruct_tokenizer_240216.model.v2", "tokenizer.model", "v2"),
        ("mistral_instruct_tokenizer_240216.model.v2", "tokenizer.model.v3", "v3"),
        ("mistral_instruct_tokenizer_240323.model.v3", "tokenizer.model.v1", "v3"),
        ("mistral_instruct_tokenizer_241114.model.v7", "tokenizer.model", "v7"),
        ("mistral_instruct_tokenizer_241114.model.v7m1", "tokenizer.model.v7m1", "v7m1"),
    ],
)
def test_mistrals_version_comes_from_its_control_tokens(tmp_path, source, saved_as, version):
    tokenizer = explorer.load(write_model(tmp_path, (MISTRAL / source).read_bytes(), saved_as) / saved_as)
    assert tokenizer.info.native_chat.variant == f"tokenizer.model.{version}"
    assert tokenizer.encode("").ids.tolist() == [1]


def test_the_prefix_space_can_be_switched(mistral):
    assert mistral.encode("Hello world", add_prefix_space=False).tokens == ["<s>", "Hello", "▁world"]
    assert mistral.encode("Hello", add_prefix_space=True).tokens == ["<s>", "▁Hello"]


@pytest.mark.parametrize("flags", [{}, {"lstrip": True}, {"rstrip": True}, {"single_word": True}, {"special": True}])
def test_added_tokens_match_as_in_the_saved_pipeline(mistral, flags):
    engine = mistral.engine.with_added_tokens([AddedToken(content, **flags) for content in ("<new>", "ow", "é é")])
    extended, converted = Tokenizer(engine, mistral.frame, mistral.info), PipelineEngine(engine.spec())
    assert [engine.token_id(content) for content in ("<new>", "ow", "é é")] == [32000, 336, 32001]
    assert engine.spec_caveat is None and mistral.engine.token_id("<new>") is None
    assert 32000 in engine.encode("a <new> b")
    for text in random_texts(100, ["<new>", " <new> ", " ow", "é é"]):
        for split in (False, True):
            ids = assert_spans_hold(extended, text, add_special_tokens=False, split_special_tokens=split).ids
            assert ids.tolist() == converted.encode(text, split_special_tokens=split).tolist(), text


def test_a_word_model_is_refused_by_name(tmp_path):
    with pytest.raises(ExplorerError, match="word model"):
        explorer.load(write_model(tmp_path, trained("word")))


def test_a_file_cut_anywhere_is_refused(tmp_path):
    model = trained("bpe", **RUNS)
    for size in [*range(20, 200), *range(200, len(model) - 40, 97), len(model) - 1]:
        with pytest.raises(ExplorerError, match="cut short"):
            explorer.load(write_model(tmp_path, model[:size]))


def test_a_damaged_replacement_is_refused_when_a_text_meets_it(tmp_path):
    model = trained()
    at = model.index(b"\0fi\0") + 1
    with pytest.raises(ExplorerError, match="damaged"):
        explorer.load(write_model(tmp_path, model[:at] + b"\x87" + model[at + 1 :])).engine.stream("ﬁ")


def test_a_damaged_file_works_or_is_refused(tmp_path):
    rng, model, refused = random.Random(0), trained("bpe", **RUNS), 0
    for _ in range(150):
        damaged = bytearray(model)
        damaged[rng.randrange(len(model))] = rng.randrange(256)
        try:
            tokenizer = explorer.load(write_model(tmp_path, bytes(damaged)))
            tokenizer.decode(assert_spans_hold(tokenizer, "the quick  fox 🦊</s>").ids)
            tokenizer.engine.encode("the fox " * (LONG // 8))
        except ExplorerError:
            refused += 1
    assert 0 < refused < 150
