"""`info`."""

from argparse import ArgumentParser, Namespace

from explorer.cli import common, output
from explorer.reports.info import info_json, info_report


def info_options(parser: ArgumentParser) -> None:
    common.tokenizer_options(parser)


def info(args: Namespace) -> None:
    tokenizer = common.chosen_tokenizer(args)
    output.write_json(info_json(tokenizer)) if args.json else output.write_report(info_report(tokenizer))
