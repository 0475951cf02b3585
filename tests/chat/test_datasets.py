import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest

from explorer.chat import datasets
from tests.support import tiny


def turns(*texts):
    return [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in enumerate(texts)]


def jsonl(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


CALL = {"role": "assistant", "tool_calls": [{"type": "function", "function": {"name": "f", "arguments": "{}"}}]}
RECORDS = [{"messages": turns("the fox", "the")}, {"messages": [*turns("a"), CALL]}, {"messages": turns("a", "b" * 50)}]


@pytest.fixture
def check(command, folders, tmp_path):
    def run(content, *options, name="set.jsonl", source=folders["bpe"]):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        done = command("chat", tmp_path / name, "-t", source, "--json", *options)
        assert done.status < 2, done.err
        return json.loads(done.out) | {"status": done.status}

    return run


def sizes(result):
    return [(each["line"], each["token_count"], each["assistant_token_count"]) for each in result["conversations"]]


def parquet(records):
    sink = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), sink)
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("set.parquet", parquet(RECORDS)),
        ("set.jsonl.gz", gzip.compress(jsonl(*RECORDS).encode())),
        ("set.json.gz", gzip.compress(json.dumps(RECORDS).encode())),
        ("set.json", json.dumps(RECORDS, indent=2)),
        ("set.json", json.dumps({"requests": [{"custom_id": "a", "params": each} for each in RECORDS]})),
        ("set.txt", jsonl(*RECORDS).replace("\n", "\r\n").encode("utf-16")),
    ],
    ids=["parquet", "jsonl.gz", "json.gz", "list", "batch", "utf-16"],
)
def test_every_way_to_save_a_set_gives_the_same_sizes(check, name, content):
    assert sizes(check(content, name=name)) == sizes(check(jsonl(*RECORDS)))


def test_a_line_has_the_size_and_mask_of_its_own_prompt(check, tiny_bpe):
    prompt = tiny_bpe.chat(RECORDS[0], add_generation_prompt=False)
    assert sizes(check(jsonl(*RECORDS)))[0] == (1, len(prompt), prompt.assistant_mask.sum())


def test_an_error_gives_the_files_line_and_the_rest_go_on(check):
    result = check(f"\n{jsonl(RECORDS[0])}{{oops\n\n{jsonl({'messages': 7}, RECORDS[0])}")
    assert [each["line"] for each in result["conversations"]] == [2, 3, 5, 6]
    assert (result["lines"], result["status"]) == ({"error": [3, 5]}, 1)


def test_a_blank_reply_is_flagged_and_a_tool_call_is_not(check):
    assert check(jsonl({"messages": turns("a", " ")}, RECORDS[1]))["lines"]["blank-reply"] == [1]


def test_only_the_completion_is_learned(check):
    talk = turns("a", "the fox the fox", "b", "the")
    whole, split = sizes(check(jsonl({"messages": talk}, {"prompt": talk[:3], "completion": talk[3:]})))
    assert split[1] == whole[1] and split[2] == len(["the", "<|im_end|>"]) < whole[2]


def test_a_preference_record_is_two_conversations(check):
    talk = turns("a", "the")
    result = check(jsonl({"prompt": talk[:1], "chosen": talk[1:], "rejected": turns("a", "xyz")[1:]}))
    assert [(each["variant"], each["assistant_token_count"]) for each in result["conversations"]] == [
        ("chosen", 2),
        ("rejected", 4),
    ]


def test_plain_text_gets_eos_and_no_template(check):
    assert sizes(check(jsonl({"prompt": "the", "completion": " fox"}))) == [(1, 3, 2)]


def test_one_window_judges_each_line(check, tmp_path):
    short = tiny.write_folder(tmp_path / "short", tiny.byte_bpe(), chat_template=tiny.CHATML, model_max_length=5)
    assert check(jsonl(*RECORDS), source=short)["lines"]["too-long"] == [1, 2, 3]
    wider = check(jsonl(*RECORDS), "--context-window", 50, source=short)
    assert wider["lines"]["too-long"] == [3] and "over-budget" not in wider["lines"]


def test_a_lower_bound_passes_no_gate(check):
    image = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}]}
    lines = jsonl(RECORDS[0], {"messages": [image]})
    assert check(lines, "--max-tokens", 500)["status"] == 1
    assert check(lines, "--max-tokens", 500, "--assume", 100)["status"] == 0


def test_fit_writes_the_lines_that_fit_and_names_the_rest(check, tmp_path):
    long = {"id": 7, "messages": turns("x" * 30, "y" * 30, "the fox", "the")}
    result = check(jsonl(RECORDS[0], long, RECORDS[2]), "--fit", "--max-tokens", 40, "-o", tmp_path / "out.jsonl")
    assert (result["fit"], result["status"]) == ({"shortened": [2], "left_out": [3]}, 1)
    assert (tmp_path / "out.jsonl").read_text() == jsonl(RECORDS[0], {"id": 7} | RECORDS[0])


def test_children_give_the_same_results_in_order(check, monkeypatch):
    lines = jsonl(*({"messages": turns("a" * number, "the " * (number % 7))} for number in range(40)))
    alone = check(lines)
    monkeypatch.setattr(datasets, "FEW_RECORDS", 3)
    monkeypatch.setattr(datasets, "RECORDS_IN_A_BATCH", 3)
    assert check(lines) == alone


@pytest.mark.parametrize("request_", [turns("a", "b"), {"messages": turns("a")}, {"input": turns("a", "b")}])
def test_one_request_is_no_set(request_):
    assert datasets.conversations_in(json.dumps(request_, indent=2)) is None
    assert datasets.conversations_in(json.dumps(request_)) is None
