"""The gpt2 model: BPE by a list of merges, on the words that a `pre` type cuts."""

import json
import re
from dataclasses import replace

import numpy as np

from explorer.core.backend.pipeline import PipelineEngine
from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.staged import engine_for
from explorer.core.backend.steps import SPELL_BYTES, RustRegex, Steps, split_step
from explorer.core.backend.word_split import MARK
from explorer.core.cached import cached_property
from explorer.core.errors import ExplorerError
from explorer.core.vocabulary import BYTE_ALPHABET, Ints, Notation, code_points
from explorer.formats.gguf.model import BYTE_OF, BYTE_TOKENS, NO_IDS, TEXT_DECODER, GgufModel, marked_spec
from explorer.formats.gguf.pre_types import BY_LINE, ENDING, Before, PreType, Spelling
from explorer.formats.gguf.stretches import Stretch
from explorer.formats.gguf.tokens import Tokens
from explorer.formats.gguf.unicode import as_known, has_later_characters

Merges = list[tuple[str, str]]
#: The bytes that a text can have.
UTF8_LETTERS = BYTE_ALPHABET[:0xC0] + BYTE_ALPHABET[0xC2:0xF5]
#: The regex engine gives up on a run of whitespace four times as long as this.
LONG_RUN = 250_000
NOTATIONS = {
    Spelling.BYTES: Notation(byte_level=True),
    Spelling.MARKED: Notation(space_mark=MARK, byte_fallback=True),
    Spelling.TEXT: Notation(byte_fallback=True),
}


