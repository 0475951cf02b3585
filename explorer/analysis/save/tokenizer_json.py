"""Write a tokenizer as a version 1.0 tokenizer.json, which tokenizers 0.x reads too. 1.x itself writes only 2.0."""

import re
from typing import Any

from explorer.core.backend.portable import portable, respelling_decoder
from explorer.core.backend.steps import (
    Step,
    is_python,
    regex_of,
    sequence,
)
from explorer.core.errors import ExplorerError
from explorer.core.frame import Slot
from explorer.core.tokenizer import Tokenizer

ONLY_LOOKAROUND = re.compile(r"(?:\(\?<?=[^()]*\)\|?)+")


def caveat_of(tokenizer: Tokenizer) -> str | None:
    """Why `tokenizer_file` can give other ids than the tokenizer, or None where it can't."""
    if any(slot.unless_typed for slot in tokenizer.frame.single):
        return "A tokenizer.json adds the end token even to a text that ends with it already."
    return tokenizer.engine.spec_caveat


def tokenizer_file(tokenizer: Tokenizer) -> dict[str, Any]:
    engine = tokenizer.engine
    spec = portable(engine.spec())
    # 0.x panics on replacing a match that is empty, as one of lookaround alone is.
    if any(ONLY_LOOKAROUND.fullmatch(regex_of(step) or "") for step in spec.normalizer):
        raise _refusal(tokenizer, "its way of putting spaces around punctuation")
    model = {**spec.model.settings, **spec.model.tables()}
    _place_added_tokens(tokenizer, model)
    decoded_as = {token_id: token.content for token_id, token in engine.added_tokens.items()}
    decoded_as |= engine.normalized_forms()
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": added_tokens_json(tokenizer),
        "normalizer": sequence("normalizers", spec.normalizer),
        "pre_tokenizer": sequence("pretokenizers", [step for step in spec.pre_tokenizer if not is_python(step)]),
        "post_processor": _post_processor(tokenizer),
        "decoder": sequence("decoders", respelling_decoder(spec.decoder, decoded_as.values())),
        "model": model,
    }


def added_tokens_json(tokenizer: Tokenizer) -> list[dict[str, Any]]:
    return [
        {"id": token_id, "content": token.content, **token.flags}
        for token_id, token in sorted(tokenizer.engine.added_tokens.items())
    ]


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
