import base64
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from explorer import ExplorerError
from explorer.ui.framework import share


@given(st.dictionaries(st.text(), st.text() | st.booleans()))
def test_any_state_survives_a_link(fields):
    assert share.unpack(share.pack({"fields": fields})) == {"fields": fields}


def test_a_version_1_link_opens():
    fragment = (
        "v1.eJyrVipJTFKyUkqtKMjJL0pV0lFKy0zNSSlWsqpWKsnPTs3LrEotAsrnZhaX"
        "FCXm6JYZApWUpFaUAMUSFWJKUyyMU4FkikViTFFMnlJtLQBjNBt6"
    )
    assert share.unpack(fragment) == {"tab": "explore", "fields": {"tokenizer": "mistral-v1", "text": "a 🦊\r\n"}}


def test_a_link_from_a_later_release_says_so():
    with pytest.raises(ExplorerError, match="newer"):
        share.unpack("v2.abc")


def test_a_link_that_inflates_past_the_limit_is_refused():
    bomb = base64.urlsafe_b64encode(zlib.compress(b" " * 40_000_000)).decode().rstrip("=")
    with pytest.raises(ExplorerError, match="over the limit"):
        share.unpack(f"v1.{bomb}")


@pytest.mark.parametrize(
    "source", ["/etc", "~/x", "./x", "a/../b", r"\\host\share", "C:\\x", "file:///x", "tests", "ollama:x"]
)
def test_paths_are_local(source):
    assert share.is_local(source)


@pytest.mark.parametrize(
    "source",
    [
        "mistral-v1",
        "openai-community/gpt2@main",
        "https://huggingface.co/a/b",
        "a/b:Q4_0",
        "ft:gpt-4o:org::id",
        "Claude Opus 5",
    ],
)
def test_hub_ids_and_built_ins_are_not_local(source):
    assert not share.is_local(source)
