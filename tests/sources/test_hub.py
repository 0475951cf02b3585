"""Loading from the Hub, against a mock on loopback."""

import errno
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from huggingface_hub import constants

import explorer
from explorer import ExplorerError, sources
from explorer.cli.common import open_tokenizer
from explorer.core import limits
from explorer.sources import Access, Ambiguous, address, cache
from tests.support.mock_hub import Huge, MockHub, read_folder

GB = 1_000_000_000


@pytest.fixture
def files(folders):
    return read_folder(folders["bpe"])


@pytest.fixture
def commit(hub, files):
    return hub.add("acme/model", files | {"model.safetensors": Huge(b"", 20 * GB), "README.md": "Hello"})


def same_ids(one, other):
    return list(one.encode("Hello, wörld").ids) == list(other.encode("Hello, wörld").ids)


def save_in_library_cache(repo, commit, files):
    folder = Path(constants.HF_HUB_CACHE, "models--" + repo.replace("/", "--"))
    for path, data in {
        "refs/main": commit.encode(),
        **{f"snapshots/{commit}/{f}": d for f, d in files.items()},
    }.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("a/b/", "a/b"),
        ("gpt2", "gpt2"),
        ("a/b@main", "a/b"),
        ("a/b@v1/sub/dir", "a/b@v1/sub/dir"),
        ("a/b/sub@v1", "a/b@v1/sub"),
        ("a/b@refs/pr/3/sub", "a/b@refs/pr/3/sub"),
        ("a/b@fix%2Feos", "a/b@fix%2Feos"),
        ("hf://a/b@v1/tokenizer.json", "a/b@v1/tokenizer.json"),
        ("hf://models/a/b", "a/b"),
        ("hf.co/a/b:Q4_K_M", "a/b:Q4_K_M"),
        ("huggingface.co/a/b", "a/b"),
        ("HTTPS://www.HuggingFace.co/a/b/?library=transformers#usage", "a/b"),
        ("https://huggingface.co/a/b/tree/main", "a/b"),
        ("https://huggingface.co/a/b/tree/refs%2Fpr%2F3/sub", "a/b@refs/pr/3/sub"),
        ("https://huggingface.co/a/b/tree/refs/pr/3/sub", "a/b@refs/pr/3/sub"),
        ("https://huggingface.co/a/b/blob/v1/my%20dir/vocab.txt#L3", "a/b@v1/my dir/vocab.txt"),
        ("https://huggingface.co/a/b/resolve/main/x.gguf?download=true", "a/b/x.gguf"),
        ("https://huggingface.co/a/b?show_file_info=x.gguf", "a/b/x.gguf"),
        ("https://huggingface.co/a/b/commit/abc123", "a/b@abc123"),
        ("https://huggingface.co/a/b/discussions/7", "a/b"),
        ("https://huggingface.co/a/b/discussions/7/files", "a/b@refs/pr/7"),
        ("https://huggingface.co/gpt2/blob/main/vocab.json", "gpt2/vocab.json"),
        ("https://huggingface.co/datasets/a/b/tree/main/sub", "datasets/a/b/sub"),
    ],
)
def test_every_spelling_of_an_address_is_understood(typed, meant):
    assert str(address.parse(typed)) == meant


@pytest.mark.parametrize(
    "form",
    ["{}/acme/model", "{}/acme/model/resolve/main/tokenizer.json", "http://huggingface.co@{host}/acme/model"],
)
def test_no_other_host_is_asked(hub, commit, form):
    other = MockHub()
    try:
        with pytest.raises(ExplorerError, match="Only the Hugging Face Hub"):
            explorer.load(form.format(other.url, host=other.url.removeprefix("http://")))
    finally:
        other.stop()
    assert other.requests == hub.requests == []


@pytest.mark.parametrize("source", ["a/b/../../c", "a/b@..", "a/b@%2E%2E%2Fx", "hf.co/a/b/tree/main/%2E%2E", "a b"])
def test_a_malformed_id_is_never_sent(hub, source):
    with pytest.raises(ExplorerError, match="is not a"):
        explorer.load(source)
    assert hub.requests == []


