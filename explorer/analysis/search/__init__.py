"""Find tokens in a vocabulary, and describe one."""

import re
from dataclasses import dataclass
from functools import partial
from time import monotonic

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from explorer.analysis.explain.model_steps import MergeNode, Merging, model_steps
from explorer.analysis.pipeline_tables import Merge, model_table
from explorer.analysis.search.catalog import SCRIPTS, Catalog, catalog
from explorer.analysis.search.matching import matching
from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.text import utf8
from explorer.core.tokenizer import Tokenizer
from explorer.core.vocabulary import Ints, Kind
from explorer.workers import worker

Mask = NDArray[np.bool_]

MODES = ("text", "regex", "id")
ORDERS = ("match", "id", "longest")
TOKEN_KINDS = [kind.value for kind in Kind if kind != Kind.INSERTED]
#: RE2 reads these classes as ASCII, so they are spelled out for it.
UNICODE_CLASSES = {r"\d": r"\p{Nd}", r"\w": r"\pL\pM\p{Nd}\p{Nl}\p{Pc}\x{200C}\x{200D}", r"\s": r"\t-\r\x{85}\pZ"}
#: What RE2 would accept and read differently: word edges, {,3}, POSIX classes, and complements within a class.
NOT_FOR_RE2 = re.compile(r"\\[bBCQ]|\{,|\[:|\[\^?\]|\[.*\\[DWS]", re.DOTALL)
CLASS_OR_ESCAPE = r"\[\^?\]?(?:\\.|[^\]\\])*\]|\\."
MULTILINE = re.compile(r"\(\?[a-z]*m")
TOKENS_A_STEP = 1 << 16


def search(
    tokenizer: Tokenizer,
    query: str = "",
    *,
    by: str = "text",
    kind: str | None = None,
    script: str | None = None,
    min_length: int | None = None,
    max_length: int | None = None,
    order: str = "match",
) -> Ints:
    """The ids of the tokens that meet every condition. Text is found anywhere in a token, in either case."""
    tokenizer.require_ids("search a vocabulary")
    limits.SEARCH_QUERY.check(len(query))
    utf8(query)
    by, order = _choice("by", by, MODES), _choice("order", order, ORDERS)
    vocabulary = tokenizer.vocabulary
    if not (query or kind or script or min_length) and max_length is None and order != "longest":
        # Listing them all needn't wait for the catalog.
        return np.flatnonzero(vocabulary.present)
    tokens = catalog(tokenizer.engine)
    wanted = vocabulary.present & (tokens.lengths >= (min_length or 0))
    if max_length is not None:
        wanted &= tokens.lengths <= max_length
    if kind:
        wanted &= vocabulary.kind_codes == Kind(_choice("kind", kind, TOKEN_KINDS)).code
    if script:
        wanted &= tokens.scripts == SCRIPTS.index(_choice("script", script, SCRIPTS))
    if query and by == "text":
        wanted &= _by_text(tokenizer, tokens, query)
    elif query:
        wanted &= _by_regex(tokens.texts, query) if by == "regex" else _by_id(len(wanted), query)
    ids = np.flatnonzero(wanted)
    if order == "longest":
        return ids[np.argsort(-tokens.lengths[ids], kind="stable")]
    if order == "match" and query and by == "text":
        return ids[np.argsort(_distances(tokenizer, tokens, ids, query), kind="stable")]
    return ids


@dataclass(frozen=True)
class Details:
    id: int
    spelling: str
    text: str
    data: bytes
    kind: str
    script: str
    #: Unigram's log probability.
    score: float | None
    #: BPE's merges that make it, and the way that its own bytes take.
    merges: list[Merge]
    tree: MergeNode | None
    #: The tokens that differ from it only in case and leading space.
    variants: list[int]


def details(tokenizer: Tokenizer, token_id: int) -> Details:
    (spelling,) = tokenizer.convert_ids_to_tokens([token_id])
    engine, vocabulary = tokenizer.engine, tokenizer.vocabulary
    tokens, table, notation = catalog(engine), model_table(engine), vocabulary.notation
    data, merges = vocabulary.bytes_of(token_id), table.merges_into(token_id)
    starts = not (notation.continuing_prefix and spelling.startswith(notation.continuing_prefix))
    is_continued = notation.continuing_suffix and spelling.endswith(notation.continuing_suffix)
    ends = spelling.endswith(notation.word_suffix) and not is_continued
    steps = model_steps(engine, data, [token_id], starts=starts, ends=ends) if merges else None
    stems = pc.utf8_ltrim(tokens.lowercase, " ")
    same = np.flatnonzero(_mask(pc.equal(stems, stems[token_id]))) if stems[token_id].as_py() else np.array([])
    return Details(
        token_id,
        spelling,
        tokens.texts[token_id].as_py(),
        data,
        list(Kind)[vocabulary.kind_codes[token_id]].value,
        SCRIPTS[tokens.scripts[token_id]],
        float(table.scores[token_id]) if token_id < len(table.scores) else None,
        merges,
        steps.trees[0] if isinstance(steps, Merging) and not steps.taken_whole else None,
        [variant for variant in same.tolist() if variant != token_id],
    )


