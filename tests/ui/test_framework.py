"""Edits, state, undo and action names."""

import re
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from explorer.manager import Manager
from explorer.ui.framework import edits
from explorer.ui.framework.page import Field, Page, action, action_name
from explorer.ui.tabs.explore import pasted_ids
from explorer.ui.widgets import table, undo
from tests.support.installed import ROOT

texts = st.text("aé😀😁", max_size=14)


@pytest.fixture
def page():
    manager = Manager()
    return Page(manager, manager.session(None), {"text": Field("one"), "other": Field("")}, "tab", {})


@given(texts, texts, st.data())
def test_an_edit_counts_utf16_units_even_inside_a_pair(before, inserted, data):
    units, new = (each.encode("utf-16-le") for each in (before, inserted))
    start, end = sorted(data.draw(st.integers(0, len(units) // 2)) for _ in range(2))
    expected = (units[: 2 * start] + new + units[2 * end :]).decode("utf-16-le", "surrogatepass")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(edits, "SLICE", 3)
        assert edits.apply_edit(before, start, end, inserted) == expected
        assert edits.apply_edit(before, *edits.edit_between(before, inserted)) == inserted


def test_state_lasts_until_its_key_changes(page):
    @dataclass
    class Chosen:
        row: int = 0

    page.state(Chosen, key="first").row = 5
    assert [page.state(Chosen, key=key).row for key in ("first", None, "second", "first")] == [5, 5, 0, 0]


def test_undo_goes_back_step_by_step_but_never_over_an_edit(page):
    undo.change(page, "Second.", {"text": "two"})
    undo.change(page, "Elsewhere.", {"other": "x"})
    undo.change(page, "Third.", {"text": "three"})
    page["text"] = "three, edited"
    undo.undo(page, "text")
    assert page["text"] == "three, edited" and undo.offer(page, "text") is None
    page["text"] = "three"
    for expected in ("two", "one", "one"):
        undo.undo(page, "text")
        assert (page["text"], page["other"]) == (expected, "x")


def test_actions_of_one_name_are_told_apart_by_their_module():
    assert action_name(table.turn) != action_name(pasted_ids.turn)

    def impostor(page): ...

    impostor.__module__, impostor.__qualname__ = table.turn.__module__, "turn"
    with pytest.raises(ValueError, match="Two actions are named"):
        action(impostor)


def test_the_framework_knows_no_widget_or_tab():
    files = list((ROOT / "explorer/ui/framework").glob("*.py"))
    upward = re.compile(r"explorer\.ui(\.| import )(widgets|tabs|api)")
    assert files and [file.name for file in files if upward.search(file.read_text(encoding="utf-8"))] == []
