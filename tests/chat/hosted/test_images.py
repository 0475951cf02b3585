import pytest
from hypothesis import given
from hypothesis import strategies as st

from explorer.chat.hosted import find_model

sides = st.integers(1, 70_000)


@pytest.mark.parametrize(
    ("model", "width", "height", "detail", "tokens"),
    [
        ("gpt-4o", 1024, 1024, "high", 85 + 4 * 170),
        ("gpt-4o", 4096, 8192, "low", 85),
        ("gpt-4o", 100, 100, None, 85 + 170),
        ("gpt-4o-mini", 512, 513, None, 2833 + 2 * 5667),
        ("o3", 1024, 1024, "auto", 75 + 4 * 150),
        ("gpt-5", 1024, 1024, None, 70 + 4 * 140),
        ("gpt-4.1-mini", 1024, 1024, None, 1659),
        # 33 × 44 patches, times 1.72.
        ("o4-mini", 1800, 2400, None, 2498),
        ("gpt-5.4", 4000, 4000, None, 3000),
        ("gpt-5.5", 4000, 4000, None, 12000),
        ("gpt-5.5", 4000, 4000, "low", 308),
        ("gpt-6-astra", 1024, 1024, "high", 1229),
        ("gpt-6-astra", 4096, 512, "high", 2458),
        ("claude-sonnet-4-5", 200, 200, None, 8 * 8),
        ("claude-sonnet-4-5", 3000, 3000, None, 39 * 39),
        ("claude-sonnet-4-5", 100, 4000, None, 2 * 56),
        ("claude-opus-4-7", 1920, 1080, None, 69 * 39),
        ("claude-opus-4-7", 3840, 2160, None, 4784),
        ("gemini-2.0-flash", 384, 384, None, 258),
        ("gemini-2.0-flash", 960, 540, None, 7 * 258),
        ("gemini-2.5-flash", 960, 540, None, 258),
        ("gemini-3-pro-preview", 50, 50, None, 33 * 33),
        ("gemini-3-pro-preview", 900, 900, "low", 16 * 16),
        ("gpt-3.5-turbo", 100, 100, None, None),
    ],
)
def test_an_image_costs_what_its_familys_rule_gives(model, width, height, detail, tokens):
    assert find_model(model).image_tokens(width, height, detail) == tokens


@pytest.mark.parametrize(
    ("model", "most"),
    [("gpt-4o", 1445), ("gpt-5-mini", 1844), ("gpt-5.4", 3000), ("claude-haiku-4-5", 1568), ("gemini-3-flash", 1120)],
)
@given(width=sides, height=sides)
def test_any_size_stays_within_the_budget_whichever_way_up(model, most, width, height):
    tokens = find_model(model).image_tokens
    assert 0 < tokens(width, height) == tokens(height, width) <= most
