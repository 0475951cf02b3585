"""The vendors' own types for a request: examples that use every branch of one, and a strict check against one."""

import importlib
import importlib.util
import sys
from collections.abc import Iterable, Mapping
from enum import Enum
from functools import cache
from itertools import count
from types import ModuleType, NoneType, SimpleNamespace, UnionType
from typing import Any, Literal, Union, get_args, get_origin
from unittest.mock import patch

from typing_extensions import get_type_hints, is_typeddict

_numbers = count()


@cache
def request_type(shape):
    if shape == "bedrock":
        return _bedrock_types().ConverseRequestTypeDef
    module, name = {
        "chat": ("openai.types.chat.completion_create_params", "CompletionCreateParamsNonStreaming"),
        "responses": ("openai.types.responses.response_create_params", "ResponseCreateParamsNonStreaming"),
        "anthropic": ("anthropic.types.message_create_params", "MessageCreateParamsNonStreaming"),
        "anthropic-beta": ("anthropic.types.beta.message_create_params", "MessageCreateParamsNonStreaming"),
        "gemini": ("google.genai.types", "InlinedRequest"),
        "ollama": ("ollama._types", "ChatRequest"),
        "ollama-generate": ("ollama._types", "GenerateRequest"),
    }[shape]
    return getattr(importlib.import_module(module), name)


def _bedrock_types():
    """The package imports botocore for its responses, which these tests never look at."""
    name = "types_boto3_bedrock_runtime"
    package = ModuleType(name)
    package.__path__ = importlib.util.find_spec(name).submodule_search_locations
    stand_in = SimpleNamespace(EventStream=list, StreamingBody=bytes)
    with patch.dict(sys.modules, {name: package, "botocore.eventstream": stand_in, "botocore.response": stand_in}):
        module = importlib.import_module(f"{name}.type_defs")
        _fields(module.ConverseRequestTypeDef)
    sys.modules[module.__name__] = module
    return module


@cache
def _fields(kind):
    if is_typeddict(kind):
        return get_type_hints(kind)
    if hasattr(kind, "model_fields"):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    return None


def examples(kind, *, skip=(), _inside=()):
    """Values that between them have every key, and every member of every union. Each free text is "§" and a number.

    The keys in `skip` are left out.
    """
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return [each for member in arguments for each in examples(member, skip=skip, _inside=_inside)]
    if origin is Literal:
        return [arguments[0]]
    if isinstance(origin, type) and issubclass(origin, Mapping):
        return [{"key": "§"}]
    if isinstance(origin, type) and issubclass(origin, Iterable):
        return [[each] for each in examples(arguments[0], skip=skip, _inside=_inside)]
    if origin is None and (fields := _fields(kind)) is not None:
        if kind in _inside:
            return []
        choices = {
            key: found
            for key, each in fields.items()
            if key not in skip and (found := examples(each, skip=skip, _inside=(*_inside, kind)))
        }
        most = max(map(len, choices.values()), default=1)
        return [{key: found[number % len(found)] for key, found in choices.items()} for number in range(most)]
    if isinstance(kind, type) and issubclass(kind, Enum):
        return [list(kind)[-1].value]
    return {str: ["§"], bytes: ["§"], int: [1], float: [1], bool: [True], Any: ["§"], object: ["§"]}.get(kind, [])


def numbered(value, path=()):
    """The value with a number after each "§", and the path of each such text."""
    if value == "§":
        text = f"§{next(_numbers)}§"
        return text, {text: path}
    if not isinstance(value, dict | list):
        return value, {}
    steps = value if isinstance(value, dict) else range(len(value))
    children = {step: numbered(value[step], (*path, step)) for step in steps}
    copy = {step: child for step, (child, _) in children.items()}
    paths = {text: each for _, found in children.values() for text, each in found.items()}
    return copy if isinstance(value, dict) else list(copy.values()), paths


def conforms(value, kind):
    """Whether it has every required key, no other, and the right types."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return any(conforms(value, member) for member in arguments)
    if origin is Literal:
        return value in arguments
    if isinstance(origin, type) and issubclass(origin, Mapping):
        return isinstance(value, dict)
    if isinstance(origin, type) and issubclass(origin, Iterable):
        return isinstance(value, list) and all(conforms(item, arguments[0]) for item in value)
    if is_typeddict(kind):
        fields = _fields(kind)
        if not isinstance(value, dict) or not _required(kind) <= value.keys() <= fields.keys():
            return False
        return all(conforms(item, fields[key]) for key, item in value.items())
    if hasattr(kind, "model_validate"):
        return kind.model_validate(value) is not None
    if kind in (Any, object):
        return True
    return isinstance(value, {float: (int, float), None: NoneType}.get(kind, origin or kind))


@cache
def _required(kind):
    # Annotations that are strings hide Required and NotRequired from __required_keys__.
    marks = {key: str(get_origin(hint)) for key, hint in get_type_hints(kind, include_extras=True).items()}
    optional = {key for key, mark in marks.items() if mark.endswith(".NotRequired")}
    return (kind.__required_keys__ | {key for key, mark in marks.items() if mark.endswith(".Required")}) - optional