def test_only_the_tokenizers_files_are_downloaded_and_only_once(hub, commit, tiny_bpe):
    seen = []
    tokenizer = explorer.load("acme/model", progress=lambda *step: seen.append(step))
    assert same_ids(tokenizer, tiny_bpe)
    assert (tokenizer.info.name, tokenizer.info.commit) == ("acme/model", commit)
    assert sorted(hub.downloads()) == ["tokenizer.json", "tokenizer_config.json"]
    size = len(hub.repos["acme/model"].commits[commit]["tokenizer.json"])
    assert {("Downloading tokenizer.json", 0, size), ("Downloading tokenizer.json", size, size)} <= set(seen)
    hub.requests.clear()
    explorer.load("https://huggingface.co/acme/model")
    assert [request.route for request in hub.requests] == ["resolve"]


def test_simultaneous_loads_download_once(hub, commit):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(explorer.load, ["acme/model"] * 6))
    assert hub.downloads().count("tokenizer.json") == 1


def test_files_come_from_the_pinned_commit(hub, commit, files):
    found = sources.resolve("acme/model", Access())
    hub.add("acme/model", {"tokenizer.json": "changed"})
    assert found.read("tokenizer.json") == files["tokenizer.json"]
    assert sources.resolve("acme/model", Access()).key != found.key


def test_two_spellings_share_a_key(hub, commit):
    hub.renamed["old"] = "acme/model"
    spellings = ["acme/model", " 'acme/model@main'\n", "hf.co/acme/model/tree/main", "old"]
    assert len({sources.resolve(source, Access()).key for source in spellings}) == 1


def test_revisions_and_other_kinds_of_repo(hub, commit, folders, tiny_unigram):
    other = hub.add("acme/model", folders["unigram"], revision="fix/eos")
    hub.add("datasets/acme/words", folders["unigram"])
    for source in ("acme/model@fix%2Feos", f"acme/model@{other}", "https://huggingface.co/datasets/acme/words"):
        assert same_ids(explorer.load(source), tiny_unigram)


@pytest.mark.parametrize("file", ["tokenizer.json", "tokenizer_config.json", "model.safetensors", "README.md"])
def test_any_files_url_opens_the_tokenizer_with_its_config(hub, commit, file):
    assert explorer.load(f"https://huggingface.co/acme/model/blob/main/{file}").info.chat_templates


def test_a_long_listing_is_read_to_its_end_or_refused(hub, files, monkeypatch):
    hub.page_size = 3
    for repo in ("acme/long", "acme/too-long"):
        hub.add(repo, {f"shard-{n}": "" for n in range(7)} | files)
    assert explorer.load("acme/long").info.chat_templates
    monkeypatch.setattr(limits, "FILES_LISTED", replace(limits.FILES_LISTED, value=5))
    with pytest.raises(ExplorerError, match="number of files"):
        explorer.load("acme/too-long")


def test_a_lone_subfolder_is_used_and_named(hub, folders):
    hub.add("acme/one", read_folder(folders["bpe"], "text/") | {"unet/config.json": {}})
    assert explorer.load("acme/one").info.notes == ("The tokenizer is the one in the folder text.",)


def test_several_subfolders_are_offered(hub, folders, tiny_bpe, tiny_unigram):
    hub.add("acme/two", read_folder(folders["bpe"], "a/") | read_folder(folders["unigram"], "b/"), revision="v1")
    with pytest.raises(Ambiguous, match="2 tokenizers, in a, b") as caught:
        explorer.load("acme/two@v1")
    assert caught.value.choices == ("acme/two@v1/a", "acme/two@v1/b")
    assert all(map(same_ids, map(explorer.load, caught.value.choices), (tiny_bpe, tiny_unigram)))
    with pytest.raises(ExplorerError, match=r"no file or folder c\. It has a tokenizer in a, b"):
        explorer.load("acme/two@v1/c")


def test_quantizations_are_left_to_the_format_unless_one_is_named(hub):
    hub.add(
        "acme/q",
        {"Q4_K_M/m-Q4_K_M-00002-of-00002.gguf": "", "Q4_K_M/m-Q4_K_M-00001-of-00002.gguf": "", "Q8/m.gguf": ""},
    )
    assert len(sources.resolve("acme/q", Access()).sizes) == 3
    assert sources.resolve("hf.co/acme/q:q4_k_m", Access()).chosen == "m-Q4_K_M-00001-of-00002.gguf"
    with pytest.raises(ExplorerError, match="no GGUF file for Q2"):
        sources.resolve("acme/q:Q2", Access())


