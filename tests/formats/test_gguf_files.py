"""Reading a GGUF's header: what is taken from it, which file is read, and what is refused."""

import io
import random
import struct

import pytest

import explorer
from explorer.core.errors import Truncated
from explorer.formats import gguf
from explorer.formats.gguf import header
from explorer.sources.disk import DiskFiles
from tests.support.llama_cpp import (
    CONTROL,
    nfkc_charsmap,
    write_bert,
    write_bpe,
    write_gguf,
    write_llama,
    write_plamo,
    write_rwkv,
    write_t5,
)
from tests.support.mock_hub import Huge


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gguf"


def start(keys, version=3):
    return b"GGUF" + struct.pack("<IQQ", version, 0, keys)


def string(data):
    return struct.pack("<Q", len(data)) + data


def test_a_gguf_is_recognised_whatever_its_name(tmp_path):
    assert explorer.load(write_bpe(tmp_path / "sha256-1234")).info.format == "GGUF"


def test_info_holds_the_roles_templates_and_context_length(path):
    values = {
        "llama.context_length": 8192,
        "tokenizer.chat_template": "{{ bos_token }}{{ messages[0].content }}",
        "tokenizer.chat_templates": ["tool_use"],
        "tokenizer.chat_template.tool_use": "tools",
    }
    info = explorer.load(write_llama(path, {"a": 0}, values=values, padding_token_id=259, eos_token_id=9999)).info
    assert info.special_tokens == {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>", "pad_token": "a"}
    assert info.chat_templates == {"default": values["tokenizer.chat_template"], "tool_use": "tools"}
    assert (info.context_length, info.context_length_source) == (8192, "llama.context_length in model.gguf")
    assert (info.files, info.notes, info.embedding_size) == (("model.gguf",), (), 260)


@pytest.mark.parametrize("length", [0, 2**32 - 1, "long"])
def test_a_placeholder_is_no_context_length(path, length):
    assert explorer.load(write_bpe(path, values={"llama.context_length": length})).info.context_length is None


def test_a_file_with_no_pre_type_gets_the_default_and_says_so(path):
    tokenizer = explorer.load(write_bpe(path, ["3 4", "1 2"], pre=None))
    assert tokenizer.encode("1234").tokens == ["12", "3", "4"]
    assert "no tokenizer.ggml.pre" in tokenizer.info.notes[0]


def test_an_unknown_key_gets_a_note(path):
    [note] = explorer.load(write_bpe(path, **{"normalizer.nfkc": True, "suppress_tokens": [1]})).info.notes
    assert "sets tokenizer.ggml.normalizer.nfkc, which llama.cpp" in note


def test_the_name_of_a_built_in_template_is_no_template(path):
    info = explorer.load(write_rwkv(path, [], values={"tokenizer.chat_template": "rwkv-world"})).info
    assert info.chat_templates == {} and "rwkv-world" in info.notes[0]


@pytest.mark.parametrize(
    ("extra", "options", "stops"),
    [
        (["<e>", "<|eot|>", "[e~[", "<|ifm|im_end|>", "<|user|>"], {}, ["<e>", "<|eot|>", "[e~[", "<|ifm|im_end|>"]),
        (["<e>", "<|user|>"], {"pre": "flint"}, ["<e>", "<|user|>"]),
        (["<e>", "</s>", "<|plamo:eos|>"], {}, ["<e>", "</s>"]),
        (["<|plamo:eos|>", "</s>", "<|plamo:file_separator|>"], {}, ["<|plamo:eos|>", "<|plamo:file_separator|>"]),
        (["<e>", "</s>", '<rfl:parameter name="'], {}, ["<e>"]),
        (["<|return|>", "<|end|>", "<|call|>"], {}, ["<|return|>", "<|call|>"]),
    ],
)
def test_the_stop_tokens_are_llama_cpps(path, extra, options, stops):
    tokenizer = explorer.load(write_bpe(path, extra=extra, eos_token_id=256, **options))
    assert [extra[token_id - 256] for token_id in tokenizer.info.stop_tokens.ids] == stops


def test_only_the_header_is_read(path):
    data = write_bpe(path, weights=5_000_000).read_bytes()
    stream = io.BytesIO(data)
    assert header.read_header(stream, "model.gguf").values["tokenizer.ggml.merges"] == ["a b"]
    assert stream.tell() == header.BLOCK_BYTES < len(data)


@pytest.mark.parametrize("size", [1, 7, 8, 9, 100])
def test_values_may_straddle_blocks(path, monkeypatch, size):
    tokens = ["é" * n + "." for n in range(60)]
    data = write_gguf(path, "t5", tokens).read_bytes()
    monkeypatch.setattr(header, "BLOCK_BYTES", size)
    values = header.read_header(io.BytesIO(data), "model.gguf").values
    assert values["tokenizer.ggml.tokens"] == tokens
    assert values["tokenizer.ggml.token_type"].tolist() == [1] * 60


def test_a_prefix_loads_once_it_holds_all_the_metadata(path):
    data = write_bpe(path, values={"tokenizer.chat_template": "THE END"}, weights=1000).read_bytes()
    end = data.index(b"THE END") + 7
    for size in [*range(4, 120), *range(120, end, 37), end - 1]:
        with pytest.raises(Truncated, match=f"ends after {size:,} bytes"):
            header.read_header(io.BytesIO(data[:size]), "model.gguf")
    path.write_bytes(data[: end - 1])
    with pytest.raises(Truncated):
        explorer.load(path)
    path.write_bytes(data[:end])
    assert explorer.load(path).encode("ab").tokens == ["ab"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (start(0, version=1), "version 1"),
        (start(0, version=3 << 24), "big-endian"),
        (start(2**60), "keys"),
        (start(1) + struct.pack("<Q", 2**63), "limit of 200 MB"),
        (start(1) + string(b"k") + struct.pack("<IIQ", 9, 8, 2**40), "list of"),
        (start(1) + string(b"k") + struct.pack("<IIQ", 9, 6, 2**40), "limit of 200 MB"),
        (start(1) + string(b"k") + struct.pack("<IIQ", 9, 9, 1), "unknown type 9"),
        (start(1) + string(b"k") + struct.pack("<I", 77), "unknown type 77"),
        (start(2) + 2 * (string(b"k") + struct.pack("<IB", 0, 1)), "comes twice"),
        (start(0), "holds no vocabulary"),
    ],
)
def test_an_absurd_header_is_refused_and_not_taken_for_a_short_one(path, data, message):
    path.write_bytes(data)
    with pytest.raises(explorer.ExplorerError, match=message) as refusal:
        explorer.load(path)
    assert not isinstance(refusal.value, Truncated)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: write_gguf(path, "test", ["a"]), "vocabulary model 'test'"),
        (lambda path: write_gguf(path, "plamo2", ["a"]), "lacks the byte token <0x00>"),
        (lambda path: write_gguf(path, "rwkv", ["A", r"\x41"]), "'A' twice"),
        (lambda path: write_bpe(path, pre="soprano"), "no unknown token"),
        (lambda path: write_bpe(path, **{"metaspace.prepend_scheme": "always"}), "prepend scheme 'always'"),
        (lambda path: write_bpe(path, pre="llama-9"), "pre-tokenizer type 'llama-9'"),
        (lambda path: write_gguf(path, "gpt2", ["a"]), "no merges"),
        (lambda path: write_gguf(path, "llama", ["a", "b", "a"]), "'a' twice"),
        (lambda path: write_gguf(path, "llama", ["a", "b"], scores=[1.0]), "scores"),
        (lambda path: write_gguf(path, "llama", [1, 2]), "tokens holds the wrong type"),
        (lambda path: write_llama(path, {"a": float("nan")}), "not a number"),
        (lambda path: write_bpe(path, add_bos_token="yes"), "add_bos_token holds the wrong type"),
        (lambda path: write_t5(path, {"a": 0}, add_bos_token=True), "inserts a BOS token and names none"),
        (lambda path: write_bpe(path, extra=["x" * 1001], types={"x" * 1001: CONTROL}), "longer than the limit"),
        (lambda path: write_gguf(path, "bert", ["a"]), "no unknown token"),
        (lambda path: write_t5(path, {"a": 0}, precompiled_charsmap=b"\xff" * 9), "charsmap is corrupt"),
    ],
)
def test_what_cannot_be_exact_is_refused_by_name(path, write, message):
    with pytest.raises(explorer.ExplorerError, match=message):
        explorer.load(write(path))


