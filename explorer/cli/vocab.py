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
from explorer.reports.health import health_report

FILTERS = ("kind", "script", "min_length", "max_length")
ROWS = 20


def vocab_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("query", nargs="?", default="", help="text to find within tokens, in either case")
    common.tokenizer_options(parser)
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--regex", dest="by", action="store_const", const="regex", help="the query is an expression")
    instead.add_argument("--ids", dest="by", action="store_const", const="id", help="the query is ids: 13,100-200")
    instead.add_argument("--show", type=int, metavar="ID", help="describe one token")
    instead.add_argument("--stats", action="store_true", help="count the tokens by script and by length")
    instead.add_argument("--health", action="store_true", help="look for faults")
    add("--strict", action="store_true", help="with --health, exit with status 1 on a fault")
    add("--kind", help=", ".join(search.TOKEN_KINDS))
    add("--script", help="such as Devanagari, Han, Digits or Emoji")
    add("--min-length", type=int, metavar="N", help="in characters")
    add("--max-length", type=int, metavar="N")
    add("--order", choices=search.ORDERS, default="match", help="default: the closest match first")
    add("--limit", type=int, metavar="N", help=f"how many to list, 0 for all (default: {ROWS} in a table, else all)")
    add("--format", choices=("table", "ids", "logit-bias"), default="table", help="the last two print JSON")
    add("--bias", type=float, metavar="N", help="for logit-bias: from -100, which bans a token, to 100")


def vocab(args: Namespace) -> int:
    _check_options(args)
    tokenizer = common.chosen_tokenizer(args)
    tokenizer.require_ids("look at a vocabulary")
    if args.health:
        findings = health(tokenizer)
        _write(args, tokenizer, {"findings": list(map(asdict, findings))}, health_report(tokenizer, findings))
        return int(args.strict and any(finding.is_fault for finding in findings))
    if args.stats:
        counts = {"scripts": script_counts(tokenizer.engine), "lengths": length_counts(tokenizer.engine)}
        _write(args, tokenizer, counts, reports.stats_report(tokenizer))
    elif args.show is not None:
        token = search.details(tokenizer, args.show)
        blocks = reports.details_report(tokenizer, token) + reports.merges_report(tokenizer, token)
        _write(args, tokenizer, reports.details_json(token), blocks)
    else:
        _search(args, tokenizer)
    return 0


def _check_options(args: Namespace) -> None:
    is_search = args.show is None and not args.stats and not args.health
    has_filter = any(getattr(args, name) is not None for name in FILTERS)
    if not is_search and (args.query or has_filter or args.format != "table"):
        raise ExplorerError(
            "--show, --stats and --health take no query, filter or --format. "
            "Search separately, and name a tokenizer with -t."
        )
    if args.strict and not args.health:
        raise ExplorerError("--strict goes with --health. Add it.")
    if (args.format == "logit-bias") != (args.bias is not None):
        raise ExplorerError("--format logit-bias and --bias go together. Give both, such as --bias -100 to ban tokens.")
    if args.limit is not None and args.limit < 0:
        raise ExplorerError(f"--limit can't be {args.limit}. Give 0 for all, or a higher number.")


def _search(args: Namespace, tokenizer: Tokenizer) -> None:
    filters = {name: getattr(args, name) for name in FILTERS}
    found = search.search(tokenizer, args.query, by=args.by or "text", order=args.order, **filters)
    # An export is whole unless a limit is given: a ban on only the first 20 tokens would look as if it worked.
    limit = ROWS if args.limit is None and args.format == "table" else args.limit
    shown = found[: limit or None].tolist()
    if args.format == "ids":
        write_json(shown)
    elif args.format == "logit-bias":
        write_json(reports.logit_bias(shown, args.bias))
    elif args.json:
        write_json({"tokenizer": tokenizer.name, "count": len(found), "tokens": reports.token_rows(tokenizer, shown)})
    else:
        summary = f"{len(found):,} of {tokenizer.vocab_size:,} tokens."
        if len(shown) < len(found):
            summary += " --limit 0 lists them all."
        table = [reports.token_table(tokenizer, shown)] if shown else []
        write_report([*table, Text(summary, "quiet")])


def _write(args: Namespace, tokenizer: Tokenizer, result: dict[str, Any], blocks: list[Block]) -> None:
    if args.json:
        write_json({"tokenizer": tokenizer.name, **result})
    else:
        write_report(blocks)
