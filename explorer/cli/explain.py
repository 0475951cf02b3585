"""`explain`."""

import re
from argparse import ArgumentParser, Namespace

import numpy as np

from explorer.analysis.explain import explain_tokens
from explorer.cli import common
from explorer.cli.output import write_json, write_report
from explorer.core.encoding import Encoding
from explorer.core.errors import ExplorerError
from explorer.reports.explain import explain_json, explain_report


def explain_options(parser: ArgumentParser) -> None:
    common.text_options(parser)
    common.tokenizer_options(parser)
    common.special_token_options(parser)
    parser.add_argument("--word", help="explain only the first place where the text has this")
    parser.add_argument("--tokens", metavar="N[-M]", help="explain only the words with these tokens, counted from 0")


def explain(args: Namespace) -> None:
    text = common.given_text(args)
    encoding = common.chosen_tokenizer(args).encode(
        text, add_special_tokens=args.add_special_tokens, split_special_tokens=args.split_special_tokens
    )
    explanation = explain_tokens(encoding, _selection(args, encoding, text))
    if args.json:
        write_json(explain_json(explanation))
    else:
        write_report(explain_report(explanation))


def _selection(args: Namespace, encoding: Encoding, text: str) -> range | None:
    if args.word is not None and args.tokens is not None:
        raise ExplorerError("Both --word and --tokens were given. Give one of them.")
    if args.tokens is not None:
        if not (match := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", args.tokens)):
            raise ExplorerError(f"--tokens can't be {args.tokens!r}. Give a number or a range, such as 4 or 4-9.")
        return range(int(match[1]), int(match[2] or match[1]) + 1)
    if args.word is None:
        return None
    start, (starts, ends) = text.find(args.word), encoding.offsets.T
    found = np.flatnonzero((starts < start + len(args.word)) & (ends > start))
    if start < 0 or not len(found):
        raise ExplorerError(f"No token of the text spans {args.word!r}. Check its spelling and case.")
    return range(int(found[0]), int(found[-1]) + 1)