@pytest.mark.parametrize(
    "write",
    [
        lambda path: write_bpe(path, ["a b", "ab c"], ["<s>"], types={"<s>": CONTROL}, pre="llama3"),
        lambda path: write_llama(path, {"a": -1, "b": -2, "ab": -3, "▁": -4}),
        lambda path: write_bert(path, ["▁a", "b"]),
        lambda path: write_rwkv(path, [b"ab"]),
        lambda path: write_plamo(path, {"ab": -1}),
        lambda path: write_t5(path, {"a": -1, "▁": -2}, precompiled_charsmap=nfkc_charsmap()),
    ],
)
def test_a_damaged_file_loads_or_is_refused(path, write):
    data, rng, refused = write(path).read_bytes(), random.Random(0), 0
    for _ in range(40):
        damaged = bytearray(data)
        damaged[rng.randrange(4, min(len(data), 6000))] = rng.choice([0, 1, 32, 0x7F, 0xFF])
        path.write_bytes(damaged)
        try:
            tokenizer = explorer.load(path)
            encoding = tokenizer.encode("abc <s> é")
            assert len(encoding.offsets) == len(encoding) and isinstance(tokenizer.decode(encoding.ids), str)
        except explorer.ExplorerError:
            refused += 1
    assert 0 < refused < 40