def test_an_adapter_leads_to_its_base_model(hub, commit, folders, tiny_unigram):
    hub.add("acme/model", folders["unigram"], revision="v2")
    config = {"base_model_name_or_path": "acme/model", "revision": "v2"}
    hub.add("acme/lora", {"adapter_config.json": config, "chat_template.jinja": "mine"})
    tokenizer = explorer.load("acme/lora")
    assert same_ids(tokenizer, tiny_unigram)
    assert tokenizer.info.chat_templates == {"default": "mine"}
    assert "that of acme/model@v2, with the adapter's own chat_template.jinja" in tokenizer.info.notes[0]


def test_an_adapter_with_a_tokenizer_keeps_it(hub, files):
    hub.add("acme/lora", files | {"adapter_config.json": {"base_model_name_or_path": "acme/gone"}})
    assert explorer.load("acme/lora").info.notes == ()


@pytest.mark.parametrize(
    ("base", "message"),
    [("acme/lora", "no base model"), (None, "no base model"), ([1], "no base model"), ("a/gone", "adapter.*not found")],
)
def test_an_adapter_that_leads_nowhere(hub, base, message):
    hub.add("acme/lora", {"adapter_config.json": {"base_model_name_or_path": base}})
    with pytest.raises(ExplorerError, match=message):
        explorer.load("acme/lora")


def test_a_repo_cannot_point_at_this_machines_disk(hub, folders):
    hub.add("acme/lora", {"adapter_config.json": {"base_model_name_or_path": str(folders["bpe"])}})
    with pytest.raises(ExplorerError, match="paths aren't opened"):
        explorer.load("acme/lora")


@pytest.mark.parametrize(
    ("source", "token", "message"),
    [
        ("acme/nothing", None, "not found on the Hub.*hf auth login.*Nor is there a file"),
        ("acme/nothing", "hf_bob", "not found on the Hub.*give your Hub token"),
        ("openai-comunity/gpt2", None, "Did you mean openai-community/gpt2"),
        ("acme/model@v9", None, "no branch, tag or commit v9"),
        ("acme/gated", None, "is gated. Accept its terms.*hf auth login"),
        ("acme/gated", "hf_bob", "is gated, and this token has no access"),
        ("acme/model", "hf_expired", "doesn't accept the token"),
        ("acme/weights", None, "no tokenizer"),
        ("acme/empty", None, "no tokenizer"),
        ("acme/broken", None, r"tokenizer\.json"),
        ("acme/vast", None, "over the limit of 200 MB"),
    ],
)
def test_each_refusal_has_its_own_message(hub, commit, files, source, token, message):
    hub.add("acme/gated", files, gated=True)
    hub.add("acme/weights", {"model.safetensors": "", "README.md": ""})
    hub.add("acme/empty", {})
    hub.add("acme/broken", {"tokenizer.json": files["tokenizer.json"][:500]})
    hub.add("acme/vast", {"tokenizer.json": Huge(b"{", GB)})
    with pytest.raises(ExplorerError, match=message) as caught:
        explorer.load(source, token=token)
    assert isinstance(caught.value, sources.NeedsToken) == bool(re.search("not found|mean|gated|the token", message))
    assert hub.sent_bytes < limits.MB


FAULTS = [(401, "not found"), (403, "forbidden"), (404, "not found|missing"), (429, "too many requests.*42 seconds")]
FAULTS += [(500, "error 500"), (503, "error 503"), ("stall", "sent nothing for"), ("cut", "broke off")]
FAULTS += [("short", "wrong size|other than the Hub"), ("html", "wrong size|other than the Hub")]


@pytest.mark.parametrize("routes", [["resolve"], ["info", "tree", "resolve"]])
@pytest.mark.parametrize(("fault", "message"), FAULTS)
def test_a_failure_is_named_and_the_next_request_works(hub, commit, tiny_bpe, monkeypatch, routes, fault, message):
    for route in routes:
        hub.fail(route, fault)
    with monkeypatch.context() as patch, pytest.raises(ExplorerError, match=message):
        patch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.3 if fault == "stall" else 30)
        explorer.load("acme/model")
    hub.heal()
    assert same_ids(explorer.load("acme/model"), tiny_bpe)
    assert not list(cache.folder().glob("*.partial"))


def test_a_download_that_never_ends_is_stopped(hub, commit, monkeypatch):
    monkeypatch.setattr(limits, "DOWNLOAD_TIME", replace(limits.DOWNLOAD_TIME, value=0))
    with pytest.raises(ExplorerError, match="time of one download"):
        explorer.load("acme/model")


