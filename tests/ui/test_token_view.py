from hypothesis import given
from hypothesis import strategies as st

from explorer.ui.widgets import block_view
from explorer.ui.widgets.token_view import Fold, TokenView

FRAGMENTS = [
    "the",
    " fox",
    " ",
    "\n",
    "e\u0301",
    "中",
    "🙂",
    "👍🏽",
    "<s>",
    "[UNK]",
    "\0",
    "\u200b",
    "X",
    "x",
    "☃",
    "☂",
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join)
options = st.sampled_from([{}, {"max_length": 9}, {"max_length": 9, "truncation_side": "left"}, {"text_pair": "a\0"}])


def small_blocks(tokenizer, text, folds=(), **options):
    original, block_view.BLOCK_TOKENS = block_view.BLOCK_TOKENS, 6
    try:
        view = TokenView("view", tokenizer.encode(text, **options), folds=folds)
        for token in range(view.token_count):
            number = view.block_of(token)
            assert view.block_start(number) <= token < view.block_start(number + 1)
        return [block for number in range(view.block_count) for block in view.blocks(number, number)]
    finally:
        block_view.BLOCK_TOKENS = original


@given(texts, options)
def test_cells_hold_every_token_once(any_tiny, text, options):
    blocks = small_blocks(any_tiny, text, **options)
    held = [block["first"] + at + n for block in blocks for at, count, _, _ in block["cells"] for n in range(count)]
    assert held == list(range(len(any_tiny.encode(text, **options))))


@given(st.lists(st.sampled_from(["the", " fox", " ", "\n", "中", "🙂", "X", "☃"]), max_size=25).map("".join))
def test_cells_spell_the_text(any_tiny, text):
    cells = [cell for block in small_blocks(any_tiny, text) for cell in block["cells"]]
    assert "".join(shown for _, _, shown, look in cells if look not in ("inserted", "empty")) == text


@given(texts, st.sampled_from(FRAGMENTS), st.sampled_from(FRAGMENTS), texts, options)
def test_blocks_with_one_key_are_the_same(any_tiny, start, one, other, end, options):
    first, second = (
        {block["key"]: block for block in small_blocks(any_tiny, start + middle + end, **options)}
        for middle in (one, other)
    )
    assert [first[key] for key in first if key in second] == [second[key] for key in first if key in second]


def test_typing_at_the_end_leaves_earlier_blocks_with_the_browser(tiny_bpe):
    held = [block["key"] for block in TokenView("view", tiny_bpe.encode("the fox\n" * 100)).blocks(0, 2)]
    blocks = TokenView("view", tiny_bpe.encode("the fox\n" * 100 + "x")).blocks(0, 2, held)
    assert ["cells" in block for block in blocks] == [False, False, True]


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(2, 30)), max_size=4))
def test_a_fold_is_one_cell_and_two_rows(tiny_bpe, runs):
    text, folds = "", []
    for words, size in runs:
        text += " the" * words
        folds.append(Fold(len(tiny_bpe.encode(text)), size, "image"))
        text += "<s>" * size
    blocks = small_blocks(tiny_bpe, text, folds)
    cells = [(block["columns"]["number"][at : at + n], shown) for block in blocks for at, n, shown, _ in block["cells"]]
    assert [rows for rows, shown in cells if shown == "image"] == [
        [fold.first_token, fold.last_token] for fold in folds
    ]
    assert "".join(shown for _, shown in cells) == "".join(" the" * words + "image" for words, _ in runs)
