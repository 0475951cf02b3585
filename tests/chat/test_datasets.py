import gzip
import io
import json
from argparse import Namespace

import pyarrow
import pyarrow.parquet
import pytest
from PIL import Image

from explorer.chat import datasets
from explorer.chat.hosted import HostedModel
from explorer.chat.requests import read_examples
from explorer.cli.datasets import read_input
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


def test_openais_preference_record_is_counted_and_fitted_as_trls_is(check, tmp_path):
    talk, good, bad = turns("x" * 30, "y" * 30, "a"), turns("a", "the")[1:], turns("a", "xyz")[1:]
    record = {"input": {"messages": talk}, "preferred_output": good, "non_preferred_output": bad}
    assert check(jsonl(record)) == check(jsonl({"prompt": talk, "chosen": good, "rejected": bad}))
    check(jsonl(record, record), "--fit", "--max-tokens", 40, "-o", tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text() == jsonl(record | {"input": {"messages": talk[2:]}}) * 2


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


def test_fit_touches_no_file_but_its_output_and_writes_through_a_link(check, tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    for name in ("fitted.jsonl.partial", "real.jsonl"):
        (folder / name).write_text("mine")
    (folder / "fitted.jsonl").symlink_to("real.jsonl")
    lines = jsonl(*[RECORDS[0]] * 2)
    check(lines, "--fit", "--max-tokens", 40, "-o", folder / "fitted.jsonl")
    written = {file.name: file.read_text() for file in folder.iterdir()}
    assert written == {"fitted.jsonl.partial": "mine", "real.jsonl": lines, "fitted.jsonl": lines}


def test_a_fit_that_fails_leaves_an_earlier_output_as_it_was(command, folders, tmp_path):
    (tmp_path / "set.jsonl").write_text(jsonl(*RECORDS))
    (tmp_path / "out.jsonl").write_text("earlier")
    options = ["--template", "{% if %}", "--fit", "--max-tokens", 40, "-o", tmp_path / "out.jsonl"]
    assert command("chat", tmp_path / "set.jsonl", "-t", folders["bpe"], *options).status == 2
    assert (tmp_path / "out.jsonl").read_text() == "earlier"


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


@pytest.mark.parametrize(
    "record",
    [
        {"image": "coco/1.jpg", "conversations": [{"from": "human", "value": "<image>"}]},
        {"videos": ["a.mp4"], "messages": turns("<video>", "b")},
        {"question": "a", "chosen": "b", "rejected": "c"},
        {"messages": turns("a"), "completion": turns("a", "b")[1:]},
        {"input": {"messages": turns("a")}, "preferred_output": turns("a", "b")[1:]},
    ],
)
def test_a_column_that_the_model_would_be_sent_is_listed(check, record):
    result = check(jsonl(RECORDS[0] | {"id": 1, "question": "the fox"}, record), "--max-tokens", 500)
    assert (result["lines"]["uncounted"], result["status"]) == ([2], 1)


def test_messages_are_the_prompt_of_replies_that_have_none(check):
    question, reply = turns("the fox", "the")
    first, *others = sizes(check(jsonl(RECORDS[0], {"messages": [question], "chosen": reply, "rejected": reply})))
    assert [size[1:] for size in others] == [first[1:]] * 2


def test_an_image_column_of_parquet_is_sized():
    file = io.BytesIO()
    Image.new("RGB", (30, 20)).save(file, "PNG")
    record = {"images": [{"bytes": file.getvalue()}], "messages": [{"role": "user", "content": [{"type": "image"}]}]}
    assert [(image.width, image.height) for image in read_examples(record)[0].images] == [(30, 20)]


def test_fit_writes_the_reserve_in_a_line_that_loses_no_turn(check, tmp_path):
    lines = jsonl(*[RECORDS[0] | {"max_tokens": 900}] * 2)
    check(lines, "--fit", "--context-window", 100, "--reserve", 10, "-o", tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text() == lines.replace("900", "10")


def test_with_no_tokenizer_chosen_each_line_has_its_own_model(tiny_bpe, monkeypatch):
    monkeypatch.setattr(HostedModel, "uses", lambda *_: True)
    checker = datasets.Checker(tiny_bpe, follows_models=True)
    models = ["gpt-4o", "gpt-5"]
    assert [checker.prompts(RECORDS[0] | {"model": name})[0].format.model.name for name in models] == models


def test_plain_jsonl_is_streamed_and_reports_its_progress(tmp_path):
    (tmp_path / "set.jsonl").write_text(jsonl(*RECORDS * 1000))
    shares = []
    records = read_input(Namespace(file=str(tmp_path / "set.jsonl")))
    assert sum(1 for _ in records.read(lambda _, done, total: shares.append(done / total))) == 3000
    assert shares[0] < 0.5 and shares[-1] == 1
