import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from explorer.analysis.two_texts import TextChange, compare_texts, request_version
from explorer.analysis.two_texts.matching import replacements
from tests.support.chats import as_hosted

RUNS = st.lists(st.lists(st.integers(0, 3) | st.integers(0, 999), max_size=40), max_size=8)


def request(*texts):
    return json.dumps({"messages": [{"role": "user", "content": text} for text in texts]})


def hunks(change):
    return [(change.old.text_of(hunk.old), change.new.text_of(hunk.new), hunk.change) for hunk in change.hunks]


@given(RUNS, st.data())
def test_the_replacements_turn_the_old_ids_into_the_new(runs, data):
    chosen = data.draw(st.lists(st.sampled_from([*runs, [1], [5, 6]]), max_size=10))
    old, new = ([each for run in side for each in run] for side in (runs, chosen))
    rebuilt, position = [], 0
    for old_start, old_end, new_start, new_end in replacements(np.array(old, np.int64), np.array(new, np.int64)):
        assert position <= old_start <= old_end and old[old_start:old_end] != new[new_start:new_end]
        rebuilt += old[position:old_start]
        assert len(rebuilt) == new_start
        rebuilt, position = rebuilt + new[new_start:new_end], old_end
    assert rebuilt + old[position:] == new


def test_each_edit_is_a_hunk_and_they_add_up(tiny_bpe):
    change = compare_texts(tiny_bpe, "the fox jumps over a dog, daily", "the fox runs over a dog, daily the")
    assert hunks(change) == [("jump", "run", -1), ("", " the", 1)]
    assert (change.change, change.shared_prefix) == (0, 3)


def test_edits_far_apart_in_a_repetitive_text_stay_apart(tiny_bpe):
    lines = ["the fox jumps\n"] * 3000
    edited = [*lines[:100], "the fox jumps!\n", *lines[101:2000], "the fox jumps?\n", *lines[2001:]]
    assert hunks(compare_texts(tiny_bpe, "".join(lines), "".join(edited))) == [("", "!", 1), ("", "?", 1)]


def test_the_prefix_ends_where_the_tokens_change_and_not_the_characters(tiny_bpe):
    assert compare_texts(tiny_bpe, "the fo", "the fox").shared_prefix == 1


def test_two_requests_are_compared_by_their_prompts(tiny_bpe):
    old, new = request("the fox"), request("the fox", "the")
    change = compare_texts(tiny_bpe, old, json.loads(new))
    assert (change.old.count, change.new.count) == (len(tiny_bpe.chat(old)), len(tiny_bpe.chat(new)))
    assert change.shared_prefix == len(tiny_bpe.chat(old, add_generation_prompt=False)) + 1
    assert compare_texts(tiny_bpe, old, new, as_chat=False).old.count == tiny_bpe.count(old)
    assert compare_texts(tiny_bpe, '[{"a": 1}]', '[{"a": 2}]').old.prompt is None


def test_the_command_takes_files_or_texts(command, folders, tmp_path):
    (tmp_path / "old.txt").write_text("the fox jumps")
    done = command("compare", "-t", folders["bpe"], "--texts", tmp_path / "old.txt", "-", "--json", stdin=b"the fox")
    result = json.loads(done.out)
    assert (result["old"]["count"], result["change"], result["shared_prefix"]) == (8, -6, 2)
    assert [hunk["old"]["text"] for hunk in result["hunks"]] == [" jumps"]
    assert "-6 (-75.0%)" in command("compare", folders["bpe"], "--texts", "the fox jumps", "the fox").out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--texts", "no-such.txt", "no-such-2.txt"], "can't be read"),
        (["--texts", "-", "-"], "only one of the two"),
        (["a", "b", "--texts", "x", "y"], "one tokenizer"),
        (["a", "b", "--plain"], "go with --texts"),
        ([], "nothing to compare"),
    ],
)
def test_the_command_names_what_is_wrong(command, words, message):
    done = command("compare", *words)
    assert done.status == 2 and message in done.err


@pytest.mark.parametrize("kind", ["image", "document"])
def test_the_prefix_ends_at_an_attachment_that_changed(tiny_bpe, kind):
    def asking_about(url):
        attached = [{"type": kind, "source": {"type": "url", "url": url}}, {"type": "text", "text": "the fox"}]
        turns = [("user", "the"), ("assistant", "fox"), ("user", attached)]
        return {"system": "the", "messages": [{"role": role, "content": content} for role, content in turns]}

    first, second = asking_about("https://example.com/1"), asking_about("https://example.com/2")
    same, changed = compare_texts(tiny_bpe, first, first), compare_texts(tiny_bpe, first, second)
    assert same.shared_prefix == same.old.count and not same.is_whole
    kept = changed.old.text_of(slice(0, changed.shared_prefix))
    assert "assistant\nfox" in kept and "the fox" not in kept


def test_a_hosted_models_prefix_ends_at_a_changed_role(tiny_bpe):
    def version(role):
        messages = [{"role": "user", "content": "the"}, {"role": role, "content": "the fox"}]
        return request_version(as_hosted(tiny_bpe), messages)

    old = version("user")
    assert TextChange(old, version("user")).shared_prefix == len(old.encoding)
    assert 0 < TextChange(old, version("assistant")).shared_prefix < len(old.encoding) - 1


def test_requests_need_a_template_unless_they_are_taken_as_plain(command, folders):
    words = ["compare", folders["wordpiece"], "--texts", request("the"), request("the fox")]
    assert "compare the requests as plain JSON" in command(*words).err
    assert json.loads(command(*words, "--plain", "--json").out)["change"] == 1
