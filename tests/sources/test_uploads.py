import pytest

from explorer import ExplorerError, formats, sources
from explorer.sources import layout, uploads
from tests.sources.test_sources import resolve, write, write_zip
from tests.support.mock_hub import read_folder

CONFIGS = ["config.json", "tokenizer_config.json", *layout.USAGE_CONFIGS]
OTHERS = ["model.safetensors", "model.safetensors.index.json", "optimizer.pt", "training_args.bin", "README.md"]


def needed(*paths):
    return sorted(uploads.needed(dict.fromkeys(paths, 1)).values())


@pytest.mark.parametrize("prefix", ["", "model/", "runs/model/"])
def test_only_a_tokenizers_files_are_asked_for(prefix):
    wanted = ["tokenizer.json", "merges.txt", "chat_template.jinja", *CONFIGS]
    others = [*OTHERS, "trainer_state.json", "m.gguf", "onnx/tokenizer.json", "1_Pooling/config.json", ".DS_Store"]
    assert needed(*(prefix + name for name in wanted + others)) == sorted(wanted)


@pytest.mark.parametrize(
    ("chosen", "sent"),
    [
        ("mine.bin", "mine.bin"),
        ("saved.zip", "saved.zip"),
        ("m/m.gguf,m/mmproj.gguf,m/README.md", "m.gguf"),
        ("mine.json,tokenizer_config.json", "mine.json,tokenizer_config.json"),
        ("tokenizer (1).json,config (1).json,model.safetensors", "config (1).json,tokenizer (1).json"),
        ("a/adapter_config.json,a/adapter_model.bin,a/README.md", "adapter_config.json"),
    ],
)
def test_other_choices(chosen, sent):
    assert needed(*chosen.split(",")) == sent.split(",")


@pytest.mark.parametrize(
    ("paths", "message"),
    [(OTHERS[:1], "weights hold none"), (["r/a/tokenizer.json", "r/b/tokenizer.json"], "2 tokenizers, in r/a, r/b")],
)
def test_a_choice_with_no_tokenizer_or_several_sends_nothing(paths, message):
    with pytest.raises(ExplorerError, match=message):
        needed(*paths)


def test_every_source_supplies_the_configs_and_named_templates(hub, folders, tmp_path):
    extra = dict.fromkeys(layout.USAGE_CONFIGS, b"{}") | {"additional_chat_templates/rag.jinja": b"rag"}
    content = read_folder(folders["bpe"]) | extra
    hub.add("acme/model", content)
    folder, archive = write(tmp_path / "model", content), write_zip(tmp_path / "model.zip", content)
    sent = {name: content[path] for path, name in uploads.needed(dict.fromkeys(content, 1)).items()}
    upload = sources.uploaded(write(tmp_path / "upload", sent), name="mine")
    for files in [*map(resolve, ["acme/model", folder, folder / "tokenizer.json", archive]), upload]:
        assert {file: files.read(file) for file in extra} == extra
    assert formats.build(upload).info.chat_templates["rag"] == "rag"
