"""`compare` and `diff`."""

from argparse import ArgumentParser, Namespace
from typing import Any

from explorer.analysis import compare as comparing
from explorer.analysis import diff as diffing
from explorer.analysis.id_lists import parse_ids
from explorer.analysis.parting import parting
from explorer.cli import common
from explorer.cli.output import write_json, write_report
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.reports import compare as reports
from explorer.reports.diff import diff_json, diff_report


def compare_options(parser: ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help=common.SOURCE_HELP)
    parser.add_argument("b", metavar="B", nargs="?", help="another tokenizer; leave it out with --ids")
    common.text_options(parser)
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--ids", help="another runtime's ids for the text, in place of B; exit 1 if they differ")
    instead.add_argument("--also", action="append", default=[], metavar="SOURCE", help="count with this one too")
    parser.add_argument("--top", type=int, default=10, metavar="N", help="differences to list (default: %(default)s)")
    common.special_token_options(parser)
    common.split_pattern_option(parser)
    common.json_option(parser)


def compare(args: Namespace) -> int:
    if args.top < 1:
        raise ExplorerError("--top must be 1 or more.")
    if args.ids is not None:
        return _check_ids(args)
    if args.b is None:
        raise ExplorerError("There is only one tokenizer. Name a second one, or give --ids.")
    a, b, *more = _opened(args, args.a, args.b, *args.also)
    text, options = common.given_text(args), _options(args)
    comparison = comparing.compare(a, b, text, **options)
    counts = comparing.ranked_counts([comparison.a, comparison.b, *(each.encode(text, **options) for each in more)])
    if args.json:
        write_json(reports.comparison_json(comparison, top=args.top) | {"counts": reports.counts_json(counts)})
    else:
        write_report(reports.comparison_report(comparison, top=args.top) + reports.counts_report(counts) * bool(more))
    return 0


def diff_options(parser: ArgumentParser) -> None:
    parser.epilog = "The exit status is 0 if no difference in ids is found, 1 if one is, and 2 on an error."
    parser.add_argument("a", metavar="A", help=f"the original: {common.SOURCE_HELP}")
    parser.add_argument("b", metavar="B", help="the conversion or fine-tune")
    parser.add_argument("texts", metavar="TEXT", nargs="*", help="texts of your own to try besides the probes")
    parser.add_argument("-f", "--file", action="append", default=[], help="try this file's text (- is standard input)")
    common.split_pattern_option(parser)
    common.json_option(parser)


def diff(args: Namespace) -> int:
    texts = [*map(common.typed_text, args.texts), *map(common.read_file, args.file)]
    a, b = _opened(args, args.a, args.b)
    result = diffing.diff(a, b, texts=texts)
    if args.json:
        write_json(diff_json(result))
    else:
        write_report(diff_report(result))
    return int(result.differs)


def _check_ids(args: Namespace) -> int:
    if args.text is not None:
        raise ExplorerError("--ids takes the place of B. Name one tokenizer, then the text.")
    args.text = args.b
    ids = parse_ids(args.ids)
    (tokenizer,) = _opened(args, args.a)
    result = parting(tokenizer.encode(common.given_text(args), **_options(args)), ids)
    if args.json:
        write_json(reports.parting_json(result))
    else:
        write_report(reports.parting_report(result))
    return int(result.index is not None)


def _opened(args: Namespace, *sources: str) -> list[Tokenizer]:
    return [common.open_tokenizer(source, split_pattern=args.split_pattern) for source in sources]


def _options(args: Namespace) -> dict[str, Any]:
    return {"add_special_tokens": args.add_special_tokens, "split_special_tokens": args.split_special_tokens}
