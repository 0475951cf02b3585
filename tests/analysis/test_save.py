import json
import zipfile
from dataclasses import replace
from zipfile import ZipFile

import pytest

import explorer
from explorer import ExplorerError
from explorer.analysis.extend import effects, extend
from explorer.analysis.save import InexactError, save
from explorer.analysis.token_lists import as_listing, listed_tokens
from explorer.core.backend.pipeline import PipelineEngine
from explorer.core.backend.portable import oniguruma
from explorer.core.backend.steps import SPELL_BYTES, RustRegex, replace_step, split_step
from tests.support import tiny
from tests.support.reference import in_reference

TEXTS = [
    "",
    " the fox",
    "The foxes' café, 1234567 ﬁ 中🙂\r\n\n x \n",
    "mRNA the mRNAs<tool> fox <tool>नमस्ते  ",
    "<s>the</s> [UNK]<|im_end|>",
]
TRANSFORMERS = """
from transformers import AutoTokenizer
answer = {}
for name, path in request["paths"].items():
    tok = AutoTokenizer.from_pretrained(path)
    pair = tok("the", "fox", return_token_type_ids=True)
    ids = [tok(text)["input_ids"] for text in request["texts"]]
    answer[name] = [ids, pair["input_ids"], pair["token_type_ids"], tok.chat_template, tok.pad_token_id]
"""


RUST_SPLIT = split_step(RustRegex(r"\pN{1,3}+| ?\p{L}++|\s++$|\s"))


def with_stages(tokenizer, **stages):
    return replace(tokenizer, engine=PipelineEngine(replace(tokenizer.engine.spec(), **stages)))


def test_transformers_and_this_package_load_the_same_ids(folders, tiny_bpe, tmp_path):
    gapped = tiny.byte_bpe()
    gapped["model"]["vocab"]["<far>"] = 900
    gapped["added_tokens"] = [tiny.added("<far>", 900)]
    digits, prefixed = {"type": "Digits", "individual_digits": True}, tiny.BYTE_LEVEL | {"add_prefix_space": True}
    chains = {
        "digits first": tiny.byte_bpe(pre_tokenizer={"type": "Sequence", "pretokenizers": [digits, prefixed]}),
        "marks last": tiny.unigram()
        | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [digits, tiny.METASPACE]}},
    }
    folders = folders | {name: tiny.write_folder(tmp_path / "chains" / name, spec) for name, spec in chains.items()}
    originals = {name: explorer.load(folder) for name, folder in folders.items()} | {
        "gapped": explorer.load(tiny.write_folder(tmp_path / "source", gapped)),
        "pattern": with_stages(tiny_bpe, pre_tokenizer=(RUST_SPLIT, SPELL_BYTES)),
        "prefixed": replace(tiny_bpe, engine=tiny_bpe.engine.with_prefix_space(True)),
        "templates": replace(tiny_bpe, info=replace(tiny_bpe.info, chat_templates={"default": "a", "../tools": "b"})),
    }
    expected, paths = {}, {}
    for name, original in originals.items():
        tokenizer = extend(extend(original, ["mRNA", "नमस्ते"]), ["<tool>"], lstrip=True, role="pad_token")
        paths[name] = str(save(tokenizer, tmp_path / name).path)
        ids, pair = [tokenizer.encode(text).ids.tolist() for text in TEXTS], tokenizer.encode("the", "fox")
        templates = tokenizer.info.chat_templates
        template = dict(templates) if len(templates) > 1 else templates.get("default")
        expected[name] = [ids, pair.ids.tolist(), pair.type_ids.tolist(), template, tokenizer.special_id("pad_token")]
        again = explorer.load(paths[name])
        assert [again.encode(text).ids.tolist() for text in TEXTS] == ids
        assert again.info.chat_templates == templates
    assert in_reference(TRANSFORMERS, {"paths": paths, "texts": TEXTS}) == expected


