"""What holds for the spans of every format."""

import numpy as np


def assert_spans_hold(tokenizer, text, **options):
    encoding = tokenizer.encode(text, **options)
    for spans, size in [(encoding.offsets, len(text)), (encoding.byte_offsets, len(text.encode()))]:
        starts, ends = spans.T
        assert spans.shape == (len(encoding), 2)
        assert np.all((starts >= 0) & (starts <= ends) & (ends <= size))
        assert np.all(np.diff(starts) >= 0) and np.all(np.diff(ends) >= 0)
        assert np.all((starts == ends)[encoding.special_tokens_mask == 1])
    byte_at = np.cumsum([0, *(len(char.encode()) for char in text)])
    assert np.all(byte_at[encoding.offsets[:, 0]] <= encoding.byte_offsets[:, 0])
    assert np.all(byte_at[encoding.offsets[:, 1]] >= encoding.byte_offsets[:, 1])
    return encoding


def pieces(tokenizer, text, **options):
    """The text that each token spans, inserted tokens aside."""
    return [text[a:b] for a, b in assert_spans_hold(tokenizer, text, add_special_tokens=False, **options).offsets]
