"""What a folder with older files gives its class to work with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from explorer.core.added_token import Declared
from explorer.core.backend.parsing import runnable
from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.steps import Step
from explorer.formats.transformers.config import ModelConfig


@dataclass(frozen=True)
class Materials:
    config: ModelConfig
    roles: Mapping[str, str]
    declared: list[Declared]
    vocab: dict[str, int]
    merges: list[list[str]] | None

    def spec(
        self,
        model: Mapping[str, Any],
        *,
        normalizer: Sequence[Step] = (),
        pre_tokenizer: Sequence[Step] = (),
        decoder: Sequence[Step] = (),
    ) -> Spec:
        """These stages around this vocabulary. Tokens that it lacks get the next ids in order, as in transformers."""
        built = Model.of(vocab=self.vocab, merges=self.merges, **model)
        spec = Spec(built, tuple(normalizer), tuple(pre_tokenizer), tuple(decoder))
        spec = replace(spec, model=runnable(spec, "The vocabulary")[0])
        return spec.with_added_tokens(token for _, token in self.declared)