@pytest.mark.parametrize(
    ("rust", "onig"),
    [
        (r"(?:a|[b)]){2}+c", r"(?>(?:a|[b)]){2})c"),
        (r"^[\^$[:alpha:]]{1,}+$", r"\A(?>[\^$[:alpha:]]{1,})\z"),
        (r"(?is:.)\u{1F98A}\U0001F98A\$", r"(?im:.)\x{1F98A}\x{0001F98A}\$"),
        (r"\p{L}+|\x{41}+", r"\p{L}+|\x{41}+"),
    ],
)
def test_patterns_change_dialect(rust, onig):
    assert oniguruma(rust) == onig


def test_a_zip_holds_the_files(tiny_bpe, tmp_path):
    saved = save(tiny_bpe, tmp_path / "new" / "out.ZIP")
    with zipfile.ZipFile(saved.path) as archive:
        assert sorted(archive.namelist()) == [
            "out/chat_template.jinja",
            "out/tokenizer.json",
            "out/tokenizer_config.json",
        ]
        assert json.loads(archive.read("out/tokenizer.json"))["version"] == "1.0"
    assert list(saved.path.parent.iterdir()) == [saved.path]


@pytest.mark.parametrize("name", ["out", "out.zip"])
def test_nothing_is_overwritten_unasked(tiny_bpe, tiny_wordpiece, tmp_path, name):
    save(tiny_bpe, tmp_path / name)
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    with pytest.raises(ExplorerError, match="already exists"):
        save(tiny_wordpiece, tmp_path / name)
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == before


def test_overwriting_keeps_weights_and_drops_the_old_template(tiny_bpe, tiny_wordpiece, tmp_path):
    save(tiny_bpe, tmp_path)
    (tmp_path / "model.safetensors").write_text("weights")
    save(tiny_wordpiece, tmp_path, overwrite=True)
    assert {file.name for file in tmp_path.iterdir()} == {
        "model.safetensors",
        "tokenizer.json",
        "tokenizer_config.json",
    }
    assert explorer.load(tmp_path).engine.algorithm == "WordPiece"


def test_a_place_that_cannot_be_written_is_named(tiny_bpe, tmp_path):
    (tmp_path / "file").write_text("")
    with pytest.raises(ExplorerError, match="not a folder"):
        save(tiny_bpe, tmp_path / "file", overwrite=True)
    with pytest.raises(ExplorerError, match="can't be written"):
        save(tiny_bpe, tmp_path / "file" / "inside")


def test_a_caveat_stops_the_save_until_it_is_accepted(tiny_bpe, tmp_path):
    tokenizer = with_stages(tiny_bpe)
    tokenizer.engine.spec_caveat = "Ties break differently."
    with pytest.raises(InexactError, match="Ties break differently"):
        save(tokenizer, tmp_path / "out")
    assert not list(tmp_path.iterdir())
    assert "Ties break differently" in save(tokenizer, tmp_path / "out", approximate=True).notes[0]


def test_an_end_token_that_depends_on_the_text_is_a_caveat(tmp_path):
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "ByT5Tokenizer"}')
    with pytest.raises(InexactError, match="end token"):
        save(explorer.load(tmp_path), tmp_path / "out")


def test_a_normalizer_that_transformers_would_crash_on_is_refused(tiny_bpe, tmp_path):
    spaces = replace_step("(?=,)|(?<=,)", " ")
    with pytest.raises(ExplorerError, match="can't express"):
        save(with_stages(tiny_bpe, normalizer=(spaces,)), tmp_path, approximate=True)


