import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.analysis.diff import diff, diff_in_worker
from explorer.analysis.diff.chats import CONVERSATIONS, compare_chats, compare_stops
from explorer.analysis.diff.overlap import overlap
from explorer.analysis.diff.shrinking import shrink
from explorer.core import limits
from explorer.core.backend.pipeline import PipelineEngine
from explorer.core.progress import no_progress
from explorer.reports.diff import bug_report, chat_bug_report
from tests.support import tiny
from tests.support.llama_cpp import write_bert

PATTERN = r"(?i:'s|'t)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
# "¦Ĭ" is the end of a character, and "Ġzyx" a word that no built-in probe holds.
WORDS = ["Ġthe", "Ġzyx", "00", "0000", "Te", "ĠĠ", ".Ċ", "qr", "rw", "¦Ĭ", "Ã©"]


def original():
    split = {"type": "Split", "pattern": {"Regex": PATTERN}, "behavior": "Isolated", "invert": False}
    stages = {"type": "Sequence", "pretokenizers": [split, tiny.BYTE_LEVEL | {"use_regex": False}]}
    spec = tiny.byte_bpe(WORDS, pre_tokenizer=stages, normalizer={"type": "NFC"})
    spec["post_processor"] = tiny.template(["<s>"], [], {"<s>": spec["added_tokens"][0]["id"]})
    return spec


@pytest.fixture
def folder(tmp_path):
    def write(name, spec, *faults, **config):
        for fault in faults:
            fault(spec)
        return tiny.write_folder(tmp_path / name, spec, **config)

    return write


@pytest.fixture
def planted(folder):
    """Diff a tokenizer with a copy of it that has these faults."""

    def run(*faults, source=original, texts=()):
        a, b = explorer.load(folder("a", source())), explorer.load(folder("b", source(), *faults))
        result = diff(a, b, texts=texts)
        for finding in result.findings:
            if finding.text is not None and finding.stage != "refusal":
                inserted = finding.stage == "inserted"
                ids = [side.encode(finding.text, add_special_tokens=inserted).ids.tolist() for side in (a, b)]
                assert ids == [finding.a_ids, finding.b_ids]
                assert ids[0] != ids[1]
        return result

    return run


def change_pattern(old, new):
    return lambda spec: spec["pre_tokenizer"]["pretokenizers"][0]["pattern"].update(Regex=PATTERN.replace(old, new))


def lose_merge(*merge):
    return lambda spec: spec["model"]["merges"].remove(list(merge))


def swap_ids(first, second):
    def fault(spec):
        vocab = spec["model"]["vocab"]
        vocab[first], vocab[second] = vocab[second], vocab[first]

    return fault


def drop(stage):
    return lambda spec: spec.update({stage: None})


def swap_merges(spec):
    merges = spec["model"]["merges"]
    merges.append(merges.pop(merges.index(["q", "r"])))


def strip_left(spec):
    spec["added_tokens"][1]["lstrip"] = True


@pytest.mark.parametrize(
    ("fault", "title", "text", "why"),
    [
        (change_pattern("{1,3}", "{1,4}"), "Only A splits words inside a run of digits", "0000", '"000" and "0"'),
        (change_pattern("(?i:", "(?:"), "Only A splits words inside a run of letters", "'Te", "no token can cross"),
        (lose_merge("Ġzy", "x"), "B lacks a merge", " zyx", 'A merges " zy" with "x"'),
        (lose_merge("¦", "Ĭ"), "B lacks a merge", 1, 'A merges "<A6>" with "<8A>"'),
        (swap_merges, "Merges apply in another order", "qrw", 'A merges "q" with "r" first, while B merges "r"'),
        (drop("post_processor"), "Other tokens are inserted", "", "A inserts <s>"),
        (swap_ids("j", "k"), "The same token has another id", "j", "106 in A and 107 in B"),
        (drop("normalizer"), "Only A composes characters (NFC)", 1, "U+"),
        (lambda spec: spec["added_tokens"].pop(), "Only A has some special or added tokens", "<|im_end|>", "no such"),
        (strip_left, "Whitespace next to an added token differs", 13, 'B into "<|im_start|>"'),
    ],
)
def test_a_planted_fault_is_found_shrunk_and_explained(planted, fault, title, text, why):
    (finding,) = planted(fault).findings
    assert finding.title == title
    assert text in (finding.text, len(finding.text))
    assert why in finding.why


