"""`chat`."""

import os
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import Any

from explorer.chat.conversation import variable_value
from explorer.chat.datasets import Checker
from explorer.chat.fitting import Fit, fit
from explorer.chat.hosted import find_model
from explorer.chat.numbers import whole_number
from explorer.chat.prompt import Prompt, render
from explorer.chat.requests import Request, read_request
from explorer.cli import common, datasets, output
from explorer.cli.fitted_output import fitted_output
from explorer.core.errors import ExplorerError
from explorer.core.text import parse_json
from explorer.core.tokenizer import Tokenizer
from explorer.core.wording import counted, shorten
from explorer.reports import chat as reports
from explorer.reports.blocks import Block, Code, Heading, Text
from explorer.reports.chat_images import with_images_folded
from explorer.reports.chat_models import models_blocks
from explorer.sources import DEFAULT


def chat_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", default="-", help="a request or a list of messages, or JSONL (default: standard input)")
    add(
        "-t",
        "--tokenizer",
        metavar="SOURCE",
        help=f"{common.SOURCE_HELP} (default: the request's model if it is a hosted one, else {DEFAULT})",
    )
    add("--model", help="count by this hosted model's rules, with the tokenizer as its vocabulary")
    common.split_pattern_option(parser)
    common.json_option(parser)

    add = parser.add_argument_group("budget").add_argument
    add("--context-window", type=int, metavar="N", help="default: the model's")
    add("--reserve", type=int, metavar="N", help="tokens for the reply (default: the request's max_tokens)")
    add("--price", type=float, help="the price of a million input tokens (default: a hosted model's)")
    add("--reply-price", type=float, metavar="PRICE", help="the price of a million output tokens")
    add("--max-tokens", type=int, metavar="N", help="exit with status 1 if a prompt has more, or may have")
    add("--assume", type=int, metavar="N", help="allow N tokens for each thing that can't be counted")
    add("--fit", action="store_true", help="drop the oldest turns until it fits the window and --max-tokens")
    add("-o", "--output", metavar="FILE", help="with --fit, save the shortened request here")
    add("--compare", action="append", default=[], metavar="SOURCE", help="also count it for this model; repeatable")

    add = parser.add_argument_group("rendering").add_argument
    add("--template", help='a Jinja file, the name of one of the tokenizer\'s templates, or "chatml"')
    add("--tools", metavar="FILE", help="a list of tools, in place of the request's")
    add("--documents", metavar="FILE", help="a list of documents, in place of the request's")
    add("--var", action="append", default=[], metavar="NAME=VALUE", help="a template variable: enable_thinking=false")
    add(
        "--generation-prompt",
        action=BooleanOptionalAction,
        help="end by opening a reply (default: unless the last message is the assistant's)",
    )
    add(
        "--continue-final-message",
        action=BooleanOptionalAction,
        help="leave the last message open (default: if the request does)",
    )
    add("--mask", action="store_true", help="show what a trainer would learn from, between « and »")


def chat(args: Namespace) -> int:
    if args.output and not args.fit:
        raise ExplorerError("--output saves a shortened request. Add --fit.")
    if args.file == "-" and sys.stdin is not None and sys.stdin.isatty():
        raise ExplorerError("There is no conversation. Give a JSON or JSONL file, or send one to standard input.")
    if args.max_tokens is not None:
        whole_number("--max-tokens", args.max_tokens, 0)
    settings, given = _Settings(args), datasets.read_input(args)
    if isinstance(given, str):
        return _one(args, parse_json(given, "Standard input" if args.file == "-" else args.file), settings)
    requested_model = None if args.tokenizer else _model_of(given.first())
    checker = Checker(
        _tokenizer(args, requested_model),
        settings.options,
        tools=settings.lists["tools"],
        documents=settings.lists["documents"],
        variables=settings.variables,
        folder=settings.image_folder,
        follows_models=not (args.model or args.template) and find_model(requested_model) is not None,
        max_tokens=args.max_tokens,
    )
    return datasets.check(args, given, checker)


class _Settings:
    """What the options say about reading and rendering a request."""

    def __init__(self, args: Namespace) -> None:
        files = {"tools": args.tools, "documents": args.documents}
        self.lists = {name: parse_json(common.read_file(file), file) if file else None for name, file in files.items()}
        self.variables = dict(map(_variable, args.var))
        self.options: dict[str, Any] = {
            "template": _template(args.template),
            "model": args.model,
            "add_generation_prompt": args.generation_prompt,
            "continue_final_message": args.continue_final_message,
            "context_window": args.context_window,
            "reserve": args.reserve,
            "assume": args.assume,
        }
        self.image_folder = Path(args.file).parent

    def read(self, given: Any) -> Request:
        request = read_request(given, **self.lists, ends_open=None, folder=self.image_folder)
        return request.with_variables(self.variables)


