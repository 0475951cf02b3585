"""`train`."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from explorer.analysis import train as training
from explorer.analysis.corpus import measure
from explorer.analysis.save import check_destination, save
from explorer.cli import common
from explorer.cli.corpus import PATHS_HELP, advice_for_files, given_corpus, reading_options
from explorer.cli.output import write_json, write_report
from explorer.cli.progress_line import progress_line
from explorer.reports import corpus as reports
from explorer.reports.adapt import saved_report
from explorer.reports.blocks import Heading


def train_options(parser: ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help=PATHS_HELP)
    common.tokenizer_options(parser)
    parser.add_argument("-n", "--vocab-size", type=int, required=True, metavar="N", help="special tokens included")
    parser.add_argument("-o", "--output", required=True, metavar="PATH", help="the folder or .zip to save")
    parser.add_argument("--overwrite", action="store_true", help="replace a tokenizer that is saved there")
    reading_options(parser)


def train(args: Namespace) -> None:
    check_destination(args.output, overwrite=args.overwrite)
    corpus, original = given_corpus(args), common.chosen_tokenizer(args)
    with advice_for_files(), progress_line() as show:
        trained = training.train(original, corpus, args.vocab_size, progress=show)
        saved = save(trained, args.output, overwrite=args.overwrite)
        stats = measure([original, trained], corpus, progress=show)
    ranking = reports.Ranking.of([original, trained], stats, corpus.readings)
    if args.json:
        where = asdict(saved) | {"path": str(saved.path)}
        write_json({"vocab_size": trained.vocab_size, "saved": where, "corpus": reports.corpus_json(ranking)})
    else:
        comparison = [Heading("On the corpus that it was trained on"), *reports.summary_report(ranking)]
        write_report([*reports.trained_report(trained), *saved_report(saved), *comparison])
