"""The hybriddna model: six bases a token between <dna> and </dna>, and BPE for the rest."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from explorer.core.cached import cached_property
from explorer.core.vocabulary import Ints, edges_of
from explorer.formats.gguf.bpe import Bpe
from explorer.formats.gguf.model import NO_IDS
from explorer.formats.gguf.pre_types import PreType
from explorer.formats.gguf.stretches import Stretch, encode_stretches
from explorer.formats.gguf.tokens import Tokens

OPEN, CLOSE, OTHER = TAGS = "<dna>", "</dna>", "<oov>"
K = 6
#: Ends the spelling of a k-mer, which may be an ordinary token as well.
KMER_MARK = "\ue000"
#: Text, and then DNA. Either tag may be missing.
SECTION = re.compile(f"(?P<text>.*?)(?:{OPEN}(?P<dna>.*?))?(?P<close>{CLOSE}|\\Z)", re.DOTALL)
#: From the first character that isn't whitespace to the last. To llama.cpp, U+001C to U+001F aren't.
TRIMMED = re.compile(r"[\S\x1c-\x1f](?:.*[\S\x1c-\x1f])?", re.DOTALL)
#: Bases printed in small groups, or a run of IUPAC's codes for them.
UNTAGGED = re.compile(
    r"(?<![A-Za-z])(?P<spaced>[ACGT]{1,5}(?:[ \t]+[ACGT]{1,5}){5,})(?![A-Za-z])|(?ai:[ACGTRYSWKMBDHVN]{6,})"
)


class HybridDna(Bpe):
    """For a vocabulary that has all of `TAGS`. With `finds_untagged`, what looks like DNA gets its tags."""

    def __init__(
        self, tokens: Tokens, merges: list[str], pre_type: PreType, unknown_id: int | None, *, finds_untagged: bool
    ) -> None:
        super().__init__(tokens, merges, pre_type, unknown_id)
        self._finds_untagged = finds_untagged
        self._padding = "N" if "A".ljust(K, "N") + KMER_MARK in tokens.ids else "A"
        self.stands_for = {
            token_id: spelling.removesuffix(KMER_MARK).rstrip("N")
            for spelling, token_id in tokens.ids.items()
            if spelling.endswith(KMER_MARK) and token_id > tokens.ids[OTHER]
        }

    @cached_property
    def caveat(self) -> str | None:  # type: ignore[override]
        return ", or on ".join(filter(None, ["DNA", self._faults()]))

    def edits_by_context(self, text: str) -> bool:
        return self._finds_untagged or OPEN in text or CLOSE in text

    def stretches(self, fragment: str, *, prefix_space: bool) -> list[Stretch]:
        prepared = self.prepare(fragment, prefix_space=prefix_space)
        added = len(prepared) - len(fragment)
        return [
            Stretch(max(start - added, 0), max(end - added, 0), content) for start, end, content in self._cut(prepared)
        ]

    def encode(self, prepared: list[str]) -> list[Ints]:
        encode_text = super().encode
        encoded = (encode_stretches(list(self._cut(text)), encode_text) for text in prepared)
        return [np.fromiter(chain.from_iterable(ids), np.int64) for ids in encoded]

    def words(self, prepared: str) -> tuple[bytes, Ints]:
        data, starts = [], []
        for _, _, content in self._cut(prepared):
            if isinstance(content, str):
                stretch_data, word_starts = super().words(content)
            else:
                stretch_data, word_starts = self.ordinary_piece(self._tokens.spellings[content]), np.zeros(1, np.int64)
            data.append(stretch_data)
            starts.append(word_starts)
        edges = edges_of(np.array(list(map(len, data))))[:-1]
        return b"".join(data), np.concatenate([NO_IDS, *starts]) + np.repeat(edges, list(map(len, starts)))

    def ordinary_piece(self, spelling: str) -> bytes:
        return super().ordinary_piece(self.stands_for.get(self._tokens.ids[spelling], spelling))

    def _cut(self, text: str) -> Iterator[Stretch]:
        ids = self._tokens.ids
        for section in SECTION.finditer(text):
            has_open_tag = section["dna"] is not None
            if has_open_tag or not section["close"]:
                yield from self._outside_tags(text, *section.span("text"))
            if has_open_tag:
                yield Stretch(section.end("text"), section.start("dna"), ids[OPEN])
            if has_open_tag or section["close"]:
                trimmed = TRIMMED.search(text, *section.span("dna" if has_open_tag else "text"))
                yield from self._kmers(text, range(*trimmed.span()) if trimmed else ())
            if section["close"]:
                yield Stretch(*section.span("close"), ids[CLOSE])

    def _outside_tags(self, text: str, start: int, end: int) -> Iterator[Stretch]:
        ids = self._tokens.ids
        for match in UNTAGGED.finditer(text, start, end) if self._finds_untagged else ():
            if not _looks_like_dna(match):
                continue
            if start < match.start():
                yield Stretch(start, match.start(), text[start : match.start()])
            yield Stretch(match.start(), match.start(), ids[OPEN])
            yield from self._kmers(text, [place for place in range(*match.span()) if text[place] not in " \t"])
            yield Stretch(match.end(), match.end(), ids[CLOSE])
            start = match.end()
        if start < end:
            yield Stretch(start, end, text[start:end])

    def _kmers(self, text: str, places: Sequence[int]) -> Iterator[Stretch]:
        ids = self._tokens.ids
        for first in range(0, len(places), K):
            group = places[first : first + K]
            bases = "".join(map(text.__getitem__, group)).upper()
            token_id = None if bases.strip("ACGT") else ids.get(bases.ljust(K, self._padding) + KMER_MARK)
            yield Stretch(group[0], group[-1] + 1, ids[OTHER] if token_id is None else token_id)


def _looks_like_dna(match: re.Match[str]) -> bool:
    """Six plain bases in a row, or twelve that are in groups or of which at most a fifth are ambiguous."""
    bases = "".join(match[0].split()).upper()
    ambiguous = len(bases) - sum(map(bases.count, "ACGT"))
    if ambiguous or match["spaced"]:
        return len(bases) >= 2 * K and 5 * ambiguous <= len(bases)
    return True
