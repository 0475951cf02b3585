"""JSON schemas as the vendors read them."""

from typing import Any

from explorer.chat.conversation import Json
from explorer.chat.requests.values import as_object
from explorer.core import limits

_UNIONS = ("anyOf", "oneOf", "any_of")
_REFERRING = ("$ref", "$defs", "definitions", "allOf")
_NESTING = ("properties", "items", "additionalProperties", *_UNIONS)


def listing(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def properties(schema: Json) -> dict[str, Json]:
    return {name: as_object(member) for name, member in as_object(schema.get("properties")).items()}


def variants(schema: Json) -> list[Json]:
    """The alternatives of a union, or none.

    >>> variants({"type": ["string", "null"]})
    [{'type': 'string'}, {'type': 'null'}]
    """
    for key in _UNIONS:
        if given := listing(schema.get(key)):
            return [as_object(variant) for variant in given]
    names = dict.fromkeys(str(name).lower() for name in listing(schema.get("type")))
    # Each alternative takes only its own keywords, so that nothing is written out twice.
    own_keywords = {"object": ("properties", "required"), "array": ("items",)}
    return [
        {"type": name} | {key: schema[key] for key in own_keywords.get(name, ()) if key in schema} for name in names
    ]


def type_of(schema: Json) -> str:
    """In lower case, which Gemini's own schemas are not."""
    return str(schema.get("type") or ("object" if "properties" in schema else "")).lower()


def description(schema: Json) -> str:
    return str(schema.get("description") or "")


def inlined(root: Any) -> Json:
    """The schema with each reference replaced by its definition. One that leads back to itself is left out.

    >>> inlined({"items": {"$ref": "#/$defs/A"}, "$defs": {"A": {"type": "string"}}})
    {'items': {'type': 'string'}}
    """
    size = 0

    def expand(schema: Json, inside: frozenset[str]) -> Json:
        nonlocal size
        whole = {key: value for key, value in schema.items() if key not in _REFERRING}
        own = [value for key, value in whole.items() if key not in _NESTING]
        size += len(str([own, list(properties(schema))]))
        limits.SCHEMA_SIZE.check(size)
        if "properties" in whole:
            whole["properties"] = {name: expand(member, inside) for name, member in properties(schema).items()}
        for key in ("items", "additionalProperties"):
            if isinstance(whole.get(key), dict):
                whole[key] = expand(whole[key], inside)
        for key in _UNIONS:
            if key in whole:
                whole[key] = [expand(as_object(variant), inside) for variant in listing(whole[key])]
        bases = [expand(as_object(base), inside) for base in listing(schema.get("allOf"))]
        reference = schema.get("$ref")
        if isinstance(reference, str) and reference not in inside:
            bases.append(expand(_definition(root, reference), inside | {reference}))
        for base in bases:
            whole = _merged(base, whole)
        return whole

    return expand(as_object(root), frozenset("#"))


def _definition(root: Any, reference: str) -> Json:
    found = as_object(root)
    for step in reference.split("/")[1:]:
        found = as_object(found.get(step))
    return found


def _merged(base: Json, schema: Json) -> Json:
    whole = base | schema
    if "properties" in base and "properties" in schema:
        whole["properties"] = base["properties"] | schema["properties"]
        whole["required"] = listing(base.get("required")) + listing(schema.get("required"))
    return whole
