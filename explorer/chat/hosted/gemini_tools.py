"""Tools as Gemini is shown them: Python stubs in 2.5, and declarations in Gemma 4's syntax from 3 on."""

from collections.abc import Iterator
from typing import Any

from explorer.chat.conversation import Json
from explorer.chat.hosted import schemas
from explorer.chat.hosted.bill import compact_json
from explorer.chat.requests.values import as_object

#: Gemini quotes a string with a control token. This full-width mark is also one token, and merges with nothing.
QUOTE = "＂"
_PYTHON_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
#: The other keywords of a schema constrain the reply without being shown.
_DECLARED_KEYWORDS = ("description", "enum", "nullable", "required")


def strings(value: Any) -> Iterator[str]:
    """The keys and strings of a call's arguments, or of its result."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield str(key)
            yield from strings(member)
    elif isinstance(value, list):
        for member in value:
            yield from strings(member)
    elif isinstance(value, str):
        yield value


def schema_strings(schema: Json) -> Iterator[str]:
    """All that was billed of a schema before Gemini 2.5: its names, types and texts."""
    for keyword in ("type", "format", "description", "enum", "required", "example"):
        yield from strings(schema.get(keyword))
    yield from strings(schema.get("propertyOrdering") or schema.get("property_ordering"))
    yield from schemas.properties(schema)
    members = [*schemas.properties(schema).values(), as_object(schema.get("items")), *schemas.variants(schema)]
    for member in filter(None, members):
        yield from schema_strings(member)


def literal(value: Any) -> str:
    """
    >>> literal({"days": 2, "city": "Oslo"})
    '{city:＂Oslo＂,days:2}'
    """
    if isinstance(value, str):
        return f"{QUOTE}{value}{QUOTE}"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{literal(value[key])}" for key in sorted(value, key=str)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(literal, value)) + "]"
    return compact_json(value)


def declaration(function: Json, output_schema: Json | None) -> str:
    fields = {
        "description": schemas.description(function),
        "parameters": _declared(schemas.inlined(function.get("parameters"))),
        "response": _declared(schemas.inlined(output_schema)),
    }
    return f"declaration:{function.get('name', '')}{literal({key: value for key, value in fields.items() if value})}"


def _declared(schema: Json) -> Json:
    shown = {keyword: schema[keyword] for keyword in _DECLARED_KEYWORDS if schema.get(keyword)}
    if variants := schemas.variants(schema):
        return shown | {"anyOf": [_declared(variant) for variant in variants]}
    if members := schemas.properties(schema):
        shown["properties"] = {name: _declared(member) for name, member in members.items()}
    if items := as_object(schema.get("items")):
        shown["items"] = _declared(items)
    if name := schemas.type_of(schema):
        shown["type"] = name.upper()
    return shown


class PythonStub:
    """A function, after a dataclass for each object among its parameters."""

    def __init__(self, function: Json, output_schema: Json | None) -> None:
        self._classes: list[str] = []
        name, parameters = str(function.get("name", "")), schemas.inlined(function.get("parameters"))
        arguments = "".join(f"    {field},\n" for field in self._fields(parameters, _camel_case(name)))
        returned = (
            self._type(schemas.inlined(output_schema), _camel_case(name) + "Response") if output_schema else "dict"
        )
        docstring = _docstring(schemas.description(function), "Args", parameters)
        self.text = f"{''.join(self._classes)}def {name}(\n{arguments}) -> {returned}:\n{docstring}"

    def _fields(self, schema: Json, owner: str) -> list[str]:
        required = schemas.listing(schema.get("required"))
        fields = []
        for name, member in schemas.properties(schema).items():
            annotation = self._type(member, owner + _camel_case(name))
            if name not in required:
                annotation = f"{annotation.removesuffix(' | None')} | None = {member.get('default')!r}"
            fields.append(f"{name}: {annotation}")
        return fields

    def _type(self, schema: Json, class_name: str) -> str:
        if values := schemas.listing(schema.get("enum")):
            return f"Literal[{', '.join(map(repr, values))}]"
        if variants := schemas.variants(schema):
            return " | ".join(self._type(variant, class_name) for variant in variants)
        name = schemas.type_of(schema)
        if name == "array":
            return f"list[{self._type(as_object(schema.get('items')), class_name)}]"
        if not schemas.properties(schema):
            return "dict" if name == "object" else _PYTHON_TYPES.get(name, "Any")
        fields = "".join(f"  {field}\n" for field in self._fields(schema, class_name))
        docstring = _docstring(schemas.description(schema), "Attributes", schema)
        self._classes.append(f"@dataclasses.dataclass(kw_only=True)\nclass {class_name}:\n{docstring}{fields}\n\n")
        return class_name


def _docstring(summary: str, heading: str, schema: Json) -> str:
    members = "".join(f"    {name}: {schemas.description(each)}\n" for name, each in schemas.properties(schema).items())
    return f'  """{summary}\n\n  {heading}:\n{members}  """\n'


def _camel_case(name: str) -> str:
    return "".join(word.capitalize() for word in name.split("_"))
