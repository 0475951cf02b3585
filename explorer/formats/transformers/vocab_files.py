"""Folders with no tokenizer.json: vocab.txt, vocab.json with or without merges.txt, or only a class's name."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from explorer.core.added_token import AddedToken
from explorer.core.backend.parsing import parse, token_id_of
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import BYTE_ALPHABET
from explorer.formats.refusals import stand_in, unsupported_class
from explorer.formats.transformers.builders import COUNTS, WORD_END, VocabFiles
from explorer.formats.transformers.classes import class_of
from explorer.formats.transformers.config import TOKENIZER_CONFIG, ModelConfig, misplaced
from explorer.formats.transformers.layouts import frame_of
from explorer.formats.transformers.materials import Materials
from explorer.formats.transformers.model_info import model_info
from explorer.sources.files import Files

JSON_VOCABULARY = re.compile(
    rb'(\xef\xbb\xbf)?\s*\{\s*("(?:[^"\\]|\\.)*"\s*:\s*\{\s*)?"(?:[^"\\]|\\.)*"\s*:\s*\d+\s*[,}]'
)
LINES_VOCABULARY = re.compile(rb"(?:[^ \t\0\n]+[ \t\r]*\n){4}")
COUNTS_VOCABULARY = re.compile(rb"(?:[^ \t\0\n]+ \d+\r?\n){4}")
MERGES = "merges.txt"
#: Files that are one of the two usual kinds under another name.
USUAL_NAMES = {"vocab-src.json": "vocab.json", "prophetnet.tokenizer": "vocab.txt"}

#: Without a config, the class is guessed from tokens that only its vocabulary has all of.
GUESSES = {
    ("vocab.txt",): {
        "Esm": ["<cls>", "<eos>", "<null_1>"],
        "MPNet": ["<s>", "</s>", "<pad>", "<mask>", "[UNK]"],
        "Bert": ["[CLS]", "[SEP]", "[UNK]"],
    },
    ("vocab.json", MERGES): {
        "CLIP": ["<|startoftext|>", "<|endoftext|>", f"Ġ{WORD_END}"],
        "Roberta": ["<s>", "</s>", "<pad>", "<unk>", "<mask>", *BYTE_ALPHABET],
        "GPT2": ["<|endoftext|>", *BYTE_ALPHABET],
    },
}


def recognises(head: bytes) -> bool:
    return bool(JSON_VOCABULARY.match(head) or LINES_VOCABULARY.match(head) or COUNTS_VOCABULARY.match(head))


def build(files: Files, file: str) -> Tokenizer:
    """`file` is the vocabulary, or the config of a class that needs none."""
    config = ModelConfig(files)
    tokenizer_class, notes = class_of(config), []
    reading = tokenizer_class.vocab_files
    if tokenizer_class.name and not reading:
        raise unsupported_class(tokenizer_class, files)
    vocab, kind = ({}, ()) if reading and not reading.files else _read_vocabulary(config, file, reading)
    if not reading:
        notes.append(_guess(config, vocab, kind, file))
        tokenizer_class = class_of(config)
        reading = tokenizer_class.vocab_files
        assert reading
    if kind and kind[0] != USUAL_NAMES.get(reading.files[0], reading.files[0]):
        raise ExplorerError(f"{tokenizer_class.full_name} reads {' and '.join(reading.files)}, not {file}. Open that.")

    defaults = {**tokenizer_class.roles, **reading.roles}
    roles, declared = config.roles(defaults), config.declared(defaults, reading.flags)
    if not config.extra_special_tokens:
        known = {token.content for _, token in declared}
        declared += [(None, AddedToken(token, special=True)) for token in reading.specials if token not in known]
    if reading.files == COUNTS:
        vocab = _read_counts(files, file, roles)
    merges = None
    if reading.files[1:]:
        merges = _read_counted_merges(files, file, reading.files[1]) if reading.is_python else _read_merges(files, file)
    engine = reading.engine(Materials(config, roles, declared, vocab, merges))
    info = model_info(
        config,
        " + ".join(reading.files) or f"{tokenizer_class.name} (no vocabulary file)",
        special_tokens=defaults,
        notes=[*notes, *misplaced(engine, declared)],
        remarks=[tokenizer_class.remark] if tokenizer_class.remark else [],
    )
    if reading.length and not info.context_length:
        info = replace(
            info, context_length=reading.length, context_length_source=f"{tokenizer_class.full_name}'s default"
        )
    if reading.cleans_up_spaces:
        info = replace(info, clean_up_tokenization_spaces=config.setting("clean_up_tokenization_spaces", bool, True))
    layout = reading.layout(config) if callable(reading.layout) else reading.layout
    return Tokenizer(engine, frame_of(layout, roles, engine), info)


def _read_vocabulary(
    config: ModelConfig, file: str, reading: VocabFiles | None
) -> tuple[dict[str, int], tuple[str, ...]]:
    """The tokens' ids, and the usual names of files of this kind."""
    files = config.files
    if file == "tokenizer.json" and reading and reading.is_python:
        return parse(files.read(file), file).spec.model.tables()["vocab"], ("vocab.txt",)
    if not JSON_VOCABULARY.match(files.read(file)):
        # Not splitlines(): a token may be U+2028. As in the tokenizers library, a repeated token takes its last line.
        lines = files.text(file).removesuffix("\n").split("\n")
        token_id_of(len(lines), file)
        # The Python classes keep a token that is whitespace.
        stripped = "\r" if reading and reading.is_python else None
        return {line.rstrip(stripped): token_id for token_id, line in enumerate(lines)}, ("vocab.txt",)
    vocab: dict[str, Any] = files.json(file)
    if isinstance(next(iter(vocab.values())), dict):
        language = config.setting("target_lang", str, "")
        if not isinstance(vocab.get(language), dict):
            raise ExplorerError(
                f"{file} holds a vocabulary for each of {len(vocab):,} languages. "
                f"Set target_lang in {TOKENIZER_CONFIG} to one, such as {next(iter(vocab))[:20]!r}."
            )
        vocab = vocab[language]
    return {token: token_id_of(token_id, file) for token, token_id in vocab.items()}, ("vocab.json", MERGES)


