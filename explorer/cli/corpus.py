"""`corpus`."""

import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from explorer.analysis.corpus import measure
from explorer.analysis.corpus.lengths import LongDocuments, long_documents
from explorer.analysis.documents import FORMATS, Corpus
from explorer.analysis.documents.streams import UnreadableFile
from explorer.analysis.languages import languages
from explorer.cli import common
from explorer.cli.output import write, write_json, write_report
from explorer.cli.progress_line import progress_line
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.reports import corpus as reports
from explorer.reports.blocks import Heading
from explorer.sources import DEFAULT

PATHS_HELP = "text, CSV, TSV, JSONL, JSON or Parquet files, or folders of them"


def corpus_options(parser: ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="*", help=PATHS_HELP)
    parser.add_argument(
        "-t",
        "--tokenizer",
        action="append",
        metavar="SOURCE",
        help=f"{common.SOURCE_HELP}; repeat it for each tokenizer (default: {DEFAULT})",
    )
    common.split_pattern_option(parser)
    reading_options(parser)
    parser.add_argument(
        "--max-length",
        type=int,
        default=reports.MAX_LENGTH,
        metavar="N",
        help="count the documents with more tokens than this (default: %(default)s)",
    )
    parser.add_argument("--list-over", action="store_true", help="list the documents that are over --max-length")
    parser.add_argument(
        "--top", type=int, default=reports.TOP, metavar="N", help="frequent tokens to list (default: %(default)s)"
    )
    parser.add_argument(
        "--no-special-tokens", dest="add_special_tokens", action="store_false", help="count no BOS, EOS or the like"
    )
    parser.add_argument(
        "--languages",
        action="store_true",
        help="compare languages: on parallel files, one a language, or with no PATH on a model-translated sample",
    )
    parser.add_argument("--baseline", metavar="LANGUAGE", help="with --languages, what costs 1 (default: English)")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print JSON")
    output.add_argument("--csv", action="store_true", help="print CSV")


def reading_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-c",
        "--column",
        action="append",
        default=[],
        help="the column or field that holds the text; if repeated, each file uses the first that it has",
    )
    parser.add_argument(
        "--format",
        action="append",
        default=[],
        metavar="[FILE=]FORMAT",
        help=f"one of {', '.join(FORMATS)}, instead of going by names; text is a document a file, lines one a line",
    )
    parser.add_argument(
        "--encoding",
        action="append",
        default=[],
        metavar="[FILE=]NAME",
        help="for text that isn't UTF-8 and has no byte-order mark, such as cp1252; FILE may be a pattern",
    )


def given_corpus(args: Namespace) -> Corpus:
    return Corpus(args.paths, column=args.column, format=_by_file(args.format), encoding=_by_file(args.encoding))


def _by_file(settings: Sequence[str]) -> dict[str, str]:
    """The one for all files comes first, so that a file's own replaces it.

    >>> _by_file(["a.csv=cp1251", "cp1252"])
    {'*': 'cp1252', 'a.csv': 'cp1251'}
    """
    split = [setting.rpartition("=") for setting in settings]
    return {pattern or "*": value for pattern, _, value in sorted(split, key=lambda each: bool(each[0]))}


@contextmanager
def advice_for_files() -> Iterator[None]:
    """Say how to give a setting to just the file that needs it."""
    try:
        yield
    except UnreadableFile as error:
        if error.path is None or error.option not in ("encoding", "format"):
            raise
        setting = f"{error.path}=NAME" if error.option == "encoding" else f"{error.path}=FORMAT"
        raise ExplorerError(f"{error} Write --{error.option} {shlex.quote(setting)}.") from None


def corpus(args: Namespace) -> None:
    if args.top < 1 or args.max_length < 1:
        raise ExplorerError("--top and --max-length must be 1 or more.")
    if args.list_over and (args.csv or args.languages):
        raise ExplorerError("--list-over doesn't go with --csv or --languages. Leave one of them out.")
    if args.languages:
        _languages(args)
        return
    if args.baseline:
        raise ExplorerError("--baseline is for comparing languages. Add --languages, or leave it out.")
    documents, tokenizers = given_corpus(args), _tokenizers(args)
    with advice_for_files(), progress_line() as show:
        stats = measure(
            tokenizers,
            documents,
            add_special_tokens=args.add_special_tokens,
            progress=show,
        )
    ranking = reports.Ranking.of(tokenizers, stats, documents.readings)
    over = [_over(args, tokenizer, documents) for tokenizer, _ in ranking.rows] if args.list_over else []
    options = {"max_length": args.max_length, "top": args.top}
    if args.json:
        result = reports.corpus_json(ranking, **options)
        for row, found in zip(result["tokenizers"], over, strict=False):
            row["over"] = reports.long_documents_json(found)
        write_json(result)
    elif args.csv:
        write(reports.corpus_csv(ranking, **options))
    else:
        blocks = reports.corpus_report(ranking, **options)
        for found in over:
            blocks.append(Heading(reports.long_documents_sentence(found)))
            blocks += [reports.long_documents_table(found)] if found.count else []
        write_report(blocks)


def _over(args: Namespace, tokenizer: Tokenizer, documents: Corpus) -> LongDocuments:
    with progress_line() as show:
        return long_documents(
            tokenizer, documents, args.max_length, add_special_tokens=args.add_special_tokens, progress=show
        )


def _languages(args: Namespace) -> None:
    parallel, tokenizers = given_corpus(args) if args.paths else None, _tokenizers(args)
    with advice_for_files(), progress_line() as show:
        found = languages(tokenizers, parallel, baseline=args.baseline, progress=show)
    if args.json:
        write_json(reports.languages_json(found))
    elif args.csv:
        write(reports.languages_csv(found))
    else:
        write_report(reports.languages_report(found))


def _tokenizers(args: Namespace) -> list[Tokenizer]:
    sources = dict.fromkeys(args.tokenizer or [DEFAULT])
    opened = {source: common.open_tokenizer(source, split_pattern=args.split_pattern) for source in sources}
    return list(reports.told_apart(opened).values())
