"""`count`."""

from argparse import ArgumentParser, Namespace

from explorer.cli import output
from explorer.cli.encoding_options import encode, encoding_options
from explorer.reports.tokens import count_json


def count_options(parser: ArgumentParser) -> None:
    encoding_options(parser)
    parser.add_argument("--max-tokens", type=int, metavar="N", help="exit with status 1 if there are more")


def count(args: Namespace) -> int:
    encoding = encode(args)
    if args.json:
        output.write_json(count_json(encoding))
    else:
        output.write(f"{len(encoding)}\n")
    if args.max_tokens is not None and len(encoding) > args.max_tokens:
        output.note(f"that is {len(encoding) - args.max_tokens:,} over --max-tokens {args.max_tokens}")
        return 1
    return 0
