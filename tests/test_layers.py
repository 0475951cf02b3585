"""Data flows one way."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "explorer"
LAYERS = [
    {"core"},
    {"workers"},
    {"sources"},
    {"formats"},
    {"loading"},
    {"chat", "analysis"},
    {"reports"},
    {"manager"},
    {"ui"},
    {"cli"},
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer}
# `Tokenizer.chat` is a public name, and hands over to the chat layer.
UPWARD = {("core/tokenizer.py", "chat")}
MODULES = [
    file.relative_to(PACKAGE)
    for file in PACKAGE.rglob("*.py")
    if not file.name.startswith("__") or file.parent != PACKAGE
]


def imports(module):
    for node in ast.walk(ast.parse((PACKAGE / module).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", HEIGHT)
def test_a_layer_imports_only_those_below_it(layer):
    modules = [module for module in MODULES if module.parts[0].removesuffix(".py") == layer]
    found = {(module.as_posix(), *name[:2]) for module in modules for name in imports(module)}
    upward = {(module, name[1]) for module, *name in found if name[0] == "explorer" and HEIGHT[name[1]] > HEIGHT[layer]}
    assert modules and upward <= UPWARD
    forbidden = {"transformers"} | (set() if layer == "ui" else {"gradio", "plotly", "starlette"})
    assert not [(module, name) for module, name, *_ in found if name in forbidden]


def test_every_module_is_in_a_layer():
    assert {module.parts[0].removesuffix(".py") for module in MODULES} == set(HEIGHT)
