"""Describe a Python function as a tool, from its type hints and Google-style docstring, as transformers does."""

import inspect
import json
import re
from collections.abc import Callable
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from explorer.chat.conversation import Json
from explorer.core.errors import ExplorerError

SCALARS = {int: "integer", float: "number", str: "string", bool: "boolean", NoneType: "null"}
CONTAINERS = {list: "array", tuple: "array", dict: "object"}
SECTION = re.compile(r"^[ \t]*(Args|Returns|Raises):", re.MULTILINE)
#: As "city: Where to look" or "city (str): Where to look".
ARGUMENT = re.compile(r"([ \t]*)(\w+)(?:[ \t]*\([^()]*\))?:(.*)")
CHOICES = re.compile(r"\(choices:(.*)\)$", re.IGNORECASE)


class UnsupportedHintError(Exception):
    """A type hint that has no JSON schema."""


def function_tool(function: Callable[..., Any]) -> Json:
    name = getattr(function, "__name__", "operation")
    docstring = inspect.getdoc(function)
    if not docstring:
        raise _refusal(name, "has no docstring")
    description, *rest = SECTION.split(docstring)
    sections = dict(zip(rest[::2], rest[1::2], strict=True))
    try:
        hints, parameters = get_type_hints(function), dict(inspect.signature(function).parameters)
    except (NameError, TypeError, ValueError) as error:
        raise _refusal(name, f"has type hints that can't be read ({error})") from None
    if (first := next(iter(parameters), "")) in ("self", "cls") and first not in hints:
        del parameters[first]

    described = _argument_descriptions(sections.get("Args", ""))
    schema: Json = {"type": "object", "properties": {}}
    for key, parameter in parameters.items():
        if key not in hints:
            raise _refusal(name, f"has no type hint for {key}")
        if key not in described:
            raise _refusal(name, f"does not describe {key} under Args: in its docstring")
        schema["properties"][key] = _property(name, key, hints[key], described[key])
        if parameter.default is parameter.empty:
            schema.setdefault("required", []).append(key)

    tool = {"name": name, "description": description.strip(), "parameters": schema}
    if "return" in hints and (returned := _returned(hints["return"], sections.get("Returns"))) is not None:
        tool["return"] = returned
    return {"type": "function", "function": tool}


def _refusal(name: str, fault: str) -> ExplorerError:
    return ExplorerError(f"The tool {name} {fault}. Correct that, or give its JSON schema in place of the function.")


def _argument_descriptions(section: str) -> dict[str, str]:
    """A description goes on until a line that names an argument and is indented no deeper."""
    lines: dict[str, list[str]] = {}
    name, indent = "", 0
    for line in section.splitlines():
        found = ARGUMENT.match(line)
        if found and (not name or len(found[1]) <= indent):
            name, indent = found[2], len(found[1])
            lines[name] = [found[3]]
        elif name:
            lines[name].append(line)
    return {name: " ".join(line.strip() for line in each if line.strip()) for name, each in lines.items()}


def _property(name: str, key: str, hint: Any, description: str) -> Json:
    try:
        schema = _schema(hint)
    except UnsupportedHintError:
        raise _refusal(name, f"gives {key} the type {hint}, which has no JSON schema") from None
    if choices := CHOICES.search(description):
        try:
            schema["enum"] = [each.strip() if isinstance(each, str) else each for each in json.loads(choices[1])]
        except (ValueError, TypeError):
            raise _refusal(name, f"has choices for {key} that are not a JSON list") from None
        description = description[: choices.start()].strip()
    return schema | {"description": description}


def _returned(hint: Any, description: str | None) -> Json | None:
    try:
        schema = _schema(hint)
    except UnsupportedHintError:
        # The model never writes this value, so the tool is usable without it.
        return None
    return schema if description is None else schema | {"description": description.strip()}


def _schema(hint: Any) -> Json:
    """
    >>> _schema(list[int] | None)
    {'type': 'array', 'items': {'type': 'integer'}, 'nullable': True}
    """
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin is Any:
        return {}
    if origin in (Union, UnionType):
        return _union(arguments)
    if origin is Literal:
        return _enumeration(list(arguments))
    if isinstance(origin, type) and issubclass(origin, Enum):
        return _enumeration([member.value for member in origin])
    if not arguments and origin in SCALARS | CONTAINERS:
        return {"type": (SCALARS | CONTAINERS)[origin]}
    if origin is list:
        return {"type": "array", "items": _schema(arguments[0])}
    if origin is tuple and len(arguments) > 1 and ... not in arguments:
        return {"type": "array", "prefixItems": [_schema(each) for each in arguments]}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(arguments[-1])}
    raise UnsupportedHintError


def _union(members: tuple[Any, ...]) -> Json:
    schemas = [_schema(member) for member in members if member is not NoneType]
    if len(schemas) == 1:
        schema = schemas[0]
    elif all(list(each) == ["type"] and isinstance(each["type"], str) for each in schemas):
        schema = {"type": _one_or_all(sorted({each["type"] for each in schemas}))}
    else:
        schema = {"anyOf": schemas}
    return schema | {"nullable": True} if NoneType in members else schema


def _enumeration(values: list[Any]) -> Json:
    if not values or any(type(value) not in SCALARS for value in values):
        raise UnsupportedHintError
    return {"type": _one_or_all(list(dict.fromkeys(SCALARS[type(value)] for value in values))), "enum": values}


def _one_or_all(types: list[str]) -> str | list[str]:
    return types[0] if len(types) == 1 else types
