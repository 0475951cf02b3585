"""Options and inputs that commands share."""

import os
import re
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from explorer.cli.output import note, printable
from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.text import decode_file
from explorer.core.tokenizer import Tokenizer
from explorer.core.wording import shorten
from explorer.loading import load
from explorer.sources import DEFAULT

SOURCE_HELP = "a Hub id or URL, a folder, a file, or a built-in name"


def tokenizer_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-t", "--tokenizer", default=DEFAULT, metavar="SOURCE", help=f"{SOURCE_HELP} (default: %(default)s)"
    )
    split_pattern_option(parser)
    json_option(parser)


def split_pattern_option(parser: ArgumentParser) -> None:
    parser.add_argument("--split-pattern", metavar="REGEX", help="for a rank file that isn't recognised")


def json_option(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def text_options(parser: ArgumentParser, what: str = "the text") -> None:
    parser.add_argument("text", nargs="?", help=f"{what} (default: standard input)")
    parser.add_argument("-f", "--file", help=f"read {what} from this file")


def special_token_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--no-special-tokens", dest="add_special_tokens", action="store_false", help="insert no BOS, EOS or the like"
    )
    parser.add_argument(
        "--split-special-tokens", action=BooleanOptionalAction, help="treat typed special tokens as plain text"
    )


def open_tokenizer(source: str, *, split_pattern: str | None = None) -> Tokenizer:
    """Load a tokenizer, and state any correction or guess on standard error."""
    tokenizer = load(source, split_pattern=split_pattern, progress=_show_download if sys.stderr.isatty() else None)
    for sentence in tokenizer.info.notes:
        note(f"{tokenizer.name}: {sentence}")
    return tokenizer


def _show_download(step: str, done: int, size: int) -> None:
    """One line that is rewritten, and gone when the file is whole."""
    line = f"{printable(step)}: {done / limits.MB:.1f} of {size / limits.MB:.1f} MB" if done < size else ""
    print(f"\x1b[K{line}\r", end="", file=sys.stderr, flush=True)


def chosen_tokenizer(args: Namespace) -> Tokenizer:
    return open_tokenizer(args.tokenizer, split_pattern=args.split_pattern)


def given_text(args: Namespace) -> str:
    if args.text is not None and args.file is not None:
        raise ExplorerError("Both a text and --file were given. Give one of them.")
    if args.text is None and args.file is None and (sys.stdin is None or sys.stdin.isatty()):
        raise ExplorerError("There is no text. Give it as an argument, with --file, or on standard input.")
    return read_file("-" if args.file is None else args.file) if args.text is None else typed_text(args.text)


def typed_text(argument: str) -> str:
    """Tokenizing a file's name in place of its text would give a wrong count that looks right."""
    if re.search(r"[./\\]", argument) and os.path.isfile(argument):  # noqa: PTH113 (a Path raises if the text is long)
        raise ExplorerError(
            f"{argument} is a file's name. Write --file {argument}, or give the name itself on standard input."
        )
    return argument


def read_file(name: str) -> str:
    """A file's text, or standard input's for "-"."""
    if name == "-" and sys.stdin is None:
        raise ExplorerError("Standard input is closed. Name a file instead.")
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as reader:
            data = reader.read(limits.TEXT.value + 1)
    except OSError as error:
        raise ExplorerError(f"{shorten(name, 200)} can't be read: {error.strerror}. Check the path.") from None
    limits.TEXT.check(len(data))
    return decode_file(data, "Standard input" if name == "-" else name)
