"""Find each token's place in the text, for every format, from its ids alone.

There are three paths, tried from the quickest on:

    verbatim     The tokens' bytes are the text's, as in GPT-2. Their places are a running sum.
    edited       The same, but for a space before the text and a few characters that changed size, as by NFC.
    normalized   Anything else, as in BERT and T5. The text and the tokens are matched by their non-space bytes.

The last has four steps: how large each token is (token_sizes), how large each character becomes (character_sizes,
text_sizes), where the two running sums meet (normalized), and which spaces go with which token (spaces). An unknown
token has no size of its own, so it first gets that of what it stands for (text_sizes, or else tiling,
of the rare_words alone where that is enough).
"""

from dataclasses import dataclass

import numpy as np

from explorer.core.cached import cached_property
from explorer.core.engine import Engine
from explorer.core.offsets.arrays import Offsets, Pairs
from explorer.core.offsets.character_sizes import CharacterSizes
from explorer.core.offsets.edited import edited_offsets, find_edits
from explorer.core.offsets.normalized import normalized_offsets
from explorer.core.offsets.rare_words import SHORTEST_SIFTED, rare_words, takes_words_apart
from explorer.core.offsets.text_sizes import TextSizes
from explorer.core.offsets.tiling import WHOLE_WORD, has_prefixed_word, tile, typed
from explorer.core.offsets.token_sizes import TokenSizes
from explorer.core.offsets.token_table import TokenReader, TokenTable
from explorer.core.offsets.verbatim import verbatim_offsets
from explorer.core.vocabulary import Bytes, Ints, Kind, code_points, edges_of, utf8_widths


@dataclass(frozen=True)
class Spans:
    offsets: Pairs
    byte_offsets: Pairs
    kind_codes: Bytes


class Aligner:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.tokens = TokenReader(engine)
        self._characters = CharacterSizes(engine, self.tokens)
        prefix = self.tokens.notation.continuing_prefix
        #: The ## of a WordPiece whose pre-tokenizer, unlike BERT's, lets a word start with it.
        self._typed_prefix = prefix if prefix and has_prefixed_word(engine, engine.stream(prefix * 2)) else None

    def align(self, text: str, ids: Ints, *, split_special_tokens: bool) -> Spans:
        table = self.tokens.table_for(ids)
        kind_codes = table.kind_codes.take(ids)
        unknown = np.flatnonzero(kind_codes == Kind.UNKNOWN.code)
        if (own := self._engine.own_offsets(text, split_special_tokens=split_special_tokens)) is not None:
            spelling = self._engine.vocabulary.spellings[ids[unknown[0]]] if len(unknown) else None
            if not split_special_tokens:
                is_typed = np.array([text[start:end] == spelling for start, end in own[unknown].tolist()], bool)
                kind_codes[unknown[is_typed]] = Kind.SPECIAL.code
            return Spans(own, edges_of(utf8_widths(code_points(text)))[own], kind_codes)

        has_typed_prefix = self._typed_prefix is not None and self._typed_prefix in text
        sizes_are_known = not len(unknown) and not has_typed_prefix
        if sizes_are_known and (offsets := self._by_running_sum(text, ids, table)):
            return Spans(*offsets, kind_codes)

        tokens, characters = table.token_sizes(ids), TextSizes(self._characters, text)
        tokens.put(unknown, TokenSizes.zeros(len(unknown)))
        is_sized = (
            sizes_are_known
            or self._size_from_text(tokens, characters, unknown)
            or (not has_typed_prefix and self._size_from_rare_words(tokens, characters, unknown, split_special_tokens))
        )
        if not is_sized:
            self._size_from_stream(tokens, text, ids, kind_codes, split_special_tokens)
        characters.merge_until(int(tokens.non_space.sum()), ids)
        added_ids = np.where(kind_codes == Kind.UNKNOWN.code, -1, ids)
        return Spans(*normalized_offsets(characters, tokens, added_ids, self._engine.added_tokens), kind_codes)

    def _by_running_sum(self, text: str, ids: Ints, table: TokenTable) -> Offsets | None:
        if offsets := verbatim_offsets(text, ids, table):
            return offsets
        if len(ids) and text and self._characters.keeps_ascii:
            return edited_offsets(text, ids, table, find_edits(self._characters, text))
        return None

    def _size_from_text(self, tokens: TokenSizes, characters: TextSizes, unknown: Ints) -> bool:
        """Size the unknown tokens by the text's unknown characters, if those lie where the tokens say."""
        if not len(unknown) or self._engine.algorithm in WHOLE_WORD:
            return False
        known = edges_of(tokens.non_space)
        sizes = characters.of_unknown_tokens(known[unknown], known[-1])
        if sizes is not None:
            tokens.non_space[unknown] = sizes
        return sizes is not None

    def _size_from_rare_words(
        self, tokens: TokenSizes, characters: TextSizes, unknown: Ints, split_special_tokens: bool
    ) -> bool:
        """Size BERT's unknown tokens by normalizing only the words that may be unknown, if those hold them all."""
        if len(characters.text) < SHORTEST_SIFTED or not self._takes_words_apart:
            return False
        text = rare_words(characters.codes, self._characters.unknown_by_code)
        if text is None:
            return False
        ids = self._engine.encode(text, split_special_tokens=split_special_tokens)
        found = np.flatnonzero(self.tokens.table_for(ids).kind_codes.take(ids) == Kind.UNKNOWN.code)
        if len(found) != len(unknown):
            return False
        stream = self._engine.stream(text, split_special_tokens=split_special_tokens)
        edges = tile(self._engine, ids, stream)
        if typed(stream, edges[found]).any():
            return False
        tokens.put(unknown, TokenSizes.of(stream.data, edges[found], edges[found + 1]))
        return True

    @cached_property
    def _takes_words_apart(self) -> bool:
        return takes_words_apart(self._engine)

    def _size_from_stream(
        self, tokens: TokenSizes, text: str, ids: Ints, kind_codes: Bytes, split_special_tokens: bool
    ) -> None:
        """Exact in every case, at the cost of normalizing the text again. A typed [UNK] becomes a special token."""
        stream = self._engine.stream(text, split_special_tokens=split_special_tokens)
        edges = tile(self._engine, ids, stream)
        is_unknown = kind_codes == Kind.UNKNOWN.code
        holds_typed_prefix = np.diff(edges) > self.tokens.table_for(ids).sizes.take(ids)
        resized, unknown = np.flatnonzero(is_unknown | holds_typed_prefix), np.flatnonzero(is_unknown)
        tokens.put(resized, TokenSizes.of(stream.data, edges[resized], edges[resized + 1]))
        kind_codes[unknown[typed(stream, edges[unknown])]] = Kind.SPECIAL.code
