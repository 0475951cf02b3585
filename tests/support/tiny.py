"""Tiny tokenizers, written as the tokenizer.json files that the Hub holds."""

import json

from explorer.core.vocabulary import BYTE_ALPHABET

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
LETTERS = "abcdefghijklmnopqrstuvwxyz0123456789.,!?"


def added(content, token_id, **flags):
    plain = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    return {"id": token_id, "content": content, **plain, **flags}


def template(before, after, ids):
    """A post-processor that puts these tokens around a text, and `after` once more behind its pair."""

    def special(names, type_id):
        return [{"SpecialToken": {"id": name, "type_id": type_id}} for name in names]

    single = [*special(before, 0), {"Sequence": {"id": "A", "type_id": 0}}, *special(after, 0)]
    pair = [*single, {"Sequence": {"id": "B", "type_id": 1}}, *special(after, 1)]
    tokens = {name: {"id": name, "ids": [ids[name]], "tokens": [name]} for name in before + after}
    return {"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": tokens}


def spec(model, added_tokens, **stages):
    unset = dict.fromkeys(["truncation", "padding", "normalizer", "pre_tokenizer", "post_processor", "decoder"])
    return {"version": "1.0", **unset, "added_tokens": added_tokens, "model": model, **stages}


def numbered(tokens):
    return {token: token_id for token_id, token in enumerate(dict.fromkeys(tokens))}


def merges_for(words):
    """Merges that build each word from the left."""
    return [list(pair) for pair in dict.fromkeys((word[:n], word[n]) for word in words for n in range(1, len(word)))]


def byte_bpe(words=("Ġthe", "Ġfox", "the", "nÃ©", "ðŁĻĤ"), specials=("<s>", "<|im_start|>", "<|im_end|>"), **stages):
    """Byte-level BPE that inserts nothing. It has " the", " fox", "the", "né" and "🙂"."""
    merges = merges_for(words)
    vocab = numbered([*BYTE_ALPHABET, *map("".join, merges)])
    model = {"type": "BPE", "vocab": vocab, "merges": merges}
    tokens = [added(token, len(vocab) + n) for n, token in enumerate(specials)]
    return spec(model, tokens, **{"pre_tokenizer": BYTE_LEVEL, "decoder": BYTE_LEVEL, **stages})


def wordpiece():
    """Like uncased BERT."""
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
    vocab = numbered([*specials, *LETTERS, *(f"##{letter}" for letter in LETTERS), "the", "fox", "##es", "cafe", "中"])
    model = {"type": "WordPiece", "vocab": vocab, "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    normalizer = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, "lowercase": True}
    return spec(
        model | {"max_input_chars_per_word": 100},
        [added(token, vocab[token]) for token in specials],
        normalizer={"type": "BertNormalizer", **normalizer},
        pre_tokenizer={"type": "BertPreTokenizer"},
        post_processor=template(["[CLS]"], ["[SEP]"], vocab),
        decoder={"type": "WordPiece", "prefix": "##", "cleanup": True},
    )


def unigram():
    """Like T5: NFKC, and no token for most characters."""
    pieces = [["</s>", 0.0], ["<unk>", 0.0], ["▁the", -2.0], ["▁fox", -3.0], ["fi", -4.0], ["é", -5.0], ["▁", -3.0]]
    model = {"type": "Unigram", "unk_id": 1, "vocab": pieces + [[letter, -6.0] for letter in LETTERS]}
    return spec(
        model,
        [added("</s>", 0), added("<unk>", 1)],
        normalizer={"type": "NFKC"},
        pre_tokenizer={"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"}, METASPACE]},
        post_processor=template([], ["</s>"], {"</s>": 0}),
        decoder=METASPACE,
    )


def fallback_bpe():
    """Like Llama 2: a space before the text, and bytes for what the vocabulary lacks."""
    merges = merges_for(["▁the", "▁fox", "▁▁"])
    vocab = numbered(["<unk>", "<s>", *(f"<0x{n:02X}>" for n in range(256)), "▁", *LETTERS, *map("".join, merges)])
    model = {"type": "BPE", "vocab": vocab, "merges": merges, "unk_token": "<unk>", "byte_fallback": True}
    normalizers = [{"type": "Prepend", "prepend": "▁"}, {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]
    decoders = [
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ]
    return spec(
        model | {"fuse_unk": True},
        [added("<unk>", 0), added("<s>", 1)],
        normalizer={"type": "Sequence", "normalizers": normalizers},
        post_processor=template(["<s>"], [], vocab),
        decoder={"type": "Sequence", "decoders": decoders},
    )


def write_folder(folder, tokenizer_json, **config):
    """A model folder with this tokenizer.json, and `config` as its tokenizer_config.json."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer_json), encoding="utf-8")
    (folder / "tokenizer_config.json").write_text(json.dumps(config), encoding="utf-8")
    return folder
