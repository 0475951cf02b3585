"""The driver for tokenizers 1.x."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tokenizers

from explorer.core.backend.compiled import FAILED, CompiledPipeline
from explorer.core.backend.spec import Spec
from explorer.core.errors import engine_errors
from explorer.core.vocabulary import Ints

LARGE_JSON_BYTES = 4_000_000


class Compiled1x(CompiledPipeline):
    def __init__(self, spec: Spec) -> None:
        self._library = _parsed(spec.to_json()).compile()
        self.size = self._library.get_vocab_size()
        self.added_ids = {token.content: token_id for token_id, token in self._library.added_tokens.items()}

    def encode(self, text: str, split_special_tokens: bool = False) -> Ints:
        with engine_errors(FAILED):
            return _ids(self._library.encode(text, encode_special_tokens=split_special_tokens))

    def encode_batch(self, texts: Sequence[str], split_special_tokens: bool = False) -> list[Ints]:
        with engine_errors(FAILED):
            return list(map(_ids, self._library.encode_batch(texts, encode_special_tokens=split_special_tokens)))

    def encode_words(self, words: Sequence[str]) -> list[list[int]]:
        with engine_errors(FAILED):
            return [encoding.ids for encoding in self._library.encode_batch(words)]

    def decode(self, ids: list[int]) -> str:
        with engine_errors(FAILED):
            return self._library.decode(ids, skip_special_tokens=False)

    def token_id(self, spelling: str) -> int | None:
        return self._library.token_to_id(spelling)

    def spelling(self, token_id: int) -> str | None:
        return self._library.id_to_token(token_id)

    def spellings(self, ids: Ints) -> list[str]:
        return self._library.decode_tokens(ids.tolist())

    def highest_id(self) -> int:
        return max(self._library.get_vocab().values())

    @staticmethod
    def use_one_thread() -> None:
        tokenizers.set_max_threads(1)


def _ids(encoding: "tokenizers.Encoding") -> Ints:
    return np.asarray(np.from_dlpack(encoding.ids_dlpack), np.int64)


def _parsed(data: bytes) -> tokenizers.Tokenizer:
    if len(data) < LARGE_JSON_BYTES:
        return tokenizers.Tokenizer.from_str(data.decode())
    # `from_str` holds up every other thread while it parses, a third of a second for Gemma 3. `from_file` doesn't.
    try:
        with tempfile.TemporaryDirectory(prefix="tokenizer-explorer-") as folder:
            file = Path(folder, "tokenizer.json")
            file.write_bytes(data)
            return tokenizers.Tokenizer.from_file(file)
    except OSError as error:
        # The library's own, which has no strerror, is for bytes that aren't UTF-8.
        raise ValueError(error.strerror or "it is not UTF-8") from error
