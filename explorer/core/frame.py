"""The tokens that a tokenizer inserts around a text or a pair."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Slot:
    """Either ids to insert, or the place of the first (0) or second (1) text."""

    ids: tuple[int, ...] = ()
    sequence: int | None = None
    type_id: int = 0
    #: Left out where the text before it ends in these ids already, as ByT5's EOS is.
    unless_typed: bool = False


@dataclass(frozen=True)
class Frame:
    single: tuple[Slot, ...] = (Slot(sequence=0),)
    pair: tuple[Slot, ...] = (Slot(sequence=0), Slot(sequence=1, type_id=1))

    @classmethod
    def around(cls, before: Sequence[int] = (), after: Sequence[int] = ()) -> "Frame":
        """The same ids around each text, as Llama's BOS or T5's EOS."""
        first, second = (
            (Slot(tuple(before), type_id=n), Slot(sequence=n, type_id=n), Slot(tuple(after), type_id=n)) for n in (0, 1)
        )
        return cls(first, first + second)

    @property
    def before(self) -> list[int]:
        """The ids inserted before a single text."""
        return [token_id for slot in self.single[: self._text_at] for token_id in slot.ids]

    @property
    def after(self) -> list[int]:
        return [token_id for slot in self.single[self._text_at :] for token_id in slot.ids]

    @property
    def _text_at(self) -> int:
        return next((index for index, slot in enumerate(self.single) if slot.sequence is not None), 0)
