"""A real BERT, against the answers recorded from llama.cpp when it still kept combining marks."""

import json
import zlib

import explorer
from tests.support.conformance import conformance_folder

#: By place in the suite, the cases with such marks: the CRC-32 of the ids that `upstream.BUILD` gave.
CHANGED = {
    28: 869973050,
    32: 3020886593,
    33: 3389221563,
    44: 3093022805,
    47: 1111529861,
    49: 2750540799,
    50: 3842195429,
    51: 1015596763,
    60: 1947522189,
    70: 3571657921,
    73: 2048235329,
    75: 3792920206,
}


def test_only_the_answers_with_combining_marks_have_changed():
    folder = conformance_folder()
    suites = json.loads((folder / "cases.json").read_text(encoding="utf-8"))
    [suite] = [suite for suite in suites if suite["name"] == "bert-bge.gguf"]
    tokenizer = explorer.load(folder / suite["source"])
    for place, case in enumerate(suite["cases"]):
        ids = tokenizer.encode(case["input"], **case["options"]).ids.tolist()
        if place in CHANGED:
            assert zlib.crc32(json.dumps(ids).encode()) == CHANGED[place], case["input"]
        else:
            assert ids == case["expect"]["ids"], case["input"]
