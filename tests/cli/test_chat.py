import json
from dataclasses import replace

import pytest

from explorer.cli import common
from explorer.core import limits
from tests.support import chats

HI = json.dumps([chats.user("Hi")]).encode()


@pytest.fixture
def chat(command, folders):
    return lambda *words, **options: command("chat", "-t", folders["bpe"], *words, **options)


@pytest.fixture
def training(tmp_path):
    (tmp_path / "train.jsonl").write_text(chats.training_lines())
    return tmp_path / "train.jsonl"


def test_it_prints_the_prompt_its_parts_and_warnings(chat, tmp_path):
    (tmp_path / "tools.json").write_text(json.dumps([chats.tool()]))
    done = chat("--tools", tmp_path / "tools.json", "--price", "1000", stdin=HI)
    assert done.out.startswith("<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n")
    assert all(word in done.out for word in ("messages[0] (user)", "generation prompt", "tools-ignored", "0.021 at"))


def test_a_message_that_the_request_numbers_differently_has_its_place(chat):
    request = {"system": "Be brief.", "messages": [chats.user("Hi")]}
    assert "messages[0]: Hi" in chat(stdin=json.dumps(request).encode()).out
    assert ": Hi" not in chat(stdin=HI).out


def test_a_window_that_max_tokens_made_is_not_passed_off_as_the_models(chat):
    fit = ["--fit", "--context-window", 100]
    assert "not the model's own" in chat(*fit, "--max-tokens", 50, stdin=HI).out
    assert "not the model's own" not in chat(*fit, stdin=HI).out


def test_options_reach_the_template(chat, tmp_path):
    (tmp_path / "t.jinja").write_text("{{ [a, template, add_generation_prompt] }}")
    options = ["--var", "a=False", "--var", "template=x", "--no-generation-prompt", "--json"]
    assert json.loads(chat("--template", tmp_path / "t.jinja", *options, stdin=HI).out)["text"] == "[False, 'x', False]"


def test_max_tokens_sets_the_status(chat):
    assert [chat("--max-tokens", most, stdin=HI).status for most in (21, 20)] == [0, 1]


def test_a_second_tokenizer_counts_the_same_request(chat):
    result = json.loads(chat("--compare", "mistral-v1", "--json", stdin=HI).out)
    assert (result["count"], result["compared"]["text"]) == (21, "<s>[INST] Hi [/INST]")


