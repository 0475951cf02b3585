"""The half of training that runs in the worker: count a pipeline's words, and have sentencepiece learn from them.

sentencepiece never sees the text. Each *symbol* that a word can start out as ("Ġ", "##e", "s</w>") is handed over as
one meaningless character. So its trainers serve every notation, and none of its own rules about spaces apply.
"""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from explorer.analysis.documents import Document, bytes_read, parts
from explorer.core import limits
from explorer.core.added_token import AddedToken
from explorer.core.backend.pipeline import PipelineEngine
from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.staged import engine_for
from explorer.core.errors import ExplorerError
from explorer.core.progress import Progress
from explorer.core.text import utf8
from explorer.core.vocabulary import BYTE_ALPHABET, Notation, code_points, spell_bytes
from explorer.formats.merges import last_merges

COUNTING = "Counting words"
#: An added token that keeps documents apart, so that a batch takes one call.
BETWEEN = "\ufdd0\ufdd1\ufdd2"
#: Longer words are learned from in parts.
WORD_SYMBOLS = 256
#: The longest token, in symbols. Four bytes can be one character.
TOKEN_SYMBOLS = 16
#: Unigram's trainer writes each word out as often as it occurs, so the counts are scaled down to this many symbols.
UNIGRAM_SYMBOLS = 8_000_000
FIRST_STAND_IN = 0x20000


@dataclass(frozen=True)
class Plan:
    algorithm: str
    #: Without its added tokens, vocabulary and merges.
    pipeline: Spec
    notation: Notation
    #: The tokens that are kept, which get the first ids.
    reserved: Sequence[str]
    added: Sequence[AddedToken]
    #: The unknown token's place in `reserved`.
    unknown: int | None
    vocab_size: int

    @property
    def fixed(self) -> list[str]:
        """The tokens that the vocabulary has whatever the corpus holds."""
        notation = self.notation
        if notation.byte_level:
            return list(dict.fromkeys([*self.reserved, *(form for c in BYTE_ALPHABET for form in self.forms(c))]))
        fallback = [f"<0x{byte:02X}>" for byte in range(256)] if notation.byte_fallback else []
        return list(dict.fromkeys([*self.reserved, *fallback, *notation.space_mark]))

    def forms(self, letter: str) -> list[str]:
        """A letter's symbols, for each place in a word."""
        prefix, suffix = self.notation.continuing_prefix, self.notation.word_suffix
        return list(dict.fromkeys(before + letter + after for before in ("", prefix) for after in ("", suffix)))

    def check_room(self, needed: int) -> None:
        if needed >= self.vocab_size:
            raise ExplorerError(
                f"A vocabulary of {self.vocab_size:,} has no room to learn anything: the special tokens and the "
                f"alphabet take {needed:,}. Choose a larger size."
            )

    def build(self, model: dict[str, Any]) -> Spec:
        built = Model.of(**{**self.pipeline.model.settings, **model})
        return replace(self.pipeline, model=built).with_added_tokens(self.added)

    def model(self, tokens: Sequence[str], scores: Sequence[float], merges: Sequence[Sequence[str]]) -> dict[str, Any]:
        if self.algorithm == "Unigram":
            padded = [0.0] * (len(tokens) - len(scores)) + list(scores)
            return {"vocab": list(zip(tokens, padded, strict=True)), "unk_id": self.unknown}
        vocab = {token: token_id for token_id, token in enumerate(tokens)}
        return {"vocab": vocab, "merges": merges} if self.algorithm == "BPE" else {"vocab": vocab}


@dataclass
class _Job:
    plan: Plan
    engine: PipelineEngine
    words: Counter[bytes]
    pruned: bool = False


_job: _Job


