"""`decode`."""

from argparse import ArgumentParser, Namespace

from explorer.analysis.id_lists import parse_ids
from explorer.cli import common, output


def decode_options(parser: ArgumentParser) -> None:
    common.tokenizer_options(parser)
    parser.add_argument("ids", nargs="*", help="the ids, with any separator (default: standard input)")
    parser.add_argument("-f", "--file", help="read the ids from this file")
    parser.add_argument("--skip-special-tokens", action="store_true")
    parser.add_argument("--clean-up-tokenization-spaces", action="store_const", const=True)


def decode(args: Namespace) -> None:
    ids = parse_ids(common.given_text(Namespace(text=" ".join(args.ids) or None, file=args.file)))
    text = common.chosen_tokenizer(args).decode(
        ids,
        skip_special_tokens=args.skip_special_tokens,
        clean_up_tokenization_spaces=args.clean_up_tokenization_spaces,
    )
    output.write_json({"text": text}) if args.json else output.write_verbatim(text)
