import csv
import io
import json
import unicodedata

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from explorer.analysis.savings import savings
from explorer.analysis.savings.requests import request_savings
from explorer.analysis.savings.rewrites import REWRITES, Original

RECORDS = [{"id": n, "name": f"Zoë {n}", "price": n + 0.5, "sold": n % 2 == 0} for n in range(20)]
AWKWARD = ["", " a", "a ", "no", "Null", "true", "null", "7", "1e5", "a: b", "a #b", "- a", 'a"b', "a,b", "a\nb", "~"]
AWKWARD += ["a\r\n", "\\u00e9", "2027-01-02", "e\u0301", "a\u200bb", "\x85", "\u2028", "🦊", "[1, 2]", "<<", "=", "a:"]


class Digits(str):
    """A number, as it is written."""

    def __eq__(self, other):
        return isinstance(other, Digits) and str(self) == str(other)

    __hash__ = str.__hash__


STRINGS = st.sampled_from(AWKWARD) | st.text(max_size=6)
NUMBERS = st.from_regex(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,25})?([eE][-+]?[0-9]{1,3})?", fullmatch=True).map(Digits)
SCALARS = st.none() | st.booleans() | NUMBERS | STRINGS
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(STRINGS, inner, max_size=3))
OBJECTS = st.dictionaries(STRINGS, VALUES, min_size=1, max_size=3)
TABLES = st.lists(STRINGS, min_size=1, max_size=3, unique=True).flatmap(
    lambda keys: st.lists(st.fixed_dictionaries(dict.fromkeys(keys, SCALARS)), min_size=2, max_size=4)
)


def written(value, ascii_only):
    if isinstance(value, dict):
        members = (f"{written(key, ascii_only)} : {written(item, ascii_only)}" for key, item in value.items())
        return "{ \r\n\n\n" + ",\n\t".join(members) + " }"
    if isinstance(value, list):
        return "[ " + ", ".join(written(item, ascii_only) for item in value) + "\n]"
    return str(value) if isinstance(value, Digits) else json.dumps(value, ensure_ascii=ascii_only)


def typed(value):
    """A form in which 1, "1" and true are all unequal, and the order of keys counts."""
    if isinstance(value, dict):
        return [(typed(key), typed(item)) for key, item in value.items()], "object"
    return ([*map(typed, value)], "list") if isinstance(value, list) else (str(value), type(value).__name__)


class DigitsLoader(yaml.SafeLoader):
    pass


for tag in ("int", "float"):
    DigitsLoader.add_constructor(f"tag:yaml.org,2002:{tag}", lambda loader, node: Digits(node.value))


def rewritten(code, text):
    return REWRITES[code].apply(Original(text))


@given(OBJECTS, st.booleans())
def test_json_keeps_every_value_as_written(value, ascii_only):
    text = written(value, ascii_only)
    for code in REWRITES.keys() - {"json_as_yaml", "json_as_csv"}:
        assert typed(json.loads(rewritten(code, text), parse_int=Digits, parse_float=Digits)) == typed(value)
    assert "\n" not in rewritten("json_minified", text)


@given(st.lists(OBJECTS, min_size=1, max_size=2), st.booleans())
def test_yaml_keeps_every_value_as_written(values, ascii_only):
    text = "\n".join(written(value, ascii_only) for value in values)
    result = rewritten("json_as_yaml", text)
    assert result != text
    assert typed(list(yaml.load_all(result, DigitsLoader))) == typed(values)


@given(TABLES)
def test_csv_keeps_every_value_as_written(records):
    result = rewritten("json_as_csv", written(records, True))
    rows = [[record[key] for key in records[0]] for record in records]
    cells = [[str(each) if isinstance(each, str) else json.dumps(each) for each in row] for row in rows]
    assert list(csv.reader(io.StringIO(result, newline=""))) == [list(records[0]), *cells]


def test_csv_tells_a_string_from_the_value_that_it_spells():
    text = '[{"a": "7", "b": "null", "c": ""}, {"c": false, "a": 12345678901234567890.10, "b": null}]'
    assert rewritten("json_as_csv", text) == 'a,b,c\n"7","null",""\n12345678901234567890.10,null,false'


