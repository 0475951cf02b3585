import csv
import io
import json
import random
import zipfile
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

import explorer
from explorer.analysis.corpus import measure
from explorer.analysis.documents import Corpus
from explorer.manager import Manager
from explorer.ui.app import launch
from tests.support import tiny
from tests.support.browser import free_port
from tests.support.reference import in_reference

EXAMPLES = Path(__file__).parents[2] / "assets/examples/corpus"


@pytest.fixture
def tab(user):
    return user.tab("Corpus")


def add_files(user, *files):
    user.upload(user.page.locator("#corpus-upload"), *files)


def add_path(user, path):
    user.load(path, "[aria-label='Path of a file or folder']")


def ranking(tab):
    """The first table's names and token counts."""
    rows = tab.locator("table").first.locator("tbody tr").all_inner_texts()
    return {name: int(tokens.replace(",", "")) for name, tokens, *_ in (row.split("\t") for row in rows)}


def test_it_opens_on_a_result_with_labelled_charts(tab):
    assert list(ranking(tab)) == ["mistral-tekken", "mistral-v1"]
    expect(tab).to_contain_text("model-translated")
    expect(tab.locator(".xtitle")).to_have_text(["Tokens (fewer is better)", "Length in tokens"])
    expect(tab.locator(".ytitle")).to_have_text(["Tokenizer", "Longer documents"])


def test_job_choose_a_tokenizer_for_hindi_and_code_then_extend_it(user, folders, tmp_path):
    user.load(folders["wordpiece"])
    tab = user.tab("Corpus")
    add_files(user, *EXAMPLES.iterdir())
    user.load("mistral-tekken", "#corpus-tokenizer")
    user.load(folders["bpe"], "#corpus-tokenizer")

    (expected,) = measure([explorer.load("mistral-tekken")], Corpus(EXAMPLES))
    found = ranking(tab)
    assert list(found) == ["mistral-tekken", "mistral-v1", "bpe", "wordpiece"]
    assert found["mistral-tekken"] == expected.tokens
    assert found["wordpiece"] < found["mistral-v1"]
    expect(tab.locator(".notice.warning")).to_contain_text("wordpiece loses")

    user.click("Add tokens to mistral-tekken")
    user.page.get_by_label("Tokens to add").fill("दुकानदार")
    user.settle()
    zipfile.ZipFile(io.BytesIO(user.download("Save as zip"))).extractall(tmp_path)
    code = (
        "from transformers import AutoTokenizer\nanswer = AutoTokenizer.from_pretrained(request[0]).encode(request[1])"
    )
    [folder] = {file.parent for file in tmp_path.rglob("tokenizer.json")}
    assert in_reference(code, [str(folder), "दुकानदार"]) == [1, 131072]


def test_an_unclear_column_is_asked_for_and_exports_follow_the_options(user, tab, tmp_path):
    (tmp_path / "<b>qa.csv").write_text("question;answer\nis it a fox;= = = = =\n")
    add_files(user, tmp_path / "<b>qa.csv")
    expect(tab.get_by_role("alert")).to_contain_text("<b>qa.csv has no one column that is plainly the text")
    tab.get_by_label("Column").select_option("answer")
    tab.get_by_label("Length limit").fill("3")
    user.settle()
    expect(tab).to_contain_text("column 'answer'")
    tab.get_by_text("Export", exact=True).click()
    first, _ = csv.DictReader(io.StringIO(user.download("CSV").decode("utf-8-sig")))
    assert (first["tokens"], first["documents_over"], first["top2_token"]) == ("6", "1", "'=")
    tab.get_by_text("Export", exact=True).click()
    assert json.loads(user.download("JSON"))["tokenizers"][0]["lengths"] == [[6, 1]]
    user.click("Remove <b>qa.csv")
    expect(tab).to_contain_text("model-translated")