class Bpe(GgufModel):
    algorithm = "BPE"
    fuses_unknown = False

    def __init__(self, tokens: Tokens, merges: list[str], pre_type: PreType, unknown_id: int | None) -> None:
        self._tokens = tokens
        self._type = pre_type
        self.unknown_id = unknown_id
        self.notation = NOTATIONS[pre_type.spelling]
        # One string, which takes a fifth of a list's memory.
        self._merge_lines = "\0".join(dict.fromkeys(merges))
        if pre_type.keeps_newline_runs:
            self.whole_runs = {text: token_id for text, token_id in tokens.ids.items() if not text.strip("\n")}

    @cached_property
    def caveat(self) -> str | None:  # type: ignore[override]
        return self._faults()

    def _faults(self) -> str | None:
        patterns = "".join(self._type.patterns)
        faults = {
            "characters added after Unicode 15.1": as_known(patterns) != patterns,
            "the long ſ after an apostrophe": ENDING in patterns,
            "capitals that have no simple lower case": self._type.lowercase,
            "runs of newlines": self.whole_runs,
            "bytes and merges that have no token": self._built[1],
        }
        return ", or on ".join(fault for fault, applies in faults.items() if applies) or None

    def prepare(self, fragment: str, *, prefix_space: bool) -> str:
        if prefix_space and not fragment.startswith(" "):
            fragment = " " + fragment
        if self._type.lowercase:
            fragment = self._type.lowercase(fragment)
        return fragment.replace(" ", MARK) if self.notation.space_mark else fragment

    def encode(self, prepared: list[str]) -> list[Ints]:
        engine, missing = self._built
        encoded = (engine if _is_plain("".join(prepared)) else self._strict).encode_batch(prepared)
        if not missing or np.concatenate([NO_IDS, *encoded]).max(initial=0) < len(self._tokens.ids):
            return encoded
        real = self._stand_ins
        return [np.array([each for n in ids.tolist() for each in real.get(n, (n,))], np.int64) for ids in encoded]

    def words(self, prepared: str) -> tuple[bytes, Ints]:
        stream = self._splitter.stream(prepared)
        return stream.data, stream.word_starts

    def edits_by_context(self, text: str) -> bool:
        return self._type.marks_lines and "\n" in text

    def stretches(self, fragment: str, *, prefix_space: bool) -> list[Stretch]:
        if not self._type.marks_lines:
            return super().stretches(fragment, prefix_space=prefix_space)
        stretches = []
        for line in re.finditer(BY_LINE, fragment):
            prepared = self.prepare(line[0], prefix_space=prefix_space and not line.start())
            stretches.append(Stretch(*line.span(), prepared))
        return stretches

    def ordinary_piece(self, spelling: str) -> bytes:
        if self.notation.space_mark:
            return super().ordinary_piece(spelling)
        if self._type.has_unknown:
            return spelling.encode()
        # llama.cpp reads the whitespace type's tokens in this way too, though they are plain text.
        return b"".join(
            BYTE_OF.get(letter) or f"[UNK_BYTE_0x{letter.encode().hex()}{spelling}]".encode() for letter in spelling
        )

    def spec(self, *, prefix_space: bool) -> Spec:
        ids = self._tokens.ids
        merges = [pair for pair in self._merges() if {*pair, "".join(pair)} <= ids.keys()]
        model = self._model(ids, json.dumps(merges))
        if self.notation.space_mark:
            spec = marked_spec(model, prefix_space=prefix_space)
        else:
            decoder = (SPELL_BYTES,) if self.notation.byte_level else TEXT_DECODER
            spec = Spec(model, decoder=decoder)
        lowercasing = ({"type": "Lowercase"},) if self._type.lowercase else ()
        normalizer = (*spec.normalizer, *lowercasing, *self._type.normalizer)
        spec = replace(spec, normalizer=normalizer, pre_tokenizer=self._splits(strict=False))
        return spec.with_prefix_space(prefix_space) if self.notation.byte_level else spec

    def _merges(self) -> Merges:
        return re.findall(r"(?<![^\0])([^\0][^ \0]*) ([^\0]+)", self._merge_lines)

    @property
    def _has_fallback(self) -> bool:
        return self.notation.byte_fallback and self.unknown_id is None

    def _model(self, ids: dict[str, int], merges_json: str) -> Model:
        fallback = self._has_fallback and all(byte in ids for byte in BYTE_TOKENS)
        settings = {"type": "BPE", "byte_fallback": fallback, "ignore_merges": self._type.ignores_merges}
        if self.unknown_id is not None:
            settings["unk_token"] = self._tokens.spellings[self.unknown_id]
        return Model(settings, f'"vocab":{json.dumps(ids, check_circular=False)},"merges":{merges_json}'.encode())

    def _splits(self, *, strict: bool) -> Steps:
        splits = tuple(
            split_step(
                RustRegex(_strictly(pattern) if strict else pattern),
                "MergedWithNext" if isinstance(pattern, Before) else "Isolated",
            )
            for pattern in self._type.patterns
        )
        spelling = (SPELL_BYTES,) if self.notation.byte_level else ()
        return (*self._type.first_splits, *splits, *spelling)

    @cached_property
    def _built(self) -> tuple[PipelineEngine, list[str]]:
        """The engine, and the bytes and merges that have no token, which get the ids after the file's own.

        It has the patterns as others spell them, which the library runs several times as fast as the strict ones.
        """
        ids, count = dict(self._tokens.ids), len(self._tokens.ids)
        if self.notation.byte_level:
            # The library would match these against the text's bytes. llama.cpp never reaches them.
            for token_id in _outside_alphabet(self._tokens.spellings):
                del ids[self._tokens.spellings[token_id]]
        missing = [byte for byte in BYTE_TOKENS if byte not in ids] if self._has_fallback else []
        if self.notation.byte_level:
            missing = [letter for letter in UTF8_LETTERS if letter not in ids]
        ids.update(zip(missing, range(count, count + len(missing)), strict=True))
        try:
            return self._engine(self._model(ids, _as_pairs(self._merge_lines)), strict=False), missing
        except ExplorerError:
            merges = self._merges()
            if self.notation.byte_level:
                letters = set(BYTE_ALPHABET)
                merges = [pair for pair in merges if letters.issuperset("".join(pair))]
            missing += sorted({text for pair in merges for text in (*pair, "".join(pair))} - ids.keys())
            ids.update(zip(missing, range(count, count + len(missing)), strict=True))
            return self._engine(self._model(ids, json.dumps(merges)), strict=False), missing

    @cached_property
    def _stand_ins(self) -> dict[int, list[int]]:
        """llama.cpp spells a missing token in bytes. In a byte-level vocabulary, it finds only the ASCII ones."""
        ids, stand_ins = self._tokens.ids, {}
        for token_id, spelling in enumerate(self._built[1], len(ids)):
            if self.unknown_id is not None:
                parts = [self._tokens.spellings[self.unknown_id]]
            elif self.notation.byte_level:
                parts = list(filter(str.isascii, spelling))
            else:
                parts = [] if spelling in BYTE_TOKENS else [BYTE_TOKENS[byte] for byte in spelling.encode()]
            stand_ins[token_id] = [ids[part] for part in parts if part in ids]
        if self._type.ignores_merges:
            # The library takes such a word whole, where llama.cpp merges it, perhaps to something else.
            engine = self._built[0]
            model = engine.spec().model.with_settings(ignore_merges=False)
            merging = PipelineEngine(Spec(model, pre_tokenizer=(SPELL_BYTES,)))
            for token_id in list(stand_ins):
                raw = engine.vocabulary.bytes_of(token_id)
                if (word := raw.decode(errors="replace")).encode() == raw:
                    merged = merging.encode(word).tolist()
                    stand_ins[token_id] = [each for part in merged for each in stand_ins.get(part, (part,))]
        return stand_ins

    def _engine(self, model: Model, *, strict: bool) -> PipelineEngine:
        # The decoder is never run. It tells the engine that ▁ is a space.
        decoder = marked_spec(model, prefix_space=False).decoder if self.notation.space_mark else ()
        return engine_for(Spec(model, self._type.normalizer, self._splits(strict=strict), decoder))

    @cached_property
    def _strict(self) -> PipelineEngine:
        return self._engine(self._built[0].spec().model, strict=True)

    @cached_property
    def _splitter(self) -> PipelineEngine:
        """Finds words, and drops the bytes that have no token, without reading the whole vocabulary."""
        known = [token for token in self._tokens.spellings if len(token) == 1 or token.startswith("<0x")]
        if self.unknown_id is not None:
            known = list(dict.fromkeys([*known, self._tokens.spellings[self.unknown_id]]))
        return self._engine(self._model({letter: n for n, letter in enumerate(known)}, "[]"), strict=True)


