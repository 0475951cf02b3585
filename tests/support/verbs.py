"""What every format must be able to do."""

import pickle

import pytest

import explorer
from explorer.analysis.save import InexactError

TEXT = "The quick-brown fox's café,\n東京 🦊  jumps."


def assert_every_verb_works(tokenizer, other, folder, *, saves_exactly):
    ids = tokenizer.encode(TEXT).ids.tolist()
    assert pickle.loads(pickle.dumps(tokenizer)).encode(TEXT).ids.tolist() == ids
    assert "fox" in tokenizer.decode(ids).replace(" ", "")
    assert explorer.explain(tokenizer, TEXT)
    assert len(explorer.search(tokenizer, "o"))
    assert explorer.details(tokenizer, ids[len(ids) // 2])
    assert not [finding for finding in explorer.health(tokenizer) if "duplicate" in finding.code]
    assert explorer.compare(tokenizer, other, TEXT)
    assert explorer.diff(tokenizer, other)
    assert explorer.measure([tokenizer], [TEXT, "the fox"])

    extended = explorer.extend(tokenizer, ["zzqq"])
    assert extended.vocab_size == tokenizer.vocab_size + 1
    assert extended.engine.token_id("zzqq") == len(tokenizer.vocabulary)
    assert extended.engine.token_id("zzqq") in extended.encode("the zzqq fox").ids

    if not saves_exactly:
        with pytest.raises(InexactError):
            explorer.save(extended, folder)
    saved = explorer.load(explorer.save(extended, folder, approximate=not saves_exactly).path)
    assert saved.engine.token_id("zzqq") == extended.engine.token_id("zzqq")
    assert saved.encode("fox").ids.tolist() == extended.encode("fox").ids.tolist()
