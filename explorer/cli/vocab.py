"""`vocab`."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import Any

from explorer.analysis import search
from explorer.analysis.health import health
from explorer.analysis.search.catalog import length_counts, script_counts
from explorer.cli import common
from explorer.cli.output import write_json, write_report
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.reports import vocabulary as reports
from explorer.reports.blocks import Block, Text

FILTERS = ("kind", "script", "min_length", "max_length")


def vocab_options(parser: ArgumentParser) -> None:
    parser.add_argument("query", nargs="?", default="", help="text to find within tokens, in either case")
    common.tokenizer_options(parser)
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--regex", dest="by", action="store_const", const="regex", help="the query is an expression")
    instead.add_argument("--ids", dest="by", action="store_const", const="id", help="the query is ids: 13,100-200")
    instead.add_argument("--show", type=int, metavar="ID", help="describe one token")
    instead.add_argument("--stats", action="store_true", help="count the tokens by script and by length")
    instead.add_argument("--health", action="store_true", help="look for faults")
    parser.add_argument("--kind", help=", ".join(search.TOKEN_KINDS))
    parser.add_argument("--script", help="such as Devanagari, Han, Digits or Emoji")
    parser.add_argument("--min-length", type=int, metavar="N", help="in characters")
    parser.add_argument("--max-length", type=int, metavar="N")
    parser.add_argument("--order", choices=search.ORDERS, default="match", help="default: the closest match first")
    parser.add_argument("--limit", type=int, default=20, metavar="N", help="how many to list, 0 for all (default: 20)")


def vocab(args: Namespace) -> None:
    is_search = args.show is None and not args.stats and not args.health
    if not is_search and (args.query or any(getattr(args, name) is not None for name in FILTERS)):
        raise ExplorerError("--show, --stats and --health take no query or filter. Run the search separately.")
    if args.limit < 0:
        raise ExplorerError(f"--limit can't be {args.limit}. Give 0 for all, or a higher number.")
    tokenizer = common.chosen_tokenizer(args)
    result, blocks = _search(tokenizer, args) if is_search else _describe(tokenizer, args)
    if args.json:
        write_json({"tokenizer": tokenizer.name, **result})
    else:
        write_report(blocks)


def _search(tokenizer: Tokenizer, args: Namespace) -> tuple[dict[str, Any], list[Block]]:
    filters = {name: getattr(args, name) for name in FILTERS}
    found = search.search(tokenizer, args.query, by=args.by or "text", order=args.order, **filters)
    shown = found[: args.limit or None].tolist()
    if args.json:
        return {"count": len(found), "tokens": reports.token_rows(tokenizer, shown)}, []
    rest = " --limit 0 lists them all." * (len(shown) < len(found))
    summary = Text(f"{len(found):,} of {tokenizer.vocab_size:,} tokens.{rest}", "quiet")
    return {}, [reports.token_table(tokenizer, shown), summary] if shown else [summary]


def _describe(tokenizer: Tokenizer, args: Namespace) -> tuple[dict[str, Any], list[Block]]:
    if args.health:
        findings = health(tokenizer)
        return {"findings": [asdict(finding) for finding in findings]}, reports.health_report(tokenizer, findings)
    if args.stats:
        counts = {"scripts": script_counts(tokenizer.engine), "lengths": length_counts(tokenizer.engine)}
        return counts, reports.stats_report(tokenizer)
    token = search.details(tokenizer, args.show)
    return reports.details_json(token), reports.details_report(tokenizer, token) + reports.merges_report(
        tokenizer, token
    )
