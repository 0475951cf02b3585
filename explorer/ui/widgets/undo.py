"""Undo for an action that replaces what the user entered."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from explorer.core import limits
from explorer.ui.framework.nodes import Child, button, h
from explorer.ui.framework.page import Page, action

MOST_STEPS = 20


@dataclass(frozen=True)
class Step:
    message: str
    before: Mapping[str, Any]
    after: Mapping[str, Any]

    @property
    def characters(self) -> int:
        return sum(len(value) for value in self.before.values() if isinstance(value, str))


@dataclass
class History:
    steps: list[Step] = field(default_factory=list)


def change(page: Page, message: str, values: Mapping[str, Any]) -> None:
    """Set fields so that it can be undone. `message` says what was done, such as "Removed a message."."""
    before = {name: page[name] for name in values}
    if before == values:
        return
    for name, value in values.items():
        page[name] = value
    steps = page.state(History).steps
    steps.append(Step(message, before, dict(values)))
    while len(steps) > 1 and (len(steps) > MOST_STEPS or sum(step.characters for step in steps) > limits.TEXT.value):
        del steps[0]


def last_step(page: Page, name: str) -> Step | None:
    """The last change to a field, unless the user has edited since: undoing it then would lose the edit."""
    step = next((step for step in reversed(page.state(History).steps) if name in step.after), None)
    if step and all(page[each] == value for each, value in step.after.items()):
        return step
    return None


def offer(page: Page, name: str) -> Child:
    """What was last done to a field, with an Undo button; or nothing."""
    step = last_step(page, name)
    if step is None:
        return None
    return h("span.undo", h("span.quiet", step.message), " ", button("Undo", undo, name, look="link"))


@action
def undo(page: Page, name: str) -> None:
    if step := last_step(page, name):
        history = page.state(History)
        history.steps = [each for each in history.steps if each is not step]
        for each, value in step.before.items():
            page[each] = value
