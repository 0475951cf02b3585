"""How the table of classes writes what is inserted around a text."""

from collections.abc import Iterator, Mapping

from explorer.core.engine import Engine
from explorer.core.errors import ExplorerError
from explorer.core.frame import Frame, Slot
from explorer.formats.transformers.config import ROLES, ModelConfig

#: For one text and for a pair, as in "cls A sep B:1 sep:1". A and B are the texts, and any other word is a role
#: without its "_token", or a token. ":1" is a type id, and "?" marks a token that the text may end in already.
Layout = tuple[str, str]

BERT = "cls A sep", "cls A sep B:1 sep:1"
ONE_TYPE = "cls A sep", "cls A sep B sep"
ROBERTA = "cls A sep", "cls A sep sep B sep"
BOS_EOS = "bos A eos", "bos A eos eos B eos"
EOS_EACH = "A eos", "A eos B eos"
EOS_ONCE = "A eos", "A B eos"
EOS_UNLESS_TYPED = "A eos?", "A eos? B eos?"
NOTHING = "A", "A B:1"


def as_configured(config: ModelConfig, *, bos: bool = False) -> Layout:
    """By `add_bos_token`, whose default is `bos`, and `add_eos_token`."""
    before = ["bos"] if config.setting("add_bos_token", bool, bos) else []
    after = ["eos"] if config.setting("add_eos_token", bool, False) else []
    single, second = [*before, "A", *after], [f"{word}:1" for word in [*before, "B", *after]]
    return " ".join(single), " ".join(single + second)


def frame_of(layout: Layout, roles: Mapping[str, str], engine: Engine) -> Frame:
    """A role that the tokenizer doesn't have inserts nothing."""

    def slots(words: str) -> Iterator[Slot]:
        for word in words.split():
            name, type_id = (word[:-2], int(word[-1])) if word[-2:-1] == ":" else (word, 0)
            role = f"{name.removesuffix('?')}_token"
            if name in ("A", "B"):
                yield Slot(sequence="AB".index(name), type_id=type_id)
            elif token := roles.get(role, "" if role in ROLES else name):
                if (token_id := engine.token_id(token)) is None:
                    raise ExplorerError(
                        f"This tokenizer inserts {token[:60]!r}, which its vocabulary lacks. "
                        "Open it together with its added_tokens.json, or correct its tokenizer_config.json."
                    )
                yield Slot((token_id,), type_id=type_id, unless_typed=name.endswith("?"))

    return Frame(*(tuple(slots(words)) for words in layout))
