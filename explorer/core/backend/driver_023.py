"""The driver for tokenizers 0.23, which transformers pins. It goes when transformers moves to 1.x."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import tokenizers

from explorer.core.backend.compiled import FAILED, CompiledPipeline
from explorer.core.backend.portable import LETTERS, portable, respelling_decoder
from explorer.core.backend.spec import Model, Spec
from explorer.core.cached import cached_property
from explorer.core.errors import engine_errors
from explorer.core.vocabulary import Ints, spell_bytes

#: The type checker sees 1.x.
library: Any = tokenizers


class Compiled023(CompiledPipeline):
    def __init__(self, spec: Spec) -> None:
        spec = portable(spec)
        self._is_byte_level = spec.is_byte_level
        self._tokens = [library.AddedToken(token.content, **token.flags) for token in spec.added_tokens]
        self._library = _load(replace(spec, added_tokens=()))
        self._library.add_tokens(self._tokens)
        self.added_ids = {token.content: n for n, token in self._library.get_added_tokens_decoder().items()}
        self.size = self._library.get_vocab_size()
        decoder = respelling_decoder(spec.decoder, map(self._library.id_to_token, self.added_ids.values()))
        if decoder != spec.decoder:
            self._library.decoder = _load(Spec(Model.of("BPE", {}, []), decoder=decoder)).decoder

    @cached_property
    def _splitting_special_tokens(self) -> Any:
        """Here that is a setting, which one thread can't change under another. The two share their model."""
        twin = library.Tokenizer(self._library.model)
        twin.normalizer, twin.pre_tokenizer = self._library.normalizer, self._library.pre_tokenizer
        twin.add_tokens(self._tokens)
        twin.encode_special_tokens = True
        return twin

    def encode(self, text: str, split_special_tokens: bool = False) -> Ints:
        return self.encode_batch([text], split_special_tokens)[0]

    def encode_batch(self, texts: Sequence[str], split_special_tokens: bool = False) -> list[Ints]:
        tokenizer = self._splitting_special_tokens if split_special_tokens else self._library
        with engine_errors(FAILED):
            return [np.array(encoding.ids, np.int64) for encoding in tokenizer.encode_batch_fast(list(texts))]

    def encode_words(self, words: Sequence[str]) -> list[list[int]]:
        with engine_errors(FAILED):
            return [encoding.ids for encoding in self._library.encode_batch_fast(list(words))]

    def decode(self, ids: list[int]) -> str:
        with engine_errors(FAILED):
            return str(self._library.decode(ids, skip_special_tokens=False))

    def token_id(self, spelling: str) -> int | None:
        token_id: int | None = self._library.token_to_id(spelling)
        return token_id

    def spelling(self, token_id: int) -> str | None:
        spelling: str | None = self._library.id_to_token(token_id)
        if spelling and self._is_byte_level and not LETTERS.issuperset(spelling) and token_id not in self._added:
            # A byte-level vocabulary may hold a token as plain text. 1.x spells that in bytes too.
            return spell_bytes(spelling.encode())
        return spelling

    @cached_property
    def _added(self) -> set[int]:
        return set(self.added_ids.values())

    def highest_id(self) -> int:
        return int(max(self._library.get_vocab().values()))

    @staticmethod
    def use_one_thread() -> None:
        os.environ["TOKENIZERS_PARALLELISM"] = "false"


def _load(spec: Spec) -> Any:
    return library.Tokenizer.from_buffer(spec.to_json())
