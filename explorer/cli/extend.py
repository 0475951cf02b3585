"""`extend`."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import asdict

from explorer.analysis import extend as extending
from explorer.analysis.save import check_destination, save
from explorer.analysis.token_lists import listed_tokens
from explorer.cli import common
from explorer.cli.output import write_json, write_report
from explorer.core.added_token import FLAGS
from explorer.formats.transformers.config import ROLES
from explorer.reports.adapt import extend_report, saved_report
from explorer.reports.blocks import Text


def extend_options(parser: ArgumentParser) -> None:
    parser.add_argument("tokens", nargs="*", metavar="TOKEN", help="with none, the tokenizer is only saved")
    parser.add_argument("-f", "--file", help="tokens, one a line or as in added_tokens.json; - is standard input")
    common.tokenizer_options(parser)
    parser.add_argument("-o", "--output", metavar="PATH", help="the folder or .zip to save (default: only show)")
    parser.add_argument("--overwrite", action="store_true", help="replace a tokenizer that is saved there")
    parser.add_argument("--approximate", action="store_true", help="save even a format that can't be saved exactly")
    parser.add_argument("--special", action="store_true", help="decoding can skip them")
    parser.add_argument("--role", choices=ROLES, metavar="ROLE", help="make the token the pad_token, eos_token, ...")
    parser.add_argument("--single-word", action="store_true", help="don't match inside a word")
    parser.add_argument("--lstrip", action="store_true", help="swallow whitespace on the left")
    parser.add_argument("--rstrip", action="store_true", help="swallow whitespace on the right")
    parser.add_argument(
        "--normalized", action=BooleanOptionalAction, help="match after the normalizer (default: unless special)"
    )


def extend(args: Namespace) -> None:
    if args.output is not None:
        check_destination(args.output, overwrite=args.overwrite)
    tokens = args.tokens + (listed_tokens(common.read_file(args.file), args.file) if args.file else [])
    original = extended = common.chosen_tokenizer(args)
    effects, blocks, saved = [], [], None
    if tokens or args.file or args.role or args.output is None:
        extended = extending.extend(original, tokens, role=args.role, **{flag: getattr(args, flag) for flag in FLAGS})
        effects = extending.effects(original, extended, tokens)
        blocks = extend_report(original, extended, effects)
    if args.output is not None:
        saved = save(extended, args.output, overwrite=args.overwrite, approximate=args.approximate)
    if args.json:
        where = saved and asdict(saved) | {"path": str(saved.path)}
        write_json({"vocab_size": extended.vocab_size, "tokens": [asdict(each) for each in effects], "saved": where})
    else:
        write_report(blocks + (saved_report(saved) if saved else [Text("Nothing was saved. Add -o FOLDER.", "quiet")]))
