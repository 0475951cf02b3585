"""`tokenize`, `count`, `decode` and `info`."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterator
from typing import Any

from explorer.cli import common, output
from explorer.core.encoding import Encoding
from explorer.core.inputs import PADDINGS, SIDES, TRUNCATIONS
from explorer.core.text import parse_ids, visible
from explorer.core.vocabulary import KINDS, Kind
from explorer.reports.blocks import Heading
from explorer.reports.info import info_json, info_report
from explorer.reports.tokens import count_json, encoding_csv, encoding_json, token_bytes, token_columns

BACKGROUNDS = [f"30;48;5;{colour}" for colour in (153, 223, 157, 218, 189)]
#: Italic, bold, or underlined, so that colour is not the only signal.
KIND_STYLES = {Kind.INSERTED: ";3", Kind.SPECIAL: ";1", Kind.ADDED: ";1;4", Kind.BYTE: ";4", Kind.UNKNOWN: ";9"}
#: The options that `Tokenizer.encode` takes under the same name.
SHAPING: dict[str, dict[str, Any]] = {
    "text_pair": {"metavar": "TEXT", "help": "a second text"},
    "is_split_into_words": {"action": "store_const", "const": True, "help": "split into words at whitespace first"},
    "max_length": {"type": int, "metavar": "N"},
    "truncation": {"choices": TRUNCATIONS},
    "truncation_side": {"choices": SIDES},
    "stride": {"type": int, "metavar": "N", "help": "also print the overflowing windows, overlapping by N"},
    "padding": {"choices": PADDINGS},
    "padding_side": {"choices": SIDES},
    "pad_to_multiple_of": {"type": int, "metavar": "N"},
    "pad_token": {"metavar": "TOKEN"},
}


def tokenize_options(parser: ArgumentParser) -> None:
    _encoding_options(parser)
    parser.add_argument(
        "--format", choices=["ids", "table", "csv"], help="default: coloured text, or a table in a pipe"
    )


def tokenize(args: Namespace) -> None:
    encoding = _encode(args)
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


def count_options(parser: ArgumentParser) -> None:
    _encoding_options(parser)
    parser.add_argument("--max-tokens", type=int, metavar="N", help="exit with status 1 if there are more")


def count(args: Namespace) -> int:
    encoding = _encode(args)
    if args.json:
        output.write_json(count_json(encoding))
    else:
        output.write(f"{len(encoding)}\n")
    if args.max_tokens is not None and len(encoding) > args.max_tokens:
        output.note(f"that is {len(encoding) - args.max_tokens:,} over --max-tokens {args.max_tokens}")
        return 1
    return 0


def decode_options(parser: ArgumentParser) -> None:
    common.tokenizer_options(parser)
    parser.add_argument("ids", nargs="*", help="the ids, with any separator (default: standard input)")
    parser.add_argument("-f", "--file", help="read the ids from this file")
    parser.add_argument("--skip-special-tokens", action="store_true")
    parser.add_argument("--clean-up-tokenization-spaces", action="store_const", const=True)


def decode(args: Namespace) -> None:
    ids = parse_ids(common.given_text(Namespace(text=" ".join(args.ids) or None, file=args.file)))
    text = common.chosen_tokenizer(args).decode(
        ids,
        skip_special_tokens=args.skip_special_tokens,
        clean_up_tokenization_spaces=args.clean_up_tokenization_spaces,
    )
    output.write_json({"text": text}) if args.json else output.write_verbatim(text)


def info_options(parser: ArgumentParser) -> None:
    common.tokenizer_options(parser)


def info(args: Namespace) -> None:
    tokenizer = common.chosen_tokenizer(args)
    output.write_json(info_json(tokenizer)) if args.json else output.write_report(info_report(tokenizer))


def _encoding_options(parser: ArgumentParser) -> None:
    common.text_options(parser)
    common.tokenizer_options(parser)
    common.special_token_options(parser)
    group = parser.add_argument_group("model inputs, with transformers' meanings")
    group.add_argument("--add-prefix-space", action=BooleanOptionalAction, help="put a space before the text, or don't")
    for name, settings in SHAPING.items():
        group.add_argument(f"--{name.replace('_', '-')}", **settings)


def _encode(args: Namespace) -> Encoding:
    given = {name: value for name in SHAPING if (value := getattr(args, name)) is not None}
    given["text"] = common.given_text(args)
    if args.is_split_into_words:
        given |= {name: given[name].split() for name in ("text", "text_pair") if name in given}
    return common.chosen_tokenizer(args).encode(
        add_special_tokens=args.add_special_tokens,
        split_special_tokens=args.split_special_tokens,
        add_prefix_space=args.add_prefix_space,
        **given,
    )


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
