"""Tiny SentencePiece models and rank files, and seeded texts to compare with their own libraries on."""

import base64
import io
import json
import random
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto

MISTRAL = Path(find_spec("mistral_common").origin).parent / "data"
SENTENCE = (
    "the quick brown fox jumps over a lazy dog and then people think that there is nothing in it . , ! - -- ---- ... "
    "The Fox 12 2024 9, don't I'LL café naïve 你好 世界 привет мир \" ( ) = + < > / s"
)
WORDS = SENTENCE.split()
ODD = [*" \n\t\r\0\u00a0\u2003\u3000\u200b\u200d\u0301\ufeff\ufffd\x85\x1c▁ﬁＡſİΣ½🦊한", "\r\n", "  ", "'S", "<0x41>"]


def random_texts(count, extra=(), seed=0):
    rng = random.Random(seed)

    def character():
        code = rng.randrange(rng.choice([0x80, 0x800, 0x3000, 0x10000, 0x20000, 0x110000]))
        return "?" if 0xD800 <= code < 0xE000 else chr(code)

    makers = [
        lambda: " " + rng.choice(WORDS),
        lambda: rng.choice(WORDS),
        lambda: rng.choice([*ODD, *extra, *extra]),
        lambda: rng.choice("-=.*#_ \n!a1") * rng.randrange(1, 70),
        character,
    ]
    return ["".join(make() for make in rng.choices(makers, [5, 2, 4, 1, 3], k=rng.randrange(14))) for _ in range(count)]


@cache
def trained(model_type="unigram", **options):
    rng = random.Random(0)
    lines = [rng.choice([" ", " ", "  ", "     "]).join(rng.choices(WORDS, k=12)) for _ in range(300)]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        model_type=model_type,
        vocab_size=160 + 256 * options.get("byte_fallback", False),
        hard_vocab_limit=False,
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,
        **{name: list(value) if isinstance(value, tuple) else value for name, value in options.items()},
    )
    return model.getvalue()


def edited(model, edit):
    proto = ModelProto.FromString(model)
    edit(proto)
    return proto.SerializeToString()


def write_model(folder, model, file="tokenizer.model", **config):
    """A folder with this model, and `config` as its tokenizer_config.json if there is any."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / file).write_bytes(model)
    if config:
        (folder / "tokenizer_config.json").write_text(json.dumps(config), encoding="utf-8")
    return folder


def random_ranks(seed, alphabet=b"abc ", count=120):
    """Every byte, and then tokens in any order: some outrank their parts, and some no merge leads to."""
    rng = random.Random(seed)
    tokens = dict.fromkeys(bytes(rng.choices(alphabet, k=rng.choice([2, 2, 3, 3, 4, 5, 7]))) for _ in range(count))
    return {token: rank for rank, token in enumerate([*(bytes([byte]) for byte in range(256)), *tokens])}


def rank_file(ranks):
    return b"".join(b"%b %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())
