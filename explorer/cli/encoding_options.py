"""The options of `Tokenizer.encode`, for `tokenize` and `count`."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from typing import Any

from explorer.cli import common
from explorer.core.encoding import Encoding
from explorer.core.inputs import PADDINGS, SIDES, TRUNCATIONS
from explorer.core.tokenizer import Tokenizer

#: The options that `Tokenizer.encode` takes under the same name.
SHAPING: dict[str, dict[str, Any]] = {
    "text_pair": {"metavar": "TEXT", "help": "a second text"},
    "is_split_into_words": {"action": "store_const", "const": True, "help": "split into words at whitespace first"},
    "max_length": {"type": int, "metavar": "N"},
    "truncation": {"choices": TRUNCATIONS},
    "truncation_side": {"choices": SIDES},
    "stride": {"type": int, "metavar": "N", "help": "also print the overflowing windows, overlapping by N"},
    "padding": {"choices": PADDINGS},
    "padding_side": {"choices": SIDES},
    "pad_to_multiple_of": {"type": int, "metavar": "N"},
    "pad_token": {"metavar": "TOKEN"},
}


def encoding_options(parser: ArgumentParser) -> None:
    common.text_options(parser)
    common.tokenizer_options(parser)
    common.special_token_options(parser)
    shaping_options(parser)


def shaping_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("model inputs, with transformers' meanings")
    group.add_argument("--add-prefix-space", action=BooleanOptionalAction, help="put a space before the text, or don't")
    for name, settings in SHAPING.items():
        group.add_argument(f"--{name.replace('_', '-')}", **settings)


def encode(args: Namespace) -> Encoding:
    text = common.given_text(args)
    return encode_text(args, common.chosen_tokenizer(args), text)


def encode_text(args: Namespace, tokenizer: Tokenizer, text: str) -> Encoding:
    given = {name: value for name in SHAPING if (value := getattr(args, name)) is not None}
    given["text"] = text
    if args.is_split_into_words:
        given |= {name: given[name].split() for name in ("text", "text_pair") if name in given}
    return tokenizer.encode(
        add_special_tokens=args.add_special_tokens,
        split_special_tokens=args.split_special_tokens,
        add_prefix_space=args.add_prefix_space,
        **given,
    )