def test_files_that_turn_out_to_differ_are_not_written(tiny_bpe, tmp_path):
    tokenizer = with_stages(tiny_bpe)
    tokenizer.engine.added_tokens = extend(tiny_bpe, ["quick"]).engine.added_tokens
    tokenizer.engine.vocabulary = tiny_bpe.vocabulary
    with pytest.raises(InexactError, match="The quick"):
        save(tokenizer, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_extending_leaves_the_original_alone(any_tiny):
    before = any_tiny.encode("the mrna").ids.tolist()
    extended = extend(any_tiny, ["mrna", "mrna"])
    (effect,) = effects(any_tiny, extended, ["mrna", "mrna"])
    assert (effect.id, effect.is_new, effect.ids_after) == (any_tiny.vocab_size, True, [any_tiny.vocab_size])
    assert effect.id in extended.encode("the mrna").ids
    assert any_tiny.encode("the mrna").ids.tolist() == before


def test_new_ids_come_after_a_gap_and_take_no_other_tokens(tmp_path):
    spec = tiny.byte_bpe(specials=())
    highest = spec["model"]["vocab"]["<far>"] = len(spec["model"]["vocab"]) + 1
    extended = extend(explorer.load(tiny.write_folder(tmp_path, spec)), ["one", "two"])
    assert extended.convert_ids_to_tokens([highest, highest + 1, highest + 2]) == ["<far>", "one", "two"]
    with pytest.raises(ExplorerError, match="with gaps"):
        extended.decode([highest - 1])


def test_flags_take_effect(tiny_bpe):
    extended = extend(tiny_bpe, ["ox"], single_word=True, lstrip=True)
    assert extended.encode("box  ox").tokens == ["b", "o", "x", "ox"]
    special = extend(tiny_bpe, ["<t>"], special=True)
    assert special.decode(special.encode("a<t>").ids, skip_special_tokens=True) == "a"


def test_known_tokens_keep_their_ids_and_stay_special(tiny_bpe):
    extended = extend(tiny_bpe, ["the", "<s>"])
    assert [effect.is_new for effect in effects(tiny_bpe, extended, ["the", "<s>"])] == [False, False]
    assert extended.encode("<s>").kinds.tolist() == ["special"]


@pytest.mark.parametrize(
    ("tokens", "options", "message"),
    [
        ([], {}, "no tokens"),
        ([""], {}, "empty"),
        (["é"], {}, "spells '<E9>'"),
        (["Ġthe"], {}, "spells ' the'"),
        (["\ud800"], {}, "surrogate"),
        (["a" * 1001], {}, "limit"),
        (["a", "b"], {"role": "pad_token"}, "Only one"),
        (["a"], {"role": "pad"}, "not a role"),
    ],
)
def test_bad_tokens_are_refused(tiny_bpe, tokens, options, message):
    with pytest.raises(ExplorerError, match=message):
        extend(tiny_bpe, tokens, **options)


@pytest.mark.parametrize(
    ("tokens", "message"),
    [
        (["COVID", "covid"], "makes 'covid' the same as 'COVID'"),
        (["fox"], "makes 'fox' the same as 'Fox'"),
        (["\n"], "into a space"),
        (["\u200b"], "into nothing"),
    ],
)
def test_tokens_that_the_normalizer_confuses_are_added_only_unnormalized(tiny_wordpiece, tokens, message):
    original = extend(tiny_wordpiece, ["Fox"])
    with pytest.raises(ExplorerError, match=message):
        extend(original, tokens)
    extended = extend(original, tokens, normalized=False)
    assert all(effect.ids_after == [effect.id] for effect in effects(original, extended, tokens))


def test_a_role_needs_its_token(command, tmp_path):
    assert "no tokens to add" in command("extend", "--role", "pad_token", "-o", tmp_path / "out").err


def test_a_name_that_starts_with_a_tilde_need_not_be_a_user(tiny_bpe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tiny_bpe, "~draft")
    assert (tmp_path / "~draft/tokenizer.json").exists()


def test_extend_save_and_load_in_transformers_is_one_command(command, tmp_path):
    (tmp_path / "terms.txt").write_bytes("\ufeffप्रतिरक्षाविज्ञान\r\n\r\nkubectl_apply\r\n".encode())
    words = ["extend", "-f", tmp_path / "terms.txt", "-o", tmp_path / "out"]
    assert "resize_token_embeddings(131074)" in command(*words).out
    assert "already exists" in command(*words).err
    texts = ["प्रतिरक्षाविज्ञान में kubectl_apply(12345)\n\n", *TEXTS]
    ids = [explorer.load(tmp_path / "out").encode(text).ids.tolist() for text in texts]
    assert ids[0][1] == 131072 and 131073 in ids[0]
    code = """
from transformers import AutoTokenizer
answer = AutoTokenizer.from_pretrained(request[0])(request[1])["input_ids"]
"""
    assert in_reference(code, [str(tmp_path / "out"), texts]) == ids


READ_BACK = """
from transformers import AutoTokenizer
tok = AutoTokenizer.from_pretrained(request["path"])
answer = [sorted(tok.all_special_tokens), tok.decode(tok(request["text"])["input_ids"])]
"""


def test_transformers_gets_the_special_tokens_and_decodes_added_ones(tmp_path):
    spec = tiny.byte_bpe(specials=("<s>", "<a>", "<extra_id_0>", "<unlisted>"))
    source = tiny.write_folder(tmp_path / "source", spec, bos_token="<s>", additional_special_tokens=["<a>"])
    tokenizer = extend(extend(explorer.load(source), ["Zürich", "ZÃ¼rich", "a.ü", " né"]), ["<ü>"], special=True)
    text = "Zürich ZÃ¼rich a.ü 中 né<ü>"
    path = save(tokenizer, tmp_path / "out").path
    special, decoded = in_reference(READ_BACK, {"path": str(path), "text": text})
    assert (special, decoded) == (["<a>", "<extra_id_0>", "<s>", "<ü>"], text)
    for each in (tokenizer, explorer.load(path)):
        assert each.decode(each.encode(text).ids) == text
        assert each.engine.spec().decoder == tokenizer.engine.spec().decoder


def test_a_prefix_space_before_a_split_pattern_is_saved(tiny_bpe, tmp_path):
    split = with_stages(tiny_bpe, pre_tokenizer=(RUST_SPLIT, SPELL_BYTES))
    saved = save(replace(split, engine=split.engine.with_prefix_space(True)), tmp_path / "out")
    assert explorer.load(saved.path).encode("the1").tokens == ["Ġthe", "1"]


def test_a_zip_unpacks_to_a_folder_of_its_name(tiny_bpe, tmp_path):
    with ZipFile(save(tiny_bpe, tmp_path / "my-model.zip").path) as archive:
        archive.extractall(tmp_path)
    assert explorer.load(tmp_path / "my-model").encode(" the").tokens == ["Ġthe"]


@pytest.mark.parametrize(
    ("content", "special"),
    [
        ({"<b>": 901, "<a>": 900}, [False, False]),
        (["<a>", "<b>"], [False, False]),
        ({"pad_token": "<a>", "additional_special_tokens": [{"content": "<b>"}]}, [True, True]),
        ({"added_tokens_decoder": {"1": {"content": "<a>"}, "2": {"content": "<b>", "special": True}}}, [False, True]),
        ({"added_tokens": [tiny.added("<a>", 1), tiny.added("<b>", 2, special=False)]}, [True, False]),
    ],
)
def test_tokens_are_read_from_transformers_json_files(tiny_bpe, content, special):
    tokens = listed_tokens("\ufeff" + json.dumps(content, indent=2), "-")
    new = list(extend(tiny_bpe, tokens).engine.added_tokens.values())[len(tiny_bpe.engine.added_tokens) :]
    assert [(token.content, token.special) for token in new] == list(zip(["<a>", "<b>"], special, strict=True))
    assert listed_tokens(as_listing([*tokens, "\n\n"]), "-") == [*tokens, "\n\n"]


def test_lines_that_only_look_like_json_stay_lines():
    assert listed_tokens("{\n}\n[PAD]\n", "code.txt") == ["{", "}", "[PAD]"]


@pytest.mark.parametrize("text", ['{"a": 1,', '{"model_type": "bert"}', "[1, 2]"])
def test_json_that_lists_no_tokens_is_refused(text):
    with pytest.raises(ExplorerError, match="JSON"):
        listed_tokens(text, "list.json")


def test_the_command_reads_added_tokens_json(command, tmp_path):
    (file := tmp_path / "added_tokens.json").write_text('{\n  "<a>": 32000\n}')
    found = json.loads(command("extend", "-t", "mistral-v1", "-f", str(file), "--json").out)
    assert [each["token"] for each in found["tokens"]] == ["<a>"]
