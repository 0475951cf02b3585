"""An uploaded adapter's base model is fetched with the uploader's access."""

import json
from contextlib import closing

import pytest

from explorer.manager import Manager
from explorer.ui.app import launch
from tests.support.browser import free_port


@pytest.mark.parametrize("hosted", [False, True])
def test_only_a_local_page_uses_the_login(visit, hub, folders, tmp_path, monkeypatch, hosted):
    monkeypatch.setenv("HF_TOKEN", "hf_host")
    hub.add("acme/base", folders["bpe"], gated=True, readers=["hf_host"])
    config = tmp_path / "adapter_config.json"
    config.write_text(json.dumps({"base_model_name_or_path": "acme/base"}))
    with closing(launch(Manager(hosted=hosted), host="127.0.0.1", port=free_port())) as server:
        user = visit(server.url)
        user.upload(user.page.get_by_label("Open file"), config)
        assert ("is gated" if hosted else "that of acme/base") in user.page.inner_text("body")
        user.page.close()
