import pytest

import explorer
from tests.support import tiny


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Over the size from which tokenizers 1.x is given a file."""
    spec = tiny.byte_bpe(specials=())
    vocab = spec["model"]["vocab"]
    vocab |= {f"filler{number:090}": len(vocab) + number for number in range(50_000)}
    return tiny.write_folder(tmp_path_factory.mktemp("large"), spec) / "tokenizer.json"


def test_a_large_file_opens(large):
    assert explorer.load(large).encode("the fox").tokens == ["the", "Ġfox"]


@pytest.mark.parametrize("damage", [b"\xff", b'"'])
def test_a_large_damaged_file_is_refused(large, tmp_path, damage):
    (tmp_path / "tokenizer.json").write_bytes(large.read_bytes().replace(b"filler", damage, 1))
    with pytest.raises(explorer.ExplorerError) as refused:
        explorer.load(tmp_path)
    assert "tokenizer-explorer-" not in str(refused.value)
