"""Published conversions that are known to differ from their maker's original."""

from collections.abc import Callable

import tokenizers
from tokenizers import Regex, normalizers, piece_normalizers, pre_tokenizers

from explorer.core.backend.pipeline import PipelineEngine, steps
from explorer.core.engine import Engine
from explorer.formats.tiktoken.split_patterns import LLAMA3, TEKKEN

#: Tekken's bytes follow its 1,000 control tokens. These ids are the same in all its versions.
TEKKEN_IDS = {"Ā": 1000, "Ġ": 1032, "ÿ": 1255, "ĠĠ": 1256, "Ġthe": 1278}


def corrected(engine: Engine) -> tuple[Engine, list[str]]:
    """The engine as its maker's original behaves, and a note if that is a change."""
    for correct, note in CORRECTIONS.items():
        if spec := correct(engine):
            return PipelineEngine(spec), [note]
    return engine, []


def _patterns(stage: tokenizers.Component | None) -> list[str | None]:
    """Each step's regular expression, if it has one."""
    return [step.get("pattern", {}).get("Regex", {}).get("pattern") for step in steps(stage)]


def _t5(engine: Engine) -> tokenizers.Tokenizer | None:
    if engine.algorithm != "Unigram" or not any(map(engine.token_id, ("<extra_id_0>", "▁<extra_id_0>"))):
        return None
    spec = engine.spec()
    # With bytes to fall back on, or with runs of spaces kept, it is another model's vocabulary under T5's sentinels.
    collapses = " {2,}" in _patterns(spec.normalizer)
    if not collapses or engine.token_id("<0x00>") or not isinstance(spec.piece_normalizer, piece_normalizers.Metaspace):
        return None
    if len(engine.encode("a ")) == len(engine.encode("a")):
        return None
    assert spec.normalizer
    spec.normalizer = normalizers.Sequence([spec.normalizer, normalizers.Replace(Regex(r" \z"), "")])
    return spec


def _tekken(engine: Engine) -> tokenizers.Tokenizer | None:
    if any(engine.token_id(spelling) != token_id for spelling, token_id in TEKKEN_IDS.items()):
        return None
    spec = engine.spec()
    if _patterns(spec.pre_tokenizer) != [LLAMA3]:
        return None
    spec.pre_tokenizer = pre_tokenizers.Split(Regex(TEKKEN))
    return spec


CORRECTIONS: dict[Callable[[Engine], tokenizers.Tokenizer | None], str] = {
    _t5: "Corrected: this file adds a stray ▁ for trailing whitespace. It is left out, as in T5's original.",
    _tekken: "Corrected: this file has Llama's split pattern on Mistral's Tekken vocabulary. Tekken's own is used.",
}
