"""Write tiny GGUF files, and ask llama.cpp how it tokenizes with them."""

import json
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import gguf
import numpy as np

import explorer
from explorer.core.vocabulary import BYTE_ALPHABET

LLAMA_TOKENIZE = shutil.which("llama-tokenize")
NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def write_gguf(path, model, tokens, *, types=None, values=None, architecture="llama", weights=0, **keys):
    """`types` maps a token to its type. `keys` go under tokenizer.ggml, and `values` have their full names."""
    writer = gguf.GGUFWriter(path, architecture)
    types = dict.fromkeys(BYTE_TOKENS, BYTE) | (types or {})
    keys = {"model": model, "tokens": tokens, "token_type": [types.get(token, NORMAL) for token in tokens], **keys}
    for key, value in ({f"tokenizer.ggml.{key}": value for key, value in keys.items()} | (values or {})).items():
        if value is not None:
            add = {str: writer.add_string, bool: writer.add_bool, int: writer.add_uint32}.get(type(value))
            (add or writer.add_array)(key, value)
    if weights:
        writer.add_tensor("token_embd.weight", np.zeros(weights, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def write_bpe(path, merges=("a b",), extra=(), *, pre="gpt-2", **options):
    """Each byte has its own value as its id. Then come `extra`, and the merges' tokens."""
    tokens = list(dict.fromkeys([*BYTE_ALPHABET, *extra, *(merge.replace(" ", "") for merge in merges)]))
    return write_gguf(path, "gpt2", tokens, merges=list(merges), pre=pre, **options)


def write_llama(path, scores, *, types=None, **options):
    tokens = ["<unk>", "<s>", "</s>", *BYTE_TOKENS, *scores]
    types = {"<unk>": UNKNOWN, "<s>": CONTROL, "</s>": CONTROL} | (types or {})
    return write_gguf(path, "llama", tokens, types=types, scores=[float(scores.get(t, 0)) for t in tokens], **options)


def write_bert(path, pieces, *, types=None, **options):
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
    ids = {"unknown_token_id": 1, "bos_token_id": 2, "seperator_token_id": 3, "mask_token_id": 0}
    types = dict.fromkeys(special, CONTROL) | (types or {})
    return write_gguf(path, "bert", [*special, *pieces], types=types, **ids, **options)


def write_t5(path, scores, *, types=None, **options):
    tokens = ["<pad>", "</s>", "<unk>", *scores]
    types = {"<pad>": CONTROL, "</s>": CONTROL, "<unk>": UNKNOWN} | (types or {})
    return write_gguf(path, "t5", tokens, types=types, scores=[float(scores.get(t, 0)) for t in tokens], **options)


def write_plamo(path, scores, *, version=2, types=None, **options):
    special = [f"<|plamo:{role}|>" for role in ("unk", "bos", "eos", "pad")]
    tokens = [*special, *BYTE_TOKENS, *scores]
    types, listed = dict.fromkeys(special, CONTROL) | (types or {}), [float(scores.get(t, 0)) for t in tokens]
    return write_gguf(path, f"plamo{version}", tokens, types=types, scores=listed, **options)


def write_rwkv(path, longer, **options):
    """As llama.cpp's converter writes it: <s>, each byte, and then the `longer` tokens, which are bytes."""
    escaped = [repr(token)[2:-1] for token in (*(bytes([byte]) for byte in range(256)), *longer)]
    types = {"<s>": CONTROL, "[PAD1]": UNUSED}
    return write_gguf(path, "rwkv", ["<s>", *escaped, "[PAD1]"], types=types, bos_token_id=0, **options)


def nfkc_charsmap():
    from sentencepiece import SentencePieceNormalizer, sentencepiece_model_pb2

    spec = sentencepiece_model_pb2.NormalizerSpec()
    spec.ParseFromString(SentencePieceNormalizer(rule_name="nmt_nfkc").serialized_normalizer_spec())
    return spec.precompiled_charsmap


def llama_tokenize(path, text, *, split_special_tokens=False):
    """The command inserts tokens only where the file asks for a BOS. llama.cpp's library adds a lone EOS too."""
    command = [LLAMA_TOKENIZE, "-m", path, "--stdin", "--ids", "--no-escape", "--log-disable"]
    command += ["--no-parse-special"] * split_special_tokens
    return json.loads(subprocess.run(command, input=text.encode(), capture_output=True, check=True, timeout=60).stdout)


@cache
def llama_cpp_is_current():
    """Whether the command on PATH knows the latest `pre` types. It has no option that gives its version."""
    if not LLAMA_TOKENIZE:
        return False
    with tempfile.TemporaryDirectory() as folder:
        try:
            for pre in ("flint", "inkling2", "tekken-num3", "zonos3"):
                llama_tokenize(write_bpe(Path(folder) / f"{pre}.gguf", pre=pre), "a")
        except subprocess.CalledProcessError:
            return False
    return True


def tokens(path, text, *, is_recent=False, **options):
    """Our tokens, checked against llama.cpp's. `is_recent` marks what conda-forge's older build does otherwise."""
    tokenizer = explorer.load(path)
    if llama_cpp_is_current() if is_recent else LLAMA_TOKENIZE:
        encoding = tokenizer.encode(text, add_special_tokens=bool(tokenizer.frame.before), **options)
        assert encoding.ids.tolist() == llama_tokenize(path, text, **options)
    return tokenizer.encode(text, **options).tokens


FRAGMENTS = [
    *"aabestdmZAB  \t\n\n\r\v\f\x1c\x7f'''0123~`$+<=>^|!?.,()/_-@[]{}#\\\"",
    *"éÉßſİǅʰДдαΩ中文豈ぁア한ㄱㄅกเកאب٣²Ⅷ１！，。、…—’“।€©▁🙂",
    *"\u0301\u093f\u200d\u200b\xad\x85\xa0\u2003\u2028\u3000\ufeff\ufffd\ue000\u0378\ud7ff\uf900\ua000\u2126\uff76\uff9e",
    *"\U00020000\U0002a6e0\U0002b820\U0002ebf0\U00031350\U00011f50",  # up to Unicode 15.1
    *"\u1c89\u0897\u1b4e\U00010d40\U00010d50\U000105c9\U0001fae9\U000323b0",  # later
    *("'s", "'S", "'ſ", "'ll", "'LL", "'Re", "'ve", " 's", " ' ", "123", "1234567", "    ", " " * 9, "\r\n", " \n "),
    *("Hello", "WORLD", "camelCase", " the", "<sentinel:12>", "IMGIMGABZ"),
]


def random_text(rng, length, extra=()):
    """Characters that llama.cpp's splitters tell apart, drawn from a few at a time so that they meet in every order."""
    chosen = rng.sample(FRAGMENTS, rng.choice([4, 12, 60])) + list(extra)
    return "".join(rng.choices(chosen, k=length))