def _read_merges(files: Files, beside: str) -> list[list[str]]:
    # The tokenizers library saves NAME-vocab.json with NAME-merges.txt. OpenAI's pair is encoder.json and vocab.bpe.
    names = [beside.removesuffix("vocab.json") + MERGES, *(["vocab.bpe"] if beside == "encoder.json" else []), MERGES]
    file = next((name for name in names if name in files), None)
    if file is None:
        raise ExplorerError(f"{beside} needs its {MERGES}, which isn't with it. Open the two together.")
    merges = []
    for number, line in enumerate(files.text(file).split("\n"), 1):
        if (line := line.strip(" \r")) and not line.startswith("#version"):
            merges.append(line.split(" "))
            if len(merges[-1]) != 2:
                raise ExplorerError(
                    f"Line {number:,} of {file} is not two tokens with a space between. Fetch it again."
                )
    return merges


def _read_counts(files: Files, file: str, roles: Mapping[str, str]) -> dict[str, int]:
    """fairseq's dictionary: four special tokens that it doesn't list, and then a token and its count on each line."""
    vocab = {roles.get(f"{role}_token", f"<{role}>"): n for n, role in enumerate(["bos", "pad", "eos", "unk"])}
    for number, line in enumerate(files.text(file).rstrip().split("\n"), 1):
        token, _, count = line.strip().rpartition(" ")
        if not token or not count.isdecimal():
            raise ExplorerError(f"Line {number:,} of {file} is not a token and its count. Fetch it again.")
        if token in vocab:
            raise ExplorerError(f"Line {number:,} of {file} repeats the token {token[:60]!r}. Fetch it again.")
        vocab[token] = len(vocab)
    return vocab


def _read_counted_merges(files: Files, beside: str, file: str) -> list[list[str]]:
    """fastBPE writes a count after each pair. A merge of whitespace, which no word holds, is passed over."""
    if file not in files:
        raise ExplorerError(f"{beside} needs its {file}, which isn't with it. Open the two together.")
    if error := stand_in(file, files.read(file)):
        raise error
    lines = (line.split() for line in files.text(file).split("\n") if not line.startswith("#version"))
    return [fields[:2] for fields in lines if len(fields) > 1]


def _guess(config: ModelConfig, vocab: dict[str, int], kind: tuple[str, ...], file: str) -> str:
    """Give the config the class that the vocabulary points to, and say so."""
    name = next((name for name, marks in GUESSES[kind].items() if vocab.keys() >= set(marks)), None)
    if name is None:
        raise ExplorerError(
            f"{file} doesn't say how a text is cut, and no config names its class. "
            f"Open it together with its {TOKENIZER_CONFIG}, or open the model's tokenizer.json."
        )
    config.tokenizer["tokenizer_class"], casing = f"{name}Tokenizer", ""
    if name in ("Bert", "MPNet") and "do_lower_case" not in config.tokenizer:
        uncased = not any(token.isascii() and token.isalpha() and not token.islower() for token in vocab)
        config.tokenizer["do_lower_case"], casing = uncased, " (uncased)" if uncased else " (cased)"
    return (
        f"No config names this tokenizer's class, so {name}Tokenizer{casing} is a guess from its vocabulary. "
        f"Add its {TOKENIZER_CONFIG} to be sure."
    )
