"""Why these tokens: each stage's output for some of a text's tokens, as they were cut in their context."""

from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile

import numpy as np

from explorer.analysis.explain.model_steps import Steps, model_steps
from explorer.analysis.explain.round_trip import Loss, changes, losses, normalize, normalizer_steps
from explorer.analysis.explain.ruled_out import MOST_REPLACED, RuledOut, ruled_out
from explorer.core.encoding import Encoding, Run, Source
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Kind

MOST_TOKENS, MOST_CHARS = 256, 10_000
#: How many tokens a selection grows on each side to take in its word. Without spaces, a word can be a whole text.
MOST_GROWTH = 12


@dataclass(frozen=True)
class Word:
    """What the model was given at once, or a part of that."""

    data: bytes
    ids: list[int]
    starts: bool
    ends: bool
    is_added: bool
    steps: Steps | None


@dataclass(frozen=True)
class NormalizedSegment:
    """An added token, or the text between two, with what each step of the normalizer made of it."""

    text: str
    added_id: int | None
    normalized: list[str]


@dataclass(frozen=True)
class Explanation:
    tokenizer: Tokenizer
    #: Which of the encoding's `token_count` tokens are explained, and their ids.
    tokens: range
    token_count: int
    ids: list[int]
    char_start: int = 0
    text: str = ""
    segments: list[NormalizedSegment] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)
    #: The places in `ids` of the tokens that were inserted.
    inserted: list[int] = field(default_factory=list)
    is_padding: bool = False
    #: None where the text is too long to compare, or the tokens end within a character.
    decoded: str | None = None
    losses: list[Loss] = field(default_factory=list)
    #: Unless earlier tokens were chosen: the longer tokens that a model can't go on with.
    ruled_out: list[RuledOut] = field(default_factory=list)


def explain(
    tokenizer: Tokenizer,
    text: str,
    *,
    tokens: range | None = None,
    add_special_tokens: bool = True,
    split_special_tokens: bool | None = None,
) -> Explanation:
    """Explain a text from its start, or the words that hold `tokens`."""
    encoding = tokenizer.encode(text, add_special_tokens=add_special_tokens, split_special_tokens=split_special_tokens)
    return explain_tokens(encoding, tokens)


def explain_tokens(encoding: Encoding, tokens: range | None = None) -> Explanation:
    """Explain the words that hold these tokens. Of a pair, it takes the first text that they are in."""
    encoding.tokenizer.require_ids("explain tokens")
    count = len(encoding)
    if tokens is not None and not 0 <= tokens.start < min(tokens.stop, count):
        raise ExplorerError(f"Choose tokens among the {count:,} that there are, counting from 0.")
    first, stop = (0, count) if tokens is None else (tokens.start, min(tokens.stop, count))
    run_starts = np.cumsum([0, *(len(run.ids) for run in encoding.runs)]).tolist()
    holding = (
        (index, run.source)
        for index, (run, at) in enumerate(zip(encoding.runs, run_starts, strict=False))
        if run.source and (tokens is None or max(first, at) < min(stop, at + len(run.ids)))
    )
    index, source = next(holding, (0, None))
    if source is None:
        ids = encoding.ids[first : min(stop, first + MOST_TOKENS)].tolist()
        span, is_padding = range(first, first + len(ids)), not encoding.attention_mask[first]
        return Explanation(encoding.tokenizer, span, count, ids, inserted=list(range(len(ids))), is_padding=is_padding)

    # A token's number in the source is its number in the encoding, plus `shift`.
    run, at = encoding.runs[index], run_starts[index]
    shift, window = run.start - at, range(run.start, run.start + len(run.ids))
    if not isinstance(source.text, str) and len(window):
        number = int(source.word_numbers[max(first + shift, window.start)])
        skipped = int(np.searchsorted(source.word_numbers, number))
        source, shift = source.word(number), shift - skipped
        window = range(max(window.start - skipped, 0), min(window.stop - skipped, len(source.ids)))
    cuts = _Cuts(source)
    start, end = cuts.widen(max(first + shift, window.start), min(stop + shift, window.stop), window)
    lead = _inserted(encoding.runs[:index][::-1]) if start - shift == at else 0
    trail = _inserted(encoding.runs[index + 1 :]) if end - shift == at + len(run.ids) else 0
    span = range(start - shift - lead, end - shift + trail)
    whole = Explanation(encoding.tokenizer, span, count, encoding.ids[span.start : span.stop].tolist())
    inserted = [*range(lead), *range(len(span) - trail, len(span))]
    explanation = _with_stages(replace(whole, inserted=inserted), cuts, start, end)
    ends_text = run.source is source and window.stop == len(source.ids) and (tokens is None or end == window.stop)
    return replace(explanation, ruled_out=_ruled_out(encoding.tokenizer, cuts)) if ends_text else explanation