def test_a_config_that_splits_special_tokens_is_a_difference(folder):
    a = explorer.load(folder("a", original()))
    b = explorer.load(folder("b", original(), split_special_tokens=True))
    (finding,) = diff(a, b).findings
    assert (finding.title, finding.text) == ("Only B splits special tokens", "<s>")
    assert finding.b_ids == b.encode("<s>", add_special_tokens=False).ids.tolist()


def test_byte_fallback_that_is_off_is_not_called_a_missing_token(planted):
    (finding,) = planted(lambda spec: spec["model"].update(byte_fallback=False), source=tiny.fallback_bpe).findings
    assert finding.title == "Only A falls back to bytes"


def test_common_faults_do_not_hide_a_rare_one(planted):
    faults = [drop("post_processor"), swap_ids("y", "a"), drop("normalizer"), lose_merge("Ġzy", "x")]
    result = planted(*faults, change_pattern("{1,3}", "{1,4}"))
    assert [finding.stage for finding in result.findings] == ["inserted", "ids", "normalizer", "split", "model"]


def test_a_lost_merge_is_found_though_whole_words_skip_the_merges(planted):
    def source():
        spec = original()
        spec["model"]["ignore_merges"] = True
        return spec

    (finding,) = planted(lose_merge("Ġzy", "x"), source=source).findings
    assert (finding.title, finding.text[:4], len(finding.text)) == ("B lacks a merge", " zyx", 5)


def test_a_dropped_bert_normalizer_is_told_apart_by_what_it_did(planted):
    found = {finding.title: finding.text for finding in planted(drop("normalizer"), source=tiny.wordpiece).findings}
    assert found["Only A lowercases"] == "A"
    assert len(found["Only A strips accents"]) == 1
    assert len(found["Only A splits words next to Han characters"]) == 2


def test_a_continuation_is_not_the_token_that_starts_a_word(planted):
    result = planted(
        lambda spec: spec["model"]["vocab"].update(es=spec["model"]["vocab"].pop("##es")), source=tiny.wordpiece
    )
    assert {finding.title: len(finding.text) for finding in result.findings} == {
        "Only A has some tokens": 3,
        "Only B has some tokens": 2,
    }


def test_a_changed_score_is_found(planted):
    result = planted(lambda spec: spec["model"]["vocab"][4].__setitem__(1, -20.0), source=tiny.unigram)
    assert [(finding.title, len(finding.text)) for finding in result.findings] == [("Tokens have other scores", 1)]


def test_a_missing_space_before_the_text_is_named(planted):
    result = planted(lambda spec: spec["normalizer"]["normalizers"].pop(0), source=tiny.fallback_bpe)
    assert result.findings[0].title == "Only A puts a space before the text"


def test_a_text_that_one_side_refuses_is_a_finding(planted):
    result = planted(lambda spec: spec["model"].update(unk_id=None), source=tiny.unigram)
    (finding,) = result.findings
    assert (finding.title, len(finding.text), finding.b_ids) == ("B can't tokenize some text", 1, None)


def test_a_moved_token_counts_even_if_no_text_gives_it(planted):
    (finding,) = planted(swap_ids("À", "Á")).findings
    assert (finding.text, finding.a_ids, finding.b_ids) == (None, [0xC0], [0xC1])


def test_the_users_text_finds_what_no_probe_does(planted):
    def fault(spec):
        rewrite = {"type": "Replace", "pattern": {"String": "lorem ipsum"}, "content": "x"}
        spec["normalizer"] = {"type": "Sequence", "normalizers": [spec["normalizer"], rewrite]}

    assert not planted(fault).differs
    (finding,) = planted(fault, texts=["fine", "the fox " * 5000 + "lorem ipsum" + " and on" * 9000]).findings
    assert (finding.text, finding.in_your_text) == ("lorem ipsum", True)


