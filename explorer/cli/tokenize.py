"""`tokenize`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from explorer.cli import output
from explorer.cli.encoding_options import SHAPING, encode, encoding_options
from explorer.core.encoding import Encoding
from explorer.core.text import visible
from explorer.core.vocabulary import KINDS, Kind
from explorer.reports.blocks import Heading
from explorer.reports.tokens import encoding_csv, encoding_json, token_bytes, token_columns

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
    for number, window in enumerate(windows, 1):
        if len(windows) > 1 and args.format in (None, "table"):
            output.write_report([Heading(f"Window {number} of {len(windows)}")])
        if args.format == "ids":
            output.write(" ".join(map(str, window.ids.tolist())) + "\n")
        elif args.format == "csv":
            table = encoding_csv(window, model_input=shaped)
            output.write_verbatim(table if number == 1 else table.partition("\n")[2])
        elif args.format is None and output.coloured() and not shaped:
            output.write("".join(_coloured(window)) + f"\n{output.paint(f'{len(window):,} tokens', '2')}\n")
        else:
            output.write(_table(window, model_input=shaped))
    return None


def _table(encoding: Encoding, *, model_input: bool) -> str:
    """Tab-separated, for `cut` and `awk`."""
    columns = token_columns(encoding, model_input=model_input)
    for name in ("token", "text"):
        escaped = {text: output.printable(text.replace("\\", "\\\\")) for text in set(columns[name])}
        columns[name] = [escaped[text] for text in columns[name]]
    if model_input:
        columns["word_id"] = ["" if word is None else word for word in columns["word_id"]]
    line = "\t".join(["%s"] * len(columns)) + "\n"
    return line % tuple(columns) + "".join([line % row for row in zip(*columns.values(), strict=True)])


def _coloured(encoding: Encoding) -> Iterator[str]:
    text = next(run.source.text for run in encoding.runs if run.source)
    data, position = str(text).encode(), 0
    per_token = zip(token_bytes(encoding), encoding.byte_offsets.tolist(), encoding.kind_codes.tolist(), strict=True)
    for index, (raw, (start, end), code) in enumerate(per_token):
        yield output.printable(visible(data[position:start]), keep="\n\t")
        shown = visible(raw) if raw and start >= position else encoding.tokens[index]
        style = BACKGROUNDS[index % len(BACKGROUNDS)] + KIND_STYLES.get(KINDS[code], "")
        lines = output.printable(shown.replace("\n", "↵\n"), keep="\n\t").split("\n")
        yield "\n".join(line and f"\x1b[{style}m{line}\x1b[0m" for line in lines)
        position = max(position, end)
    yield output.printable(visible(data[position:]), keep="\n\t")
