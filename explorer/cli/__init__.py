"""The `tokenizer-explorer` command."""

import argparse
import os
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from explorer.cli.output import printable
from explorer.core.errors import ExplorerError

#: A command's module and summary. The module has `NAME_options(parser)` and `NAME(args)`, which may return a status.
#: Only the chosen command's module is imported, so that `count` starts quickly.
COMMANDS = {
    "serve": ("serve", "open the page (the default)"),
    "tokenize": ("tokenize", "show a text's tokens"),
    "count": ("count", "count a text's tokens"),
    "decode": ("decode", "turn ids into text"),
    "info": ("info", "describe a tokenizer"),
    "chat": ("chat", "render a conversation, and show where its tokens go"),
    "split": ("split", "cut a text into chunks of at most N tokens"),
    "compare": ("compare", "show where two tokenizers cut a text differently"),
    "diff": ("compare", "check whether two tokenizers give the same ids"),
    "corpus": ("corpus", "measure tokenizers on your files"),
    "explain": ("explain", "show each step from a text to its ids"),
    "vocab": ("vocab", "search a vocabulary, or check its health"),
    "extend": ("extend", "add tokens, and save the result"),
    "train": ("train", "train a new vocabulary, and save the result"),
    "mcp": ("mcp", "serve the API's tools to an agent, over standard input and output"),
}
#: The exit status of a bug: sysexits.h's EX_SOFTWARE.
CRASHED = 70


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ExplorerError(f"{message}. See `{self.prog} --help`.")


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help", "--version")):
        words.insert(0, "serve")
    try:
        _open_closed_streams()
        return _run(words)
    except ExplorerError as error:
        print(f"error: {printable(_with_flag(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has had enough.
        return 141
    except SystemExit:
        raise
    except BaseException:
        # Python's own status would be 1, which here means "over the limit". A Rust panic is a BaseException.
        traceback.print_exc()
        print("error: That is a bug in tokenizer-explorer. Please report it, with the lines above.", file=sys.stderr)
        return CRASHED


def _with_flag(error: ExplorerError) -> str:
    """An error on one line, with the flag for the option that it advises."""
    message = " ".join(str(error).splitlines())
    if error.option is None:
        return message
    return f"{message.removesuffix('.')} (--{error.option.replace('_', '-')})."


def _open_closed_streams() -> None:
    """Python has None for a closed stream, and `print` would then send notes to standard output."""
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
    if sys.stdout is None:
        raise ExplorerError("Standard output is closed. Send it to a file, or to /dev/null.")


def _run(words: list[str]) -> int:
    name = words[0]
    if name == "--version":
        from importlib.metadata import version

        print(version("tokenizer-explorer"))
        return 0
    if name not in COMMANDS:
        parser = Parser(prog="tokenizer-explorer", description="See exactly how any tokenizer cuts your text.")
        parser.add_argument("--version", action="store_true", help="print the version")
        commands = parser.add_subparsers(metavar="COMMAND", required=True)
        for each, (_, summary) in COMMANDS.items():
            commands.add_parser(each, help=summary)
        parser.parse_args(words)
    module_name, summary = COMMANDS[name]
    module = import_module(f"explorer.cli.{module_name}")
    parser = Parser(prog=f"tokenizer-explorer {name}", description=summary)
    getattr(module, f"{name}_options")(parser)
    # parse_intermixed_args would take what follows "--" for options.
    parse = parser.parse_args if "--" in words else parser.parse_intermixed_args
    return getattr(module, name)(parse(words[1:])) or 0