def begin(plan: Plan, *, progress: Progress) -> None:
    global _job
    progress(COUNTING, 0, 0)
    spec = plan.build(plan.model(plan.fixed, [], []))
    # Each document is the start of a text, though many are joined into one.
    splits = tuple(
        step | {"prepend_scheme": "always"} if step.get("prepend_scheme") == "first" else step
        for step in spec.pre_tokenizer
    )
    spec = replace(spec, pre_tokenizer=splits).with_added_tokens([AddedToken(BETWEEN, normalized=False)])
    _job = _Job(plan, engine_for(spec), Counter())


def count(documents: Iterable[Document], *, progress: Progress) -> None:
    for texts in parts(documents):
        progress(COUNTING, *bytes_read(documents))
        _count(BETWEEN.join(texts))


def _count(text: str) -> None:
    utf8(text)
    stream = _job.engine.stream(text)
    # 0xFF is never part of UTF-8.
    marked = np.insert(np.frombuffer(stream.data, np.uint8), stream.word_starts, 0xFF).tobytes()
    if _job.plan.notation.space_mark:
        # A pipeline like Llama 2's hands its model whole texts, yet its vocabulary was learned from words.
        marked = re.sub(rb"(?<=[^ \xff]) ", b"\xff ", marked)
    _job.words.update(marked.split(b"\xff"))
    if len(_job.words) > limits.TRAINED_WORDS.value:
        _job.words = Counter(dict(_job.words.most_common(limits.TRAINED_WORDS.value // 2)))
        _job.pruned = True


def finish(log: Path, *, progress: Progress) -> tuple[Spec, list[str]]:
    """The trained pipeline, and notes on it."""
    plan, notation, vocabulary = _job.plan, _job.plan.notation, _job.engine.vocabulary
    for raw in (b"", *map(vocabulary.bytes_of, vocabulary.added)):
        del _job.words[raw]
    words = {
        spell_bytes(raw) if notation.byte_level else raw.decode().replace(" ", notation.space_mark or " "): times
        for raw, times in _job.words.items()
    }
    if not words:
        raise ExplorerError("The corpus has no words to learn from. Check the files and the column.")
    notes: list[str] = []
    if plan.algorithm == "WordLevel":
        tokens = list(dict.fromkeys([*plan.fixed, *sorted(words, key=lambda word: -words[word])]))
        model = plan.model(tokens[: plan.vocab_size], [], [])
    else:
        model = _subwords(plan, words, log, notes)
    if (size := len(model["vocab"])) < plan.vocab_size:
        notes.append(f"The corpus gave only {size:,} of the {plan.vocab_size:,} tokens asked for.")
    if _job.pruned:
        notes.append(f"The corpus has over {limits.TRAINED_WORDS} distinct words, so the rarest were left out.")
    return plan.build(model), notes


def _subwords(plan: Plan, words: dict[str, int], log: Path, notes: list[str]) -> dict[str, Any]:
    prefix, suffix, fixed = plan.notation.continuing_prefix, plan.notation.word_suffix, plan.fixed
    letters = list(BYTE_ALPHABET) if plan.notation.byte_level else _letters(plan, words, notes)
    symbols = list(dict.fromkeys(form for letter in letters for form in plan.forms(letter)))
    stand_in = {symbol: chr(FIRST_STAND_IN + number) for number, symbol in enumerate(symbols)}
    alphabet = list(dict.fromkeys([*fixed, *symbols]))
    plan.check_room(len(alphabet))

    def spell(piece: str) -> str:
        first, *rest = (symbols[ord(char) - FIRST_STAND_IN] for char in piece)
        return first + "".join(symbol[len(prefix) :] for symbol in rest)

    inner = _Table({ord(letter): stand_in[prefix + letter] for letter in letters})
    runs: Counter[str] = Counter()
    for word, times in words.items():
        hidden = word.translate(inner)
        if prefix or suffix:
            ends = [word + suffix] if len(word) == 1 else [word[0], prefix + word[-1] + suffix]
            hidden = hidden[1:-1].join(stand_in.get(symbol, " ") for symbol in ends)
        for run in hidden.split():
            for start in range(0, len(run), WORD_SYMBOLS):
                runs[run[start : start + WORD_SYMBOLS]] += times
    room = plan.vocab_size - len(alphabet)
    scores = _learn(plan, runs, room + len(plan.reserved), log)
    taken = set(alphabet)
    learned = list({spell(piece): piece for piece in scores if spell(piece) not in taken}.items())[:room]
    if plan.algorithm == "Unigram":
        rarest = min(scores.values())
        pieces = {token: scores[piece] for token, piece in learned}
        pieces |= {symbol: scores.get(stand_in[symbol], rarest) for symbol in symbols if symbol not in plan.reserved}
        ranked = sorted(pieces, key=lambda token: -pieces[token])
        unscored = [token for token in fixed if token not in pieces]
        return plan.model(unscored + ranked, [pieces[token] for token in ranked], [])
    merged = [piece for _, piece in learned]
    sizes = np.array([len(piece) for piece in merged], np.int64)
    reached, cuts = last_merges(code_points("".join(merged)), sizes, np.arange(len(merged)))
    merges = [(spell(merged[n][:cut]), spell(merged[n][cut:])) for n, cut in zip(reached, cuts, strict=True)]
    return plan.model([*alphabet, *(token for token, _ in learned)], [], merges)


class _Table(dict[int, str]):
    """For `str.translate`. A letter that was left out of the alphabet ends a word."""

    def __missing__(self, code: int) -> str:
        return " "


def _letters(plan: Plan, words: dict[str, int], notes: list[str]) -> list[str]:
    """The corpus's characters. With byte fallback, the rarest give way so that half the room is left to learn in."""
    letters = set("".join(words))
    most = (plan.vocab_size - len(plan.fixed)) // 2 // len(plan.forms("a"))
    if plan.notation.byte_fallback and len(letters) > most:
        counts: Counter[str] = Counter()
        for word, times in words.items():
            for letter in word:
                counts[letter] += times
        notes.append(f"The corpus's rarest characters are spelled in bytes: {len(letters) - most:,} of them.")
        letters = {letter for letter, _ in counts.most_common(most)}
    return sorted(letters.union(plan.notation.space_mark))


def _learn(plan: Plan, runs: Counter[str], room: int, log: Path) -> dict[str, float]:
    """Every symbol, and about `room` longer pieces, best first and with their scores."""
    # Imported here because the parent process needs only `Plan`.
    import sentencepiece

    is_unigram = plan.algorithm == "Unigram"
    total = sum(len(run) * times for run, times in runs.items())
    scale = total // UNIGRAM_SYMBOLS + 1 if is_unigram else 1

    def lines() -> Iterator[str]:
        for run, times in runs.items():
            # Unigram's candidates are the strings that go on in two ways. So that a whole word can be one, one of its
            # occurrences is followed by a space and a dot, which are dropped again below.
            followed = is_unigram and times > 1
            if followed:
                yield f"{run} .\t1"
            yield f"{run}\t{-(-(times - followed) // scale)}"

    model = io.BytesIO()
    with log.open("w") as logstream:
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=lines(),
                input_format="tsv",
                model_writer=model,
                logstream=logstream,
                model_type="unigram" if is_unigram else "bpe",
                vocab_size=room + len(set("".join(runs))) + 4,
                hard_vocab_limit=False,
                max_sentencepiece_length=TOKEN_SYMBOLS * (4 if plan.notation.byte_level else 1),
                character_coverage=1.0,
                normalization_rule_name="identity",
                add_dummy_prefix=False,
                split_by_unicode_script=False,
                split_by_number=False,
                bos_id=-1,
                eos_id=-1,
            )
        except (RuntimeError, ValueError) as error:
            raise ExplorerError(f"Nothing could be learned from the corpus ({error}). Give more text.") from None
    trained = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    scores = {trained.id_to_piece(n): trained.get_score(n) for n in range(len(trained))}
    return {piece: score for piece, score in scores.items() if ord(min(piece)) >= FIRST_STAND_IN}
