"""How each shape spells what an edit adds: a role, a message, an image or a tool."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from explorer.chat.conversation import Json
from explorer.chat.requests.request import Shape

ALL_ROLES = {role: role for role in ("system", "user", "assistant", "tool")}
TURNS = {"user": "user", "assistant": "assistant"}


@dataclass(frozen=True)
class Spelling:
    #: The roles that a message may be given, and the shape's word for each.
    roles: Mapping[str, str]
    text: Callable[[str], Json]
    #: From a media type and base64. None where images are not parts of the content.
    image: Callable[[str, str], Json] | None
    #: The list of tools, from functions that each have a name, a description and parameters.
    tools: Callable[[list[Json]], list[Json]]
    tools_keys: tuple[str, ...] = ("tools",)
    role_key: str = "role"
    content_key: str = "content"
    #: Whether content may be a text, and not only a list of parts.
    takes_text: bool = True

    def message(self, role: str, text: str = "") -> Json:
        return {self.role_key: self.roles[role], self.content_key: text if self.takes_text else [self.text(text)]}


def data_url(media_type: str, data: str) -> str:
    return f"data:{media_type};base64,{data}"


def _typed_text(text: str) -> Json:
    return {"type": "text", "text": text}


def _bare_text(text: str) -> Json:
    return {"text": text}


def _image_url(media_type: str, data: str) -> Json:
    return {"type": "image_url", "image_url": {"url": data_url(media_type, data)}}


def _functions(functions: list[Json]) -> list[Json]:
    return [{"type": "function", "function": function} for function in functions]


def _named(function: Json) -> Json:
    return {key: function[key] for key in ("name", "description") if key in function}


def _schema(function: Json) -> Json:
    return function.get("parameters") or {"type": "object"}


CHAT_COMPLETIONS = Spelling(ALL_ROLES, _typed_text, _image_url, _functions)
SPELLINGS = {
    Shape.CHAT_COMPLETIONS: CHAT_COMPLETIONS,
    Shape.TRL: CHAT_COMPLETIONS,
    Shape.OLLAMA: Spelling(ALL_ROLES, _typed_text, None, _functions),
    Shape.SHAREGPT: Spelling(
        {"system": "system", "user": "human", "assistant": "gpt", "tool": "observation"},
        _typed_text,
        _image_url,
        _functions,
        role_key="from",
        content_key="value",
    ),
    Shape.RESPONSES: Spelling(
        {"system": "system", "developer": "developer"} | TURNS,
        lambda text: {"type": "input_text", "text": text},
        lambda media_type, data: {"type": "input_image", "image_url": data_url(media_type, data), "detail": "auto"},
        lambda functions: [{"type": "function", "strict": False} | function for function in functions],
    ),
    Shape.ANTHROPIC: Spelling(
        TURNS,
        _typed_text,
        lambda media_type, data: {
            "type": "image",
            "source": {"type": "base64", "media_type": media_type, "data": data},
        },
        lambda functions: [_named(each) | {"input_schema": _schema(each)} for each in functions],
    ),
    Shape.GEMINI: Spelling(
        {"user": "user", "assistant": "model"},
        _bare_text,
        lambda media_type, data: {"inlineData": {"mimeType": media_type, "data": data}},
        lambda functions: [
            {"functionDeclarations": [_named(each) | {"parametersJsonSchema": _schema(each)} for each in functions]}
        ],
        content_key="parts",
        takes_text=False,
    ),
    Shape.BEDROCK: Spelling(
        TURNS,
        _bare_text,
        lambda media_type, data: {"image": {"format": media_type.removeprefix("image/"), "source": {"bytes": data}}},
        lambda functions: [{"toolSpec": _named(each) | {"inputSchema": {"json": _schema(each)}}} for each in functions],
        tools_keys=("toolConfig", "tools"),
        takes_text=False,
    ),
}
