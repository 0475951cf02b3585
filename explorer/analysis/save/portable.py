"""Write a pipeline as a version 1.0 tokenizer.json, which tokenizers 0.x reads too. 1.x itself writes only 2.0."""

import json
import re
from collections.abc import Sequence
from typing import Any

from explorer.core.backend.pipeline import steps
from explorer.core.errors import ExplorerError
from explorer.core.frame import Slot
from explorer.core.tokenizer import Tokenizer
from explorer.formats.staged import StagedEngine, Step, split_step
from explorer.formats.tiktoken.split_patterns import GPT2
from explorer.formats.transformers.config import FLAGS

#: Settings that 1.x leaves out, and 0.x requires.
DEFAULTS: dict[str, Step] = {
    "Split": {"behavior": "Isolated", "invert": False},
    "ByteLevel": {"add_prefix_space": False, "trim_offsets": False},
}
ONLY_LOOKS = re.compile(r"(?:\(\?<?=[^()]*\)\|?)+")
REGEX_PART = re.compile(
    r"\\[xuU]\{(?P<braced>[0-9A-Fa-f]+)\}|\\(?:x(?P<byte>[0-9A-Fa-f]{2})|U(?P<long>[0-9A-Fa-f]{8}))"
    r"|\\[pP]\{[^}]*\}|\\[pP](?P<category>\w)|\\.|\(\?[a-z]*s[a-z]*[:)]|\{\d+(?:,\d*)?\}\+|\[\^?|.",
    re.DOTALL,
)


def caveat_of(tokenizer: Tokenizer) -> str | None:
    """Why `portable_json` can give other ids than the tokenizer, or None where it can't."""
    if any(slot.unless_typed for slot in tokenizer.frame.single):
        return "A tokenizer.json adds the end token even to a text that ends with it already."
    # `_chained` writes the steps that this caveat is about.
    return None if tokenizer.engine.spec_caveat == StagedEngine.spec_caveat else tokenizer.engine.spec_caveat


def portable_json(tokenizer: Tokenizer) -> dict[str, Any]:
    spec = tokenizer.engine.spec()
    model = json.loads(spec.model.__getstate__())
    before, splits = steps(spec.piece_normalizer), [_step(step) for step in steps(spec.pre_tokenizer)]
    normalizers = [_step(step) for step in steps(spec.normalizer)]
    if model.pop("byte_level", False):
        splits = _byte_level(tokenizer, before, splits)
    else:
        splits = _marked_spaces(tokenizer, before, splits)
    splits += _chained(tokenizer, tokenizer.engine.staged_steps)
    # 0.x panics on replacing a match that is empty, as one of lookaround alone is.
    if any(ONLY_LOOKS.fullmatch(step.get("pattern", {}).get("Regex", "")) for step in normalizers):
        raise _refusal(tokenizer, "its way of putting spaces around punctuation")
    _place_added_tokens(tokenizer, model)
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": added_tokens_json(tokenizer),
        "normalizer": _stage("normalizers", normalizers),
        "pre_tokenizer": _stage("pretokenizers", splits),
        "post_processor": _post_processor(tokenizer),
        "decoder": _stage("decoders", [_step(step) for step in steps(spec.decoder)]),
        "model": model,
    }


def added_tokens_json(tokenizer: Tokenizer) -> list[dict[str, Any]]:
    return [
        {"id": token_id, "content": token.content, **{flag: getattr(token, flag) for flag in FLAGS}}
        for token_id, token in sorted(tokenizer.engine.added_tokens.items())
    ]


def oniguruma(pattern: str) -> str:
    r"""A pattern of Rust's dialect in Oniguruma's, where `$` ends a line and `{1,3}+` is not possessive.

    >>> print(oniguruma(r"\p{N}{1,3}+|[^$]\s++$|\xA0"))
    (?>\p{N}{1,3})|[^$]\s++\z|\x{A0}
    """
    done = ""
    opened: list[int] = []
    classes = last_atom = 0
    for match in REGEX_PART.finditer(pattern):
        part, start = match[0], len(done)
        if code := match["braced"] or match["byte"] or match["long"]:
            part = f"\\x{{{code}}}"
        elif match["category"]:
            part = f"{part[:2]}{{{match['category']}}}"
        elif part[0] == "[" or (part[0] == "(" and not classes):
            opened.append(start)
            classes += part[0] == "["
            part = part.replace("s", "m")
        elif part == ("]" if classes else ")"):
            start = opened.pop() if opened else start
            classes -= part == "]"
        elif not classes and part.endswith("}+"):
            done, part = f"{done[:last_atom]}(?>{done[last_atom:]}", f"{part[:-1]})"
        elif not classes:
            part = {"^": r"\A", "$": r"\z"}.get(part, part)
        done, last_atom = done + part, start
    return done


