import json

import pytest

from explorer import ExplorerError
from explorer.chat.requests import read_request
from tests.support.chats import user
from tests.support.reference import in_reference

SOURCE = '''
from enum import Enum
from pathlib import Path
from typing import Any, List, Literal, Optional, Union

class Unit(Enum):
    C = "c"
    K = 0

def weather(city: str, unit: Unit = Unit.C, days: Optional[int] = None, drink: str = "tea") -> float:
    """Today's weather.

    It is a forecast.

    Args:
        city (str): Where to look,
            as in: Oslo

        unit: The scale
        days:
            How far ahead
        drink: What to bring (choices: [" tea", "coffee"])

    Returns:
        Degrees,
        rounded.

    Raises:
        ValueError: Never.
    """

def mixed(a: list[int | str], b: dict[str, bool], c: tuple[int, float], d: Literal["x"] | list[str], e: Any,
          f: Union[list, tuple, None], g: List) -> Path:
    """Many types.

    Args:
        a: A
        b: B
        c: C
        d: D
        e: E
        f: F
        g: G
    """

def now() -> None:
    """The time."""

class Desk:
    def book(self, seat: int):
        """Book a seat.

        Args:
            seat: Which
        """

tools = [weather, mixed, now, Desk.book, Desk().book]
'''


def test_functions_are_described_as_transformers_describes_them():
    defined = {}
    exec(SOURCE, defined)
    code = "from transformers.utils import get_json_schema\nanswer = [get_json_schema(tool) for tool in tools]"
    expected = json.dumps(in_reference(SOURCE + code))
    assert json.dumps(read_request([user("Q")], tools=defined["tools"]).conversation.tools) == expected
    assert json.dumps(read_request({"messages": [], "tools": defined["tools"]}).conversation.tools) == expected


def untyped(city):
    """Args:
    city: Where
    """


def undescribed(city: str):
    """Facts."""


def unsupported(cities: set[str]):
    """Args:
    cities: Where
    """


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda: None, "no docstring"),
        (untyped, "no type hint for city"),
        (undescribed, "does not describe city"),
        (unsupported, "has no JSON schema"),
    ],
)
def test_a_function_that_cannot_be_described_is_named(function, message):
    with pytest.raises(ExplorerError, match=message):
        read_request([user("Q")], tools=[function])
