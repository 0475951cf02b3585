import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import explorer
from explorer.analysis.compare import compare
from explorer.analysis.parting import parting
from tests.support import tiny

NAMES = ["bpe", "wordpiece", "unigram", "fallback"]
BITS = [
    " ",
    "  ",
    "\n",
    "the",
    " fox",
    "es",
    "né",
    "e\u0301",
    "ﬃ",
    "🙂",
    "🦊",
    "中",
    "\0",
    "\u200b",
    "<s>",
    "[UNK]",
    "1",
]
TEXTS = st.lists(st.sampled_from(BITS) | st.characters(codec="utf-8"), max_size=14).map("".join)


@pytest.fixture(scope="module")
def tokenizers(folders):
    return {name: explorer.load(folders[name]) for name in NAMES}


def rows(comparison):
    stretches = comparison.stretches(range(len(comparison)))
    return [(s.text, s.a_count, s.b_count, bool(comparison.differs[s.index])) for s in stretches]


@pytest.mark.parametrize("first", NAMES)
@given(second=st.sampled_from(NAMES), text=TEXTS, inserted=st.booleans())
def test_stretches_cover_both_streams_exactly_once(tokenizers, first, second, text, inserted):
    result = compare(tokenizers[first], tokenizers[second], text, add_special_tokens=inserted)
    stretches = result.stretches(range(len(result)))
    assert [n for s in stretches for n in range(len(result.a))[s.a]] == list(range(len(result.a)))
    assert [n for s in stretches for n in range(len(result.b))[s.b]] == list(range(len(result.b)))
    assert all(s.a_count or s.b_count for s in stretches)
    position = 0
    for stretch in stretches:
        if stretch.text:
            assert stretch.char_start >= position
            position = stretch.char_end
        sides = ((result.a, stretch.a), (result.b, stretch.b))
        spans = [span for side, at in sides for span in side.offsets[at][side.special_tokens_mask[at] == 0]]
        assert all(stretch.char_start <= start <= end <= stretch.char_end for start, end in spans)
    assert sum(cost.extra for cost in result.costliest(1000)) == len(result.b) - len(result.a)


@pytest.mark.parametrize("first", NAMES)
@given(second=st.sampled_from(NAMES), text=TEXTS)
def test_no_stretch_hides_a_shared_boundary(tokenizers, first, second, text):
    result = compare(tokenizers[first], tokenizers[second], text, add_special_tokens=False)
    for stretch in result.stretches(range(len(result))):
        spans = [*result.a.offsets[stretch.a].tolist(), *result.b.offsets[stretch.b].tolist()]
        for cut in range(stretch.char_start + 1, stretch.char_end):
            assert any(start < cut < end for start, end in spans) or any(start == end for start, end in spans)


@given(name=st.sampled_from(NAMES), text=TEXTS)
def test_a_tokenizer_never_differs_from_itself(tokenizers, name, text):
    assert not compare(tokenizers[name], tokenizers[name], text).differs.any()


@given(first=st.sampled_from(NAMES), second=st.sampled_from(NAMES), text=TEXTS)
def test_swapping_the_sides_swaps_the_stretches(tokenizers, first, second, text):
    there, back = (compare(tokenizers[a], tokenizers[b], text) for a, b in [(first, second), (second, first)])
    assert rows(there) == [(text, b, a, differs) for text, a, b, differs in rows(back)]


def test_inserted_tokens_and_dropped_text_are_stretches_of_their_own(tiny_bpe, tiny_wordpiece):
    assert rows(compare(tiny_bpe, tiny_wordpiece, "the fox\ncafe")) == [
        ("", 0, 1, True),
        ("the", 1, 1, False),
        (" fox", 1, 1, False),
        ("\n", 1, 0, True),
        ("cafe", 4, 1, True),
        ("", 0, 1, True),
    ]


def test_a_space_put_before_the_text_goes_with_the_first_token(tiny_bpe, tiny_fallback):
    result = compare(tiny_bpe, tiny_fallback, "1 the", add_special_tokens=False)
    assert rows(result) == [("1", 1, 2, True), (" the", 1, 1, False)]


def test_a_split_character_differs_by_where_its_bytes_are_cut(tmp_path):
    early, late = (tiny.byte_bpe(words=[word]) for word in ("ðŁ", "¦Ĭ"))
    a, b = (explorer.load(tiny.write_folder(tmp_path / name, spec)) for name, spec in [("a", early), ("b", late)])
    assert rows(compare(a, b, "🦊€")) == [("🦊", 3, 3, True), ("€", 3, 3, False)]


def test_repeats_add_up_in_the_costliest(tiny_bpe, tiny_wordpiece):
    costs = compare(tiny_bpe, tiny_wordpiece, "cafe\nthe\nthe\nthe\nthe").costliest()
    assert [(cost.stretch.text, cost.times, cost.extra) for cost in costs] == [
        ("\n", 4, -4),
        ("cafe", 1, -3),
        ("", 1, 1),
        ("", 1, 1),
    ]


def test_tokens_inserted_after_the_text_cover_none_of_it(tiny_unigram, tiny_wordpiece):
    assert rows(compare(tiny_unigram, tiny_wordpiece, "\0"))[-1] == ("", 1, 1, False)


def test_a_count_that_loses_text_says_so(command, folders, tiny_bpe, tiny_wordpiece):
    assert [count.lost for count in compare(tiny_bpe, tiny_wordpiece, "the \0 🦊🦊\n").counts] == [0, 3]
    assert "B loses 4 characters" in command("compare", folders["bpe"], folders["unigram"], "你好世界").out


