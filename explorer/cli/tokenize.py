"""`tokenize`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import lru_cache

from explorer.cli import output
from explorer.cli.encoding_options import SHAPING, encode, encoding_options
from explorer.core.encoding import Encoding
from explorer.core.text import visible
from explorer.core.vocabulary import KINDS, Kind
from explorer.core.wording import counted
from explorer.reports import bulk
from explorer.reports.blocks import Heading
from explorer.reports.tokens import encoding_csv, encoding_json, encoding_table

BACKGROUNDS = [f"30;48;5;{colour}" for colour in (153, 223, 157, 218, 189)]
#: Italic, bold, or underlined, so that colour is not the only signal.
KIND_STYLES = {Kind.INSERTED: ";3", Kind.SPECIAL: ";1", Kind.ADDED: ";1;4", Kind.BYTE: ";4", Kind.UNKNOWN: ";9"}


def tokenize_options(parser: ArgumentParser) -> None:
    encoding_options(parser)
    parser.add_argument(
        "--format", choices=["ids", "table", "csv"], help="default: coloured text, or a table in a pipe"
    )


def tokenize(args: Namespace) -> None:
    encoding = encode(args)
    shaped = any(getattr(args, name) is not None for name in SHAPING)
    if args.json:
        return output.write_json(encoding_json(encoding, model_input=shaped))
    windows = [encoding, *(encoding.overflowing if args.stride is not None else ())]
    if args.format == "csv":
        return output.write_verbatim_pieces(encoding_csv(windows, model_input=shaped))
    for number, window in enumerate(windows, 1):
        if len(windows) > 1 and args.format != "ids":
            output.write_report([Heading(f"Window {number} of {len(windows)}")])
        if args.format == "ids":
            output.write_pieces(_ids(window))
        elif args.format is None and output.coloured() and not shaped:
            output.write_pieces(piece.encode() for piece in _coloured(window))
            output.write(f"\n{output.paint(counted(len(window), 'token'), output.STYLES['quiet'])}\n")
        else:
            output.write_pieces(encoding_table([window], output.tab_separated_cell, "\t", "\n", model_input=shaped))
    return None


def _ids(encoding: Encoding) -> Iterator[bytes]:
    ids = encoding.ids
    for batch in bulk.batches(len(ids)):
        numbers = bulk.rows([b" ", ids[batch]])
        yield numbers if batch.start else numbers.lstrip()
    yield b"\n"


def _coloured(encoding: Encoding) -> Iterator[str]:
    text = next(run.source.text for run in encoding.runs if run.source)
    data, position = str(text).encode(), 0
    spellings = encoding.tokenizer.vocabulary.spellings
    for batch in bulk.batches(len(encoding)):
        pieces = []
        starts, ends = encoding.byte_offsets[batch].T.tolist()
        tokens = zip(encoding.entries[batch].tolist(), encoding.kind_codes[batch].tolist(), starts, ends, strict=True)
        for index, (entry, kind_code, start, end) in enumerate(tokens, batch.start):
            if position < start:
                pieces.append(_plain(data[position:start]))
            has_own_text = position <= start < end
            shown = data[start:end] if has_own_text else (spellings[entry] or "").encode()
            pieces.append(_painted(shown, index % len(BACKGROUNDS), kind_code))
            position = max(position, end)
        yield "".join(pieces)
    yield _plain(data[position:])


def _plain(raw: bytes) -> str:
    return output.printable(visible(raw), keep="\n\t")


@lru_cache(maxsize=200_000)
def _painted(raw: bytes, colour: int, kind_code: int) -> str:
    style = BACKGROUNDS[colour] + KIND_STYLES.get(KINDS[kind_code], "")
    lines = _plain(raw).replace("\n", "↵\n").split("\n")
    return "\n".join(line and f"\x1b[{style}m{line}\x1b[0m" for line in lines)
