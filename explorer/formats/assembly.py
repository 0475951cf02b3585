"""From a pipeline as tokenizer.json describes it, and the tokens that config files add, to an engine.

tokenizers 1.x refuses some files that 0.23 runs. Those are put in a form that it takes, or run in stages.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import tokenizers

from explorer.core.backend.pipeline import PipelineEngine, flatten
from explorer.core.engine import Engine
from explorer.core.errors import ExplorerError, engine_errors
from explorer.core.text import check_depth
from explorer.core.vocabulary import BYTE_TOKEN
from explorer.formats.staged import StagedEngine, Step, elementary, split_step, wordless
from explorer.formats.transformers.config import Declared, ModelConfig, token_id_of

#: The oldest files give a step no type. Each is known by a setting that only it has.
UNTYPED = {
    "clean_text": "BertNormalizer",
    "strip_left": "Strip",
    "precompiled_charsmap": "Precompiled",
    "normalizers": "Sequence",
    "prepend": "Prepend",
    "content": "Replace",
    "single": "TemplateProcessing",
    "trim_offsets": "RobertaProcessing",
    "sep": "BertProcessing",
}


@dataclass(frozen=True)
class Materials:
    """What a folder with older files gives its class to work with."""

    config: ModelConfig
    roles: Mapping[str, str]
    declared: list[Declared]
    vocab: dict[str, int]
    merges: list[list[str]] | None


@dataclass
class Assembly:
    """A pipeline on its way to an engine, with what there is to say about it."""

    spec: tokenizers.Tokenizer
    #: The pre-tokenizer, where `spec` can't hold it.
    stages: list[Step] | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, pipeline: dict[str, Any], file: str) -> "Assembly":
        try:
            notes = _modernize(pipeline, file)
            chain = flatten(pipeline.get("pre_tokenizer"))
            stages = [each for step in chain for each in elementary(step)]
        except (AttributeError, KeyError, TypeError):
            raise ExplorerError(f"{file} does not have the parts of a tokenizer. Fetch it again.") from None
        if _chains(pipeline):
            return cls(_parse(pipeline, file), None, notes)
        return cls(_parse(pipeline | {"pre_tokenizer": None}, file), stages, notes)

    def engine(self, declared: Sequence[Declared], *, algorithm: str | None = None) -> Engine:
        """Tokens that the vocabulary lacks get the next ids in order, as in transformers."""
        self.spec.add_tokens([token for _, token in declared])
        if self.stages is None:
            return PipelineEngine(self.spec, algorithm=algorithm)
        return StagedEngine(self.spec, self.stages, algorithm=algorithm)


def misplaced(engine: Engine, declared: Sequence[Declared]) -> list[str]:
    """A note, if tokens did not get the ids that the files give them."""
    ids = {token.content: token_id for token_id, token in engine.added_tokens.items()}
    moved = [(n, token.content) for n, token in declared if n is not None and ids.get(token.content, n) != n]
    return [
        f"The files give {content[:60]!r} the id {n}, but it has {ids[content]}, as in transformers: an added token "
        "keeps its id in the vocabulary or takes the next one."
        + (f" {len(moved) - 1:,} more moved too." if len(moved) > 1 else "")
        for n, content in moved[:1]
    ]


def byte_level_step(*, prefix_space: bool = False, use_regex: bool = True) -> Step:
    return {"type": "ByteLevel", "add_prefix_space": prefix_space, "trim_offsets": False, "use_regex": use_regex}


def replace_step(pattern: str, content: str, *, literal: bool = False) -> Step:
    return {"type": "Replace", "pattern": {"String" if literal else "Regex": pattern}, "content": content}


def sequence(key: str, parts: Sequence[Step]) -> Step | None:
    return {"type": "Sequence", key: list(parts)} if len(parts) > 1 else next(iter(parts), None)


def _parse(pipeline: dict[str, Any], file: str) -> tokenizers.Tokenizer:
    with engine_errors(f"{file} is not a valid tokenizer ({{reason}}). Fetch it again."):
        return tokenizers.Tokenizer.from_str(json.dumps(pipeline))


def _chains(pipeline: dict[str, Any]) -> bool:
    """Whether the library runs this pre-tokenizer before this type of model. An empty model tells quickly."""
    with suppress(ExplorerError), engine_errors(""):
        model_type = "BPE" if "merges" in pipeline["model"] else "WordLevel"
        wordless(model_type, normalizer=pipeline["normalizer"], pre_tokenizer=pipeline["pre_tokenizer"]).compile()
        return True
    return pipeline.get("version") != "1.0"


def _modernize(pipeline: dict[str, Any], file: str) -> list[str]:
    """Rewrite, in place, what only older versions of the library accept. Returns notes on what that changes."""
    check_depth([value for key, value in pipeline.items() if key != "model"])
    pipeline.setdefault("version", "1.0")
    normalizers = [
        _typed(each) for step in flatten(_typed(pipeline.get("normalizer"))) for each in flatten(_typed(step))
    ]
    pipeline["normalizer"] = sequence("normalizers", normalizers)
    chain = flatten(pipeline.get("pre_tokenizer"))
    for step in chain:
        if step.get("pattern") == {"String": ""}:
            step["pattern"] = split_step("")["pattern"]
    pipeline["pre_tokenizer"] = sequence("pretokenizers", chain)
    processors = [step for step in flatten(_typed(pipeline.get("post_processor"))) if step["type"] != "ByteLevel"]
    pipeline["post_processor"] = sequence("processors", [{"pair": []} | step for step in processors])

    model, notes = pipeline["model"], []
    vocab = model["vocab"]
    if isinstance(vocab, dict):
        for token_id in vocab.values():
            token_id_of(token_id, file)
        # A model that is only a vocabulary, as Kokoro's is, looks its words up whole.
        if model.keys() == {"vocab"}:
            model |= {"type": "BPE", "merges": [], "ignore_merges": True}
    if "merges" not in model:
        return []
    if model.pop("dropout", None):
        notes.append(f"{file} skips merges at random (dropout), as is done in training. That is switched off here.")
    if model.get("byte_fallback") and not any(map(BYTE_TOKEN.fullmatch, vocab)):
        model["byte_fallback"] = False
    if (unknown := model.get("unk_token")) is not None and unknown not in vocab:
        model["unk_token"] = None
        notes.append(
            f"The vocabulary lacks its unknown token {unknown[:60]!r}, so any character that it lacks is dropped."
        )
    return notes


def _typed(step: Any) -> Any:
    if not isinstance(step, dict) or "type" in step:
        return step
    return step | {"type": UNTYPED[next(filter(step.__contains__, UNTYPED), "")]}
