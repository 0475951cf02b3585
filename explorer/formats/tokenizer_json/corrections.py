"""Published conversions that are known to differ from their maker's original."""

from collections.abc import Callable
from dataclasses import replace

from explorer.core.backend.pipeline import PipelineEngine
from explorer.core.backend.spec import Spec
from explorer.core.backend.staged import engine_for
from explorer.core.backend.steps import (
    SPELL_BYTES,
    regex_of,
    replace_step,
    split_step,
)
from explorer.core.engine import Engine
from explorer.formats.tiktoken.split_patterns import LLAMA3, TEKKEN

#: Tekken's bytes follow its 1,000 control tokens. These ids are the same in all its versions.
TEKKEN_IDS = {"Ā": 1000, "Ġ": 1032, "ÿ": 1255, "ĠĠ": 1256, "Ġthe": 1278}


def corrected(engine: PipelineEngine) -> tuple[PipelineEngine, list[str]]:
    """The engine as its maker's original behaves, and a note if that is a change."""
    for correct, note in CORRECTIONS.items():
        if spec := correct(engine):
            return engine_for(spec), [note]
    return engine, []


def _t5(engine: Engine) -> Spec | None:
    if engine.algorithm != "Unigram" or not any(map(engine.token_id, ("<extra_id_0>", "▁<extra_id_0>"))):
        return None
    spec = engine.spec()
    # With bytes to fall back on, or with runs of spaces kept, it is another model's vocabulary under T5's sentinels.
    collapses = " {2,}" in map(regex_of, spec.normalizer)
    if not collapses or engine.token_id("<0x00>") or all(step["type"] != "Metaspace" for step in spec.pre_tokenizer):
        return None
    if len(engine.encode("a ")) == len(engine.encode("a")):
        return None
    return replace(spec, normalizer=(*spec.normalizer, replace_step(r" \z", "")))


def _tekken(engine: Engine) -> Spec | None:
    if any(engine.token_id(spelling) != token_id for spelling, token_id in TEKKEN_IDS.items()):
        return None
    spec = engine.spec()
    if list(map(regex_of, spec.word_steps)) != [LLAMA3]:
        return None
    return replace(spec, pre_tokenizer=(split_step(TEKKEN), SPELL_BYTES))


CORRECTIONS: dict[Callable[[Engine], Spec | None], str] = {
    _t5: "Corrected: this file adds a stray ▁ for trailing whitespace. It is left out, as in T5's original.",
    _tekken: "Corrected: this file has Llama's split pattern on Mistral's Tekken vocabulary. Tekken's own is used.",
}