@pytest.mark.parametrize(
    ("words", "stdin", "message"),
    [
        ([], b'[\n{"role": user}]', "line 2, column 10"),
        (["--fit"], HI, "window"),
        (["--template", "missing.jinja"], HI, "missing.jinja can't be read"),
        (["--template", "{% if %}"], HI + b"\n" + HI, "line 1"),
        (["--template", '{"chat_template": "{{ messages }}"}'], HI, "JSON config"),
        (["--template", "a" * 5000], HI, "neither Jinja nor a template's name"),
        (["--template", "a" * 5000 + ".jinja"], HI, "can't be read"),
        (["--assume", "-1"], HI, "size to assume"),
        (["--var", "a"], HI, "NAME=VALUE"),
        (["--price", "nan"], HI, "price"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(chat, words, stdin, message):
    done = chat(*words, stdin=stdin)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err


def test_any_number_of_models_are_compared(chat):
    words = ["--compare", "mistral-v1", "--compare", "mistral-tekken", "--context-window", 20]
    models = json.loads(chat(*words, "--json", stdin=HI).out)["models"]
    assert [(each["count"], each["fits"]) for each in models] == [(21, False), (9, True), (4, True)]
    assert "no, 1 over" in chat(*words, stdin=HI).out


def test_a_lower_bound_passes_no_gate_unless_a_size_is_assumed(chat, tmp_path):
    given, saved = json.dumps([chats.user([chats.text("Hi"), chats.linked_image()])]).encode(), tmp_path / "fitted.json"
    plain = chat("--context-window", 100, stdin=given)
    assert plain.status == 0 and "at least 21 tokens" in plain.out and "\nleft" not in plain.out
    for gate in (["--max-tokens", 100], ["--context-window", 100, "--fit", "-o", saved]):
        done = chat(*gate, stdin=given)
        assert done.status == 1 and "--assume" in done.err and not saved.exists()
        assert [chat(*gate, "--assume", each, stdin=given).status for each in (80, 79)] == [1, 0]
    result = json.loads(chat("--context-window", 100, "--json", stdin=given).out)
    assert (result["fits"], result["remaining"], result["uncounted"][0]["place"]) == (
        None,
        None,
        "messages[0].content[1]",
    )


def test_the_requests_hosted_model_is_the_default(command, tiny_bpe, monkeypatch):
    load = common.load
    monkeypatch.setattr(common, "load", lambda name, **_: chats.as_hosted(tiny_bpe) if name == "gpt-4o" else load(name))
    given = chats.screenshot_request(1)
    result = json.loads(command("chat", "--json", stdin=json.dumps(given).encode()).out)
    assert (result["model"], result["context_window"], result["reply_cost"]) == (
        "gpt-4o",
        128_000,
        pytest.approx(0.005),
    )
    assert result["cost"] == pytest.approx(result["count"] * 2.5e-6)
    assert (result["ids"], result["labels"], result["is_estimate"]) == (None, None, True)
    assert sum(part["token_count"] for part in result["parts"]) == result["count"]
    assert [part["overhead"] for part in result["parts"] if part["kind"] == "image"] == [1105]
    assert "gpt-4o" in command("chat", stdin=2 * (json.dumps(given) + "\n").encode()).out
    other = command("chat", stdin=json.dumps(given | {"model": "qwen"}).encode())
    assert "Mistral's v3" in other.out and "To count for qwen" in other.err


def test_images_beside_the_request_are_read_and_folded(command, tmp_path):
    (tmp_path / "shot.png").write_bytes(chats.png(1920, 1080))
    (tmp_path / "request.json").write_text(json.dumps([chats.user([{"type": "image", "path": "shot.png"}])]))
    done = command("chat", tmp_path / "request.json", "-t", chats.vision_folder(tmp_path / "vision"))
    assert "<|vision_start|>⟦images[0] (1920×1080): 2,691 tokens⟧<|vision_end|>" in done.out
    assert "1 image of 1920×1080 at 1536×864: 986 tokens fewer" in done.out


def test_split_first_prints_the_longest_start_alone(command):
    assert (
        command("split", "It rained all day. We stayed in.", "--max-tokens", 8, "--first").out
        == "It rained all day. We"
    )


def test_job_find_what_an_agent_request_spends_and_make_it_fit(command, tmp_path):
    given, fitted = tmp_path / "agent.json", tmp_path / "fitted.json"
    given.write_text(json.dumps(chats.agent_request()))
    assert command("chat", given).out.split("Largest parts\n")[1].splitlines()[1].startswith("messages[17] (tool)")
    done = command("chat", given, "--fit", "--max-tokens", 8192, "-o", fitted)
    assert done.status == 0 and "Dropped" in done.out
    assert [command("chat", file, "--max-tokens", 8192).status for file in (given, fitted)] == [1, 0]
    assert command("chat", given, "--fit", "--max-tokens", 8192, "-o", given).status == 2
    assert command("chat", given, "--fit", "--max-tokens", 100, "-o", tmp_path / "no.json").status == 1
    assert not (tmp_path / "no.json").exists()


def test_job_check_a_fine_tune(chat, training):
    done = chat(training, "--max-tokens", 256)
    assert done.status == 1
    for expected in ("«the fox.<|im_end|>»", "no <s> at the start", "1 over 256", "empty-mask: 1 line (7)"):
        assert expected in done.out
    assert chat(training, "--max-tokens", 1000).status == 0


def test_a_file_as_people_save_it_gives_the_same_report(chat, training, monkeypatch):
    clean = json.loads(chat(training, "--json").out)
    assert clean["lines"] == {"empty-mask": [7], "control-token-in-content": [9]}
    assert clean["distribution"]["max"] == clean["conversations"][3]["token_count"] > 600
    lines = training.read_text().splitlines()
    assert json.loads(chat("--json", stdin=f"[{','.join(lines)}]".encode()).out) == clean
    training.write_bytes(("\ufeff" + "\r\n".join(lines) + "\r\n\r\n").encode())
    assert json.loads(chat(training, "--json").out) == clean
    # Past the limit on one text, it is read a line at a time.
    monkeypatch.setattr(limits, "TEXT", replace(limits.TEXT, value=3000))
    assert json.loads(chat(training, "--json").out) == clean


def test_a_bad_line_is_reported_and_the_rest_are_checked(chat):
    done = chat("--json", stdin=b'{"messages": [\n\n' + HI)
    first, second = json.loads(done.out)["conversations"]
    assert (done.status, second["line"], second["token_count"]) == (1, 3, 21)
    assert "not valid JSON" in first["error"]


def test_a_bad_record_in_a_list_is_reported_as_a_bad_line_is(chat):
    assert json.loads(chat("--json", stdin=b'[{"id": 1}, ' + HI + b"]").out)["lines"]["error"] == [1]


def test_indented_json_named_jsonl_is_read_by_its_records(chat, training):
    training.write_text(2 * (json.dumps({"messages": [chats.user("Hi")]}, indent=2) + "\n"))
    assert [each["line"] for each in json.loads(chat(training, "--json").out)["conversations"]] == [1, 9]


def test_split_writes_a_line_for_each_chunk(command, folders):
    text = "the fox.\u2028the fox.\r\n" * 5
    done = command("split", "-t", folders["bpe"], "--max-tokens", 12, stdin=text.encode())
    chunks = [json.loads(line) for line in done.out.splitlines()]
    assert "".join(chunk["text"] for chunk in chunks) == text
    assert [chunk["index"] for chunk in chunks] == list(range(5))
