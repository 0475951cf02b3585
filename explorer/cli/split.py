"""`split`."""

import sys
from argparse import ArgumentParser, Namespace

from explorer.chat import chunks
from explorer.cli import common, output
from explorer.core.errors import ExplorerError
from explorer.reports.chat_chunks import chunk_lines


def split_options(parser: ArgumentParser) -> None:
    common.tokenizer_options(parser)
    common.text_options(parser)
    add = parser.add_argument
    add("--max-tokens", type=int, required=True, metavar="N", help="the most that a chunk has when encoded alone")
    add("--overlap", type=int, default=0, metavar="N", help="how many tokens of the chunk before to repeat, at most")
    add("--first", action="store_true", help="print only the longest start of the text that fits, as plain text")
    add("--no-special-tokens", dest="add_special_tokens", action="store_false", help="leave no room for BOS or EOS")


def split(args: Namespace) -> None:
    if args.first and args.overlap:
        raise ExplorerError("--first gives one chunk, which overlaps nothing. Leave out --overlap.")
    text, tokenizer = common.given_text(args), common.chosen_tokenizer(args)
    options = {"max_tokens": args.max_tokens, "add_special_tokens": args.add_special_tokens}
    if not args.first:
        found = chunks.split(tokenizer, text, overlap=args.overlap, **options)
        output.write(chunk_lines(found, ensure_ascii=sys.stdout.isatty()))
    elif args.json:
        output.write_json(vars(chunks.first(tokenizer, text, **options)))
    else:
        output.write_verbatim(chunks.first(tokenizer, text, **options).text)
