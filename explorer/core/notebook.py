"""Coloured tokens as static HTML, which a notebook shows for `_repr_html_`."""

from collections.abc import Callable, Iterator
from html import escape
from typing import TYPE_CHECKING

from explorer.core.text import visible
from explorer.core.vocabulary import KINDS, Kind
from explorer.core.wording import counted, shorten

if TYPE_CHECKING:
    from explorer.core.encoding import Encoding

TOKENS_SHOWN = 1000
CHARACTERS_IN_A_TOKEN = 60
#: Translucent, behind the notebook's own text colour, so that they suit light and dark themes.
COLOURS = ("#4f8ff744", "#f5a52444", "#30b56b44", "#e0559f44", "#9a6bf544")
GREYS = ("#8888881a", "#88888833")
KIND_STYLES = {
    Kind.INSERTED: "font-style:italic",
    Kind.SPECIAL: "font-weight:bold",
    Kind.ADDED: "font-weight:bold",
    Kind.BYTE: "text-decoration:underline dotted",
    Kind.UNKNOWN: "text-decoration:underline wavy",
}
# Some notebooks drop style sheets, so every style is inline. MathJax must not take "$a$" for a formula.
BOX = (
    '<div class="tex2jax_ignore mathjax_ignore" style="font-family:monospace;line-height:1.8;white-space:pre-wrap;'
    'overflow-wrap:anywhere;max-height:30em;overflow-y:auto;margin-bottom:.6em">'
)


def tokens_html(encoding: "Encoding", caption: str, *, stands_out: Callable[[int], bool] | None = None) -> str:
    """A caption and the first tokens. With `stands_out`, the tokens whose index it refuses are grey."""
    cells = []
    for index, (gap, text) in enumerate(_texts(encoding)):
        kind = KINDS[encoding.kind_codes[index]]
        styles = [f"background:{COLOURS[index % len(COLOURS)]}", KIND_STYLES.get(kind, "")]
        if stands_out and stands_out(index):
            styles.append("border-bottom:2px solid")
        elif stands_out:
            styles[0] = f"background:{GREYS[index % len(GREYS)]}"
        title = f"token {index}"
        if encoding.tokenizer.has_ids:
            title += f", id {encoding.ids[index]}"
        cells.append(f'{gap}<span title="{title}" style="{";".join(filter(None, styles))}">{_drawn(text)}</span>')
    if len(encoding) > TOKENS_SHOWN:
        cells.append(f" … and {counted(len(encoding) - TOKENS_SHOWN, 'more token')}")
    return f"{line_html(caption)}{BOX}{''.join(cells)}</div>"


def line_html(text: str) -> str:
    return f'<div class="tex2jax_ignore mathjax_ignore" style="opacity:.8">{_drawn(text, 500)}</div>'


def _texts(encoding: "Encoding") -> Iterator[tuple[str, str]]:
    """For each token shown: a space if the tokenizer dropped text before it, and what it spans or else its spelling."""
    index = 0
    for run in encoding.runs:
        count = min(len(run.ids), TOKENS_SHOWN - index)
        spanned, edges = [b""] * count, [[0, 0]] * count
        if run.source:
            spanned = run.source.bytes_of(run.start, run.start + count)
            edges = encoding.byte_offsets[index : index + count].tolist()
        position = None
        for token_id, data, (start, end) in zip(run.ids[:count].tolist(), spanned, edges, strict=True):
            gap = "" if position in (None, start) else " "
            yield gap, visible(data) or encoding.tokenizer.vocabulary.spellings[token_id] or ""
            position = end
        index += count


def _drawn(text: str, length: int = CHARACTERS_IN_A_TOKEN) -> str:
    r"""Escape a text, and spell out what a font wouldn't show.

    >>> _drawn("<b>\u202e\n")
    '&lt;b&gt;\\u202e↵\n'
    """
    shown = []
    for character in shorten(text, length):
        if character == "\n":
            shown.append("↵\n")
        elif character.isprintable() or character == "\t":
            shown.append(escape(character))
        else:
            shown.append(character.encode("unicode_escape").decode())
    return "".join(shown)