def test_a_large_corpus_is_measured_apart_and_can_be_cancelled(user, tab, tmp_path):
    (tmp_path / "large.jsonl").write_text('{"text": "the fox jumps"}\n' * 100_000)
    user.click("Remove mistral-v1")
    box = tab.get_by_label("Path of a file or folder")
    box.fill(str(tmp_path))
    box.press("Enter")
    user.click("Cancel")
    expect(tab).to_contain_text("Cancelled.")
    user.click("Start again")
    assert ranking(tab) == {"mistral-tekken": 400_000}
    expect(tab).to_contain_text("Read large.jsonl as JSON records")


def test_the_heat_map_marks_loss_and_takes_the_users_files(user, tab, folders, tmp_path):
    user.load(folders["wordpiece"], "#corpus-tokenizer")
    user.click("Languages")
    expect(tab.locator(".chart g.ytick")).to_have_count(26)
    expect(tab.locator(".chart")).to_contain_text("% lost)")
    (tmp_path / "en.txt").write_text("the\n")
    (tmp_path / "<i>xx.txt").write_text("the the the\n")
    add_files(user, *tmp_path.iterdir())
    expect(tab.locator(".chart g.ytick")).to_have_text(["en", "<i>xx"])
    expect(tab.locator(".chart .textpoint")).to_have_text(["1.00"] * 3 + ["3.00"] * 3)


def test_train_then_compare_in_one_click(user, visit, folders):
    user.load(folders["bpe"])
    tab = user.tab("Corpus")
    add_path(user, EXAMPLES)
    user.click("Train")
    tab.get_by_label("Vocabulary size").fill("100")
    user.click("Start training")
    expect(tab.get_by_role("alert")).to_contain_text("Choose a larger size")
    tab.get_by_label("Vocabulary size").fill("400")
    user.click("Start training")
    expect(tab).to_contain_text("Trained a BPE vocabulary of 400 tokens")
    user.click("Compare with the original")
    assert ranking(tab)["bpe (trained)"] < ranking(tab)["bpe"] / 2
    expect(tab.locator(".notice.good")).to_contain_text("fewer tokens than bpe.")
    user.click("Train")
    user.click("Compare on a text")
    expect(user.page.locator("[data-panel=compare]")).to_contain_text("bpe (trained)")
    assert "trained" not in visit().page.content()


def test_cancelling_training_ends_its_process(user, folders, tmp_path):
    (tmp_path / "a.txt").write_text("".join(random.Random(0).choices("abcdefghij ", k=5_000_000)))
    user.load(folders["unigram"])
    tab = user.tab("Corpus")
    user.click("Train")
    add_path(user, tmp_path)
    others = set(psutil.Process().children())
    tab.get_by_role("button", name="Start training").click()
    expect(tab).to_contain_text("Learning the vocabulary")
    assert set(psutil.Process().children()) - others
    user.click("Cancel")
    expect(tab).to_contain_text("Cancelled.")
    assert not set(psutil.Process().children()) - others


def test_a_shared_server_reads_no_path(visit):
    with closing(launch(Manager(hosted=True), host="127.0.0.1", port=free_port())) as server:
        user = visit(server.url)
        tab = user.tab("Corpus")
        expect(tab.get_by_label("Path of a file or folder")).to_have_count(0)
        # What a page that was open while the server ran in local mode would send.
        user.page.evaluate(
            "async (call) => (await import('./explorer/static/store.js')).act(call)",
            ["framework.nodes.set_field", "corpus_files", [["", str(EXAMPLES)]]],
        )
        user.settle()
        expect(tab).to_contain_text("model-translated")
        add_files(user, EXAMPLES / "code.jsonl")
        expect(tab).to_contain_text("4 documents")
        user.page.close()


def test_an_encoding_is_one_files_own_and_leaves_with_it(user, tab, tmp_path):
    (tmp_path / "old.csv").write_bytes("text\ncafé crème".encode("cp1252"))
    (tmp_path / "new.txt").write_bytes("naïve café".encode())
    add_files(user, tmp_path / "new.txt")
    add_files(user, tmp_path / "old.csv")
    expect(tab.get_by_role("alert")).to_contain_text("old.csv is not UTF-8 text")
    tab.get_by_label("Encoding").select_option("cp1252")
    user.settle()
    expect(tab.locator("#corpus-readings")).to_contain_text("crème")
    tekken = explorer.load("mistral-tekken")
    assert ranking(tab)["mistral-tekken"] == tekken.count("café crème") + tekken.count("naïve café")
    expect(tab.get_by_label("Encoding")).to_have_value("cp1252")
    user.click("new.txt")
    expect(tab.get_by_label("Encoding")).to_have_value("utf-8")
    user.click("Remove old.csv")
    add_files(user, tmp_path / "old.csv")
    expect(tab.get_by_role("alert")).to_contain_text("old.csv is not UTF-8 text")


