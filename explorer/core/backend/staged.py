"""The engine for pre-tokenizers that the library can't chain, such as Digits before Metaspace in 1.x, or Python's.

The library still normalizes, splits and runs the model, but one step at a time, on each distinct word.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from explorer.core.backend.byte_models import AddedTokenFinder, Splitter
from explorer.core.backend.compiled import CompiledPipeline
from explorer.core.backend.driver import compile_spec
from explorer.core.backend.pipeline import PipelineEngine
from explorer.core.backend.portable import respelling_decoder
from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.steps import REWRITES, Step, elementary, is_python
from explorer.core.cached import cached_property
from explorer.core.engine import Engine, Stream
from explorer.core.errors import ExplorerError
from explorer.core.vocabulary import BYTE_ALPHABET, Ints, spell_bytes

#: A word, or the id of an added token.
Item = str | int
#: Gives the words that each of some words becomes.
Stage = Callable[[Sequence[str]], list[list[str]]]

BYTE_OF_LETTER = {ord(letter): byte for byte, letter in enumerate(BYTE_ALPHABET)}


def engine_for(spec: Spec, *, algorithm: str | None = None) -> PipelineEngine:
    """The quickest engine that can run this pipeline."""
    if not any(map(is_python, spec.pre_tokenizer)):
        try:
            return PipelineEngine(spec, algorithm=algorithm)
        except ExplorerError:
            if _can_chain(spec):
                raise
    return StagedEngine(spec, algorithm=algorithm)


def _can_chain(spec: Spec) -> bool:
    """Whether the library runs this pre-tokenizer before this type of model. A model of one token tells quickly."""
    if spec.model.type == "BPE":
        model = Model.of("BPE", {"?": 0}, [], unk_token="?")
    else:
        model = Model.of("WordLevel", {"?": 0}, unk_token="?")
    try:
        compile_spec(Spec(model, spec.normalizer, spec.pre_tokenizer))
    except ExplorerError:
        return False
    return True


class StagedEngine(PipelineEngine):
    def __init__(self, spec: Spec, *, algorithm: str | None = None) -> None:
        super().__init__(spec, algorithm=algorithm)
        if own := [step["does"] for step in spec.pre_tokenizer if is_python(step)]:
            self.spec_caveat = f"A tokenizer.json has no step that {own[0]}, so that is left out."
        # A step that the library refuses should fail now, and not on the first text.
        _ = self._stages

    @cached_property
    def _compiled(self) -> CompiledPipeline:
        # Without its pre-tokenizer the model isn't byte-level, so 1.x too would misread an added Zürich.
        spec = self._spec
        forms = AddedTokenFinder(dict(enumerate(spec.added_tokens)), spec.normalizer).normalized_forms()
        added = [forms.get(number, token.content) for number, token in enumerate(spec.added_tokens)]
        return compile_spec(replace(spec, pre_tokenizer=(), decoder=respelling_decoder(spec.decoder, added)))

    @cached_property
    def _model(self) -> CompiledPipeline:
        return compile_spec(Spec(self._spec.model))

    @cached_property
    def _finder(self) -> AddedTokenFinder:
        return AddedTokenFinder(self.added_tokens, self._spec.normalizer)

    @cached_property
    def _stages(self) -> list[tuple[Step, Stage]]:
        return [(step, _stage(step)) for step in elementary(self._spec.pre_tokenizer)]

    def _like(self, spec: Spec) -> Engine:
        return type(self)(spec, algorithm=self.algorithm)

    def encode(self, text: str, *, split_special_tokens: bool = False) -> Ints:
        items = self._items(text, split_special_tokens)
        words = _distinct_words(items)
        ids: dict[Item, list[int]] = dict(zip(words, self._model.encode_words(words), strict=True))
        return np.fromiter(chain.from_iterable(ids.get(item, (item,)) for item in items), np.int64)

    encode_batch = Engine.encode_batch

    def stream(self, text: str, *, split_special_tokens: bool = False) -> Stream:
        items = self._items(text, split_special_tokens)
        spelled = {item: self._bytes_of(item) for item in set(items)}
        return Stream.of_words([spelled[item] for item in items], [isinstance(item, int) for item in items])

    def _bytes_of(self, item: Item) -> bytes:
        notation = self.vocabulary.notation
        if isinstance(item, int):
            return self.vocabulary.bytes_of(item)
        if notation.byte_level:
            return item.translate(BYTE_OF_LETTER).encode("latin-1", "replace")
        return item.replace(notation.space_mark or " ", " ").encode()

    def _items(self, text: str, split_special_tokens: bool) -> list[Item]:
        items = self._finder.split(text, split_special_tokens=split_special_tokens)
        # Metaspace's "first" marks a word only if it holds the text's very first character.
        normalize = partial(self._finder.split, split_special_tokens=True)
        at_start = normalize(text[:1] + "0") != normalize("0")
        for step, stage in self._stages:
            if not items:
                break
            words, head = _distinct_words(items), items[0]
            outputs: dict[Item, list[str]] = dict(zip(words, stage(words), strict=True))
            items = list(chain.from_iterable(outputs.get(item, (item,)) for item in items))
            if not isinstance(head, str) or not outputs[head]:
                at_start = False
            elif step["type"] not in REWRITES:
                at_start = at_start and head.startswith(outputs[head][0])
            elif at_start and step.get("prepend") == "first":
                [items[0]] = _rewrite(step | {"prepend": "always"}, head)
        return items


def _distinct_words(items: list[Item]) -> list[str]:
    return [item for item in dict.fromkeys(items) if isinstance(item, str)]


def _stage(step: Step) -> Stage:
    if is_python(step):
        return lambda words: [list(filter(None, step["function"](word))) for word in words]
    if step["type"] in REWRITES:
        return lambda words: [_rewrite(step, word) for word in words]
    return Splitter(step)


def _rewrite(step: Step, word: str) -> list[str]:
    if step["type"] == "ByteLevel":
        return [spell_bytes(word.encode())]
    mark: str = step.get("replacement", " ")
    word = word.replace(" ", mark)
    if step.get("prepend", "always") == "always" and not word.startswith(mark):
        return [mark + word]
    return [word]