def _choice(name: str, value: str, allowed: tuple[str, ...] | list[str]) -> str:
    for choice in allowed:
        if choice.lower() == value.strip().lower():
            return choice
    raise ExplorerError(f"{name} can't be {value[:40]!r}. Choose one of {', '.join(allowed)}.")


def _mask(column: pa.Array) -> Mask:
    return np.array(column.to_numpy(zero_copy_only=False), bool)


def _lower(query: str) -> str:
    # By the same rule as the catalog's, which is not Python's for İ or a final Σ.
    return str(pc.utf8_lower(pa.scalar(query)).as_py())


def _by_text(tokenizer: Tokenizer, tokens: Catalog, query: str) -> Mask:
    found = _mask(pc.match_substring(tokens.lowercase, _lower(query)))
    notation = tokenizer.vocabulary.notation
    # Spellings count only for a query that is written in them, or é would find every byte E9.
    signs = ["0x", notation.space_mark, notation.continuing_prefix, notation.word_suffix]
    if notation.byte_level:
        signs += ["Ġ", "Ċ", "ĉ"]
    if any(sign and sign in query for sign in signs):
        found |= _mask(pc.match_substring(tokens.spellings, query))
    if (token_id := tokenizer.engine.token_id(query)) is not None:
        found[token_id] = True
    return found


def _distances(tokenizer: Tokenizer, tokens: Catalog, ids: Ints, query: str) -> NDArray[np.uint16]:
    """The text itself comes first, then its variants, then tokens that start with it. Shorter ones lead."""
    stems, stem = pc.utf8_ltrim(tokens.lowercase.take(ids), " "), _lower(query).lstrip(" ")
    is_exact = _mask(pc.equal(tokens.texts.take(ids), query))
    is_variant = _mask(pc.equal(stems, stem)) | (ids == tokenizer.engine.token_id(query))
    tier = np.select([is_exact, is_variant, _mask(pc.starts_with(stems, stem))], [0, 1, 2], 3)
    is_byte = tokens.scripts[ids] == SCRIPTS.index("Bytes")
    # Sixteen bits, which NumPy sorts in linear time.
    return np.array(tier << 9 | np.minimum(tokens.lengths[ids], 255) << 1 | is_byte, np.uint16)


def _by_id(count: int, query: str) -> Mask:
    found = np.zeros(count, bool)
    for part in re.findall(r"[^\s,;\[\]()]+", re.sub(r"\s*(?:[-–:]|\.\.)\s*", "-", query)):
        if not (match := re.fullmatch(r"(\d{1,18})(-(\d{0,18}))?", part)):
            raise ExplorerError(f"{part[:40]!r} is not an id. Give numbers or ranges, such as 13, 100-200.")
        first, is_range, last = match.groups()
        if not is_range:
            last = first
        found[int(first) : int(last) + 1 if last else None] = True
    return found


def _by_regex(texts: pa.StringArray, pattern: str) -> Mask:
    """RE2 takes linear time, and runs here. What it lacks, such as lookaround, runs in a worker that can be ended."""
    found = np.zeros(len(texts), bool)
    if not NOT_FOR_RE2.search(pattern):
        translated, deadline = _for_re2(pattern), monotonic() + limits.SEARCH_TIME.value
        try:
            for start in range(0, len(texts), TOKENS_A_STEP):
                if monotonic() > deadline:
                    raise limits.SEARCH_TIME.error()
                step = slice(start, start + TOKENS_A_STEP)
                found[step] = _mask(pc.match_substring_regex(texts[step], translated))
            return found
        except pa.ArrowInvalid:
            pass
    bounded = partial(worker.call, matching, time=limits.SEARCH_TIME, memory=limits.SEARCH_MEMORY)
    # First on nothing, so that a half-typed expression is refused before the vocabulary is sent.
    bounded(pattern, [])
    found[bounded(_for_python(pattern), texts.to_pylist())] = True
    return found


def _for_python(pattern: str) -> str:
    r"""Python's $ also matches before a last newline, which would take ".\n" for the token ".".

    >>> print(_for_python(r"[$]\$$"))
    [$]\$\Z
    """
    if MULTILINE.search(pattern):
        return pattern
    return re.sub(rf"{CLASS_OR_ESCAPE}|\$", lambda match: r"\Z" if match[0] == "$" else match[0], pattern)


def _for_re2(pattern: str) -> str:
    r"""
    >>> print(_for_re2(r"\D[\d.]\\d"))
    [^\p{Nd}][\p{Nd}.]\\d
    """

    def spell(match: re.Match[str]) -> str:
        part = match[0]
        if part[0] == "[":
            return re.sub(r"\\.", lambda escape: UNICODE_CLASSES.get(escape[0], escape[0]), part)
        members = UNICODE_CLASSES.get(part.lower())
        if not members:
            return part
        return f"[^{members}]" if part.isupper() else f"[{members}]"

    return re.sub(CLASS_OR_ESCAPE, spell, pattern)
