"""Faults in a model's config files, and between them and the vocabulary."""

import json
from collections.abc import Iterator

import numpy as np

from explorer.analysis.health.finding import Finding
from explorer.core.info import RoleSetting
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Kind
from explorer.core.wording import counted

#: Their published configs hold placeholder ids, which transformers knows to ignore.
PLACEHOLDER_IDS = {"clip", "clip_text_model"}


def config_findings(tokenizer: Tokenizer) -> Iterator[Finding]:
    disagreements = [
        each for role in ("eos_token", "bos_token", "pad_token") for each in _disagreements(tokenizer, role)
    ]
    if disagreements:
        yield Finding("configs_disagree", " ".join(disagreements))
    yield from _missing_specials(tokenizer)
    yield from _past_embeddings(tokenizer)
    yield from _pad_is_eos(tokenizer)


def _disagreements(tokenizer: Tokenizer, role: str) -> Iterator[str]:
    """The tokenizer's files name a role's token, and the model's give its id."""
    settings = [setting for setting in tokenizer.info.role_settings if setting.role == role]
    named = [setting for setting in settings if isinstance(setting.value, str)]
    # special_tokens_map.json overrides tokenizer_config.json, unless that has an added_tokens_decoder.
    is_overridden = len(named) > 1 and named[0].value != tokenizer.info.special_tokens.get(role)
    if is_overridden and not _all_stop(tokenizer, role, named):
        first, second = named[0], named[-1]
        yield (
            f"{role} is {first.value} in {first.file}, and {second.file} overrides it with {second.value}. "
            f"Set {role} to {json.dumps(first.value, ensure_ascii=False)} in {second.file}."
        )
    token_id = tokenizer.special_id(role)
    # The first one holds: generation_config.json overrides config.json.
    model = next((setting for setting in settings if isinstance(setting.value, tuple)), None)
    if token_id is None or model is None or tokenizer.info.model_type in PLACEHOLDER_IDS:
        return
    model_ids = [int(each) for each in model.value]
    if token_id in model_ids or not (effect := _effect(tokenizer, role, token_id, model_ids)):
        return
    mended = [token_id, *model_ids] if role == "eos_token" else token_id
    yield (
        f"The tokenizer's {role} is {tokenizer.info.special_tokens[role]} (id {token_id}), and {model.file} gives "
        f"{', '.join(map(str, model_ids))}. {effect} Set {model.key} to {mended} in {model.file}."
    )


def _all_stop(tokenizer: Tokenizer, role: str, named: list[RoleSetting]) -> bool:
    stops = tokenizer.info.stop_tokens
    if role != "eos_token" or stops is None:
        return False
    return all(tokenizer.engine.token_id(str(setting.value)) in stops.ids for setting in named)


def _effect(tokenizer: Tokenizer, role: str, token_id: int, model_ids: list[int]) -> str | None:
    """What goes wrong when the model's ids for a role aren't the tokenizer's, if anything does."""
    if role == "eos_token":
        return "So generation doesn't stop at the token that ends the training texts."
    templates = "".join(tokenizer.info.chat_templates.values())
    if role == "bos_token":
        if "bos_token" in templates or token_id in tokenizer.frame.before:
            return "So a runtime that goes by the id starts a prompt with another token."
        return None
    vocabulary, stops = tokenizer.vocabulary, tokenizer.info.stop_tokens
    for pad_id in model_ids:
        # A negative id stands for none, and padding with a stop token is usual.
        if pad_id < 0 or (stops and pad_id in stops.ids):
            continue
        if pad_id >= len(vocabulary) or not vocabulary.present[pad_id]:
            return "So finished replies are padded with an id that has no token."
        if vocabulary.kind_codes[pad_id] == Kind.ORDINARY.code or str(vocabulary.spellings[pad_id]) in templates:
            return "So a token that prompts hold is taken for padding."
    return None


def _missing_specials(tokenizer: Tokenizer) -> Iterator[Finding]:
    named = tokenizer.info.special_tokens
    missing = [f"{token} ({role})" for role, token in named.items() if tokenizer.special_id(role) is None]
    if missing:
        yield Finding(
            "missing_special",
            f"The config names special tokens that the vocabulary lacks: {', '.join(missing)}. "
            "Add them, or correct the config.",
        )


def _past_embeddings(tokenizer: Tokenizer) -> Iterator[Finding]:
    rows, present = tokenizer.info.embedding_size, tokenizer.vocabulary.present
    if rows is not None and (ids := (rows + np.flatnonzero(present[rows:])).tolist()):
        yield Finding(
            "past_embeddings",
            f"The model's embedding table has {rows:,} rows, and no row for {counted(len(ids), 'token')}. "
            f"Call model.resize_token_embeddings({len(present)}).",
            ids,
        )


def _pad_is_eos(tokenizer: Tokenizer) -> Iterator[Finding]:
    pad_id = tokenizer.special_id("pad_token")
    if pad_id is not None and pad_id == tokenizer.special_id("eos_token"):
        yield Finding(
            "pad_is_eos",
            "The pad token is also the EOS token. A collator that masks padding by id hides every EOS from the loss, "
            "and the model never learns to stop. Pad with another token.",
            [pad_id],
        )
