"""`corpus`."""

from argparse import ArgumentParser, Namespace

from explorer.analysis.corpus import measure
from explorer.analysis.documents import FORMATS, Corpus
from explorer.analysis.languages import languages
from explorer.cli import common
from explorer.cli.output import write, write_json, write_report
from explorer.cli.progress_line import progress_line
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.reports import corpus as reports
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
        "--format", choices=FORMATS, help="instead of going by file names; text is a document a file, lines one a line"
    )
    parser.add_argument("--encoding", default="utf-8", help="such as cp1252 or utf-16 (default: %(default)s)")


def given_corpus(args: Namespace) -> Corpus:
    return Corpus(args.paths, column=args.column, format=args.format, encoding=args.encoding)


def corpus(args: Namespace) -> None:
    if args.top < 1 or args.max_length < 1:
        raise ExplorerError("--top and --max-length must be 1 or more.")
    if args.languages:
        _languages(args)
        return
    if args.baseline:
        raise ExplorerError("--baseline is for comparing languages. Add --languages, or leave it out.")
    documents, tokenizers = given_corpus(args), _tokenizers(args)
    with progress_line() as show:
        stats = measure(
            tokenizers,
            documents,
            add_special_tokens=args.add_special_tokens,
            progress=show,
        )
    ranking = reports.Ranking.of(tokenizers, stats, documents.notes)
    options = {"max_length": args.max_length, "top": args.top}
    if args.json:
        write_json(reports.corpus_json(ranking, **options))
    elif args.csv:
        write(reports.corpus_csv(ranking, **options))
    else:
        write_report(reports.corpus_report(ranking, **options))


def _languages(args: Namespace) -> None:
    if args.column or args.format:
        raise ExplorerError("--languages reads plain files, one sentence a line. Leave out --column and --format.")
    parallel, tokenizers = given_corpus(args) if args.paths else None, _tokenizers(args)
    with progress_line() as show:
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
