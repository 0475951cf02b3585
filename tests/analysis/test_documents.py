import csv
import gzip
import io
import json
import lzma

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from explorer import ExplorerError
from explorer.analysis.documents import Corpus, reading, streams
from explorer.analysis.documents.records import read_records
from explorer.core import limits

TEXTS = ["the fox, the hen", 'she said "no"; twice', "two\nlines of it", " नमस्ते दुनिया, फिर से", "=1+1 is not run"]


@pytest.fixture
def read(tmp_path):
    def run(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return ["".join(document) for document in Corpus(tmp_path / name, **options)]

    return run


def table(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def jsonl(rows, **options):
    return "".join(json.dumps(row, **options) + "\n" for row in rows)


BODY = [[number, text, "ok"] for number, text in enumerate(TEXTS)]
HEADER = ["id", "text", "label"]
LAYOUTS = {
    "clean": [HEADER, *BODY],
    "another letter case": [["ID", " Text ", "Label"], *BODY],
    "an unusual name": [["id", "review", "label"], *BODY],
    "a title": [["Reviews, 2024; all of them"], [], HEADER, *BODY],
    "a padded title": [["Text", "", ""], ["Made by", "us", ""], ["", "", ""], HEADER, *BODY],
    "a title over an unusual name": [["Reviews", "", ""], ["id", "review", "label"], *BODY],
    "a title that is a usual name": [["Review", "", ""], ["id", "feedback", "label"], *BODY],
    "a name of its own": [["id", "feedback", "label"], *BODY],
    "empty rows": [[], HEADER, [], *BODY[:2], ["", "", ""], *BODY[2:], [], []],
    "empty columns": [["", *row, "", ""] for row in [HEADER, *BODY]],
    "pandas' index": [["", "review"], *(row[:2] for row in BODY)],
    "short rows": [HEADER, *(row[:2] for row in BODY)],
    "a repeated header": [HEADER, *BODY[:2], HEADER, *BODY[2:]],
    "one column": [["text"], *([text] for text in TEXTS)],
    "one column, unusually named": [["review"], *([text] for text in TEXTS)],
    "one column under a title": [["Our reviews"], [], ["review"], ["  "], *([text] for text in TEXTS)],
    "dates in words": [["day", "review"], *(["2 Jan 2024", text] for text in TEXTS)],
    "a product code": [["code", "review"], *([f"A{number}", text] for number, text in enumerate(TEXTS))],
    "a cell that looks like a header": [["id", "review", "kind"], *([*row[:2], "code"] for row in BODY)],
}


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_table_reads_the_same_however_it_was_saved(read, layout, separator, quoting):
    assert read("a.csv", "\ufeff" + table(LAYOUTS[layout], delimiter=separator, quoting=quoting)) == TEXTS


@given(
    texts=st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1), min_size=1), min_size=1),
    separator=st.sampled_from(",;\t|"),
)
def test_any_text_survives_a_table(tmp_path_factory, texts, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(table([["id", "text"], *enumerate(texts)], delimiter=separator).encode())
    assert list(Corpus(path, column="text")) == texts


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("sep=;\r\nid;text\r\n1;a, b\r\n", ["a, b"]),
        ("id,text\r1,a\r2,b", ["a", "b"]),
        ('id, text\n1, "a, b"\n2, c\n', ["a, b", "c"]),
        ("text\nHello, world\nOne; two, three\n", ["Hello, world", "One; two, three"]),
        ('id\ttext\n1\t"Hi," she said\n2\t"open\n3\tlast\n', ['"Hi," she said', '"open', "last"]),
        ("id,text\n1,NA\n2,007\n3,null\n", ["NA", "007", "null"]),
        ("id,text\n1,a\0\n", ["a\0"]),
        ("id,text\n1," + "a" * 200_000, ["a" * 200_000]),
    ],
    ids=["sep line", "CR", "typed spaces", "unquoted column", "unquoted TSV", "look like values", "NUL", "long cell"],
)
def test_tables_as_people_type_them(read, content, texts):
    assert read("a.csv", content) == texts


