"""The files that a Space reads agree with pyproject.toml."""

import tomllib

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from tests.support.installed import ROOT, front_matter

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_requirements_are_the_projects_dependencies():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    assert [line for line in lines if not line.startswith("#")] == PROJECT["dependencies"]


def test_the_front_matter_asks_for_versions_that_the_project_allows():
    space = front_matter()
    gradio = next(each for each in map(Requirement, PROJECT["dependencies"]) if each.name == space["sdk"] == "gradio")
    assert space["sdk_version"] in gradio.specifier
    assert space["python_version"] in SpecifierSet(PROJECT["requires-python"])
    assert (ROOT / space["app_file"]).is_file()
