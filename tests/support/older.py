"""Tiny folders with no tokenizer.json, one for each kind of vocabulary that transformers' classes read."""

import json

from explorer.core.vocabulary import BYTE_ALPHABET
from tests.support import tiny

SPECIALS = ["<s>", "<pad>", "</s>", "<unk>", "[UNK]", "[CLS]", "[SEP]", "<|endoftext|>", "<mask>"]
WHISPER = ["startoftranscript", "en", "zh", "de", "translate", "transcribe", "notimestamps"]


def lines(tokens):
    return "".join(f"{token}\n" for token in tokens)


def wordpiece():
    return {"vocab.txt": lines([*SPECIALS, *list(tiny.wordpiece()["model"]["vocab"])[4:], "The", "é", "##é"])}


def _pair(letters, merges):
    vocab = tiny.numbered([*SPECIALS, *letters, *map("".join, merges)])
    return {"vocab.json": vocab, "merges.txt": lines(["#version: 0.2", *map(" ".join, merges)])}


def byte_bpe():
    return _pair(
        BYTE_ALPHABET, tiny.merges_for(["Ġthe", "Ġfox", "the", "nÃ©", "ĠĠ", "12", "eÌģ", "à¸ģà¹ī", ".Ċ", "'S"])
    )


def word_ends(letters=tiny.LETTERS):
    merges = [["t", "h"], ["th", "e</w>"], ["f", "o"], ["fo", "x</w>"], ["1", "2</w>"]]
    return _pair([*letters, *(f"{letter}</w>" for letter in letters)], merges)


def whisper():
    files = byte_bpe()
    return files | {
        "added_tokens.json": {f"<|{name}|>": len(files["vocab.json"]) + n for n, name in enumerate(WHISPER)}
    }


def characters():
    return {"vocab.json": tiny.numbered(["<pad>", "<s>", "</s>", "<unk>", "|", *"THEFOXS'1É", "a", "[GO]", "ch"])}


def proteins():
    return {"vocab.txt": lines(["<cls>", "<pad>", "<eos>", "<unk>", *"TXSe.-", "<null_1>", "<mask>"])}


def write(folder, files, **config):
    """A folder of these files, given as text, bytes or JSON values, with `config` as its tokenizer_config.json."""
    for name, content in (({"tokenizer_config.json": config} if config else {}) | files).items():
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder
