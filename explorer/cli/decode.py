"""`decode`."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from explorer.analysis.given_ids import GivenIds
from explorer.analysis.id_lists import read_ids
from explorer.cli import common, output
from explorer.reports.bulk import batches
from explorer.reports.given_ids import decoded_json, id_columns


def decode_options(parser: ArgumentParser) -> None:
    # argparse takes -100 for a value, but -100,995 for an option, and has no public way to change that.
    parser._negative_number_matcher = re.compile(r"-\d")
    common.tokenizer_options(parser)
    parser.add_argument("ids", nargs="*", help="the ids, or a log or JSON that holds them (default: standard input)")
    parser.add_argument("-f", "--file", help="read the ids from this file")
    parser.add_argument("--list", type=int, metavar="N", help="which list to read, where there are several")
    parser.add_argument("--format", choices=["text", "table"], help="table: a row for each id (default: text)")
    parser.add_argument("--skip-special-tokens", action="store_true")
    parser.add_argument("--clean-up-tokenization-spaces", action="store_const", const=True)


def decode(args: Namespace) -> None:
    read = read_ids(common.given_text(Namespace(text=" ".join(args.ids) or None, file=args.file)), choice=args.list)
    if read.line is not None:
        output.note(f"read {read.description}")
    given = GivenIds(
        common.chosen_tokenizer(args),
        read.rows,
        skip_special_tokens=args.skip_special_tokens,
        clean_up_tokenization_spaces=args.clean_up_tokenization_spaces,
    )
    if args.json:
        output.write_json(decoded_json(given, read))
    elif args.format == "table":
        output.write_pieces(lines.encode() for lines in _table(given))
    else:
        output.write_verbatim("\n".join(given.texts))
    given.check()


def _table(given: GivenIds) -> Iterator[str]:
    yield "\t".join(id_columns(given, slice(0, 0))) + "\n"
    for batch in batches(len(given)):
        rows = zip(*id_columns(given, batch).values(), strict=True)
        cells = (("" if value is None else output.tab_separated_cell(str(value)) for value in row) for row in rows)
        yield "".join("\t".join(row) + "\n" for row in cells)
