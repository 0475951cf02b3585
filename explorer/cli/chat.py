"""`chat` and `split`."""

import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import explorer.chat
from explorer.chat import Prompt
from explorer.chat.conversation import variable_value
from explorer.chat.prompt import whole
from explorer.chat.requests import read_request
from explorer.cli import common, datasets, output
from explorer.core.errors import ExplorerError
from explorer.core.text import parse_json
from explorer.core.tokenizer import Tokenizer
from explorer.reports import chat as reports
from explorer.reports.blocks import Block, Code, Heading


def chat_options(parser: ArgumentParser) -> None:
    common.tokenizer_options(parser)
    add = parser.add_argument
    add("file", nargs="?", default="-", help="a request or a list of messages, or JSONL (default: standard input)")
    add("--template", help='a Jinja file, the name of one of the tokenizer\'s templates, or "chatml"')
    add("--tools", metavar="FILE", help="a list of tools, in place of the request's")
    add("--documents", metavar="FILE", help="a list of documents, in place of the request's")
    add("--var", action="append", default=[], metavar="NAME=VALUE", help="a template variable: enable_thinking=false")
    add(
        "--generation-prompt",
        action=BooleanOptionalAction,
        help="end by opening a reply (default: unless the last message is the assistant's)",
    )
    add("--continue-final-message", action="store_true", help="leave the last message open")
    add("--mask", action="store_true", help="show what a trainer would learn from, between « and »")
    add("--context-window", type=int, metavar="N", help="default: the model's")
    add("--reserve", type=int, metavar="N", help="tokens for the reply (default: the request's max_tokens)")
    add("--price", type=float, help="the price of a million input tokens")
    add("--max-tokens", type=int, metavar="N", help="exit with status 1 if a prompt has more")
    add("--fit", action="store_true", help="drop the oldest turns until it fits the window and --max-tokens")
    add("-o", "--output", metavar="FILE", help="with --fit, save the shortened request here")
    add("--compare", metavar="SOURCE", help="also count it with this tokenizer")


def chat(args: Namespace) -> int:
    if args.output and not args.fit:
        raise ExplorerError("--output saves a shortened request. Add --fit.")
    if args.file == "-" and sys.stdin.isatty():
        raise ExplorerError("There is no conversation. Give a JSON or JSONL file, or send one to standard input.")
    if args.max_tokens is not None:
        whole("--max-tokens", args.max_tokens, 0)
    renderer, given = _Renderer(args), datasets.read_input(args)
    if not isinstance(given, str):
        return renderer.check_set(given)
    return _one(args, parse_json(given, "Standard input" if args.file == "-" else args.file), renderer)


class _Renderer:
    def __init__(self, args: Namespace) -> None:
        self._args = args
        self._lists = {
            name: parse_json(common.read_file(file), file)
            for name in ("tools", "documents")
            if (file := getattr(args, name))
        }
        self.template: str | None = args.template
        if args.template and "{" not in args.template and (Path(args.template).is_file() or "." in args.template):
            self.template = common.read_file(args.template)
        self._variables = {}
        for setting in args.var:
            name, equals, value = setting.partition("=")
            if not equals:
                raise ExplorerError(f"--var {setting} has no value. Write NAME=VALUE, such as enable_thinking=false.")
            self._variables[name.strip()] = variable_value(value)

    def check_set(self, records: datasets.Records) -> int:
        args = self._args
        options = {
            "template": self.template,
            "add_generation_prompt": args.generation_prompt,
            "continue_final_message": args.continue_final_message,
            "context_window": args.context_window,
            "reserve": args.reserve,
        }
        lists = {"tools": None, "documents": None} | self._lists
        tokenizer = common.chosen_tokenizer(args)
        return datasets.check(args, records, tokenizer, **lists, variables=self._variables, options=options)

    def __call__(self, tokenizer: Tokenizer, given: Any, template: str | None) -> Prompt:
        args, request = self._args, read_request(given, **self._lists, ends_open=None)
        variables = {**request.conversation.variables, **self._variables}
        return explorer.chat.render(
            tokenizer,
            replace(request, conversation=replace(request.conversation, variables=variables)),
            template=template,
            add_generation_prompt=args.generation_prompt,
            continue_final_message=args.continue_final_message,
            context_window=args.context_window,
            reserve=args.reserve,
        )


def _one(args: Namespace, given: Any, render: _Renderer) -> int:
    prompt, fit = render(common.chosen_tokenizer(args), given, render.template), None
    if args.fit:
        fit = explorer.chat.fit(prompt, max_tokens=args.max_tokens)
        prompt, given = fit.prompt, fit.request
        if args.output and fit.fits:
            _save(Path(args.output), reports.request_text(given), args.file)
    other = render(common.open_tokenizer(args.compare), given, None) if args.compare else None
    if args.json:
        result = reports.prompt_json(prompt, price=args.price)
        result |= {"fit": reports.fit_json(fit)} if fit else {}
        output.write_json(result | ({"compared": reports.prompt_json(other)} if other else {}))
    else:
        text = reports.masked_text(prompt) if args.mask else prompt.text
        blocks: list[Block] = [] if args.output else [Code(reports.request_text(given).rstrip() if fit else text)]
        blocks += reports.prompt_blocks(prompt, price=args.price)
        blocks += [Heading("Side by side"), *reports.comparison_blocks(prompt, other)] if other else []
        output.write_report(blocks + ([Heading("Fit"), *reports.fit_blocks(fit)] if fit else []))
    if fit and not fit.fits:
        output.note("it doesn't fit" + (f", so {args.output} wasn't written" if args.output else ""))
        return 1
    if args.max_tokens is not None and len(prompt) > args.max_tokens:
        output.note(f"that is {len(prompt) - args.max_tokens:,} over --max-tokens {args.max_tokens}")
        return 1
    return 0


def _save(path: Path, text: str, source: str) -> None:
    try:
        if source != "-" and path.exists() and path.samefile(source):
            raise ExplorerError(
                f"{path} is the request itself, whose dropped turns would be lost. Choose another name."
            )
        path.write_bytes(text.encode(errors="backslashreplace"))
    except OSError as error:
        raise ExplorerError(f"{path} can't be written: {error.strerror}. Choose another place.") from None


def split_options(parser: ArgumentParser) -> None:
    common.tokenizer_options(parser)
    common.text_options(parser)
    add = parser.add_argument
    add("--max-tokens", type=int, required=True, metavar="N", help="the most that a chunk has when encoded alone")
    add("--overlap", type=int, default=0, metavar="N", help="how many tokens of the chunk before to repeat, at most")
    add("--no-special-tokens", dest="add_special_tokens", action="store_false", help="leave no room for BOS or EOS")


def split(args: Namespace) -> None:
    text = common.given_text(args)
    options = {name: getattr(args, name) for name in ("max_tokens", "overlap", "add_special_tokens")}
    chunks = explorer.chat.split(common.chosen_tokenizer(args), text, **options)
    output.write(reports.chunk_lines(chunks, ensure_ascii=sys.stdout.isatty()))
