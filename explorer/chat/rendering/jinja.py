"""Jinja as transformers sets it up for chat templates. It runs only in a worker: the sandbox bounds nothing."""

import json
import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from types import BuiltinMethodType
from typing import Any, NoReturn

import jinja2
from jinja2 import meta, nodes
from jinja2.exceptions import SecurityError
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.runtime import LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace, missing

from explorer.chat.conversation import TemplateUnusableError
from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.wording import shorten

GIVEN = {"messages", "tools", "documents", "add_generation_prompt", "strftime_now"}
DICT_ATTRIBUTES = frozenset(dir(dict))
LOOP_ATTRIBUTES = frozenset(("index", "index0", "first", "last", "length"))
TEXT_METHODS = frozenset(("startswith", "endswith", "split", "strip", "lstrip", "rstrip"))
#: What Jinja adds to a call inside a loop or a block.
JINJA_KEYWORDS = frozenset(("_loop_vars", "_block_vars"))
#: A constant such as "</think>" or "/no_think", which a template may look for in a message.
TAG_LIKE = re.compile(r"[^\w\s'\"\\][^\s\"]{0,20}?[^\W\d_][^\s\"]{1,30}")


class TemplateRefusal(jinja2.TemplateError):
    """What a template's `raise_exception` raises."""


class GenerationTag(Extension):
    """`{% generation %}` marks what the assistant wrote."""

    tags = {"generation"}  # noqa: RUF012 (Jinja declares it so)

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.CallBlock(self.call_method("_note", [nodes.ContextReference()]), [], [], body, lineno=line)

    def _note(self, context: jinja2.runtime.Context, caller: Callable[[], str]) -> str:
        text = caller()
        context["<generated>"].append(text)
        return text


class PublicNamespace(Namespace):
    """One that can't be given a method that Python itself would call."""

    def __init__(self, /, *args: Any, **values: Any) -> None:
        Namespace.__init__(self)
        for name, value in dict(*args, **values).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if str(name).startswith("_"):
            raise SecurityError(f"a namespace can't hold {name!r}, whose name starts with an underscore")
        Namespace.__setitem__(self, name, value)


class DictMaker:
    """`dict` without the class, which leads to other types."""

    def __call__(self, /, *args: Any, **values: Any) -> dict[Any, Any]:
        return dict(*args, **values)

    def fromkeys(self, *args: Any) -> dict[Any, Any]:
        return dict.fromkeys(*args)


class Sandbox(ImmutableSandboxedEnvironment):
    """Skips Jinja's slow checks for what a template does most, and is always safe: `message.role`, `text.strip()`."""

    def getattr(self, obj: Any, attribute: str) -> Any:
        if type(obj) is dict and attribute not in DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        if type(obj) is LoopContext and attribute in LOOP_ATTRIBUTES:
            return getattr(obj, attribute)
        if type(obj) is str and attribute in TEXT_METHODS:
            return getattr(obj, attribute)
        if type(obj) is PublicNamespace and not attribute.startswith("_"):
            value = getattr(obj, attribute, missing)
            if value is not missing:
                return value
        return super().getattr(obj, attribute)

    def call(self, context: jinja2.runtime.Context, function: Any, /, *args: Any, **keywords: Any) -> Any:
        if function is PublicNamespace:
            return function(*args, **{name: value for name, value in keywords.items() if name not in JINJA_KEYWORDS})
        is_text_method = type(function) is BuiltinMethodType and type(function.__self__) is str
        if is_text_method and function.__name__ in TEXT_METHODS and keywords.keys() <= JINJA_KEYWORDS:
            return function(*args)
        return super().call(context, function, *args, **keywords)


def _refuse(message: object) -> NoReturn:
    raise TemplateRefusal(str(message))


def _to_json(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


@dataclass(frozen=True)
class Compiled:
    source: str
    template: jinja2.Template
    #: The variables that a caller can set, such as enable_thinking.
    variables: tuple[str, ...]
    tags: tuple[str, ...]
    has_generation: bool
    #: The template's own text and string constants, with a null character between them.
    literals: str

    def render(self, values: Mapping[str, Any], now: datetime | None) -> tuple[str, list[tuple[int, int]]]:
        """The text, and the spans of its `{% generation %}` blocks."""
        generated: list[str] = []
        blocks, spans, length = [], [], 0
        clock = now or datetime.now()
        with _located(self.source):
            for block in self.template.generate({"strftime_now": clock.strftime, **values, "<generated>": generated}):
                # Inside a macro, several are written before the text around them comes out.
                found = 0
                for text in generated:
                    if (start := block.find(text, found)) >= 0:
                        found = start + len(text)
                        spans.append((length + start, length + found))
                if found:
                    generated.clear()
                blocks.append(block)
                length += len(block)
                if length > limits.TEXT.value:
                    raise ExplorerError(f"The template writes more than the limit of {limits.TEXT}. Check its loops.")
        return "".join(blocks), spans


@lru_cache(maxsize=16)
def compile_template(source: str) -> Compiled:
    environment = Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[GenerationTag, "jinja2.ext.loopcontrols"])
    environment.filters["tojson"] = _to_json
    environment.globals |= {"raise_exception": _refuse, "dict": DictMaker(), "namespace": PublicNamespace}
    with _located(source):
        tree = environment.parse(source)
        constants = {node.value for node in tree.find_all(nodes.Const) if isinstance(node.value, str)}
        tags = tuple(sorted(filter(TAG_LIKE.fullmatch, set(map(str.strip, constants))), key=len, reverse=True))
        literals = "\0".join(constants | {node.data for node in tree.find_all(nodes.TemplateData)})
        has_generation = any(tree.find_all(nodes.ExtensionAttribute))
        variables = _variables(tree)
        template = environment.from_string(tree)
        # Jinja copies these for each rendering, and its ChainMap is slow at that.
        template.globals = dict(template.globals)
        return Compiled(source, template, variables, tags, has_generation, literals)


def _variables(tree: nodes.Template) -> tuple[str, ...]:
    # Jinja also reports a name that the template sets for itself in one branch of an `if`.
    own = {node.name for node in tree.find_all(nodes.Name) if node.ctx != "load"}
    own |= {node.name for node in tree.find_all(nodes.Macro)}
    optional = set()
    for node in tree.find_all((nodes.Test, nodes.Filter)):
        assert isinstance(node, nodes.Test | nodes.Filter)
        if node.name in ("defined", "undefined", "default") and isinstance(node.node, nodes.Name):
            optional.add(node.node.name)
    return tuple(sorted(meta.find_undeclared_variables(tree) - GIVEN - (own - optional)))


def _line(source: str, number: int) -> str:
    text = "".join(re.split(r"\r\n|\r|\n", source)[number - 1 : number]).strip()
    return f"line {number} ({shorten(text, 60)})" if text else f"line {number}"


@contextmanager
def _located(source: str) -> Iterator[None]:
    try:
        yield
    except (ExplorerError, MemoryError):
        raise
    except TemplateRefusal as error:
        raise ExplorerError(f"The template refuses this conversation: {str(error)[:1000]}") from None
    except jinja2.TemplateSyntaxError as error:
        raise TemplateUnusableError(
            f"The template has an error at {_line(source, error.lineno)}: {error.message}"
        ) from None
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "<template>"]
        where = f" at {_line(source, lines[-1] or 1)}" if lines else ""
        raise ExplorerError(
            f"The template failed{where}: {str(error)[:300]}. Correct it, or give it the fields that it reads."
        ) from None
