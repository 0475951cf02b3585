import pytest

from explorer import ExplorerError
from explorer.analysis.id_lists import find_lists, read_ids
from explorer.analysis.parting import parting

HELLO = [15496, 995, 0]


@pytest.mark.parametrize(
    "text",
    [
        "15496 995;0",
        "(15496,\r\n995, 0)\r\n",
        "[15496, 995, 0",
        "[[15496, 995, 0]]",
        "Jan 04 12:00:01 host app[812]: 15496 995 0",
        "Jan 14 12:00:01 host app[812]: 15496 995 0\nJan 14 12:00:02 host app[812]: done in 3 s",
        "[2027-01-04 12:00:01] 15496, 995, 0",
        "2027-01-04 12:00:01,123 INFO step=7 out=[15496 995 0] took 0.5 s",
        "Output:\n15496 995\n0\n",
        "input_ids[0]: 15496 995 0",
        "token IDs 15496 995 0.",
        "[INFO] input_ids: [15496, 995, 0]",
        "input_ids: torch.Size([1, 3]) tensor([[15496,\n 995, 0]], device='cuda:0')",
        "INFO 01-04 [logger.py:39] params: SamplingParams(n=1, stop_token_ids=[], max_tokens=16, min_tokens=0), "
        "prompt_token_ids: [15496, 995, 0], lora_request: None",
        "CompletionOutput(index=0, token_ids=(15496, 995, 0), logprobs=None)",
        "output_token_ids=array('l', [15496, 995, 0])",
        "{'input_ids': [15496, 995, 0], 'token_type_ids': [0, 0, 0], 'attention_mask': [1, 1, 1]}",
        '{"log": "{\\"tokens\\": [15496, 995, 0]}", "shape": [1, 3], "total_tokens": 3}',
        '{"context": [15496, 995, 0], "eval_count": 3}',
        "[np.int64(15496), np.int64(995), np.int64(0)]",
        'level=info msg="decoded" ids="15496 995 0" n=3',
        "Generated tokens (3): [15496, 995, 0]",
        "prompt tokens (12), output [15496, 995, 0]",
        "input_ids: (1, 3) [[15496, 995, 0]]",
        "input_ids: 15496 995 0 (3 tokens)",
        "gpu_ids: [0, 1] output: [15496, 995, 0]",
        '{"labels": [15496, 995, 0], "attention_mask": [1, 1, 1]}',
        "\x1b[32mINFO\x1b[0m input_ids: [\x1b[1;36m15496\x1b[0m, \x1b[1;36m995\x1b[0m, \x1b[1;36m0\x1b[0m]",
        "array([15496,   995,     0], dtype=int32)",
        " 15496 -> 'Hello'\n   995 -> ' [2]'\n     0 -> '!'",
    ],
)
def test_the_ids_are_found(text):
    assert read_ids(text).rows == [HELLO]


def test_a_batch_keeps_its_rows():
    read = read_ids("labels = tensor([[-100, 1],\n [2, 3]])")
    assert (read.rows, read.description) == ([[-100, 1], [2, 3]], "labels on line 1 (4 ids in 2 rows: -100, 1, …)")
    with pytest.raises(ExplorerError, match="batch of 2 rows"):
        _ = read.ids


@pytest.mark.parametrize(
    "text",
    [
        '{"input_ids": [1, 2]}\n{"input_ids": [3]}',
        "[1, 2]\n[3]",
        "prompt_tokens=[1, 2]\noutput_ids: 3",
        "eos_token_ids: [1, 2]\ngenerated: [3]",
    ],
)
def test_several_lists_need_a_choice(text):
    with pytest.raises(ExplorerError, match=r"2 lists of ids: 1\. .* on line 1 \(2 ids: 1, 2\); 2\. .* on line 2"):
        read_ids(text)
    assert read_ids(text, choice=2).rows == [[3]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2 x 3", "'x' is not"),
        ("1 2\n3 x 4", "'x' is not"),
        ("[1, 2.5]", "'2.5' is not"),
        ("app[812] started", "'app' is not"),
        ("{'input_ids': tensor([[1, ..., 5]]), 'attention_mask': [1, 1]}", "in place of some ids"),
        ("shape [1, 9] tensor([1, ..., 5])", "in place of some ids"),
        ("mask: [1, 1] input_ids: [1, 2", "no closing bracket"),
        ("finished pid=812", "'finished' is not"),
        ("output shape: [1, 3]", "is not"),
        ('{"input_ids": ["15496", "995"]}', '"15496" is in quotes'),
        ("9" * 30, "is not a token id"),
    ],
)
def test_nothing_is_read_in_part(text, cause):
    with pytest.raises(ExplorerError, match=cause):
        find_lists(text)


def test_a_check_looks_past_a_missing_bos(tiny_fallback):
    ours = tiny_fallback.encode("the fox the")
    theirs = [*ours.ids[1:-1].tolist(), ours.ids[2]]
    found = parting(ours, theirs)
    assert (found.index, found.their_index, found.char_start) == (len(ours) - 1, len(ours) - 2, 7)
    assert found.reason.startswith("Theirs lack <s> at the start, and differ again here. Theirs spell another text")
