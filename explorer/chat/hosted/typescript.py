"""Tools as OpenAI's models are shown them: TypeScript types, with descriptions as comments."""

from explorer.chat.conversation import Json
from explorer.chat.hosted import schemas
from explorer.chat.hosted.bill import compact_json
from explorer.chat.requests.values import as_object

_PLAIN_TYPES = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}


def declaration(function: Json) -> str:
    """
    >>> city = {"properties": {"city": {"type": "string"}}}
    >>> print(declaration({"name": "weather", "description": "Look it up.", "parameters": city}).strip())
    // Look it up.
    type weather = (_: { city?: string }) => any;
    """
    parameters = schemas.inlined(function.get("parameters"))
    argument = ""
    if schemas.properties(parameters) or schemas.variants(parameters):
        argument = f"_: {comment(schemas.description(parameters))}{_type(parameters)}"
    return f"{comment(schemas.description(function))}type {function.get('name', '')} = ({argument}) => any;\n\n"


def comment(text: str) -> str:
    return "".join(f"// {line.strip()}\n" for line in text.splitlines() if line.strip())


def _type(schema: Json) -> str:
    if values := schemas.listing(schema.get("enum")):
        return " | ".join(map(compact_json, values))
    if "const" in schema:
        return compact_json(schema["const"])
    if variants := schemas.variants(schema):
        return " | ".join(map(_type, variants))
    name = schemas.type_of(schema)
    if name == "array":
        return _type(as_object(schema.get("items"))) + "[]"
    if name == "object":
        return _object(schema)
    return _PLAIN_TYPES.get(name, "any")


def _object(schema: Json) -> str:
    """On one line, unless a member has a comment."""
    required, members = schemas.listing(schema.get("required")), schemas.properties(schema)
    if not members:
        return "object"
    fields = [f"{name}{'' if name in required else '?'}: {_type(member)}" for name, member in members.items()]
    if not any(schemas.description(member) or "default" in member for member in members.values()):
        return "{ " + ", ".join(fields) + " }"
    lines = []
    for field, member in zip(fields, members.values(), strict=True):
        default = f" // default: {compact_json(member['default'])}" if "default" in member else ""
        lines.append(f"{comment(schemas.description(member))}{field},{default}\n")
    return "{\n" + "".join(lines) + "}"
