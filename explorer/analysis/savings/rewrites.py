"""The ways to rewrite a text that keep its meaning."""

import re
import unicodedata
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import regex

from explorer.analysis.savings import notations
from explorer.analysis.savings.embedded_json import JsonBlock, find_json
from explorer.core.cached import cached_property

Span = tuple[int, int]
#: A span of a text, and what takes its place.
Edit = tuple[int, int, str]

# Not tabs, which at the end of a line are a table's empty cells; nor after a backslash, which would join two lines.
TRAILING_SPACES = re.compile(r"(?<![ \\]) ++(?=\r?\n|\Z)")
MARKDOWN = re.compile(r"^(?:#{1,6} |```|> |[-*] )|\*\*\w|\]\(", re.MULTILINE)
#: What follows trailing spaces that Markdown reads as a line break: more of the same paragraph.
NEXT_LINE = re.compile(r"\r?\n[ \t]*+(?![-*#] |\d+\. )\S")
#: A fenced block, or a hunk of a patch. Each of their characters may matter.
CODE = re.compile(
    r"^[ \t]*+(?P<fence>```++|~~~++)[^`\n]*+\n(?s:.*?)(?:^[ \t]*+(?P=fence)|\Z)|^@@ -\d.*+(?:\n[ +\\-].*+)++",
    re.MULTILINE,
)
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
LOOK_AROUND = 120
#: The start of a line, a tag or a code fence, or the end of a phrase. Not a key's closing quote, as in `"a": `.
PROSE_BEFORE = re.compile(r"""(?:(?P<line_start>\A|\n)|(?<=[\w"'])>|(?<!["'])[:.?!])[ \t]*\Z""")
PROSE_AFTER = re.compile(r"[ \t]*(?:(?P<line_end>\r?\n|\Z)|(?=<)|(?<= )(?=\w))")
#: A statement or a larger value that goes on from the line before, or to the next.
CODE_BEFORE = re.compile(r"""(?:[=(\[{,]|["']:)\s*\Z""")
CODE_AFTER = re.compile(r"\s*+[)\]},;]")
#: A prompt that shows the form of its reply, which has to stay JSON.
ASKS_FOR_JSON = re.compile(r"\b(?:reply|respond|return|output)\b[^.\n]*\bJSON|JSON (?:format|schema)", re.IGNORECASE)
OPENING_FENCE = re.compile(r"(?:```|~~~)\w*\s*\Z")
#: What sets the next text apart from lines of YAML or CSV. Without it, a sentence would read as one more row.
SET_APART = re.compile(r"\s*+(?:\Z|<|```|~~~)|[ \t\r]*+\n[ \t\r]*+\n")
JSON_FENCE = re.compile(r"(?<=```)json[cl5]?(?=\s*\n\s*\Z)", re.IGNORECASE)


class Original:
    """A text to rewrite. Its JSON is looked for once."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def json_blocks(self) -> list[JsonBlock]:
        return find_json(self.text)

    @cached_property
    def code_spans(self) -> list[Span]:
        return [found.span() for found in CODE.finditer(self.text)]

    def is_in_code(self, position: int) -> bool:
        started = bisect(self.code_spans, position, key=lambda span: span[0])
        return started > 0 and position < self.code_spans[started - 1][1]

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


def _in_prose(change: Callable[[str], str], original: Original) -> str:
    """The strings of JSON and code may be file names or keys, which must match to the byte."""
    text, edits, position = original.text, [], 0
    kept = sorted([*original.code_spans, *((block.start, block.end) for block in original.json_blocks)])
    for start, end in [*kept, (len(text), len(text))]:
        if position < start:
            edits.append((position, start, change(text[position:start])))
        position = max(position, end)
    return original.edited(edits)


def _converted(language: str, write: Callable[[list[Any]], str], original: Original) -> str:
    return original.edited(_conversions(language, write, original))


def _conversions(language: str, write: Callable[[list[Any]], str], original: Original) -> Iterator[Edit]:
    """Put each block in another notation, on lines of its own. One inside code, as in `x = {"a": 1}`, stays."""
    text, done = original.text, 0
    for block in original.json_blocks:
        near = max(block.start - LOOK_AROUND, 0)
        lead = text[near : block.start]
        before, after = PROSE_BEFORE.search(lead), PROSE_AFTER.match(text, block.end)
        if not before or not after or _must_stay_json(original, block, lead):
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
        if not SET_APART.match(text, block.end):
            written += "\n"
        yield start, end, written
        done = end


def _must_stay_json(original: Original, block: JsonBlock, lead: str) -> bool:
    """`lead` is the text just before the block."""
    if original.is_in_code(block.start):
        fills_fence = OPENING_FENCE.search(lead) and SET_APART.match(original.text, block.end)
        if not fills_fence:
            return True
    return bool(CODE_BEFORE.search(lead) or CODE_AFTER.match(original.text, block.end) or ASKS_FOR_JSON.search(lead))


def _without_trailing_spaces(original: Original) -> str:
    text = original.text
    is_markdown = MARKDOWN.search(text) is not None

    def kept(spaces: re.Match[str]) -> str:
        if original.is_in_code(spaces.start()):
            return spaces[0]
        follows_text = spaces.start() > 0 and not text[spaces.start() - 1].isspace()
        is_line_break = is_markdown and len(spaces[0]) >= 2 and follows_text and NEXT_LINE.match(text, spaces.end())
        return "  " if is_line_break else ""

    return TRAILING_SPACES.sub(kept, text)


def _without_blank_runs(original: Original) -> str:
    return BLANK_LINES.sub(lambda run: run[0] if original.is_in_code(run.start()) else run[1] * 2, original.text)


def _without_invisible(original: Original) -> str:
    if original.text.isascii():
        return original.text
    needs_direction_marks = RIGHT_TO_LEFT.search(original.text) is not None

    def cleaned(text: str) -> str:
        text = INVISIBLE.sub("", text)
        return text if needs_direction_marks else DIRECTION_MARKS.sub("", text)

    return _in_prose(cleaned, original)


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
    "trailing_spaces": Rewrite("Remove trailing spaces", _without_trailing_spaces),
    "crlf": Rewrite("End lines with LF, not CRLF", lambda original: original.text.replace("\r\n", "\n")),
    "blank_lines": Rewrite("Shorten runs of blank lines", _without_blank_runs),
    "invisible_characters": Rewrite("Remove invisible characters", _without_invisible),
    "decomposed_accents": Rewrite("Compose decomposed accents", partial(_in_prose, _composed)),
}