def test_vocabularies_match_by_bytes(tiny_bpe, tiny_fallback, tiny_wordpiece):
    def partner(a, b, token):
        found = overlap(a.vocabulary, b.vocabulary).a_to_b[a.engine.token_id(token)]
        return None if found < 0 else b.vocabulary.spellings[found]

    assert partner(tiny_bpe, tiny_fallback, "Ġthe") == "▁the"
    assert partner(tiny_bpe, tiny_fallback, "a") == "a"
    assert partner(tiny_bpe, tiny_fallback, "A") == "<0x41>"
    assert partner(tiny_fallback, tiny_bpe, "<0x61>") is None
    assert partner(tiny_wordpiece, tiny_wordpiece, "##a") == "##a"
    tokens = overlap(tiny_bpe.vocabulary, tiny_fallback.vocabulary)
    assert tokens.shared + len(tokens.only_a) == tiny_bpe.vocab_size
    assert tokens.shared + len(tokens.only_b) == tiny_fallback.vocab_size


@given(st.text("abc \n", max_size=600), st.text("abc \n", max_size=600), st.text("xyz", min_size=1, max_size=30))
def test_shrinking_leaves_only_what_matters(before, after, needle):
    assert shrink(before + needle + after, lambda texts: [needle in text for text in texts]) == needle


def test_settings_that_have_no_effect_are_not_differences(folder):
    def respell(spec):
        split = {"type": "Split", "pattern": {"Regex": GPT2_PATTERN}, "behavior": "Isolated", "invert": False}
        spec["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": [split, tiny.BYTE_LEVEL | {"use_regex": False}]}
        spec["decoder"] = tiny.BYTE_LEVEL | {"add_prefix_space": True}
        spec["added_tokens"][0]["normalized"] ^= True

    a, b = folder("a", tiny.byte_bpe(WORDS)), folder("b", tiny.byte_bpe(WORDS), respell)
    result = diff(explorer.load(a), explorer.load(b))
    assert [each for each in result.settings if not each.same] == result.added_tokens == []


def test_listing_every_way_to_make_a_token_is_no_difference(planted):
    def add_spare(spec):
        merges = spec["model"]["merges"]
        merges.insert(merges.index(["qr", "w"]) + 1, ["q", "rw"])

    result = planted(add_spare, source=lambda: tiny.byte_bpe(["qrw", "rw"]))
    assert not result.differs and not len(result.model_changes.only_b)
    assert all(each.same for each in result.settings)


def test_a_typed_unknown_token_is_not_blamed_for_another_difference(folder):
    def source():
        spec = tiny.byte_bpe(WORDS)
        token_id = spec["model"]["vocab"]["<unk>"] = max(each["id"] for each in spec["added_tokens"]) + 1
        spec["added_tokens"].append(spec["added_tokens"][0] | {"id": token_id, "content": "<unk>"})
        spec["model"]["vocab"] |= {each["content"]: each["id"] for each in spec["added_tokens"]}
        return spec

    a = folder("a", source(), lambda spec: spec["model"].update(unk_token="<unk>"))
    result = diff(explorer.load(a), explorer.load(folder("b", source(), swap_merges)), texts="qrw<unk>")
    assert [finding.stage for finding in result.findings] == ["model"]


def test_a_difference_in_your_text_is_shown_with_an_input_from_it(planted):
    findings = planted(lambda spec: spec.update(normalizer=None), texts="Cafe\u0301").findings
    assert (findings[0].text, findings[0].in_your_text) == ("e\u0301", True)


def test_a_files_name_is_not_tried_as_a_text(command, folder):
    a = folder("a", original())
    done = command("diff", a, a, a / "tokenizer.json")
    assert done.status == 2 and "Write --file" in done.err


def test_the_command_exits_0_without_claiming_proof_and_shows_settings(command, folder):
    a = folder("a", original(), chat_template="one\ntwo", eos_token="<|im_end|>")
    b = folder("b", original(), chat_template="one\nthree", eos_token="<s>")
    done = command("diff", a, b)
    assert done.status == 0
    assert "probes. That is evidence, not proof." in done.out
    assert (
        "The chat prompts differ on 6 of 6 conversations.\nOnly A stops at <|im_end|>. Only B stops at <s>." in done.out
    )
    assert command("diff", a, b, "--strict").status == 1
    assert command("diff", a, a, "--strict").status == 0
    assert "\n-two\n+three\n" in done.out


