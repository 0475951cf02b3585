import importlib.util
from html.parser import HTMLParser

import nbclient
import nbformat
import pytest

import explorer

HOSTILE = '<img src=x onerror="alert(1)"> </div><script>'


class Shown(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def results(tokenizer, other, text):
    prompt = tokenizer.chat([{"role": "user", "content": text}])
    return tokenizer.encode(text), prompt, explorer.compare(tokenizer, other, text)


def test_each_token_is_a_span_and_dropped_spaces_show(tiny_wordpiece):
    shown = Shown(tiny_wordpiece.encode("The fox", "a")._repr_html_())
    assert shown.texts[1:] == ["[CLS]", "The", " ", "fox", "[SEP]", "a", "[SEP]"]


def test_text_stays_text(tiny_bpe, tiny_unigram):
    for result in results(tiny_bpe, tiny_unigram, HOSTILE):
        shown = Shown(result._repr_html_())
        assert set(shown.tags) == {"div", "span"} and HOSTILE in "".join(shown.texts)


@pytest.mark.parametrize("text", ["the fox " * 50_000, "x" * 200_000], ids=["words", "one word"])
def test_a_long_text_shows_its_start(tiny_bpe, tiny_wordpiece, text):
    for result in results(tiny_bpe, tiny_wordpiece, text):
        html = result._repr_html_()
        assert len(html) < 400_000 and "more tokens" in html


def test_a_notebook_shows_tokens_and_opens_the_page_on_a_live_object(folders):
    live = f"import tokenizers; live = tokenizers.Tokenizer.from_file({str(folders['bpe'] / 'tokenizer.json')!r})"
    if importlib.util.find_spec("transformers"):
        live = f"import transformers; live = transformers.AutoTokenizer.from_pretrained({str(folders['bpe'])!r})"
    cells = [
        f"import explorer\n{live}\nlive.add_tokens(['strawberry'])\ntok = explorer.load(live)",
        "tok.encode('the strawberry')",
        "tok.chat([{'role': 'user', 'content': 'strawberry'}], template='chatml')",
        "explorer.compare(tok, explorer.load('mistral-v1'), 'strawberry')",
        "server = explorer.launch(live, browser=False)",
        "import httpx2\n"
        "update = {'tab': 'explore', 'set': {'text': 'strawberry'}}\n"
        "answer = httpx2.post(server.url + 'explorer/update', json=update, trust_env=False).text\n"
        "server.close()\n"
        "print(answer)",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.NotebookClient(notebook, timeout=300).execute()
    for cell in notebook.cells[1:4]:
        assert "strawberry" in Shown(cell.outputs[-1].data["text/html"]).texts
    assert '"id":"token-count"},["1"]' in notebook.cells[-1].outputs[-1].text
