"""The Tokenizer that every format becomes."""

import os
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike

from explorer.core import limits
from explorer.core.cached import cached_property
from explorer.core.encoding import Encoding, Source
from explorer.core.engine import Engine
from explorer.core.errors import ExplorerError
from explorer.core.frame import Frame
from explorer.core.info import Info
from explorer.core.inputs import Sizing, assemble
from explorer.core.offsets.alignment import Aligner
from explorer.core.text import utf8
from explorer.core.vocabulary import Ints, Vocabulary

if TYPE_CHECKING:
    from explorer.chat import Prompt

#: What `clean_up_tokenization_spaces` replaces, in order.
CLEAN_UP = {f" {mark}": mark for mark in ".?!,"} | {" ' ": "'"}
CLEAN_UP |= {f" {ending}": ending for ending in ("n't", "'m", "'s", "'ve", "'re")}


@dataclass(frozen=True, eq=False, repr=False)
class Tokenizer:
    """Immutable, safe across threads, and picklable."""

    engine: Engine
    frame: Frame
    info: Info

    def __repr__(self) -> str:
        return f"Tokenizer({self.name!r}, {self.info.format}, {self.engine.algorithm})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._identity, self.engine, self.frame, self.info)

    @cached_property
    def _identity(self) -> bytes:
        """The same for all of its pickled copies."""
        return os.urandom(16)

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def vocabulary(self) -> Vocabulary:
        return self.engine.vocabulary

    @property
    def vocab_size(self) -> int:
        """How many tokens there are, added ones included."""
        return int(self.vocabulary.present.sum())

    @cached_property
    def aligner(self) -> Aligner:
        return Aligner(self.engine)

    def prepare(self) -> None:
        """Do now what is otherwise put off until a text needs it. A server calls this while it is idle."""
        self.engine.prepare()
        self.aligner.tokens.whole_table()

    @property
    def cleans_up_spaces(self) -> bool:
        """Whether `decode` does so unasked. As in transformers, BPE ignores the setting, since its spaces are real."""
        return self.info.clean_up_tokenization_spaces and self.engine.algorithm != "BPE"

    @property
    def has_ids(self) -> bool:
        """False for a hosted model that has counts and pieces, but no published vocabulary."""
        return self.engine.has_ids

    def require_ids(self, purpose: str) -> None:
        if not self.has_ids:
            raise ExplorerError(
                f"{self.name} has no token ids or published vocabulary, only reconstructed counts, so it can't be "
                f"used to {purpose}. Choose another tokenizer."
            )

    def splits_special_tokens(self, option: bool | None = None) -> bool:
        """What `split_special_tokens` comes to. As in transformers, None leaves it to the config."""
        return self.info.split_special_tokens if option is None else option

    def special_id(self, role: str) -> int | None:
        """The id of a role such as "bos_token", if the tokenizer has it."""
        token = self.info.special_tokens.get(role)
        return None if token is None else self.engine.token_id(token)

    def encode(
        self,
        text: str | Sequence[str],
        text_pair: str | Sequence[str] | None = None,
        *,
        add_special_tokens: bool = True,
        split_special_tokens: bool | None = None,
        is_split_into_words: bool = False,
        add_prefix_space: bool | None = None,
        truncation: str | bool | None = None,
        truncation_side: str | None = None,
        max_length: int | None = None,
        stride: int = 0,
        padding: str | bool | None = None,
        padding_side: str | None = None,
        pad_to_multiple_of: int | None = None,
        pad_token: str | None = None,
    ) -> Encoding:
        """Tokenize a text or a pair. The options have transformers' names and meanings."""
        [encoding] = self._encode(
            [[text] if text_pair is None else [text, text_pair]],
            add_special_tokens=add_special_tokens,
            split_special_tokens=split_special_tokens,
            is_split_into_words=is_split_into_words,
            add_prefix_space=add_prefix_space,
            truncation=truncation,
            truncation_side=truncation_side,
            max_length=max_length,
            stride=stride,
            padding=padding,
            padding_side=padding_side,
            pad_to_multiple_of=pad_to_multiple_of,
            pad_token=pad_token,
        )
        return encoding

    def count(self, text: str, text_pair: str | None = None, **options: Any) -> int:
        """How many tokens `encode` gives with the same options, inserted ones included."""
        return len(self.encode(text, text_pair, **options))

    def encode_batch(
        self, texts: Iterable[str | Sequence[Any]], *, is_split_into_words: bool = False, **options: Any
    ) -> list[Encoding]:
        """`encode` for each text or (text, pair), on all cores. `padding="longest"` pads to the batch's longest."""
        if isinstance(texts, str):
            raise ExplorerError("encode_batch takes a list of texts. For one text, call encode.")
        inputs = [list(each) if _is_pair(each, is_split_into_words) else [each] for each in texts]
        return self._encode(inputs, is_split_into_words=is_split_into_words, **options)

    def _encode(
        self,
        inputs: Sequence[Sequence[Any]],
        *,
        add_special_tokens: bool = True,
        split_special_tokens: bool | None = None,
        is_split_into_words: bool = False,
        add_prefix_space: bool | None = None,
        truncation: str | bool | None = None,
        truncation_side: str | None = None,
        max_length: int | None = None,
        stride: int = 0,
        padding: str | bool | None = None,
        padding_side: str | None = None,
        pad_to_multiple_of: int | None = None,
        pad_token: str | None = None,
    ) -> list[Encoding]:
        """Each input is a list of one text or two."""
        texts = [text for each in inputs for text in each]
        for each in texts:
            if is_split_into_words and not isinstance(each, list | tuple):
                raise ExplorerError("is_split_into_words takes a list of words. Split the text first, or unset it.")
            words: Sequence[Any] = each if is_split_into_words else [each]
            limits.TEXT.check(sum(len(utf8(word)) for word in words))
        tokenizer = self if add_prefix_space is None else self._with_prefix_space(add_prefix_space)
        if pad_token is not None:
            tokenizer = tokenizer._with_pad_token(pad_token)
        split_special_tokens = self.splits_special_tokens(split_special_tokens)
        if truncation is None and max_length is not None and not padding:
            truncation = True
        sizing = Sizing(
            truncation="longest_first" if truncation is True else _unless(truncation, "do_not_truncate"),
            truncation_side=truncation_side or self.info.truncation_side,
            max_length=self.info.context_length if max_length is None else max_length,
            stride=stride,
            padding="longest" if padding is True else _unless(padding, "do_not_pad"),
            padding_side=padding_side or self.info.padding_side,
            pad_to_multiple_of=pad_to_multiple_of,
        )
        if is_split_into_words or len(texts) < 2:
            sources = (Source(tokenizer, text, split_special_tokens=split_special_tokens) for text in texts)
        else:
            encoded = tokenizer.engine.encode_batch(texts, split_special_tokens=split_special_tokens)
            sources = (
                Source(tokenizer, text, split_special_tokens=split_special_tokens, ids=ids)
                for text, ids in zip(texts, encoded, strict=True)
            )
        grouped = [[next(sources) for _ in each] for each in inputs]
        return assemble(tokenizer, grouped, sizing, add_special_tokens=add_special_tokens)

    def decode(
        self, ids: ArrayLike, *, skip_special_tokens: bool = False, clean_up_tokenization_spaces: bool | None = None
    ) -> str:
        self.require_ids("decode ids")
        known = self._checked(ids)
        if skip_special_tokens:
            special = [token_id for token_id, token in self.vocabulary.added.items() if token.special]
            known = known[np.isin(known, special, invert=True)]
        text = self.engine.decode(known)
        if clean_up_tokenization_spaces is None:
            clean_up_tokenization_spaces = self.cleans_up_spaces
        for spaced, tight in CLEAN_UP.items() if clean_up_tokenization_spaces else ():
            text = text.replace(spaced, tight)
        return text

    def convert_ids_to_tokens(self, ids: ArrayLike) -> list[str]:
        self.require_ids("look up ids")
        spellings = self.vocabulary.spellings
        return [spellings[token_id] or "" for token_id in self._checked(ids).tolist()]

    def chat(self, messages: Any, **options: Any) -> "Prompt":
        """Render a conversation as the model receives it. `explorer.chat.render` lists the options."""
        # Imported here because chat builds on this module, and counting shouldn't wait for Jinja.
        from explorer.chat import render

        return render(self, messages, **options)

    def _checked(self, ids: ArrayLike) -> Ints:
        try:
            array = np.atleast_1d(ids)
        except ValueError:
            array = np.array([None])
        if array.ndim > 1 or (array.size and array.dtype.kind not in "iu"):
            raise ExplorerError("Token ids must be one list of whole numbers. Pass one sequence at a time.")
        array, present = array.astype(np.int64), self.vocabulary.present
        missing = (array < 0) | (array >= len(present)) | ~present.take(array, mode="clip")
        if missing.any():
            extent = f"from 0 to {len(present) - 1}{'' if present.all() else ', with gaps'}"
            raise ExplorerError(
                f"{self.name} has no token with id {array[missing][0]}: its ids run {extent}. "
                "Check that the ids came from this tokenizer."
            )
        return array

    @cached_property
    def _prefix_variants(self) -> dict[bool, "Tokenizer"]:
        return {}

    def _with_prefix_space(self, add: bool) -> "Tokenizer":
        if add not in self._prefix_variants:
            self._prefix_variants[add] = replace(self, engine=self.engine.with_prefix_space(add))
        return self._prefix_variants[add]

    def _with_pad_token(self, token: str) -> "Tokenizer":
        utf8(token)
        if self.engine.token_id(token) is None:
            raise ExplorerError(f"{self.name} has no token {token!r} to pad with. Name one of its tokens.")
        padded = replace(self, info=replace(self.info, special_tokens={**self.info.special_tokens, "pad_token": token}))
        vars(padded)["aligner"] = self.aligner
        return padded


_unpickled: WeakValueDictionary[bytes, Tokenizer] = WeakValueDictionary()
_kept_by_worker: deque[Tokenizer] = deque(maxlen=2)


def _unpickle(identity: bytes, engine: Engine, frame: Frame, info: Info) -> Tokenizer:
    """Copies of one tokenizer become one again, so that it is compiled once, and not for each task of a Pool."""
    import multiprocessing

    tokenizer = _unpickled.setdefault(identity, Tokenizer(engine, frame, info))
    vars(tokenizer)["_identity"] = identity
    # Nothing else refers to it between a worker's tasks.
    if multiprocessing.parent_process() and tokenizer not in _kept_by_worker:
        _kept_by_worker.append(tokenizer)
    return tokenizer


def _unless(strategy: str | bool | None, off: str) -> str | None:
    return str(strategy) if strategy and strategy != off else None


def _is_pair(item: Any, is_split_into_words: bool) -> bool:
    """Whether an item of a batch is two texts. Where a text is a list of words, that is two lists."""
    if not isinstance(item, list | tuple) or len(item) != 2:
        return False
    return not is_split_into_words or isinstance(item[0], list | tuple)