@pytest.mark.parametrize(
    ("template", "conversations"),
    [
        ("{# a comment #}" + tiny.CHATML.replace("m.role", "m['role']"), []),
        ("{% if tools %}{{ tools | tojson }}{% endif %}" + tiny.CHATML, ["tools", "a tool call and its result"]),
        (tiny.CHATML.replace("m.content", "m.content | trim"), ["several turns", "a finished conversation"]),
        (
            "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}" + tiny.CHATML,
            ["a system prompt"],
        ),
        ("{% for", list(CONVERSATIONS)),
        (None, list(CONVERSATIONS)),
    ],
)
def test_templates_are_compared_by_what_they_render(folder, template, conversations):
    a = explorer.load(folder("a", original(), chat_template=tiny.CHATML))
    b = explorer.load(folder("b", original(), chat_template=template))
    assert [each.conversation for each in compare_chats(a, b, no_progress)] == conversations


def test_a_stop_token_that_only_the_generation_config_names_is_missed(folder):
    source, converted = (folder(name, original(), eos_token="<s>") for name in "ab")
    ids = [explorer.load(source).engine.token_id(token) for token in ("<s>", "<|im_end|>")]
    (source / "generation_config.json").write_text(json.dumps({"eos_token_id": ids}))
    result = diff(explorer.load(source), explorer.load(converted))
    assert (result.differs, result.stops.only_a, result.stops.only_b) == (False, ["<|im_end|>"], [])
    assert "(from eos_token_id in generation_config.json)" in chat_bug_report(result)


def test_the_stop_tokens_that_llama_cpp_adds_are_no_difference_but_another_eos_is(tiny_bpe):
    ids = tuple(tiny_bpe.engine.token_id(token) for token in ("<|im_end|>", "<s>"))
    info = replace(tiny_bpe.info, format="GGUF", stop_tokens=replace(tiny_bpe.info.stop_tokens, ids=ids))
    assert compare_stops(tiny_bpe, replace(tiny_bpe, info=info)) is None
    other_eos = replace(info, special_tokens={"eos_token": "<s>"})
    assert compare_stops(tiny_bpe, replace(tiny_bpe, info=other_eos)).only_b == ["<s>"]


def test_a_bug_report_has_each_sides_notes(folder):
    a, b = explorer.load(folder("a", original())), explorer.load(folder("b", original(), swap_ids("j", "k")))
    result = diff_in_worker(a, replace(b, info=replace(b.info, notes=("No pre.",))), [], progress=no_progress)
    assert bug_report(result, result.findings[0]).endswith("\n    Note on B: No pre.\n")


def test_the_command_exits_1_with_json(command, folder, tmp_path):
    (tmp_path / "mine.txt").write_bytes(b"\xef\xbb\xbfsome zyx\r\n")
    a, b = folder("a", original()), folder("b", original(), lose_merge("Ġzy", "x"))
    done = command("diff", a, b, "--file", tmp_path / "mine.txt", "--json")
    result = json.loads(done.out)
    assert (done.status, result["differs"], result["merges"]["only_a"]) == (1, True, 1)
    assert result["tried"][0] == {"topic": "your text", "probes": 1, "differing": 1}
    (finding,) = result["findings"]
    assert (finding["a_tokens"], finding["b_tokens"], finding["in_your_text"]) == (["Ġzyx"], ["Ġzy", "x"], True)


def test_a_limit_stops_the_check_and_is_not_taken_for_a_refusal(tiny_bpe):
    class Stalling(PipelineEngine):
        def encode_batch(self, texts, **options):
            raise limits.PATTERN_TIME.error()

    with pytest.raises(explorer.ExplorerError, match="over the limit"):
        diff(tiny_bpe, replace(tiny_bpe, engine=Stalling(tiny_bpe.engine.spec())))


def test_a_gguf_is_explained_against_its_source_in_one_command(command, folders, tiny_wordpiece, tmp_path):
    """llama.cpp spells WordPiece with ▁. This conversion has told it to keep accents."""
    pieces = [token[2:] if token.startswith("##") else f"▁{token}" for token in tiny_wordpiece.vocabulary.spellings[4:]]
    converted = write_bert(tmp_path / "model.gguf", pieces, **{"normalizer.strip_accents": False})
    done = command("diff", folders["wordpiece"], converted, "a cafe\u0301", "--json")
    result = json.loads(done.out)
    first = result["findings"][0]
    assert (done.status, first["title"], first["text"]) == (1, "Only A drops combining marks", "\u0301")
    assert (first["a_tokens"], first["b_tokens"], first["in_your_text"]) == ([], ["[UNK]"], True)
    assert (result["vocabulary"]["shared"], result["vocabulary"]["moved"]) == (tiny_wordpiece.vocab_size, [])
