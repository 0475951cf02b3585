"""The steps of a normalizer, a pre-tokenizer or a decoder, written as version 1.0 of tokenizer.json writes them."""

from collections.abc import Callable, Sequence
from typing import Any

Step = dict[str, Any]
Steps = tuple[Step, ...]

#: What ByteLevel cuts by, where it has `use_regex`.
GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
#: The `elementary` steps that change a word. Any other only cuts it.
REWRITES = ("ByteLevel", "Metaspace", "PrefixSpace")


class RustRegex(str):
    """A pattern in the dialect of tiktoken and tokenizers 1.x. A plain string is in Oniguruma's, as in a file."""


def _pattern(pattern: str, literal: bool) -> dict[str, Any]:
    if literal:
        return {"String": pattern}
    if isinstance(pattern, RustRegex):
        return {"Regex": {"pattern": str(pattern), "syntax": "fancy_regex"}}
    return {"Regex": pattern}


def regex_of(step: Step) -> str | None:
    """A step's regular expression, in either dialect."""
    regex = step.get("pattern", {}).get("Regex")
    return str(regex["pattern"]) if isinstance(regex, dict) else regex


def split_step(pattern: str, behavior: str = "Isolated", *, invert: bool = False, literal: bool = False) -> Step:
    return {"type": "Split", "pattern": _pattern(pattern, literal), "behavior": behavior, "invert": invert}


def replace_step(pattern: str, content: str, *, literal: bool = False) -> Step:
    return {"type": "Replace", "pattern": _pattern(pattern, literal), "content": content}


def prepend_step(text: str) -> Step:
    return {"type": "Prepend", "prepend": text}


def byte_level_step(*, prefix_space: bool = False, use_regex: bool = True) -> Step:
    return {"type": "ByteLevel", "add_prefix_space": prefix_space, "trim_offsets": False, "use_regex": use_regex}


def metaspace_step(mark: str, prepend: str, *, split: bool = False) -> Step:
    return {"type": "Metaspace", "replacement": mark, "prepend_scheme": prepend, "split": split}


def bert_normalizer(
    *, lowercase: bool, strip_accents: bool | None = None, chinese: bool = True, clean: bool = True
) -> Step:
    settings = {"lowercase": lowercase, "strip_accents": strip_accents, "handle_chinese_chars": chinese}
    return {"type": "BertNormalizer", "clean_text": clean, **settings}


def python_step(does: str, function: Callable[[str], list[str]]) -> Step:
    """A pre-tokenizer that the library lacks. `function` turns a word into words, and must pickle.

    `does` says what it does, as in "puts the text in capitals".
    """
    return {"type": "Python", "does": does, "function": function}


def is_python(step: Step) -> bool:
    """Never true of a step that was read from a file."""
    return callable(step.get("function"))


def marked_space_decoder(mark: str, *, byte_fallback: bool, strips_first: bool) -> Steps:
    """Decodes a vocabulary that writes `mark` for a space, as SentencePiece's do."""
    steps = [replace_step(mark, " ", literal=True)]
    if byte_fallback:
        steps.append({"type": "ByteFallback"})
    steps.append({"type": "Fuse"})
    if strips_first:
        steps.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return tuple(steps)


#: Spells each byte as a letter, and cuts nothing.
SPELL_BYTES = byte_level_step(use_regex=False)
#: A space before the text. ByteLevel's own would go before every word that an earlier step has cut.
PREFIX_SPACE = metaspace_step(" ", "always")
WHITESPACE_SPLIT: Step = {"type": "WhitespaceSplit"}
#: Leaves one space between words, and none around them.
COLLAPSE_WHITESPACE = (replace_step(r"\s+", " "), replace_step(r"\A | \z", ""))


def sequence(key: str, steps: Sequence[Step]) -> Step | None:
    """Several steps as one. `key` is "normalizers", "pretokenizers" or "decoders"."""
    return {"type": "Sequence", key: list(steps)} if len(steps) > 1 else next(iter(steps), None)


def elementary(pre_tokenizer: Sequence[Step]) -> list[Step]:
    """A pre-tokenizer as steps that each either cut words or change them.

    >>> [step["type"] for step in elementary([byte_level_step(prefix_space=True)])]
    ['PrefixSpace', 'Split', 'ByteLevel']
    """
    steps: list[Step] = []
    for step in pre_tokenizer:
        if step == PREFIX_SPACE:
            steps.append({"type": "PrefixSpace"})
        elif step["type"] == "ByteLevel":
            if step["add_prefix_space"]:
                steps.append({"type": "PrefixSpace"})
            if step["use_regex"]:
                steps.append(split_step(GPT2_PATTERN))
            steps.append({"type": "ByteLevel"})
        elif step["type"] == "Metaspace":
            steps.append({"type": "Metaspace", "replacement": step["replacement"], "prepend": step["prepend_scheme"]})
            if step["split"]:
                steps.append(split_step(step["replacement"], "MergedWithNext", literal=True))
        else:
            steps.append(step)
    return steps
