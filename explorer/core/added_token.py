"""A token that is matched in the text before the model runs."""

from dataclasses import dataclass

FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


@dataclass(frozen=True, init=False)
class AddedToken:
    """The flags are those of transformers' AddedToken. `normalized` is on unless the token is special."""

    content: str
    single_word: bool
    lstrip: bool
    rstrip: bool
    normalized: bool
    special: bool

    def __init__(
        self,
        content: str,
        *,
        single_word: bool = False,
        lstrip: bool = False,
        rstrip: bool = False,
        normalized: bool | None = None,
        special: bool = False,
    ) -> None:
        if normalized is None:
            normalized = not special
        vars(self).update(
            content=content,
            single_word=single_word,
            lstrip=lstrip,
            rstrip=rstrip,
            normalized=normalized,
            special=special,
        )

    @property
    def flags(self) -> dict[str, bool]:
        return {flag: getattr(self, flag) for flag in FLAGS}


#: A token, and the id that the files give it, if any.
Declared = tuple[int | None, AddedToken]
