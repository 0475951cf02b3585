import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import explorer
from explorer import ExplorerError
from explorer.analysis.explain import MOST_TOKENS, explain, explain_tokens
from explorer.analysis.explain.round_trip import changes
from explorer.analysis.extend import extend
from explorer.reports.blocks import Facts, Pieces, Text, Tree
from explorer.reports.explain import explain_json, explain_report, stages_report
from tests.support import tiny

PARTS = ["the", " the", " fox", "es", "né", "🙂", "🦊", "中", "É", "e\u0301", "ﬁ", "½", " ", "\n", ",", "12", "aaaa"]
TEXTS = st.lists(st.sampled_from([*PARTS, "<s>", "</s>", "[UNK]", "<unk>", "\0", "---"]), max_size=25).map("".join)


def traced_ids(explanation):
    """The ids that the steps, worked out again, end in."""
    return [n for word in explanation.words for n in (word.ids if word.is_added else word.steps.ids)]


def check_explanation(tokenizer, text, pick):
    encoding = tokenizer.encode(text)
    ids, frame = encoding.ids.tolist(), tokenizer.frame
    whole = explain(tokenizer, text)
    assert whole.ids == [*frame.before, *traced_ids(whole), *frame.after] == ids
    assert (whole.text, whole.decoded) == (text, tokenizer.decode(traced_ids(whole)))
    assert bool(whole.losses) == (whole.decoded != text)
    assert explain_report(whole) and json.dumps(explain_json(whole))
    if ids:
        index = pick % len(ids)
        part = explain_tokens(encoding, range(index, index + 1))
        assert index in part.tokens and part.ids == ids[part.tokens.start : part.tokens.stop]
        assert traced_ids(part) == [n for at, n in enumerate(part.ids) if at not in part.inserted]
        assert text[part.char_start :].startswith(part.text)
        assert whole.losses or not part.losses


@given(text=TEXTS, pick=st.integers(0, 1000))
def test_the_steps_end_in_the_ids_that_encode_gave(any_tiny, text, pick):
    check_explanation(any_tiny, text, pick)


@pytest.fixture(scope="module", params=["mistral-tekken", "mistral-v1"])
def built_in(request):
    return explorer.load(request.param)


@settings(max_examples=40)
@given(text=TEXTS, pick=st.integers(0, 1000))
def test_so_they_do_for_ranks_and_sentencepiece(built_in, text, pick):
    check_explanation(built_in, text, pick)


def test_merges_come_in_rank_order_and_form_a_tree(tiny_bpe):
    explanation = explain(tiny_bpe, " fox")
    assert [merge.rank for merge in explanation.words[0].steps.merges] == [3, 4, 5]
    (tree,) = [block for block in explain_report(explanation) if isinstance(block, Tree)]
    assert (tree.text, [child.text for child in tree.children]) == (" fox", [" fo", "x"])


def test_a_word_that_merges_cannot_reach_is_taken_whole(tmp_path):
    spec = tiny.byte_bpe(specials=())
    spec["model"] |= {"ignore_merges": True, "vocab": spec["model"]["vocab"] | {"xyz": len(spec["model"]["vocab"])}}
    steps = explain(explorer.load(tiny.write_folder(tmp_path, spec)), "xyz").words[0].steps
    assert steps.taken_whole and len(steps.trees) == 3


def test_wordpiece_shows_each_longest_match_and_where_it_fails(tiny_wordpiece):
    found, failed, long = (word.steps for word in explain(tiny_wordpiece, "Foxes fox🦊 " + "a" * 101).words)
    assert [rest for rest, _ in found.matches] == ["foxes", "es"]
    assert failed.matches[-1] == ("🦊", None)
    assert long.too_long


def test_unigram_shows_its_runners_up(tiny_unigram):
    paths = explain(tiny_unigram, "the").words[0].steps.paths
    cuts = [(tiny_unigram.convert_ids_to_tokens(path.ids), path.score) for path in paths]
    assert cuts == [(["▁the"], -2), (["▁", "t", "h", "e"], -21)]


def test_a_word_is_explained_as_its_context_cut_it(tiny_fallback):
    text = "the fox " * 20_000 + "<s>the"
    middle = explain(tiny_fallback, text, tokens=range(20_002, 20_003))
    assert (middle.text, middle.segments[0].normalized, middle.losses) == (" fox", [" fox", "▁fox"], [])
    count = middle.token_count
    assert explain(tiny_fallback, text, tokens=range(count - 1, count)).segments[0].normalized[-1] == "▁the"


@pytest.mark.parametrize("text", ["a" * 100_000, "🦊" * 30_000, " " * 100_000 + "a", "Aa" * 50_000], ids=range(4))
def test_a_long_text_gets_a_bounded_explanation(any_tiny, text):
    explanation = explain(any_tiny, text)
    assert len(explanation.ids) < 2 * MOST_TOKENS and len(explanation.text) <= 10_000
    assert explanation.ids == any_tiny.encode(text).ids[: len(explanation.ids)].tolist()
    assert explain_report(explanation)