def test_a_full_disk_is_named_and_leaves_nothing_behind(hub, commit, tiny_bpe, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(ExplorerError, match=r"No space left.*Free some space"):
        patch.setattr(os, "fsync", full)
        explorer.load("acme/model")
    assert list(cache.folder().iterdir()) == []
    assert same_ids(explorer.load("acme/model"), tiny_bpe)


def test_an_unreachable_hub(hub):
    hub.stop()
    with pytest.raises(ExplorerError, match="The Hub can't be reached"):
        explorer.load("acme/model")


@pytest.mark.parametrize(
    "outage", [MockHub.stop, lambda hub: hub.fail("resolve", 429), lambda hub: hub.fail("resolve", 502)]
)
def test_a_repo_loaded_before_opens_without_the_hub(hub, commit, tiny_bpe, outage):
    explorer.load("acme/model")
    outage(hub)
    tokenizer = explorer.load("acme/model")
    assert same_ids(tokenizer, tiny_bpe)
    assert f"copy saved here, of commit {commit[:7]}" in tokenizer.info.notes[0]


def test_the_hub_librarys_cache_is_used_online_and_offline(hub, commit, files, tiny_bpe, monkeypatch):
    save_in_library_cache("acme/model", commit, files)
    with monkeypatch.context() as patch:
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        assert same_ids(explorer.load("acme/model"), tiny_bpe)
        with pytest.raises(ExplorerError, match="HF_HUB_OFFLINE is set"):
            explorer.load("acme/other")
    assert hub.requests == []
    assert same_ids(explorer.load("acme/model"), tiny_bpe)
    assert hub.downloads() == []


def test_the_login_opens_a_gated_repo_and_stays_with_the_hub(hub, files, tiny_bpe):
    hub.add("acme/gated", files, gated=True, readers=["hf_host"])
    Path(constants.HF_TOKEN_PATH).write_text("hf_host\n")
    hub.cdn = MockHub()
    try:
        assert same_ids(explorer.load("acme/gated"), tiny_bpe)
    finally:
        hub.cdn.stop()
    assert {request.token for request in hub.cdn.requests} == {None}


CONTENT = bytes(range(251)) * 40_000


@pytest.mark.parametrize("fault", [None, "no range"])
def test_a_header_is_read_without_the_weights(hub, fault):
    hub.add("acme/big", {"m.gguf": Huge(CONTENT, 20 * GB)})
    hub.fail("resolve", fault)
    found = sources.resolve("acme/big/m.gguf", Access())
    assert found.head("m.gguf", 4) == CONTENT[:4]
    with found.open("m.gguf") as reader:
        assert b"".join(reader.read(1004) for _ in range(10_000)) == CONTENT
        reader.seek(249_999)
        assert (reader.read(3), reader.tell()) == (CONTENT[249_999:250_002], 250_002)
    assert len(hub.downloads()) == 3
    assert hub.sent_bytes < (60 if fault else 13) * limits.MB


def test_the_end_of_a_large_file_needs_range_requests(hub):
    hub.add("acme/big", {"m.gguf": Huge(b"", 20 * GB)})
    with sources.resolve("acme/big/m.gguf", Access()).open("m.gguf") as reader:
        reader.seek(-2, os.SEEK_END)
        for fault, message in [("no range", "over the limit"), ("wrong range", "wrong part"), ("cut", "broke off")]:
            hub.fail("resolve", fault)
            with pytest.raises(ExplorerError, match=message):
                reader.read(9)
        hub.heal()
        assert reader.read(9) == b"\0\0"


def test_range_reads_stop_at_the_download_limit(hub, monkeypatch):
    monkeypatch.setattr(limits, "TOKENIZER_FILE", replace(limits.TOKENIZER_FILE, value=5 * limits.MB))
    hub.add("acme/big", {"m.gguf": Huge(b"", 20 * GB)})
    with pytest.raises(ExplorerError, match="over the limit of 5 MB"):
        sources.resolve("acme/big/m.gguf", Access()).head("m.gguf", 6 * limits.MB)


@pytest.mark.parametrize("terminal", [True, False])
def test_a_command_shows_a_download_on_a_terminal_only(hub, commit, capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    open_tokenizer("acme/model")
    assert ("Downloading tokenizer.json" in capsys.readouterr().err) == terminal
