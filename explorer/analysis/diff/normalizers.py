"""Name what one side's normalizer did to a text that the other's didn't."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from explorer.analysis.diff.traces import BothWays, Trace, class_of


@dataclass(frozen=True)
class Normalization:
    description: str
    apply: Callable[[str], str]
    #: Composing and decomposing agree on some characters, so a side is asked which of the two it does.
    composes: bool = False


def _without_marks(text: str) -> str:
    return "".join(char for char in unicodedata.normalize("NFD", text) if unicodedata.category(char) != "Mn")


def _first_code_points(text: str) -> str:
    return "".join(unicodedata.normalize("NFD", char)[0] for char in unicodedata.normalize("NFC", text))


#: From the narrowest description on.
NORMALIZATIONS = [
    Normalization("lowercases", str.lower),
    Normalization("composes characters (NFC)", partial(unicodedata.normalize, "NFC"), composes=True),
    Normalization("decomposes characters (NFD)", partial(unicodedata.normalize, "NFD")),
    Normalization("strips accents", _without_marks),
    Normalization("lowercases and strips accents", lambda text: _without_marks(text).lower()),
    Normalization("keeps only the first code point of a decomposed character", _first_code_points),
    Normalization("replaces compatibility characters (NFKC)", partial(unicodedata.normalize, "NFKC"), composes=True),
    Normalization("replaces compatibility characters (NFKD)", partial(unicodedata.normalize, "NFKD")),
    Normalization("reads ▁ as a space", lambda text: text.replace("▁", " ")),
    Normalization("turns other whitespace into spaces", partial(re.sub, r"\s", " ")),
]


def normalizer_title(text: str, pairs: BothWays) -> str:
    return next(_titles(text, pairs))


def _titles(text: str, pairs: BothWays) -> Iterator[str]:
    """Each description that fits, the narrowest first."""
    a, b = pairs[0]
    only_whitespace_differs = _without_whitespace(a.text) == _without_whitespace(b.text)
    if only_whitespace_differs:
        yield from _whitespace_titles(text, pairs)
    # A side that leaves the text alone did nothing, even if the other's change can be undone.
    changed = [(one, other) for one, other in pairs if one.text.strip(" ") != text.strip(" ")]
    for normalization in NORMALIZATIONS:
        for one, other in changed:
            if _explains(normalization, one, other):
                yield f"Only {one.label} {normalization.description}"
    for one, other in changed:
        mine, theirs = _without_whitespace(one.text), _without_whitespace(other.text)
        if (lost := [char for char in theirs if char not in mine]) and set(mine) <= set(theirs):
            yield f"Only {one.label} drops {class_of(lost[0])}"
    yield "Whitespace is kept differently" if only_whitespace_differs else "Characters are rewritten differently"


def _whitespace_titles(text: str, pairs: BothWays) -> Iterator[str]:
    a, b = pairs[0]
    for one, other in pairs:
        if one.text == " " + other.text and (other.text == text or not text[:1].isspace()):
            yield f"Only {one.label} puts a space before the text"
    if text.strip() and len(a.stream.added_starts) + len(b.stream.added_starts):
        yield "Whitespace next to an added token differs"
    for one, _ in pairs:
        if not one.text:
            yield f"Only {one.label} drops whitespace"


def _explains(normalization: Normalization, one: Trace, other: Trace) -> bool:
    """Whether it turns the other side's text into this side's."""
    if normalization.composes and "\xe9".encode() not in one.engine.stream("e\u0301").data:
        return False
    mine, theirs = one.text.strip(" "), other.text.strip(" ")
    # Stripping a lone accent leaves nothing, which is better called dropping it.
    is_dropped = not one.text or (not mine and theirs.replace("▁", "").strip() != "")
    return mine != theirs and not is_dropped and normalization.apply(theirs).strip(" ") == mine


def _without_whitespace(text: str) -> str:
    return "".join(text.split())
