"""How long work tells its caller how far it is."""

from collections.abc import Callable

#: `progress(step, done, total)`: what is being done, as a phrase to show, and how much of it, in any one unit.
#: `total` is 0 where it isn't known. An exception from the callback cancels the work.
Progress = Callable[[str, int, int], None]


def no_progress(step: str, done: int, total: int) -> None:
    """For a caller that doesn't ask."""
