import hashlib

import pytest
from tiktoken.model import MODEL_TO_ENCODING

import explorer
from explorer import ExplorerError
from explorer.sources import VISITOR, hosted_models, hosted_names
from explorer.sources.hosted_models import GEMMA_REPO, KnownFile
from tests.support.originals import trained


@pytest.mark.parametrize(
    ("typed", "vendor", "name", "version"),
    [
        (" GPT-4o ", "openai", "gpt-4o", (4, 0)),
        ("openai/gpt-5.2-pro", "openai", "gpt-5.2-pro", (5, 2)),
        ("gpt-35-turbo", "openai", "gpt-35-turbo", (3, 5)),
        ("gpt-4-0613", "openai", "gpt-4-0613", (4, 0)),
        ("claude-sonnet-4-20250514", "anthropic", "claude-sonnet-4-20250514", (4, 0)),
        ("claude-3-5-haiku-latest", "anthropic", "claude-3-5-haiku-latest", (3, 5)),
        ("anthropic/claude-opus-4.7", "anthropic", "claude-opus-4-7", (4, 7)),
        ("eu.anthropic.claude-3-haiku-20240307-v1:0", "anthropic", "claude-3-haiku-20240307", (3, 0)),
        ("claude-opus-4-1@20250805", "anthropic", "claude-opus-4-1", (4, 1)),
        ("models/gemini-2.5-flash", "google", "gemini-2.5-flash", (2, 5)),
        ("gemini-flash-latest", "google", "gemini-flash-latest", hosted_names.LATEST),
    ],
)
def test_a_name_is_read_as_any_gateway_spells_it(typed, vendor, name, version):
    assert hosted_names.parse(typed) == hosted_names.HostedName(vendor, name, version)


@pytest.mark.parametrize("name", ["gpt2", "gpt-2", "gpt-neo-125m", "openai/gpt-oss-20b", "acme/claude-3", "o200k_base"])
def test_other_names_are_not_hosted_models(name):
    assert hosted_names.parse(name) is None


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, encoding) for name, encoding in MODEL_TO_ENCODING.items() if encoding != "gpt2"),
        ("ft:gpt-4.1-2025-04-14:org::id", "o200k_base"),
        ("ft:gpt-4o-mini-2024-07-18:org:suffix:id", "o200k_base"),
        ("ft:o4-mini-2025-04-16:org::id", "o200k_base"),
        ("ft:gpt-3.5-turbo-0125:gpt-4o-fans::id", "cl100k_base"),
        ("ft:davinci-002:org::id", "cl100k_base"),
        ("gpt-4-turbo", "cl100k_base"),
        ("chatgpt-4o-latest", "o200k_base"),
        ("gpt-9-mini", "o200k_base"),
    ],
)
def test_an_openai_model_has_its_own_encoding(name, encoding):
    assert hosted_models.files(name, VISITOR).chosen == f"{encoding}.tiktoken"


def test_a_family_alone_asks_for_a_model():
    with pytest.raises(ExplorerError, match="such as claude-sonnet"):
        explorer.load("Claude")


def test_gpt_oss_is_the_open_model_with_its_template(hub, folders):
    hub.add("openai/gpt-oss-20b", folders["bpe"])
    assert explorer.load("gpt-oss-20b").info.chat_templates


@pytest.fixture
def gemma(monkeypatch):
    """A small model that passes for Google's."""
    model = trained("bpe")
    known = KnownFile(len(model), hashlib.sha256(model).hexdigest())
    monkeypatch.setitem(hosted_models.GEMMA_FILES, "tokenizer.model", known)
    return model


def test_gemini_is_gemmas_vocabulary_alone(hub, gemma):
    config = {"chat_template": "{{ messages }}", "add_bos_token": True, "model_max_length": 32768}
    hub.add(GEMMA_REPO, {"tokenizer.model": gemma, "tokenizer_config.json": config})
    gemini = explorer.load("gemini-2.5-flash")
    assert hub.downloads() == ["tokenizer.model"]
    assert (gemini.name, gemini.info.chat_templates, gemini.info.context_length) == ("gemini-2.5-flash", {}, None)
    assert (gemini.info.native_chat.family, gemini.info.native_chat.variant) == ("google", "gemini-2.5-flash")
    plain = explorer.load(GEMMA_REPO).encode("the fox", add_special_tokens=False)
    assert gemini.encode("the fox").ids.tolist() == plain.ids.tolist()


@pytest.mark.parametrize("change", [lambda model: model[:-1] + b"\x7f", lambda model: model + b"\0"])
def test_a_changed_copy_of_gemmas_vocabulary_is_refused(hub, gemma, change):
    hub.add(GEMMA_REPO, {"tokenizer.model": change(gemma)})
    with pytest.raises(ExplorerError, match="hash of Google's"):
        explorer.load("gemini-2.5-flash")


def test_a_failed_download_names_gemini(hub):
    with pytest.raises(ExplorerError, match=r"gemini-2\.5-flash is counted with Gemma 3's vocabulary"):
        explorer.load("gemini-2.5-flash")


def test_the_hash_is_the_one_that_googles_own_counter_checks():
    loader = pytest.importorskip("google.genai._local_tokenizer_loader")
    assert hosted_models.GEMMA_FILES["tokenizer.model"].sha256 == loader._TOKENIZERS["gemma3"].model_hash