def _variable(setting: str) -> tuple[str, Any]:
    name, equals, value = setting.partition("=")
    if not equals:
        raise ExplorerError(f"--var {setting} has no value. Write NAME=VALUE, such as enable_thinking=false.")
    return name.strip(), variable_value(value)


def _template(given: str | None) -> str | None:
    """Jinja itself, a template's name, or what a file holds."""
    # Path.is_file() raises on a name that is too long.
    if given and "{" not in given and (os.path.isfile(given) or "." in given):  # noqa: PTH113
        return common.read_file(given)
    return given


def _model_of(record: Any) -> str | None:
    """A record that isn't a request is reported with the others."""
    try:
        return read_request(record).model
    except ExplorerError:
        return None


def _tokenizer(args: Namespace, requested_model: str | None) -> Tokenizer:
    source = args.tokenizer
    if source is None and (model := find_model(args.model or requested_model)):
        source = model.source
    elif source is None and requested_model and not args.model:
        output.note(f"counting with {DEFAULT}. To count for {shorten(requested_model, 80)}, give its tokenizer with -t")
    return common.open_tokenizer(source or DEFAULT, split_pattern=args.split_pattern)


def _one(args: Namespace, given: Any, settings: _Settings) -> int:
    request = settings.read(given)
    prompt, fitted = render(_tokenizer(args, request.model), request, **settings.options), None
    if args.mask and prompt.is_estimate:
        raise ExplorerError("A hosted model's prompt has no loss mask. Choose an open model with -t.")
    if args.fit and not prompt.is_lower_bound:
        fitted = fit(prompt, max_tokens=args.max_tokens)
        prompt, request = fitted.prompt, settings.read(fitted.request)
        if args.output and fitted.fits:
            with fitted_output(args, "request") as path:
                path.write_bytes(reports.request_text(fitted.request).encode(errors="backslashreplace"))
    own_rules: dict[str, Any] = settings.options | {"template": None, "model": None}
    others = [render(common.open_tokenizer(source), request, **own_rules) for source in args.compare]
    if args.json:
        output.write_json(_json(prompt, fitted, others, reports.Prices(args.price, args.reply_price)))
    else:
        output.write_report(_blocks(args, prompt, fitted, others))
    if failure := _failure(args, prompt, fitted):
        output.note(failure + (f", so {args.output} wasn't written" if args.output else ""))
        return 1
    return 0


def _json(prompt: Prompt, fitted: Fit | None, others: list[Prompt], prices: reports.Prices) -> dict[str, Any]:
    result = reports.prompt_json(prompt, prices)
    if fitted:
        result["fit"] = reports.fit_json(fitted)
    if others:
        result["compared"] = reports.prompt_json(others[0])
        result["models"] = [reports.budget_json(prompt, prices), *map(reports.budget_json, others)]
    return result


def _blocks(args: Namespace, prompt: Prompt, fitted: Fit | None, others: list[Prompt]) -> list[Block]:
    prices = reports.Prices(args.price, args.reply_price)
    blocks: list[Block] = []
    if fitted and not args.output:
        blocks.append(Code(reports.request_text(fitted.request).rstrip()))
    elif not args.output:
        text = reports.masked_text(prompt) if args.mask else prompt.text
        blocks.append(Code(with_images_folded(prompt, text)))
    blocks += reports.prompt_blocks(prompt, prices)
    if others:
        blocks += [Heading("Models"), *models_blocks(prompt, others, prices)]
    if fitted:
        blocks += [Heading("Fit"), *reports.fit_blocks(fitted)]
        if prompt.context_window != fitted.original.context_window:
            blocks.append(Text("The window above is --max-tokens and the reserve, not the model's own.", "quiet"))
    return blocks


def _failure(args: Namespace, prompt: Prompt, fitted: Fit | None) -> str | None:
    """Why a gate isn't passed."""
    if fitted and not fitted.fits:
        return "it doesn't fit"
    if prompt.is_lower_bound and (args.fit or args.max_tokens is not None):
        things = counted(len(prompt.uncounted), "thing")
        return f"{things} can't be counted, and without --assume N (tokens for each) it isn't known to fit"
    if args.max_tokens is not None and len(prompt) > args.max_tokens:
        return f"that is {len(prompt) - args.max_tokens:,} over --max-tokens {args.max_tokens}"
    return None
