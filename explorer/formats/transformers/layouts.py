"""How the class tables write what is inserted around a text."""

from collections.abc import Iterator, Mapping

from explorer.core.engine import Engine
from explorer.core.errors import ExplorerError
from explorer.core.frame import Frame, Slot
from explorer.formats.transformers.classes import ROLES

#: For one text and for a pair, as in "cls A sep B:1 sep:1". A and B are the texts, and any other word is a role
#: without its "_token", or a token. ":1" is a type id, and "?" marks a token that the text may end in already.
Layout = tuple[str, str]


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