def _as_pairs(merge_lines: str) -> str:
    r"""Merges as JSON, with no object made for each. One that isn't two parts gives a list that the library refuses.

    >>> _as_pairs("a b\0ab c")
    '[["a","b"],["ab","c"]]'
    """
    quoted = json.dumps(merge_lines.replace("\0", "\x7f"), ensure_ascii=False)
    return "[[" + quoted.replace(" ", '","').replace("\x7f", '"],["') + "]]"


def _is_plain(text: str) -> bool:
    """Whether `_strictly` changes nothing for this text."""
    if len(text) > LONG_RUN and any(
        text[end - LONG_RUN : end].isspace() for end in range(LONG_RUN, len(text), LONG_RUN)
    ):
        return False
    return "'ſ" not in text and not has_later_characters(text)


def _strictly(pattern: str) -> str:
    # To Unicode, and not to llama.cpp, the long ſ is a case of s.
    pattern = pattern.replace(ENDING, r"(?:'[sS]|(?i:'t|'re|'ve|'m|'ll|'d))")
    # The same matches, with one point to backtrack to in 64 characters.
    for space in (r"\s", " "):
        pattern = pattern.replace(rf"{space}+(?!\S)", rf"(?:{space}{{64}})*{space}{{1,64}}(?!\S)")
    return as_known(pattern)


def _outside_alphabet(spellings: list[str]) -> list[int]:
    strange = np.ones(0x200, bool)
    strange[code_points(BYTE_ALPHABET + "\0")] = False
    codes = code_points("\0".join(spellings))
    places = np.flatnonzero(strange.take(codes, mode="clip"))
    return sorted(set(np.searchsorted(np.flatnonzero(codes == 0), places).tolist()))