def _inserted(runs: list[Run]) -> int:
    """How many inserted tokens these runs start with."""
    return sum(len(run.ids) for run in takewhile(lambda run: not (run.source or run.is_padding), runs))


class _Cuts:
    """What kind of boundary lies before each token of a source."""

    def __init__(self, source: Source) -> None:
        self.source, self.ids = source, source.ids
        self.text = source.text if isinstance(source.text, str) else ""
        self.stream, self.edges = source.tiling
        self.offsets = source.spans.offsets

    def data(self, start: int, end: int) -> bytes:
        return self.stream.data[self.edges[start] : self.edges[end]]

    def _is_among(self, index: int, places: np.ndarray) -> bool:
        found = places.searchsorted(self.edges[index])
        return bool(found < len(places) and places[found] == self.edges[index])

    def is_added(self, index: int) -> bool:
        return 0 <= index < len(self.ids) and self._is_among(index, self.stream.added_starts)

    def starts_word(self, index: int) -> bool:
        return index in (0, len(self.ids)) or self._is_among(index, self.stream.word_starts)

    def starts_part(self, index: int) -> bool:
        """A word, or a space within one, as where no pre-tokenizer cuts the text."""
        return self.starts_word(index) or (
            self.data(index, index + 1)[:1].isspace() and not self.data(index - 1, index).isspace()
        )

    def starts_char(self, index: int) -> bool:
        if index in (0, len(self.ids)):
            return True
        continues = b"\x80" <= self.data(index, index + 1) < b"\xc0"
        return not continues and bool(self.offsets[index, 0] >= self.offsets[index - 1, 1])

    def nearest(self, index: int, limit: int) -> int:
        """The best place to cut, from `index` towards `limit`."""
        step = 1 if limit > index else -1
        places = range(index, limit + step, step)
        near = (at for at in places[: MOST_GROWTH + 1] if self.starts_part(at) and self.starts_char(at))
        further = (at for at in places[MOST_GROWTH : 4 * MOST_GROWTH] if self.starts_char(at))
        return next(near, next(further, places[: MOST_GROWTH + 1][-1]))

    def widen(self, start: int, end: int, window: range) -> tuple[int, int]:
        return self.nearest(start, window.start), self.nearest(min(end, start + MOST_TOKENS), window.stop)


def _ruled_out(tokenizer: Tokenizer, cuts: _Cuts) -> list[RuledOut]:
    # Whitespace that no token spans, as in BERT, has ended the last word.
    if not len(cuts.ids) or cuts.text[cuts.offsets[-1, 1] :].isspace():
        return []
    return ruled_out(tokenizer, cuts.ids[-MOST_REPLACED:].tolist())