@pytest.mark.parametrize(
    ("name", "text", "loss"),
    [
        ("wordpiece", "the Café", ("C", "c", "normalizer (BertNormalizer)")),
        ("wordpiece", "the  fox", (" ", "", "pre-tokenizer")),
        ("wordpiece", "the K🦊 fox", ("K🦊", "[UNK]", "model")),
        ("wordpiece", "the,fox", ("", " ", "decoder")),
        ("unigram", "a ﬁx", ("ﬁ", "fi", "normalizer (NFKC)")),
        ("unigram", "a 中文", ("中文", "<unk>", "model")),
        ("fallback", "a<s>b", ("", " ", "normalizer (Prepend)")),
    ],
)
def test_a_loss_names_the_stage_that_caused_it(request, name, text, loss):
    first = explain(request.getfixturevalue(f"tiny_{name}"), text).losses[0]
    assert (first.text, first.decoded, first.stage) == loss


def test_swallowed_whitespace_is_the_added_tokens_doing(tiny_bpe):
    (loss,) = explain(extend(tiny_bpe, ["<m>"], special=True, lstrip=True), "a <m>").losses
    assert (loss.char_start, loss.text, loss.stage) == (1, " ", "added tokens")


def test_the_normalizers_changes_are_marked(tiny_wordpiece):
    stages = next(block for block in explain_report(explain(tiny_wordpiece, "cafÉ!")) if isinstance(block, Facts))
    assert dict(stages.rows)["Normalizer"] == Pieces(["caf", "e", "!"], [1])


@given(st.text("ab ", max_size=120), st.text("ab ", max_size=120))
def test_changes_turn_one_text_into_the_other(before, after):
    text = before
    for change in reversed(changes(before, after)):
        text = text[: change.start] + after[change.new_start : change.new_end] + text[change.end :]
    assert text == after


def test_any_token_of_a_model_input_can_be_explained(tiny_wordpiece):
    options = {"truncation": True, "truncation_side": "left", "max_length": 9, "is_split_into_words": True}
    encoding = tiny_wordpiece.encode(["a", "Foxes", "the 12"], ["abc", "", "fox"], **options)
    for index, token_id in enumerate(encoding.ids.tolist()):
        explanation = explain_tokens(encoding, range(index, index + 1))
        assert explanation.ids[index - explanation.tokens.start] == token_id
        assert traced_ids(explanation) == [n for at, n in enumerate(explanation.ids) if at not in explanation.inserted]
    padded = tiny_wordpiece.encode("a", padding="max_length", max_length=5)
    assert Text("No text stands for this. Padding fills the input to its length.") in explain_report(
        explain_tokens(padded, range(4, 5))
    )


def test_tokens_that_do_not_exist_are_refused(tiny_bpe):
    with pytest.raises(ExplorerError, match="among the 1 "):
        explain(tiny_bpe, "the", tokens=range(1, 2))


def test_the_command_explains_a_word(command, folders):
    result = json.loads(command("explain", "-t", folders["wordpiece"], "a Foxes b", "--word", "xe", "--json").out)
    assert (result["text"], result["tokens"]) == (" Foxes", ["fox", "##es"])
    assert "Longest token" in command("explain", "-t", folders["wordpiece"], "a Foxes", "--tokens", "2-3").out
    for bad in (["--word", "zz"], ["--tokens", "x"], ["--tokens", "9"], ["--tokens", "1", "--word", "a"]):
        assert command("explain", "-t", folders["wordpiece"], "a", *bad).status == 2


def longer_tokens(tokenizer, text, **options):
    found = explain(tokenizer, text, **options).ruled_out
    return [(each.start.decode(), tokenizer.convert_ids_to_tokens(each.ids)) for each in found]


def test_a_trailing_space_rules_out_the_tokens_that_start_with_one(tiny_bpe):
    assert longer_tokens(tiny_bpe, "the ") == [(" ", ["Ġthe", "Ġfox", "Ġt", "Ġth", "Ġf", "Ġfo"])]
    assert longer_tokens(tiny_bpe, "the " * 500) == longer_tokens(tiny_bpe, "the ")
    assert "ends in a space" in str(stages_report(explain(tiny_bpe, "the ")))


def test_a_text_that_stops_inside_a_token_rules_that_out(tiny_bpe, tiny_unigram, tiny_wordpiece):
    assert longer_tokens(tiny_bpe, "the fo") == [(" fo", ["Ġfox"])]
    assert longer_tokens(tiny_unigram, "the f") == [(" f", ["▁fox"]), ("f", ["fi"])]
    assert longer_tokens(tiny_wordpiece, "t foxe") == [("e", ["##es"])]
    assert longer_tokens(tiny_wordpiece, "th") == [("th", ["the"])]


def test_nothing_is_ruled_out_after_a_whole_token_or_before_the_end(tiny_bpe, tiny_wordpiece):
    assert longer_tokens(tiny_bpe, "the fox") == longer_tokens(tiny_bpe, "<s>") == longer_tokens(tiny_bpe, "") == []
    assert longer_tokens(tiny_bpe, "the fox fo", tokens=range(1)) == longer_tokens(tiny_wordpiece, "th ") == []