@pytest.mark.parametrize(
    ("code", "text", "expected"),
    [
        ("json_minified", 'Use {"a": [1, 2]} or { "b": 1.10 }.', 'Use {"a":[1,2]} or {"b":1.10}.'),
        ("json_minified", '{"a": 1, "a": 2}', '{"a":1,"a":2}'),
        ("json_unescaped", r'C:\u00e9 {"a": "\u00e9\ud800\u000a"}', r'C:\u00e9 {"a": "é\ud800\u000a"}'),
        ("json_as_yaml", 'Data:\n```json\n{"a": 1}\n```', "Data:\n```yaml\na: 1\n```"),
        ("json_as_yaml", '<doc>{"a": 1}</doc>', "<doc>\na: 1\n</doc>"),
        ("json_as_csv", 'Rows: [{"a": 1}, {"a": 2}] Sum them.', "Rows:\na\n1\n2\n\nSum them."),
        ("json_as_csv", '{"a": 1}\r\n{"a": 2}\r\n', "a\n1\n2\r\n"),
        ("trailing_spaces", "a  \r\n  \nb\t\n ", "a\r\n\nb\t\n"),
        ("trailing_spaces", "# A \n\nb    \nc  \n\n- d  \n- e", "# A\n\nb  \nc\n\n- d\n- e"),
        ("trailing_spaces", "a \n```\nb \n```\nc ", "a\n```\nb \n```\nc"),
        ("json_as_csv", '[{"a": "True"}, {"a": ".5"}]', 'a\n"True"\n".5"'),
        ("crlf", "a\r\nb\r", "a\nb\r"),
        ("blank_lines", "a\n\n \n\n  b\n\nc\r\n\r\n\r\nd", "a\n\n  b\n\nc\r\n\r\nd"),
        ("invisible_characters", "a\u200bb\u00adc\u200dd\ufeff\u200e \U000e0041", "abcd "),
        ("decomposed_accents", unicodedata.normalize("NFD", "Việt 한"), "Việt 한"),
    ],
)
def test_a_rewrite_changes_only_its_own_part(code, text, expected):
    assert rewritten(code, text) == expected


@pytest.mark.parametrize(
    "text",
    [
        '- [ ] todo, if [ "$a" ], as in [1, 2]; f() { }',
        "👨‍👩‍👧‍👦 🏳️‍🌈 ❤️‍🔥 👩🏽‍💻 1️⃣ 🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
        "می\u200cخواهم \u200fשלום\u200e abc क्\u200dष അവന്\u200d ภาษา\u200bไทย",
        "\u2126 \uf900 \u0958 a\\ \n",
        '{"a":"cut short',
        "@@ -1,4 +1,4 @@\n a\n \n \n-b \n+b\n",
        "```python\ns = '''a \n\n\n\nb\u200b e\u0301'''\n```",
        "[" * 5000 + "]" * 5000,
    ],
)
def test_what_has_a_meaning_stays(text):
    assert [code for code in REWRITES if rewritten(code, text) != text] == []


@pytest.mark.parametrize(
    "text",
    [
        'x = [{"a": 1}, {"a": 2}]',
        'f([{"a": 1}, {"a": 2}])',
        'f(\n    [{"a": 1}, {"a": 2}]\n)',
        '```yaml\nrows: [{"a": 1}, {"a": 2}]\n```',
        '{ // rows\n "b":\n [{"a": 1}, {"a": 2}]\n}',
        '> [{"a": 1}, {"a": 2}]',
        'Reply only with JSON like this:\n```json\n[{"a": 1}, {"a": 2}]\n```',
        '[{"a": 1, "a": 2}, {"a": 1, "a": 3}]',
    ],
)
def test_code_and_repeated_keys_stay_json(text):
    assert rewritten("json_as_yaml", text) == rewritten("json_as_csv", text) == text


@pytest.mark.parametrize("text", ['[{"a": 1}, {"b": 2}]', '[{"a": [1]}, {"a": [2]}]', '{"a": 1}'])
def test_only_a_flat_table_becomes_csv(text):
    assert rewritten("json_as_csv", text) == text


def test_savings_are_measured_and_the_largest_comes_first(tiny_bpe):
    text = f"The rows:\n{json.dumps(RECORDS, indent=2)}\n"
    found = savings(tiny_bpe, text)
    assert [saving.code for saving in found] == ["json_as_csv", "json_as_yaml", "json_minified", "json_unescaped"]
    assert all(saving.saved == tiny_bpe.count(text) - tiny_bpe.count(saving.text) > 0 for saving in found)


def test_a_rewrite_that_saves_nothing_is_not_offered(tiny_bpe, tiny_wordpiece):
    text = "the  \r\nfox"
    assert [saving.code for saving in savings(tiny_bpe, text)] == ["trailing_spaces", "crlf"]
    assert savings(tiny_wordpiece, text) == []


@pytest.mark.parametrize("text", ["the <\u200bs>", r'{"a":"\u003cs\u003e"}'])
def test_no_rewrite_makes_a_control_token(tiny_fallback, text):
    assert savings(tiny_fallback, text) == []
    assert savings(tiny_fallback, text, split_special_tokens=True) != []


def test_in_a_request_only_texts_and_tool_results_change(tiny_bpe):
    call = {"type": "tool_use", "id": "t1", "name": "rows", "input": {"like": '{ "a": 1 }', "n": "NUMBER"}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": json.dumps(RECORDS), "cache_control": {}}
    messages = [("user", "Rows?"), ("assistant", [call]), ("user", [result])]
    request = {"system": 'Like { "a": 1 }', "messages": [{"role": role, "content": each} for role, each in messages]}
    text = json.dumps(request, indent=1).replace('"NUMBER"', "0.12345678901234567890")
    found = {saving.code: saving for saving in request_savings(tiny_bpe, text)}
    minified = json.dumps(json.dumps(RECORDS, separators=(",", ":")))
    expected = text.replace(json.dumps(result["content"]), minified).replace('Like { \\"a\\": 1 }', 'Like {\\"a\\":1}')
    assert found["json_minified"].text == expected
    assert found["json_as_csv"].after == len(tiny_bpe.chat(found["json_as_csv"].text)) < len(tiny_bpe.chat(text))