def test_a_table_with_no_header_needs_a_number_and_loses_no_row(read):
    with pytest.raises(ExplorerError, match="give its number"):
        read("a.csv", table(BODY))
    assert read("a.csv", table(BODY), column="2") == TEXTS


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "question,answer\nis it a fox,it is a hen\n", {}, "Its columns are 'question', 'answer'"),
        ("a.csv", "id,text\n1,a\n", {"column": "body"}, "no column 'body'. Its columns are 'id', 'text'"),
        ("a.csv", "text,text\na,b\n", {}, "2 columns named 'text'"),
        ("a.csv", 'id,text\n1,"a\nb"\n2,c, d\n', {}, "Line 4 of a.csv has 3 cells"),
        ("a.csv", "text,\na fox,\na hen, a dog,\n", {}, "Line 3 of a.csv has 3 cells"),
        ("a.csv", 'id,text\n1,a\n2,"b\n3,c\n', {}, "row at line 3"),
        ("a.csv", "id,text\n1,café\n".encode("cp1252"), {}, "not UTF-8 text.*cp1252"),
        ("a.txt", "plain".encode("utf-16-le"), {}, "not UTF-8 text"),
        ("a.txt", b"a" * 2_000_000 + b"\xff", {}, "not UTF-8 text"),
        ("a.xlsx", b"PK\x03\x04\x00\x00", {}, "an Excel workbook.*CSV UTF-8"),
        ("a.jsonl", '{"text": "a"}\n\n{"text": b}\n{"text": "c"}\n', {}, "record at line 3"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b', {}, "record at line 2"),
        ("a.jsonl", '{"text": "a"}\n{"text": "\\ud83e"}\n', {}, "Line 2 of a.jsonl holds U\\+D83E"),
        ("a.jsonl", '{"messages": [1, 2]}', {"column": "messages"}, "holds a list, not text"),
        ("a.jsonl", '{"text":' + "[" * 100_000, {}, "nesting of JSON"),
        ("a.parquet", "text", {}, "a.parquet can't be read"),
        ("a.jsonl.gz", gzip.compress(b'{"text": "a"}\n' * 999)[:-20], {}, "a.jsonl.gz can't be read"),
        ("a.txt", "a", {"encoding": "rot13"}, "not a text encoding"),
        ("a.txt", "a", {"format": "xml"}, "not a corpus format"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(read, name, content, options, message):
    with pytest.raises(ExplorerError, match=message):
        read(name, content, **options)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_when_it_is_named(read, encoding):
    assert read("a.csv", "id\ttext\r\n1\tcafé\r\n".encode(encoding), encoding=encoding) == ["café"]


ROWS = [{"id": number, "text": text} for number, text in enumerate(TEXTS)]
JSON_FILES = {
    "clean.jsonl": jsonl(ROWS),
    "windows.JSONL": "\ufeff\r\n" + jsonl(ROWS, ensure_ascii=False).replace("\n", "\r\n\r\n").rstrip(),
    "indented.jsonl": jsonl(ROWS, indent=2),
    "array.jsonl": json.dumps(ROWS),
    "array.json": json.dumps(ROWS, indent=1),
    "strings.json": json.dumps(TEXTS),
    "strings.jsonl": jsonl(TEXTS),
    "cases.jsonl": jsonl([{"Text": TEXTS[0]}, *ROWS[1:]]),
    "nested.ndjson": jsonl({"id": 1, "page": {"words": text}} for text in TEXTS),
    "wrapped.json": json.dumps({"version": 2, "data": ROWS}, indent=1),
    "splits.json": json.dumps({"dev": ROWS[:2], "held_out": ROWS[2:]}),
    "pandas.json": json.dumps({"id": dict(enumerate(range(5))), "text": dict(enumerate(TEXTS))}),
    "pandas index.json": json.dumps(dict(enumerate(ROWS))),
    "pandas split.json": json.dumps({"columns": ["id", "text"], "index": [0], "data": list(enumerate(TEXTS))}),
    "lists.json": json.dumps({"id": list(range(5)), "text": TEXTS}),
    "pandas series.json": json.dumps(dict(enumerate(TEXTS))),
    "pandas named rows.json": json.dumps(dict(zip("abcde", ROWS, strict=True))),
    "lists of any name.json": json.dumps({"id": list(range(5)), "tweet": TEXTS}),
    "one list.json": json.dumps({"texts": TEXTS}),
    "one list of records.json": json.dumps({"tweets": [{"id": 1, "full_text": text} for text in TEXTS]}),
    "wrapped twice.json": json.dumps({"response": {"found": 5, "docs": ROWS}}),
    "powershell.jsonl": jsonl(ROWS, ensure_ascii=False).encode("utf-16"),
    "lines.jsonl.xz": lzma.compress(jsonl(ROWS).encode()),
    "lines.json.gz": gzip.compress(jsonl(ROWS).encode()),
    "lines.jsonl.zst": pa.compress(jsonl(ROWS).encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("block", [7, streams.BLOCK_BYTES])
@pytest.mark.parametrize("name", JSON_FILES)
def test_json_reads_the_same_however_it_was_saved(read, monkeypatch, name, block):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block)
    assert read(name, JSON_FILES[name]) == TEXTS


def test_parquet_columns_may_be_nested_or_bytes(tmp_path):
    columns = {"text": TEXTS, "raw": [text.encode() for text in TEXTS], "page": [{"title": text} for text in TEXTS]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", row_group_size=2)
    for column in ((), "RAW", "page.title"):
        assert list(Corpus(tmp_path / "a.parquet", column=column)) == TEXTS


def test_text_loses_its_bom_and_nothing_else(read):
    assert read("a.txt", "\ufeff a\r\n\r\nb\u2028c\n") == [" a\r\n\r\nb\u2028c\n"]
    assert read("a.txt", "\ufeff a\r\n\r\nb\u2028c\n", format="lines") == [" a", "b\u2028c"]


def test_a_folder_says_how_it_was_read_and_what_was_left_out(tmp_path):
    files = {
        "b/data.jsonl": jsonl([{"content": "c"}, {"content": None}, {}]).encode(),
        "a.py": b"a",
        "package.json": b'{\n  "name": "b"\n}',
        "logo.png": b"\x89PNG\x00",
        ".git/config": b"hidden",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    corpus = Corpus([tmp_path, tmp_path / "a.py"])
    assert list(corpus) == list(corpus) == ["a", '{\n  "name": "b"\n}', "c"]
    assert corpus.notes == [
        "Read a.py, package.json as text, one document a file.",
        "Read b/data.jsonl as JSON records, field 'content'.",
        "Left out empty documents: 2, in b/data.jsonl.",
        "Left out logo.png: not UTF-8 text.",
    ]


def test_each_file_uses_the_first_column_that_it_has(tmp_path):
    (tmp_path / "a.csv").write_text("hindi,english\nक,a\n", encoding="utf-8")
    (tmp_path / "b.jsonl").write_text(jsonl([{"source": "b", "text": "c"}]))
    assert list(Corpus(tmp_path, column=["hindi", "source"])) == ["क", "b"]


def test_no_files_and_missing_files_are_refused(tmp_path):
    with pytest.raises(ExplorerError, match="no files to read"):
        Corpus(tmp_path)
    with pytest.raises(ExplorerError, match=r"nothing\.txt can't be read"):
        Corpus(tmp_path / "nothing.txt")


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_a_record_past_the_limit_is_refused(read, monkeypatch, name):
    monkeypatch.setattr(limits, "TEXT", limits.Limit("A text", 300_000, "", "Cut it."))
    with pytest.raises(ExplorerError, match="over the limit"):
        read(name, '{"text": "' + "a" * 2_000_000 + '"}')


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.csv", "a.parquet"])
def test_progress_rises_while_a_file_is_read(tmp_path, monkeypatch, name):
    monkeypatch.setattr(reading, "PART_CHARS", 50_000)
    texts = [f"document number {number} " * 20 for number in range(5000)]
    if name == "a.parquet":
        pq.write_table(pa.table({"text": texts}), tmp_path / name)
    else:
        (tmp_path / name).write_text(jsonl(texts) if name == "a.jsonl" else "\n".join(["text", *texts]))
    corpus = Corpus(tmp_path / name)
    seen = [corpus.fraction for each in corpus for _ in ([each] if isinstance(each, str) else each)]
    assert seen == sorted(seen)
    assert seen[0] < 0.3 < seen[len(seen) // 2] < 0.8 < corpus.fraction == 1


def corpus_of(folder, files, **options):
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Corpus(folder, **options)


@pytest.mark.parametrize("named", ["utf-8", "cp1252"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_settles_the_encoding(read, encoding, named):
    assert read("a.csv", "\ufeffid\ttext\r\n1\tcafé\r\n".encode(encoding), encoding=named) == ["café"]


@pytest.mark.parametrize("encoding", ["cp437", "mac_roman", "latin_1", "utf-32", "utf_16_be"])
def test_pythons_names_for_encodings_work(read, encoding):
    assert read("a.txt", "café".encode(encoding), encoding=encoding) == ["café"]


def test_an_encoding_garbles_no_file_that_is_unicode(tmp_path):
    pq.write_table(pa.table({"text": [b"caf\xc3\xa9"]}), tmp_path / "d.parquet")
    files = {"a.csv": "text\ncafé".encode("cp1252"), "b.jsonl": '{"text": "café"}', "c.txt": "\ufeffcafé"}
    corpus = corpus_of(tmp_path, files, encoding="cp1252")
    assert list(corpus) == ["café"] * 4
    assert corpus.notes[0] == "Read a.csv as a table, column 'text', in cp1252."


@pytest.mark.parametrize(("encoding", "text"), [("utf-8", "\u0368"), ("gbk", "通")])
def test_a_shared_encoding_is_asked_about_for_a_file_that_reads_two_ways(tmp_path, encoding, text):
    files = {"a.txt": "你好".encode("gbk"), "b.txt": "通".encode("gbk"), "c.txt": "plain"}
    with pytest.raises(ExplorerError, match=r"b\.txt is also valid UTF-8"):
        list(corpus_of(tmp_path, files, encoding="gbk"))
    assert list(Corpus(tmp_path, encoding={"*": "gbk", "b.txt": encoding})) == ["你好", text, "plain"]


def test_excels_text_is_a_table_if_its_header_names_the_column(read):
    assert read("a.txt", table([HEADER, *BODY], delimiter="\t").encode("utf-16")) == TEXTS
    assert read("a.txt", "id\ttweet\n1\tthe fox\n", column="tweet") == ["the fox"]
    for prose in ("Text\nthe fox\n", "\tcode\n\tmore\n", "a\tb\n1\t2\n"):
        assert read("a.txt", prose) == [prose]


@pytest.mark.parametrize(
    "settings",
    [
        {"name": "app", "authors": [{"name": "A Person"}], "scripts": {"test": "run it"}},
        {"compilerOptions": {"lib": ["dom"], "strict": True}},
        {"presets": ["env", "react"]},
        {"0": 1, "1": 2},
    ],
)
def test_json_that_holds_no_records_is_a_text(read, settings):
    assert read("a.json", json.dumps(settings)) == [json.dumps(settings)]


def test_each_file_can_have_its_own_settings(tmp_path):
    files = {"a.csv": "q,a\né,x".encode("cp1252"), "b.txt": "я\nты".encode("cp1251")}
    encoding = {"*": "cp1252", "b.txt": "cp1251"}
    corpus = corpus_of(tmp_path, files, encoding=encoding, column={"a.csv": "q"}, format={"*.txt": "lines"})
    assert list(corpus) == ["é", "я", "ты"]
    with pytest.raises(ExplorerError, match=r"No file of the corpus is named c\.txt"):
        Corpus(tmp_path, encoding={"c.txt": "cp1252"})


def test_a_document_a_line_is_not_for_tables_and_records(tmp_path):
    pq.write_table(pa.table({"text": ["e"]}), tmp_path / "d.parquet")
    files = {"a.txt": "a\nb", "b.csv": "id,text\n1,c", "c.jsonl": '{"text": "d"}'}
    assert list(corpus_of(tmp_path, files, format="lines")) == list("abcde")


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.csv", "text,category\nusb cable,Computers and Accessories\n", ["usb cable"]),
        ("a.csv", ",type,message\n0,text,Good morning all\n1,image,A red fox\n", ["Good morning all", "A red fox"]),
        ("a.csv", '#TYPE Selected.System.String\r\n"Message"\r\n"Hi, all"\r\n', ["Hi, all"]),
        ("a.tsv", 'id\ttext\n1\t"open\n2\t"Hi"\n3\tshut"\n', ['"open', '"Hi"', 'shut"']),
        ("a.tsv", 'id\ttext\n1\t"open\n2\tnext\n3\tshut"\n', ['"open', "next", 'shut"']),
        ("a.tsv", 'id\ttext\n1\t"if a:\n\tb"\n', ["if a:\n\tb"]),
    ],
)
def test_the_text_column_is_read_whole(read, name, content, texts):
    assert read(name, content) == texts


@pytest.mark.parametrize(
    "content",
    [
        "Great\nIt broke after a day\nWould buy it again\n",
        "good,Great\nbad,It broke after a day\n",
        "0,text,Good morning all\n1,image,A red fox\n",
        "text,Hi\nimage,A red fox\ntext,How are you\n",
        "text,Good morning all\nimage,A red fox\n",
        "N/A,Good morning all\n4,A red fox\n5,How are you\n",
        "id,title,category\n1,usb cable,Computers and Accessories\n",
        "id,title,category\n1,cable,Home and Garden\n2,hose,Home and Garden\n",
        "content,category\ncable,Computers and Accessories\n",
    ],
)
def test_where_the_rules_do_not_decide_the_user_is_asked(read, content):
    with pytest.raises(ExplorerError, match="Name the column to read, or give its number"):
        read("a.csv", content)


def test_a_record_with_its_text_in_another_field_is_not_taken_for_empty(read):
    joined = jsonl([{"text": "the fox"}, {"id": 2}, {"content": "the hen"}])
    with pytest.raises(ExplorerError, match=r"Line 3 of a\.jsonl has its text in 'content'"):
        read("a.jsonl", joined)
    assert read("a.jsonl", joined, column="content") == ["the hen"]


def test_rows_with_no_names_are_not_told_to_name_a_column(read):
    with pytest.raises(ExplorerError, match="Save it with named fields"):
        read("a.json", json.dumps([[text, 1] for text in TEXTS]))


def test_a_conversation_is_one_document(read):
    turns = [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}, {"role": "assistant", "content": "Yes?"}]
    assert read("a.jsonl", jsonl([{"messages": turns, "source": "a b c"}] * 2)) == ["Hi\nYes?"] * 2
    assert read("b.jsonl", jsonl([turns] * 2)) == ["Hi\nYes?"] * 2
    assert read("a.json", json.dumps({"messages": turns})) == ["Hi\nYes?"]
    result = {"role": "user", "content": [{"type": "tool_result", "content": [{"type": "text", "text": "Sunny"}]}]}
    assert read("c.jsonl", jsonl([{"messages": [*turns, result]}])) == ["Hi\nYes?\nSunny"]


def test_the_first_documents_of_each_file_are_kept(tmp_path):
    corpus = corpus_of(tmp_path, {"a.csv": table([HEADER, *BODY]), "b.txt": "b" * 100})
    list(corpus)
    assert [each.first_documents for each in corpus.readings] == [TEXTS[:3], ["b" * 80 + "…"]]


@pytest.mark.parametrize("block", [3, streams.BLOCK_BYTES])
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            '{"a": 1}\r\n\r\n{"a": [\n{"a": 3}\noops\n12.5e+1',
            [(1, {"a": 1}), (3, None), (4, {"a": 3}), (5, None), (6, 125)],
        ),
        ("[1]\n[2\n[3]\n", [(1, [1]), (2, None), (3, [3])]),
        ("[1\n[2]\n", [(1, None), (2, [2])]),
        ('{\n "a": oops\n}\n{\n "a": 2\n}', [(1, None), (4, {"a": 2})]),
        ("[\n[1],\n\n[2]\n]\n", [(1, [1]), (2, [2])]),
    ],
)
def test_records_have_their_lines_and_go_on_past_a_bad_one(tmp_path, monkeypatch, content, expected, block):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block)
    (tmp_path / "a.jsonl").write_bytes(content.encode())
    reports = []
    found = list(read_records(tmp_path / "a.jsonl", progress=lambda *report: reports.append(report)))
    assert [record[:2] for record in found] == expected
    assert [bool(record.error) for record in found] == [value is None for _, value in expected]
    assert reports[-1] == ("Reading a.jsonl", len(content), len(content))


def test_parquet_records_lose_the_nulls_that_pad_them(tmp_path):
    rows = [{"messages": [{"role": "user", "content": "a"}, {"role": "tool", "name": "f"}]}, {"messages": []}]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    assert [record[:3] for record in read_records(tmp_path / "a.parquet")] == [(1, rows[0], "row"), (2, rows[1], "row")]
