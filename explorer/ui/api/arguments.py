"""Check a call's arguments against the signature of its endpoint."""

import inspect
import re
from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter, ValidationError

from explorer.core.errors import ExplorerError
from explorer.core.wording import shorten
from explorer.ui.api.endpoints import Json


class Endpoint:
    def __init__(self, function: Callable[..., Json]) -> None:
        self.function = function
        self.name = function.__name__
        self.parameters = inspect.signature(function).parameters
        self.types = {name: TypeAdapter(each.annotation) for name, each in self.parameters.items()}

    def __call__(self, arguments: Any) -> Json:
        """An argument that is null takes its default. No error repeats a value, which could be a token."""
        usage = f"{self.name} takes a JSON object with {', '.join(self.parameters)}."
        if not isinstance(arguments, dict):
            raise ExplorerError(usage)
        given = {name: value for name, value in arguments.items() if value is not None}
        for name in given.keys() - self.parameters.keys():
            raise ExplorerError(f"There is no argument {shorten(name, 40)}. {usage}")
        for name, parameter in self.parameters.items():
            if name not in given and parameter.default is parameter.empty:
                raise ExplorerError(f"The argument {name} is missing. {usage}")
            try:
                self.types[name].validate_python(given.get(name, parameter.default), strict=True)
            except ValidationError:
                kind = inspect.formatannotation(parameter.annotation).replace("typing.", "")
                raise ExplorerError(f"The argument {name} has the wrong type. Give a {kind}.") from None
        return self.function(**given)

    @property
    def description(self) -> str:
        return str(inspect.getdoc(self.function)).partition("\n\nArgs:")[0]

    @property
    def schema(self) -> Json:
        """The arguments as a JSON schema, described as in the docstring."""
        described = dict(re.findall(r"^    (\w+): (.*)", str(inspect.getdoc(self.function)), re.MULTILINE))
        properties, required = {}, []
        for name, parameter in self.parameters.items():
            properties[name] = self.types[name].json_schema() | {"description": described[name]}
            if parameter.default is parameter.empty:
                required.append(name)
            else:
                properties[name]["default"] = parameter.default
        return {"type": "object", "properties": properties, "required": required}
