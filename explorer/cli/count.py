"""`count`."""

import os
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from typing import Any

from explorer.cli import common, output
from explorer.cli.encoding_options import SHAPING, encode_text, shaping_options
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.reports.tokens import count_json

ROWS_ON_A_TERMINAL = 20


def count_options(parser: ArgumentParser) -> None:
    parser.add_argument("text", nargs="?", help="the text (default: standard input)")
    parser.add_argument("more", nargs="*", help=SUPPRESS)
    parser.add_argument(
        "-f",
        "--file",
        dest="paths",
        action="extend",
        nargs="+",
        default=[],
        metavar="PATH",
        help="count these files, and the files that git sees in these folders",
    )
    parser.add_argument(
        "--exclude", action="append", default=[], metavar="PATTERN", help="files to leave out, as in .gitignore"
    )
    parser.add_argument("--max-tokens", type=int, metavar="N", help="exit with status 1 if the total is over N")
    parser.add_argument("--max-file-tokens", type=int, metavar="N", help="exit with status 1 if any file is over N")
    parser.add_argument("--savings", action="store_true", help="list the rewrites that would save tokens")
    common.tokenizer_options(parser)
    common.special_token_options(parser)
    shaping_options(parser)


def count(args: Namespace) -> int:
    if args.text is not None and args.paths and args.exclude:
        # The shell has made several words of one pattern.
        raise ExplorerError(f"{args.text} follows no option. Give each --exclude one pattern, in quotes: '*.md'.")
    if args.more:
        raise ExplorerError("There are several texts. Put one text in quotes, or -f before files and folders.")
    if args.text is not None and args.paths:
        raise ExplorerError("Both a text and --file were given. Give one of them.")
    if args.exclude and not args.paths:
        raise ExplorerError("--exclude is for files and folders. Name them with --file.")
    is_one_text = len(args.paths) < 2 and not any(map(os.path.isdir, args.paths))
    if is_one_text and _needs_one_text(args):
        failures = list(_count_text(args))
    else:
        failures = list(_count_files(args, is_one_file=is_one_text))
    for failure in failures:
        output.note(failure)
    return 1 if failures else 0


def _shaping(args: Namespace) -> dict[str, Any]:
    given = {name: getattr(args, name) for name in [*SHAPING, "add_prefix_space"]}
    return {name: value for name, value in given.items() if value is not None}


def _special_tokens(args: Namespace) -> dict[str, Any]:
    return {"add_special_tokens": args.add_special_tokens, "split_special_tokens": args.split_special_tokens}


def _is_gated(args: Namespace) -> bool:
    return args.max_tokens is not None or args.max_file_tokens is not None


def _needs_one_text(args: Namespace) -> bool:
    """A hook passes whichever files changed, so under a gate for files one alone is treated as several are."""
    is_for_files = bool(args.exclude) or args.max_file_tokens is not None
    return args.paths in ([], ["-"]) or args.savings or bool(_shaping(args)) or not is_for_files


def _count_text(args: Namespace) -> Iterator[str]:
    """Print one text's count, and give the gates that it fails."""
    args.file = args.paths[0] if args.paths else None
    if args.text is not None and os.path.isdir(args.text):  # noqa: PTH112 (a Path raises if the text is long)
        output.note(f"{args.text} is also a folder, and only its name was counted. For its files, write -f {args.text}")
    text, tokenizer = common.given_text(args), common.chosen_tokenizer(args)
    encoding = encode_text(args, tokenizer, text)
    result = count_json(encoding)
    if args.file:
        result |= {"files": [{"path": args.file, "count": len(encoding)}], "folders": [], "skipped": []}
    if args.savings:
        _write_with_savings(args, tokenizer, text, result)
    elif args.json:
        output.write_json(result)
    else:
        output.write(f"{len(encoding)}\n")
    gated = len(encoding)
    if _is_gated(args) and _shaping(args):
        # Truncating, or splitting into words, makes the count smaller and leaves the text as long as it was.
        gated = max(gated, tokenizer.count(text, args.text_pair, **_special_tokens(args)))
    whole = "that" if gated == len(encoding) else f"the whole text, {gated:,} tokens,"
    yield from _over(whole, gated, "--max-tokens", args.max_tokens)
    yield from _over(whole, gated, "--max-file-tokens", args.max_file_tokens)


def _write_with_savings(args: Namespace, tokenizer: Tokenizer, text: str, result: dict[str, Any]) -> None:
    from explorer.analysis.savings import savings
    from explorer.reports.savings import savings_json, savings_report

    found = savings(tokenizer, text, **_special_tokens(args))
    if args.json:
        output.write_json(result | savings_json(found))
    else:
        output.write(f"{result['count']}\n")
        output.write_report(savings_report(found))


def _count_files(args: Namespace, *, is_one_file: bool) -> Iterator[str]:
    """Print the files' counts, and give the gates that they fail."""
    # Imported here so that counting one text starts sooner.
    from explorer.analysis.files import count_files
    from explorer.cli.progress_line import progress_line
    from explorer.reports.files import files_json, files_report

    _refuse_options_for_one_text(args)
    tokenizer = common.chosen_tokenizer(args)
    with progress_line() as show:
        counts = count_files(tokenizer, args.paths, exclude=args.exclude, progress=show, **_special_tokens(args))
    if args.json:
        output.write_json(files_json(counts))
    elif is_one_file and not counts.skipped:
        output.write(f"{counts.count}\n")
    else:
        # On a terminal, the largest would scroll out of sight.
        output.write_report(files_report(counts, top=ROWS_ON_A_TERMINAL if sys.stdout.isatty() else None))
    yield from _over("that", counts.count, "--max-tokens", args.max_tokens)
    for file in counts.files:
        yield from _over(file.path, file.count, "--max-file-tokens", args.max_file_tokens)
    if _is_gated(args):
        for skipped in counts.uncounted:
            yield f"{skipped.path} isn't counted ({skipped.reason}), so the gate fails. Mend it, or --exclude it"


def _refuse_options_for_one_text(args: Namespace) -> None:
    names: Sequence[str] = [*_shaping(args), *(["savings"] if args.savings else [])]
    if names:
        flag = "--" + names[0].replace("_", "-")
        raise ExplorerError(f"{flag} is for one text. Give one file, or leave it out.")
    if "-" in args.paths:
        raise ExplorerError("Standard input can't be counted together with files. Write it to a file first.")


def _over(what: str, tokens: int, flag: str, most: int | None) -> Iterator[str]:
    if most is not None and tokens > most:
        yield f"{what} is {tokens - most:,} over {flag} {most}"