def _with_stages(explanation: Explanation, cuts: _Cuts, start: int, end: int) -> Explanation:
    tokenizer, ids, offsets = explanation.tokenizer, cuts.ids, cuts.offsets
    # The text that no token spans, such as BERT's spaces, goes with the token after it.
    char_start = int(min(offsets[start - 1, 1], offsets[start, 0])) if start else 0
    char_end = int(offsets[end - 1, 1]) if end < len(ids) else len(cuts.text)
    text = cuts.text[char_start : min(char_end, char_start + MOST_CHARS)]
    words = []
    for first, last in pairwise(at for at in range(start, end + 1) if at in (start, end) or cuts.starts_part(at)):
        data, word_ids, is_added = cuts.data(first, last), ids[first:last].tolist(), cuts.is_added(first)
        place = {"starts": cuts.starts_word(first), "ends": cuts.starts_word(last)}
        steps = None if is_added else model_steps(tokenizer.engine, data, word_ids, **place)
        words.append(Word(data[: 4 * MOST_CHARS], word_ids, **place, is_added=is_added, steps=steps))
    segments = _segments(tokenizer, cuts, range(start, end), char_start, text)
    explanation = replace(explanation, char_start=char_start, text=text, segments=segments, words=words)
    if char_end - char_start > MOST_CHARS or not (cuts.starts_char(start) and cuts.starts_char(end)):
        return explanation

    # Decoders treat the start of a text differently, so the word before comes along and is taken off again.
    context = cuts.nearest(start - 1, 0) if start else 0
    decoded, head = tokenizer.decode(ids[context:end]), tokenizer.decode(ids[context:start])
    decoded = decoded[next((change.new_start for change in changes(head, decoded)), len(decoded)) :]
    unknown = start + np.flatnonzero(cuts.source.spans.kind_codes[start:end] == Kind.UNKNOWN.code)
    unknown_text = tokenizer.decode(ids[unknown[:1]]).strip()
    stages = _stage_texts(tokenizer, segments, words)
    found = losses(text, decoded, stages, (offsets[unknown] - char_start).tolist(), unknown_text)
    found = [replace(loss, char_start=loss.char_start + char_start) for loss in found]
    return replace(explanation, decoded=decoded, losses=found)


def _segments(tokenizer: Tokenizer, cuts: _Cuts, tokens: range, char_start: int, text: str) -> list[NormalizedSegment]:
    engine = tokenizer.engine
    step_count = len(normalizer_steps(engine))

    def divides_text(index: int) -> bool:
        """Whether the normalizer sees the text on the two sides of this token apart."""
        if not 0 <= index < len(cuts.ids):
            return True
        token = engine.added_tokens.get(int(cuts.ids[index])) if cuts.is_added(index) else None
        return token is not None and not token.normalized

    def segment(piece: str, added_id: int | None, before: int, after: int) -> NormalizedSegment:
        return NormalizedSegment(
            piece, added_id, normalize(engine, piece, starts=divides_text(before), ends=divides_text(after))
        )

    segments, position, previous = [], 0, tokens.start - 1
    for index in filter(cuts.is_added, tokens):
        first, last = (cuts.offsets[index] - char_start).tolist()
        segments.append(segment(text[position:first], None, previous, index))
        added_id = int(cuts.ids[index])
        if divides_text(index):
            segments.append(
                NormalizedSegment(text[first:last], added_id, [engine.added_tokens[added_id].content] * step_count)
            )
        else:
            segments.append(segment(text[first:last], added_id, index - 1 if first == position else index, index + 1))
        position, previous = last, index
    segments.append(segment(text[position:], None, previous, tokens.stop))
    return [each for each in segments if each.text]


def _stage_texts(tokenizer: Tokenizer, segments: list[NormalizedSegment], words: list[Word]) -> list[tuple[str, str]]:
    """The whole text after each stage up to the model, with spaces as spaces."""
    mark, added = tokenizer.vocabulary.notation.space_mark or " ", tokenizer.engine.added_tokens

    def matched(segment: NormalizedSegment) -> str:
        token = None if segment.added_id is None else added.get(segment.added_id)
        return segment.text.strip() if token and (token.lstrip or token.rstrip) else segment.text

    stages = [("added tokens", "".join(map(matched, segments)))]
    for index, (step, _) in enumerate(normalizer_steps(tokenizer.engine)):
        output = "".join(segment.normalized[index] for segment in segments)
        stages.append((f"normalizer ({step['type']})", output.replace(mark, " ")))
    return [*stages, ("pre-tokenizer", b"".join(word.data for word in words).decode(errors="replace"))]
