"""What users stored with release 0.1.0 still opens, and the import paths that its docs showed still work.

The files in tests/released were written by that release, and are never made again.
"""

import json
import pkgutil
from pathlib import Path

import pytest

import explorer

RELEASED = Path(__file__).with_name("released")
TEXT = '=né 🦊, "a"'
PATHS = [
    "explorer.analysis.compare.compare",
    "explorer.analysis.corpus.measure",
    "explorer.analysis.diff.diff",
    "explorer.analysis.documents.Corpus",
    "explorer.analysis.explain.explain",
    "explorer.analysis.explain.explain_tokens",
    "explorer.analysis.extend.extend",
    "explorer.analysis.health.health",
    "explorer.analysis.languages.languages",
    "explorer.analysis.parting.parting",
    "explorer.analysis.save.save",
    "explorer.analysis.search.details",
    "explorer.analysis.search.search",
    "explorer.analysis.train.train",
]


@pytest.mark.parametrize("path", PATHS)
def test_a_documented_path_leads_to_the_public_name(path):
    assert pkgutil.resolve_name(path) is getattr(explorer, path.rpartition(".")[2])


def test_a_json_export_keeps_its_keys_and_values(command):
    released = json.loads((RELEASED / "tokens.json").read_bytes())
    exported = json.loads(command("tokenize", "-t", "mistral-v1", TEXT, "--json").out)
    assert {key: exported[key] for key in released} == released


def test_a_csv_export_is_unchanged(command):
    exported = command("tokenize", "-t", "mistral-v1", TEXT, "--format", "csv").out
    assert exported.splitlines() == (RELEASED / "tokens.csv").read_text(encoding="utf-8").splitlines()


def test_a_json_export_decodes(command):
    assert command("decode", "-t", "mistral-v1", "--skip-special-tokens", "-f", RELEASED / "tokens.json").out == TEXT


def test_a_saved_tokenizer_opens_with_its_added_token():
    assert explorer.load(RELEASED / "saved").encode("Zürich", add_special_tokens=False).ids.tolist() == [10]
