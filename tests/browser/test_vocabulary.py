import io
import json
import threading
import zipfile

from playwright.sync_api import expect

import explorer
from explorer.analysis.search.catalog import script_counts
from explorer.ui.tabs import vocabulary
from tests.support import tiny
from tests.support.reference import in_reference


def search(user, query):
    user.page.fill("#vocab-query", query)
    user.settle()


def rows(user):
    return user.page.locator("#vocab-rows tbody .literal")


def test_a_clicked_token_is_explained(user):
    user.write("How many r's are in\nstrawberry")
    user.click("Why these tokens?")
    why = user.page.locator("#why")
    user.page.locator("#tokens .token", has_text="How").click()
    expect(why).to_contain_text("BPE on “How”")
    user.page.locator("#tokens .token", has_text="berry").click()
    expect(why.locator("h2", has_text="BPE on")).to_have_text(["BPE on “strawberry”"])
    expect(why.locator(".tree > .branch > .tree-node .piece")).to_have_text(["st", "raw", "berry"])


def test_a_loss_is_shown_with_its_stage(user, folders):
    user.load(folders["wordpiece"])
    user.write("Foxes")
    user.click("Why these tokens?")
    expect(user.page.locator("#why")).to_contain_text("normalizer (BertNormalizer)")
    expect(user.page.locator("#why .piece.marked").first).to_have_text("f")


def test_search_filter_page_and_pick(user):
    panel = user.tab("Vocabulary")
    expect(panel.locator("#vocab-count")).to_have_text("131,072")
    expect(panel.locator(".chart .main-svg .bars")).to_have_count(2)
    user.click("Last")
    expect(rows(user)).to_have_count(72)
    search(user, "berry")
    expect(rows(user).first).to_have_text("berry")
    rows(user).nth(1).click()
    expect(panel.locator("#vocab-token dd .literal")).to_have_text(rows(user).nth(1).text_content())
    expect(panel.locator("#vocab-token")).to_contain_text("Merged from")
    user.click("Regex")
    search(user, "(berry")
    expect(panel.get_by_role("alert")).to_contain_text("not a regular expression")
    search(user, r"^\d$")
    panel.get_by_label("Script", exact=False).first.select_option("Devanagari")
    expect(rows(user)).to_have_count(10)


def test_a_search_is_exported_whole(user):
    panel = user.tab("Vocabulary")
    search(user, "straw")
    panel.get_by_text("Export", exact=True).click()
    panel.get_by_label("Bias").fill("-5.5")
    assert json.loads(user.download("Download as a logit bias")) == {"51567": -5.5, "121509": -5.5}


def test_the_first_rows_do_not_wait_for_the_charts(user, monkeypatch):
    ready = threading.Event()
    monkeypatch.setattr(vocabulary, "script_counts", lambda engine: ready.wait(60) and script_counts(engine))
    user.page.get_by_role("tab", name="Vocabulary").click()
    expect(rows(user)).to_have_count(100)
    charts = user.page.locator("[data-panel=vocabulary] .chart")
    assert charts.count() == 0
    ready.set()
    expect(charts).to_have_count(2)


def test_health_lists_what_it_found(user, tmp_path):
    spec = tiny.byte_bpe(specials=())
    vocab = spec["model"]["vocab"]
    vocab |= {f"<b>{n}": len(vocab) + n for n in range(9)}
    user.load(tiny.write_folder(tmp_path, spec))
    user.tab("Vocabulary")
    user.click("Check health")
    user.click("List the 9 unreachable tokens")
    expect(rows(user)).to_have_text([f"<b>{n}" for n in range(9)])


def test_an_inexact_save_asks_first(user, tmp_path):
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "ByT5Tokenizer"}')
    user.load(tmp_path)
    panel = user.tab("Vocabulary")
    user.click("Add tokens and save")
    user.click("Save as zip")
    expect(panel).to_contain_text("can't be saved exactly")
    names = zipfile.ZipFile(io.BytesIO(user.download("Save it anyway"))).namelist()
    assert any(name.endswith("/tokenizer.json") for name in names)


def test_add_tokens_save_and_load_in_transformers(visit, folders, tmp_path):
    user, other, text = visit(), visit(), "the प्रतिरक्षा kubectl"
    for visitor in (user, other):
        visitor.load(folders["bpe"])
        visitor.write(text)
    before = user.count()
    panel = user.tab("Vocabulary")
    user.click("Add tokens and save")
    panel.get_by_label("Tokens to add").fill("प्रतिरक्षा\nkubectl")
    expect(panel.locator("#adapt")).to_contain_text(f"from {before} tokens to 5")
    zipfile.ZipFile(io.BytesIO(user.download("Save as zip"))).extractall(tmp_path)
    [folder] = {file.parent for file in tmp_path.rglob("tokenizer.json")}
    ids = explorer.load(folder).encode(text).ids.tolist()
    code = (
        "from transformers import AutoTokenizer\nanswer = AutoTokenizer.from_pretrained(request[0]).encode(request[1])"
    )
    assert in_reference(code, [str(folder), text]) == ids

    user.click("Use in this session")
    user.tab("Explore")
    other.write(text)
    assert (user.count(), other.count()) == (len(ids), before) != (before, before)
