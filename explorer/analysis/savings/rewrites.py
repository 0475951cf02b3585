"""The ways to rewrite a text that keep its meaning."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import regex

from explorer.analysis.savings import notations
from explorer.analysis.savings.embedded_json import JsonBlock, find_json
from explorer.core.cached import cached_property

#: A span of a text, and what takes its place.
Edit = tuple[int, int, str]

# Not tabs, which at the end of a line are a table's empty cells; nor after a backslash, which would join two lines.
TRAILING_SPACES = re.compile(r"(?<![ \\]) ++(?=\r?\n|\Z)")
BLANK_LINES = re.compile(r"(\r?\n)(?: *+\r?\n){2,}")
DECOMPOSED = regex.compile(r"\p{L}\p{M}++|[\u1100-\u11ff]{2,}")

#: A character of a script that has no use for joiners. Emoji, Arabic and the scripts of India have.
UNJOINED = r"[\x00-\x7f\s\p{P}\p{Latin}\p{Greek}\p{Cyrillic}\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]"
#: These scripts have no spaces, and mark the end of a word with a zero-width one.
UNSPACED = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
INVISIBLE = regex.compile(
    # Soft hyphens, word joiners and stray byte-order marks.
    r"[\u00ad\u2060\ufeff]+"
    rf"|(?<!{UNSPACED}|\u200b)\u200b++(?!{UNSPACED})"
    rf"|(?<=\A|{UNJOINED})[\u200c\u200d]++(?=\Z|{UNJOINED})"
    # Tag characters, except those that turn a black flag into Scotland's.
    r"|(?<![\U0001f3f4\U000e0000-\U000e007f])[\U000e0000-\U000e007f]+"
)
DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069]+")
RIGHT_TO_LEFT = regex.compile(r"(?!\u200f)[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")

#: How much of a line before and after some JSON tells whether it stands in prose or in code.
LOOK_AROUND = 40
#: The start of a line, a tag or a code fence, or the end of a phrase. Not a key's closing quote, as in `"a": `.
PROSE_BEFORE = re.compile(r"""(?:(?P<line_start>\A|\n)|(?<![=-])>|(?<!["'])[:.?!])[ \t]*\Z""")
PROSE_AFTER = re.compile(r"[ \t]*(?:(?P<line_end>\r?\n|\Z)|(?=<)|(?<= )(?=\w))")
JSON_FENCE = re.compile(r"(?<=```)json[cl5]?(?=\s*\n\s*\Z)", re.IGNORECASE)


class Original:
    """A text to rewrite. Its JSON is looked for once."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def json_blocks(self) -> list[JsonBlock]:
        return find_json(self.text)

    def edited(self, edits: Iterable[Edit]) -> str:
        """`edits` are in order, and don't overlap."""
        pieces, position = [], 0
        for start, end, replacement in edits:
            pieces += [self.text[position:start], replacement]
            position = end
        return "".join([*pieces, self.text[position:]])


@dataclass(frozen=True)
class Rewrite:
    title: str
    apply: Callable[[Original], str]


def _in_json(change: Callable[[str], str], original: Original) -> str:
    spans = (span for block in original.json_blocks for span in block.spans)
    return original.edited((start, end, change(original.text[start:end])) for start, end in spans)


def _outside_json(change: Callable[[str], str], original: Original) -> str:
    """JSON's strings may be file names or keys, which must match to the byte."""
    starts = [0, *(block.end for block in original.json_blocks)]
    ends = [*(block.start for block in original.json_blocks), len(original.text)]
    spans = zip(starts, ends, strict=True)
    return original.edited((start, end, change(original.text[start:end])) for start, end in spans)


def _converted(language: str, write: Callable[[list[Any]], str], original: Original) -> str:
    return original.edited(_conversions(language, write, original))


def _conversions(language: str, write: Callable[[list[Any]], str], original: Original) -> Iterator[Edit]:
    """Put each block in another notation, on lines of its own. One inside code, as in `x = {"a": 1}`, stays."""
    text, done = original.text, 0
    for block in original.json_blocks:
        near = max(block.start - LOOK_AROUND, 0)
        lead = text[near : block.start]
        before, after = PROSE_BEFORE.search(lead), PROSE_AFTER.match(text, block.end)
        if not before or not after:
            continue
        try:
            written = write(block.values)
        except notations.NotWritable:
            continue
        if fence := JSON_FENCE.search(lead):
            yield near + fence.start(), near + fence.end(), language
        start, end = max(near + len(lead.rstrip(" \t")), done), block.end
        if before["line_start"] is None:
            written = f"\n{written}"
        if after["line_end"] is None:
            written, end = f"{written}\n", after.end()
        yield start, end, written
        done = end


def _without_invisible(original: Original) -> str:
    if original.text.isascii():
        return original.text
    needs_direction_marks = RIGHT_TO_LEFT.search(original.text) is not None

    def cleaned(text: str) -> str:
        text = INVISIBLE.sub("", text)
        return text if needs_direction_marks else DIRECTION_MARKS.sub("", text)

    return _outside_json(cleaned, original)


def _composed(text: str) -> str:
    """Join letters with their accents. NFC on the whole text would also replace Ω, and some Han characters."""
    if unicodedata.is_normalized("NFC", text):
        return text
    return DECOMPOSED.sub(lambda found: min(found[0], unicodedata.normalize("NFC", found[0]), key=len), text)


#: By the code that results give.
REWRITES = {
    "json_minified": Rewrite("Minify JSON", partial(_in_json, notations.minified)),
    "json_unescaped": Rewrite("Write out JSON's \\u escapes", partial(_in_json, notations.unescaped)),
    "json_as_yaml": Rewrite("Write JSON as YAML", partial(_converted, "yaml", notations.as_yaml)),
    "json_as_csv": Rewrite("Write a JSON table as CSV", partial(_converted, "csv", notations.as_csv)),
    "trailing_spaces": Rewrite("Remove trailing spaces", lambda original: TRAILING_SPACES.sub("", original.text)),
    "crlf": Rewrite("End lines with LF, not CRLF", lambda original: original.text.replace("\r\n", "\n")),
    "blank_lines": Rewrite("Shorten runs of blank lines", lambda original: BLANK_LINES.sub(r"\1\1", original.text)),
    "invisible_characters": Rewrite("Remove invisible characters", _without_invisible),
    "decomposed_accents": Rewrite("Compose decomposed accents", partial(_outside_json, _composed)),
}
