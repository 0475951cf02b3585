"""The quick writers, against the obvious ones."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from explorer.reports import bulk
from explorer.reports.export import to_csv
from explorer.reports.tokens import encoding_csv, encoding_json, token_columns

FRAGMENTS = ["the", "The", " fox", " ", "\r\n", "e\u0301", "中", "🙂", "<s>", "\0", "%s", '"', ",", "=", "☃"]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join)
options = st.sampled_from(
    [{}, {"max_length": 9}, {"text_pair": "X a"}, {"max_length": 30, "padding": "max_length", "pad_token": "a"}]
)


@pytest.fixture(autouse=True, scope="module")
def small_batches():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bulk, "BATCH", 4)
        yield


@given(st.lists(st.integers(0, 2**32 - 1) | st.sampled_from([0, 9999, 10_000, 10_001, 10**8]), min_size=1))
def test_numbers_are_written_as_python_writes_them(numbers):
    assert bulk.rows([np.array(numbers), b"%"]).decode() == "".join(f"{number}%" for number in numbers)


@given(texts, options)
def test_csv_is_what_the_csv_module_writes(any_tiny, text, options):
    encoding = any_tiny.encode(text, **options)
    columns = token_columns(encoding, model_input=True)
    expected = to_csv(list(columns), zip(*columns.values(), strict=True))
    assert b"".join(encoding_csv([encoding], model_input=True)).decode() == expected


@given(texts, options)
def test_json_is_what_the_json_module_writes(any_tiny, text, options):
    encoding = any_tiny.encode(text, **options)
    result = encoding_json(encoding, model_input=True)
    written = b"".join(bulk.JsonWriter(spaced=True).pieces(result)).decode()
    assert written == json.dumps(bulk.as_lists(result), ensure_ascii=False)
    assert json.loads(written)["offsets"] == encoding.offsets.tolist()
