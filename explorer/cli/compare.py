"""`compare` and `diff`."""

import os
import re
from argparse import ArgumentParser, Namespace
from typing import Any

from explorer.analysis import compare as comparing
from explorer.analysis.id_lists import read_ids
from explorer.analysis.parting import parting
from explorer.analysis.two_texts import compare_texts, is_request
from explorer.cli import common
from explorer.cli.output import note, write_json, write_report
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.reports import compare as reports
from explorer.reports.two_texts import text_change_json, text_change_report
from explorer.sources import DEFAULT

FILE_NAME = re.compile(r"\S*(/\S+|\.[A-Za-z]\w{0,5})")


def compare_options(parser: ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", nargs="?", help=common.SOURCE_HELP)
    parser.add_argument("b", metavar="B", nargs="?", help="another tokenizer; leave it out with --ids or --texts")
    common.text_options(parser)
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--ids", help="another runtime's ids for the text, in place of B; exit 1 if they differ")
    instead.add_argument("--also", action="append", default=[], metavar="SOURCE", help="count with this one too")
    instead.add_argument(
        "--texts", nargs=2, metavar=("OLD", "NEW"), help="compare two files, texts or chat requests under A alone"
    )
    parser.add_argument(
        "-t", "--tokenizer", metavar="SOURCE", help=f"A, for --texts (default: the requests' model, else {DEFAULT})"
    )
    parser.add_argument("--plain", action="store_true", help="with --texts, take two requests' JSON as plain text")
    parser.add_argument("--list", type=int, metavar="N", help="which list --ids means, where it holds several")
    parser.add_argument("--top", type=int, default=10, metavar="N", help="differences to list (default: %(default)s)")
    common.special_token_options(parser)
    common.split_pattern_option(parser)
    common.json_option(parser)


def compare(args: Namespace) -> int:
    if args.top < 1:
        raise ExplorerError("--top must be 1 or more.")
    if args.texts:
        return _compare_texts(args)
    if args.tokenizer or args.plain:
        raise ExplorerError("-t and --plain go with --texts. To compare two tokenizers, write `compare A B TEXT`.")
    if args.a is None:
        raise ExplorerError("There is nothing to compare. Name two tokenizers, or give --texts OLD NEW.")
    if args.ids is not None:
        return _check_ids(args)
    if args.b is None:
        raise ExplorerError("There is only one tokenizer. Name a second one, or give --ids.")
    a, b, *more = _opened(args, args.a, args.b, *args.also)
    text, options = common.given_text(args), _options(args)
    comparison = comparing.compare(a, b, text, **options)
    others = [comparing.count_of(each.encode(text, **options), text) for each in more]
    counts = comparing.ranked([*comparison.counts, *others])
    if args.json:
        write_json(reports.comparison_json(comparison, top=args.top) | {"counts": reports.counts_json(counts)})
    else:
        blocks = reports.comparison_report(comparison, top=args.top)
        write_report(blocks + reports.counts_report(counts) if more else blocks)
    return 0


def diff_options(parser: ArgumentParser) -> None:
    parser.epilog = "The exit status is 0 if no difference in ids is found, 1 if one is, and 2 on an error."
    parser.add_argument("a", metavar="A", help=f"the original: {common.SOURCE_HELP}")
    parser.add_argument("b", metavar="B", help="the conversion or fine-tune")
    parser.add_argument("texts", metavar="TEXT", nargs="*", help="texts of your own to try besides the probes")
    parser.add_argument("-f", "--file", action="append", default=[], help="try this file's text (- is standard input)")
    parser.add_argument("--strict", action="store_true", help="also exit with 1 if chat prompts or stop tokens differ")
    common.split_pattern_option(parser)
    common.json_option(parser)


def diff(args: Namespace) -> int:
    # Imported here, so that `compare` doesn't wait for them.
    from explorer.analysis import diff as diffing
    from explorer.reports.diff import diff_json, diff_report

    texts = [*map(common.typed_text, args.texts), *map(common.read_file, args.file)]
    a, b = _opened(args, args.a, args.b)
    result = diffing.diff(a, b, texts=texts)
    if args.json:
        write_json(diff_json(result))
    else:
        write_report(diff_report(result))
    return int(result.differs or (args.strict and result.chat_differs))


def _compare_texts(args: Namespace) -> int:
    if args.b is not None or args.file is not None or (args.a and args.tokenizer):
        raise ExplorerError("--texts takes one tokenizer and no other text. Write `compare -t A --texts OLD NEW`.")
    old, new = _two_texts(*args.texts)
    as_chat = not args.plain and is_request(old) and is_request(new)
    source = args.a or args.tokenizer or (_requested_source(old, new) if as_chat else DEFAULT)
    (tokenizer,) = _opened(args, source)
    change = compare_texts(tokenizer, old, new, as_chat=as_chat, **_options(args))
    if args.json:
        write_json(text_change_json(change))
    else:
        write_report(text_change_report(change, top=args.top))
    return 0


def _requested_source(*requests: str) -> str:
    """The hosted model that the requests name, as for `chat`."""
    from explorer.chat.hosted import find_model
    from explorer.chat.requests import read_request

    models = (find_model(read_request(request).model) for request in requests)
    sources = sorted({model.source for model in models if model})
    if len(sources) > 1:
        raise ExplorerError(f"The requests are for two models, {' and '.join(sources)}. Choose one with -t.")
    return sources[0] if sources else DEFAULT


def _two_texts(old: str, new: str) -> tuple[str, str]:
    """Both are files if either is one or is named like one, so that a mistyped name is never taken for a text."""
    if old == new == "-":
        raise ExplorerError("Standard input can be only one of the two texts. Give the other as a file.")
    if any(each == "-" or os.path.exists(each) or FILE_NAME.fullmatch(each) for each in (old, new)):  # noqa: PTH110
        return common.read_file(old), common.read_file(new)
    return old, new


def _check_ids(args: Namespace) -> int:
    if args.text is not None:
        raise ExplorerError("--ids takes the place of B. Name one tokenizer, then the text.")
    args.text = args.b
    read = read_ids(args.ids, choice=args.list)
    if read.line is not None:
        note(f"read {read.description}")
    (tokenizer,) = _opened(args, args.a)
    result = parting(tokenizer.encode(common.given_text(args), **_options(args)), read.ids)
    if args.json:
        write_json(reports.parting_json(result) | {"read": read.description})
    else:
        write_report(reports.parting_report(result))
    return int(result.index is not None)


def _opened(args: Namespace, *sources: str) -> list[Tokenizer]:
    return [common.open_tokenizer(source, split_pattern=args.split_pattern) for source in sources]


def _options(args: Namespace) -> dict[str, Any]:
    return {"add_special_tokens": args.add_special_tokens, "split_special_tokens": args.split_special_tokens}