def test_one_files_setting_can_be_given_to_its_kind(user, tab, tmp_path):
    for name in ("a [1].txt", "b.txt"):
        (tmp_path / name).write_text("one\ntwo\n")
    add_path(user, tmp_path)
    tab.get_by_label("Format").select_option("lines")
    expect(tab).to_contain_text("3 documents")
    user.click("Use for all *.txt")
    expect(tab).to_contain_text("4 documents")


def test_what_is_chosen_again_is_read_again(user, tab, tmp_path):
    (tmp_path / "a.txt").write_text("the fox")
    add_path(user, tmp_path / "a.txt")
    for words, count in ((["the", "Ġfox"], 2), (["the"], 5)):
        user.load(tiny.write_folder(tmp_path / "mine", tiny.byte_bpe(words, specials=())), "#corpus-tokenizer")
        assert ranking(tab)["mine"] == count
    (tmp_path / "a.txt").write_text("the")
    add_path(user, tmp_path / "a.txt")
    assert ranking(tab)["mine"] == 1


def test_a_new_tokenizer_is_never_ranked_against_totals_of_fewer_files(user, tab, folders, tmp_path):
    (tmp_path / "a.txt").write_text("the fox")
    add_path(user, tmp_path)
    (tmp_path / "b.txt").write_text("and the hen")
    user.load(folders["bpe"], "#corpus-tokenizer")
    (expected,) = measure([explorer.load("mistral-tekken")], ["the fox", "and the hen"])
    assert ranking(tab)["mistral-tekken"] == expected.tokens


def test_the_figure_over_the_limit_leads_to_its_documents(user, tab, tmp_path):
    long = "the fox jumps " * 20
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in ["short", "", long]))
    add_path(user, tmp_path)
    tab.get_by_label("Length limit").fill("30")
    user.click("List the documents over the limit in mistral-tekken")
    expect(tab.locator("#corpus-over tbody tr")).to_have_count(1)
    tab.locator("#corpus-over").get_by_text("line 3").click()
    expect(user.page.locator("#text-input")).to_contain_text("the fox jumps")
    assert user.text() == long


def test_files_are_drawn_by_size_and_a_click_opens_one(user, tab, tmp_path):
    texts = {"src/<b>.py": "the fox\r\n" * 30, "notes.csv": "id,text\n1,a hen\n" * 5, ".gitignore": "*.log"}
    (tmp_path / "src").mkdir()
    for name, text in (texts | {"a.log": "ignored"}).items():
        (tmp_path / name).write_bytes(text.encode())
    (tmp_path / "old.txt").write_bytes(b"caf\xe9")
    user.click("Files")
    expect(tab).to_contain_text("This is a sample.")
    add_path(user, tmp_path)
    total = sum(map(explorer.load("mistral-tekken").count, texts.values()))
    expect(tab.locator("#files-total")).to_have_text(f"at least {total}")
    expect(tab.locator(".notice.warning")).to_contain_text("old.txt")
    tab.get_by_label("Exclude").fill("old.txt")
    expect(tab.locator("#files-total")).to_have_text(str(total))
    tab.get_by_text("Export", exact=True).click()
    assert json.loads(user.download("JSON"))["files"][0]["path"] == f"{tmp_path.name}/src/<b>.py"
    tab.locator("text.slicetext", has_text="<b>.py").click(force=True)
    expect(user.page.locator("#text-input")).to_contain_text("the fox")
    assert user.text() == texts["src/<b>.py"]
    user.tab("Corpus").locator("#corpus-files").get_by_text("notes.csv").click()
    expect(user.page.locator("#text-input")).to_contain_text("a hen")