def _step(step: Step) -> Step:
    step = DEFAULTS.get(step["type"], {}) | step
    if isinstance(regex := step.get("pattern", {}).get("Regex"), dict):
        pattern = regex["pattern"]
        step["pattern"] = {"Regex": pattern if regex["syntax"] == "oniguruma" else oniguruma(pattern)}
    return step


def _stage(plural: str, members: list[Step]) -> Step | None:
    return {"type": "Sequence", plural: members} if len(members) > 1 else next(iter(members), None)


def _chained(tokenizer: Tokenizer, staged: Sequence[Step]) -> list[Step]:
    """Undo `staged.elementary`. 0.x chains what 1.x can't."""
    chain: list[Step] = []
    for step in staged:
        if step["type"] == "Metaspace":
            chain.append(_metaspace(step, split=False))
        elif step["type"] == "ByteLevel":
            use_regex = chain[-1:] == [split_step(GPT2)]
            del chain[len(chain) - use_regex :]
            has_prefix = chain[-1:] == [{"type": "PrefixSpace"}]
            chain[len(chain) - has_prefix :] = [_step(step | {"add_prefix_space": has_prefix, "use_regex": use_regex})]
        elif step["type"] != "Uppercase":
            chain.append(_step(step))
    if {"type": "PrefixSpace"} in chain:
        raise _refusal(tokenizer, "a prefix space together with its own split pattern")
    return chain


def _metaspace(step: Step, *, split: bool) -> Step:
    return {"type": "Metaspace", "replacement": step["replacement"], "prepend_scheme": step["prepend"], "split": split}


def _byte_level(tokenizer: Tokenizer, before: list[Step], splits: list[Step]) -> list[Step]:
    use_regex = splits[-1:] == [split_step(GPT2)]
    others = splits[:-1] if use_regex else splits
    # 0.x's prefix space goes before every piece that the earlier splits made.
    if before and (others or before[0]["type"] != "PrefixSpace"):
        raise _refusal(tokenizer, "a prefix space together with its own split pattern")
    return [*others, _step({"type": "ByteLevel", "add_prefix_space": bool(before), "use_regex": use_regex})]


def _marked_spaces(tokenizer: Tokenizer, before: list[Step], splits: list[Step]) -> list[Step]:
    if not before:
        return splits
    if before[0]["type"] != "Metaspace":
        raise _refusal(tokenizer, "a prefix space on a model that is not byte-level")
    split = splits[:1] == [split_step(before[0]["replacement"], "MergedWithNext", literal=True)]
    whitespace = [{"type": "WhitespaceSplit"}] if before[0]["whitespace_match"] == "any_unicode" else []
    return [*whitespace, _metaspace(before[0], split=split), *splits[split:]]


def _place_added_tokens(tokenizer: Tokenizer, model: Step) -> None:
    """0.x ignores an added token's id, and gives it the next one. So where ids are skipped, the model holds them."""
    vocab = model["vocab"]
    known = vocab if isinstance(vocab, dict) else {piece for piece, _ in vocab}
    added = sorted(tokenizer.engine.added_tokens.items())
    outside = {token.content: token_id for token_id, token in added if token.content not in known}
    if list(outside.values()) != list(range(len(vocab), len(vocab) + len(outside))):
        if not isinstance(vocab, dict):
            raise _refusal(tokenizer, "gaps in a Unigram model's ids")
        vocab |= outside
    if isinstance(vocab, dict):
        model["vocab"] = dict(sorted(vocab.items(), key=lambda entry: entry[1]))


def _post_processor(tokenizer: Tokenizer) -> Step:
    inserted: dict[str, Step] = {}

    def layout(slots: tuple[Slot, ...]) -> list[Step]:
        pieces: list[Step] = []
        for slot in slots:
            if slot.sequence is not None:
                pieces.append({"Sequence": {"id": "AB"[slot.sequence], "type_id": slot.type_id}})
            for token_id, token in zip(slot.ids, tokenizer.convert_ids_to_tokens(slot.ids), strict=True):
                inserted[token] = {"id": token, "ids": [token_id], "tokens": [token]}
                pieces.append({"SpecialToken": {"id": token, "type_id": slot.type_id}})
        return pieces

    single, pair = layout(tokenizer.frame.single), layout(tokenizer.frame.pair)
    return {"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": inserted}


def _refusal(tokenizer: Tokenizer, what: str) -> ExplorerError:
    return ExplorerError(
        f"{tokenizer.name} can't be saved: the tokenizer.json that transformers reads can't express {what}. "
        "Start from another tokenizer."
    )