def repo(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        write_bpe(folder / name)
    return folder


@pytest.mark.parametrize(
    ("names", "picked"),
    [
        (["m-F16.gguf", "m-Q4_K_M.gguf", "m-Q8_0.gguf"], "m-Q4_K_M.gguf"),
        (["a.mmproj-Q4_K_M.gguf", "imatrix.gguf", "a.imatrix.gguf", "m-Q8_0.GGUF"], "m-Q8_0.GGUF"),
        (["Q8/mmproj-F16.gguf", "Q8/m-00002-of-00002.gguf", "Q8/m-00001-of-00002.gguf"], "Q8/m-00001-of-00002.gguf"),
        (["mmproj.gguf", "Q8/m-Q8_0.gguf"], "Q8/m-Q8_0.gguf"),
        (["imatrix_unsloth.gguf", "m-IQ3_M-imatrix.gguf"], "m-IQ3_M-imatrix.gguf"),
    ],
)
def test_a_repo_of_many_files_picks_a_model_and_says_which(tmp_path, names, picked):
    assert gguf.pick(DiskFiles(repo(tmp_path, *names))) == picked
    info = explorer.load(tmp_path).info
    assert info.files[-1].endswith(picked.rpartition("/")[2])
    assert picked.rpartition("/")[2] in info.notes[0]


def test_a_huge_model_on_the_hub_opens_from_its_header(hub, path):
    model = Huge(write_bpe(path).read_bytes(), 20_000_000_000)
    hub.add("acme/big", {"mmproj.gguf": "", "Q8/m-00001-of-00002.gguf": model, "Q8/m-00002-of-00002.gguf": ""})
    tokenizer = explorer.load("acme/big")
    assert tokenizer.encode("ab").tokens == ["ab"]
    assert "Q8/m-00001-of-00002.gguf, one of 3" in tokenizer.info.notes[0]
    assert len(hub.downloads()) <= 2 and hub.sent_bytes < 5_000_000


def test_a_repo_with_no_model_is_refused(tmp_path):
    with pytest.raises(explorer.ExplorerError, match="no model among them"):
        gguf.pick(DiskFiles(repo(tmp_path, "mmproj.gguf", "m-00002-of-00002.gguf")))


def test_a_later_shard_leads_to_the_first(tmp_path):
    later = tmp_path / "m-00002-of-00002.gguf"
    later.write_bytes(start(0))
    with pytest.raises(explorer.ExplorerError, match=r"Open m-00001-of-00002\.gguf"):
        explorer.load(later)
    files = DiskFiles(repo(tmp_path, "m-00001-of-00002.gguf"))
    assert gguf.build(files, later.name).info.notes == ("Read from the first shard, m-00001-of-00002.gguf.",)


def test_a_first_shard_or_a_whole_model_is_read_whatever_follows(tmp_path):
    assert explorer.load(write_bpe(tmp_path / "m-00001-of-00009.gguf")).info.notes == ()
