"""The engine: added tokens are cut out, a segmenter cuts the rest into words, and each word is cut into tokens."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain

import numpy as np

from explorer.core.added_token import AddedToken, Declared
from explorer.core.backend.byte_models import AddedTokenFinder
from explorer.core.backend.driver import LIBRARY
from explorer.core.backend.spec import Spec
from explorer.core.backend.steps import WHITESPACE_SPLIT, python_step
from explorer.core.cached import cached_property
from explorer.core.engine import Engine, Stream
from explorer.core.vocabulary import Ints, Vocabulary, code_points, edges_of, utf8_widths
from explorer.formats.extras import versioned
from explorer.formats.segmented.subwords import Cut, Subwords

#: Some text, or the id of an added token.
Item = str | int


class Segmenter(ABC):
    """Cuts a text into words, which it may also rewrite. It pickles."""

    #: Completes "a step that": "cuts words with Moses".
    does: str

    @property
    def packages(self) -> list[str]:
        """Those whose version can change the words."""
        return []

    @abstractmethod
    def __call__(self, text: str) -> list[str]:
        """The words, of which none is empty."""

    def tidy(self, decoded: str) -> str:
        """Undo what can be undone of the cutting."""
        return decoded


@dataclass(eq=False, repr=False)
class SegmentedEngine(Engine):
    segmenter: Segmenter
    subwords: Subwords
    added_tokens: Mapping[int, AddedToken] = field(default_factory=dict)

    is_slow = True
    fuses_unknown = False

    def __post_init__(self) -> None:
        self.algorithm = self.subwords.algorithm
        self.runs_on = " and ".join([*map(versioned, self.segmenter.packages), LIBRARY])
        self.spec_caveat = f"A tokenizer.json has no step that {self.segmenter.does}, so it only cuts at whitespace."

    @classmethod
    def of(cls, segmenter: Segmenter, subwords: Subwords, declared: Sequence[Declared]) -> "SegmentedEngine":
        """As in transformers' Python classes, an added token keeps the id that the files give it."""
        numbered = {token_id: token for token_id, token in declared if token_id is not None}
        return cls(segmenter, subwords, numbered).with_added_tokens([token for _, token in declared])

    def encode(self, text: str, *, split_special_tokens: bool = False) -> Ints:
        return self.encode_batch([text], split_special_tokens=split_special_tokens)[0]

    def encode_batch(self, texts: Sequence[str], *, split_special_tokens: bool = False) -> list[Ints]:
        found = (self._finder.split(text, split_special_tokens=split_special_tokens) for text in texts)
        words = list(map(self._words, found))
        cuts = self._cuts(chain.from_iterable(words))
        return [np.fromiter(chain.from_iterable(cuts[word].ids for word in each), np.int64) for each in words]

    def encode_plain(self, text: str) -> Ints:
        return np.array([token_id for cut in self._cut([text])[1] for token_id in cut.ids], np.int64)

    def _words(self, items: Sequence[Item]) -> list[Item]:
        words: list[Item] = []
        for item in items:
            words += self.segmenter(item) if isinstance(item, str) else [item]
        return words

    def _cuts(self, words: Iterable[Item]) -> dict[Item, Cut]:
        distinct = dict.fromkeys(words)
        texts = [word for word in distinct if isinstance(word, str)]
        cuts: dict[Item, Cut] = dict(zip(texts, self.subwords.cut(texts), strict=True))
        return cuts | {word: Cut([word], [len(self._text_of(word))]) for word in distinct if isinstance(word, int)}

    def _cut(self, items: Sequence[Item]) -> tuple[list[Item], list[Cut]]:
        """The words and added tokens, and the tokens of each."""
        words = self._words(items)
        cuts = self._cuts(words)
        return words, [cuts[word] for word in words]

    def _text_of(self, word: Item) -> str:
        return word if isinstance(word, str) else self.added_tokens[word].content

    def stream(self, text: str, *, split_special_tokens: bool = False) -> Stream:
        words, cuts = self._cut(self._finder.split(text, split_special_tokens=split_special_tokens))
        texts = list(map(self._text_of, words))
        stream = Stream.of_words([each.encode() for each in texts], [isinstance(word, int) for word in words])
        byte_at = edges_of(utf8_widths(code_points("".join(texts))))
        return replace(stream, token_edges=byte_at[_token_edges(cuts)])

    def own_offsets(self, text: str, *, split_special_tokens: bool = False) -> Ints:
        # Imported here because every load passes through this module, and counting shouldn't wait for regex.
        from explorer.formats.segmented.origins import origins

        write = cache(lambda cluster: "".join(self.segmenter(cluster)))
        spans, position = [np.zeros((0, 2), np.int64)], 0
        for item in self._finder.split(text, split_special_tokens=split_special_tokens):
            # Whitespace that an added token swallowed lies between the items.
            start = text.index(self._text_of(item), position)
            position = start + len(self._text_of(item))
            if isinstance(item, int):
                spans.append(np.array([[start, position]]))
                continue
            words, cuts = self._cut([item])
            characters = start + origins(item, "".join(map(self._text_of, words)), write)
            edges = _token_edges(cuts).clip(0, len(characters))
            firsts, lasts = edges[:-1].clip(max=len(characters) - 1), edges[1:] - 1
            spans.append(np.stack([characters[firsts, 0], characters[lasts.clip(firsts), 1]], axis=1))
        offsets: Ints = np.maximum.accumulate(np.concatenate(spans))
        return offsets

    def decode(self, ids: Ints) -> str:
        spellings = self.vocabulary.spellings
        return self.segmenter.tidy(self.subwords.join([spellings[token_id] or "" for token_id in ids.tolist()]))

    @cached_property
    def _finder(self) -> AddedTokenFinder:
        return AddedTokenFinder(self.added_tokens)

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {**self.subwords.vocab, **{token.content: token_id for token_id, token in self.added_tokens.items()}}

    def token_id(self, spelling: str) -> int | None:
        return self._ids.get(spelling)

    @cached_property
    def _spec(self) -> Spec:
        steps = [python_step(self.segmenter.does, self.segmenter), WHITESPACE_SPLIT]
        return replace(self.subwords.spec(), pre_tokenizer=tuple(steps)).with_added_tokens(self.added_tokens.values())

    def spec(self) -> Spec:
        return self._spec

    def with_added_tokens(self, tokens: Sequence[AddedToken]) -> "SegmentedEngine":
        ids, added = dict(self._ids), dict(self.added_tokens)
        next_id = max(ids.values(), default=-1) + 1
        for token in tokens:
            added[ids.setdefault(token.content, next_id)] = token
            next_id = max(next_id, ids[token.content] + 1)
        return replace(self, added_tokens=dict(sorted(added.items())))

    def with_prefix_space(self, add: bool) -> Engine:
        return self

    def read_vocabulary(self) -> Vocabulary:
        spellings: list[str | None] = [None] * (max(self._ids.values()) + 1)
        for spelling, token_id in self._ids.items():
            spellings[token_id] = spelling
        unknown_id = self.subwords.vocab[self.subwords.unknown]
        return Vocabulary(spellings, self.subwords.notation, added=self.added_tokens, unknown_id=unknown_id)


def _token_edges(cuts: Sequence[Cut]) -> Ints:
    """In characters of the words, end to end."""
    return edges_of(np.fromiter(chain.from_iterable(cut.lengths for cut in cuts), np.int64))