def test_an_empty_text_has_no_ratio(tiny_bpe):
    result = compare(tiny_bpe, tiny_bpe, "")
    assert (len(result), result.ratio, result.costliest()) == (0, None, [])


@pytest.mark.parametrize(
    ("theirs", "index", "reason"),
    [
        (["<s>", "▁the", "▁fox"], None, ""),
        (["▁the", "▁fox"], 0, "lack only what this tokenizer inserts: <s>"),
        (["<s>", "<s>", "▁the", "▁fox"], 1, "<s> twice"),
        (["<s>", "▁the", "▁fox", "."], 3, ". in addition"),
        (["<s>", "▁the"], 2, "lack ▁fox"),
        (["<s>", "▁the", "▁fo", "x"], 2, "same text in other tokens"),
        (["▁the", "▁fo", "x"], 2, "lack <s> at the start, and differ again here. Theirs spell the same text"),
        (["<s>", "t", "h", "e", "▁fox"], 1, "other whitespace"),
        (["<s>", "▁the", "▁the"], 2, "another text"),
    ],
)
def test_pasted_ids_are_placed_where_they_first_differ(tiny_fallback, theirs, index, reason):
    result = parting(tiny_fallback.encode("the fox"), [tiny_fallback.engine.token_id(token) for token in theirs])
    assert result.index == index
    assert reason in result.reason


@pytest.mark.parametrize("ids", [[], [[1, 2]], ["a"], np.array([0.5])])
def test_what_is_not_a_list_of_ids_is_refused(tiny_bpe, ids):
    with pytest.raises(explorer.ExplorerError, match="whole numbers"):
        parting(tiny_bpe.encode("the"), ids)


def test_the_command_prints_counts_and_the_costliest(command, folders):
    done = command("compare", folders["bpe"], folders["wordpiece"], "--no-special-tokens", stdin=b"the cafe")
    assert done.status == 0
    assert "B takes 0.33 times as many tokens as A. They differ in 2 of 3 stretches." in done.out
    assert "[c][a][f][e]  [cafe]  4 : 1" in done.out


def test_the_commands_json_lists_differences_and_sorted_counts(command, folders):
    words = ["compare", folders["bpe"], folders["wordpiece"], "the cafe🦊", "--also", folders["unigram"], "--json"]
    result = json.loads(command(*words).out)
    assert (result["a"]["count"], result["b"]["count"], result["same_ids"]) == (9, 4, False)
    assert [(row["text"], row["b"]["tokens"]) for row in result["differences"]] == [
        ("", ["[CLS]"]),
        (" ", []),
        ("cafe🦊", ["[UNK]"]),
        ("", ["[SEP]"]),
    ]
    assert [list(row.values()) for row in result["counts"]] == [
        ["bpe", 9, 0, 0],
        ["unigram", 8, 1, 1],
        ["wordpiece", 4, 1, 5],
    ]


def test_the_command_checks_pasted_ids(command, folders, tiny_fallback):
    ids = tiny_fallback.encode("the fox").ids.tolist()
    assert command("compare", folders["fallback"], "the fox", "--ids", f"tensor([{ids}])").status == 0
    done = command("compare", folders["fallback"], "--ids", f"{ids[0]} {ids[1]} 99999", stdin=b"the fox")
    assert done.status == 1
    assert "at token 2, character 3" in done.out
    assert "«no id 99999»" in done.out


def test_the_command_reads_a_log_and_looks_past_a_missing_bos(command, folders, tiny_fallback):
    ids = [tiny_fallback.engine.token_id(token) for token in ("▁the", "▁fo", "x")]
    log = f"app[812]: prompt_token_ids: {ids}, lora_request: None\napp[812]: output_ids: [5, 6]"
    words = ["compare", folders["fallback"], "the fox", "--ids", log]
    assert command(*words).status == 2
    done = command(*words, "--list", "1")
    assert "read prompt_token_ids on line 1" in done.err
    assert "[▁the]«▁fox»" in done.out and "[▁the]«▁fo»[x]" in done.out


@pytest.mark.parametrize(
    ("words", "message"),
    [([], "only one tokenizer"), (["b", "text", "--ids", "1"], "takes the place of B"), (["b", "--top", "0"], "--top")],
)
def test_the_command_names_what_is_wrong(command, folders, words, message):
    done = command("compare", folders["bpe"], *words)
    assert done.status == 2
    assert message in done.err


def test_claude_is_compared_without_ids_and_refused_where_ids_are_needed(command):
    pytest.importorskip("ctok")
    claude, text = "claude-sonnet-4-5", "A naïve strawberry 🦊"
    result = json.loads(command("compare", claude, "mistral-tekken", text, "--json").out)
    assert (result["a"]["count"], result["same_ids"]) == (explorer.load(claude).count(text), None)
    assert {row["a"]["ids"] for row in result["differences"]} == {None}
    assert "Differences that cost the most" in command("compare", "mistral-tekken", claude, text).out
    change = json.loads(command("compare", claude, "--texts", text, f"{text} jam", "--json").out)
    assert change["change"] == sum(hunk["change"] for hunk in change["hunks"]) > 0
    for words in (["diff", "mistral-v1", claude], ["vocab", "-t", claude], ["compare", claude, text, "--ids", "1"]):
        done = command(*words)
        assert done.status == 2 and f"{claude} has no token ids" in done.err
