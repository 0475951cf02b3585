"""How BPE, WordPiece and Unigram each get from one word to its ids, worked out again step by step."""

import heapq
import math
from dataclasses import dataclass

from explorer.analysis.pipeline_tables import Merge, ModelTable, model_table
from explorer.core.engine import Engine
from explorer.core.vocabulary import Kind, spell_bytes

PATHS_KEPT = 4
#: How far below its worst piece Unigram scores an unknown character, in sentencepiece and tokenizers alike.
UNKNOWN_PENALTY = 10.0
#: A longer word is one unknown token, or tokens of a size that nobody would trace.
LONGEST_WORD_BYTES = 2000


@dataclass(frozen=True)
class MergeNode:
    """A token, and the merge that made it from its two children."""

    id: int
    step: int = 0
    rank: int | None = None
    children: tuple["MergeNode", ...] = ()


@dataclass(frozen=True)
class Merging:
    ids: list[int]
    symbols: list[int]
    merges: list[Merge]
    trees: list[MergeNode]
    #: The vocabulary has the whole word, so the model takes it although the merges stop short of it.
    taken_whole: bool = False


@dataclass(frozen=True)
class Matching:
    ids: list[int]
    #: What was left of the word, and the id of its longest start. None makes the whole word unknown.
    matches: list[tuple[str, int | None]]
    too_long: bool = False


@dataclass(frozen=True)
class Path:
    ids: list[int]
    score: float


@dataclass(frozen=True)
class Scoring:
    ids: list[int]
    #: The winner, then the runners-up.
    paths: list[Path]


Steps = Merging | Matching | Scoring


def model_steps(engine: Engine, data: bytes, ids: list[int], *, starts: bool = True, ends: bool = True) -> Steps | None:
    """The steps from a word's bytes to `ids`, or None where the model has none that lead there.

    `starts` and `ends` are false for a part of a longer word. A part that is cut between two tokens gives the same
    tokens alone as it did in the word, under all three algorithms.
    """
    notation, table = engine.vocabulary.notation, model_table(engine)
    word = spell_bytes(data) if notation.byte_level else data.decode(errors="replace")
    word = word.replace(" ", notation.space_mark or " ")
    steps: Steps | None = None
    if engine.algorithm == "WordPiece":
        steps = _match(engine, table, word, starts)
    elif engine.algorithm == "BPE" and len(data) <= LONGEST_WORD_BYTES:
        steps = _merge(engine, table, word, starts, ends)
    elif engine.algorithm == "Unigram" and len(data) <= LONGEST_WORD_BYTES:
        steps = _score(engine, table, word, ids)
    return steps if steps and steps.ids == ids else None


def _model_id(engine: Engine, table: ModelTable, spelling: str) -> int | None:
    """The id of a token that the model itself can give."""
    token_id = engine.token_id(spelling)
    return None if token_id in table.outside else token_id


def _append_unknown(engine: Engine, ids: list[int], char: str) -> None:
    """A character without a token becomes its bytes, or an unknown token, or nothing."""
    unknown_id = engine.vocabulary.unknown_id
    fallback = [token_id for byte in char.encode() if (token_id := engine.token_id(f"<0x{byte:02X}>")) is not None]
    if engine.vocabulary.notation.byte_fallback and len(fallback) == len(char.encode()):
        ids += fallback
    elif unknown_id is not None and not (engine.fuses_unknown and ids[-1:] == [unknown_id]):
        ids.append(unknown_id)


def _merge(engine: Engine, table: ModelTable, word: str, starts: bool, ends: bool) -> Merging:
    notation = engine.vocabulary.notation
    symbols: list[int] = []
    for index, char in enumerate(word):
        prefix = "" if starts and index == 0 else notation.continuing_prefix
        suffix = notation.word_suffix if ends and index == len(word) - 1 else notation.continuing_suffix
        if (token_id := _model_id(engine, table, prefix + char + suffix)) is None:
            _append_unknown(engine, symbols, char)
        else:
            symbols.append(token_id)
    nodes, made = [MergeNode(symbol) for symbol in symbols], []

    def offer(index: int) -> Merge | None:
        return table.merge_of(nodes[index].id, nodes[index + 1].id) if index + 1 < len(nodes) else None

    offers = [offer(index) for index in range(len(nodes))]
    while best := min(filter(None, offers), key=lambda merge: merge.rank, default=None):
        at = next(index for index, merge in enumerate(offers) if merge is best)
        made.append(best)
        nodes[at : at + 2] = [MergeNode(best.merged, len(made), best.rank, tuple(nodes[at : at + 2]))]
        offers[at : at + 2] = [offer(at)]
        if at:
            offers[at - 1] = offer(at - 1)
    ids = [node.id for node in nodes]
    whole = _model_id(engine, table, word) if starts and ends and table.settings.get("ignore_merges") else None
    if whole is not None and ids != [whole]:
        return Merging([whole], symbols, made, nodes, taken_whole=True)
    return Merging(ids, symbols, made, nodes)


def _match(engine: Engine, table: ModelTable, word: str, starts: bool) -> Matching:
    vocabulary = engine.vocabulary
    unknown = [] if vocabulary.unknown_id is None else [vocabulary.unknown_id]
    if len(word) > min(table.settings.get("max_input_chars_per_word") or 100, LONGEST_WORD_BYTES):
        return Matching(unknown, [], too_long=True)
    steps = Matching([], [])
    while word:
        prefix = "" if starts and not steps.ids else vocabulary.notation.continuing_prefix
        for size in range(len(word), 0, -1):
            if (token_id := _model_id(engine, table, prefix + word[:size])) is not None:
                break
        steps.matches.append((word, token_id))
        if token_id is None:
            return Matching(unknown, steps.matches)
        steps.ids.append(token_id)
        word = word[size:]
    return steps


def _score(engine: Engine, table: ModelTable, word: str, ids: list[int]) -> Scoring:
    """The best few ways to cut a word. Libraries break ties differently, so of equal ones `ids` comes first."""
    vocabulary = engine.vocabulary
    unknown_score, longest = float(table.scores.min()) - UNKNOWN_PENALTY, int(vocabulary.sizes.max())
    best: list[list[Path]] = [[Path([], 0.0)]]
    for end in range(1, len(word) + 1):
        arriving = []
        for start in range(max(end - longest, 0), end):
            token_id = _model_id(engine, table, word[start:end])
            if token_id is not None and (vocabulary.kind_codes[token_id] == Kind.ORDINARY.code or token_id in ids):
                score = float(table.scores[token_id])
                arriving += [Path([*path.ids, token_id], path.score + score) for path in best[start]]
            elif start == end - 1:
                for path in best[start]:
                    arriving.append(Path(list(path.ids), path.score + unknown_score))
                    _append_unknown(engine, arriving[-1].ids, word[start])
        kept = heapq.nlargest(PATHS_KEPT, arriving, key=lambda path: path.score)
        given = [path for path in arriving if path.ids == ids[: len(path.ids)] and path not in kept]
        best.append(kept + given[:1])
    paths = best[-1]
    # sentencepiece adds up in single precision, from the start of the whole text.
    tied = [path for path in paths if path.ids == ids and math.isclose(path.score, paths[0].score, abs_tol=0.1)]
    winner = (tied or paths)[0]
    return Scoring(winner.ids, [winner, *(path for path in paths if path.ids != winner.ids)][:PATHS_KEPT])
