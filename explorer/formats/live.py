"""Another library's tokenizer object, copied through the files that it would save. None of them is imported here."""

import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from explorer import formats
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.formats.tiktoken.rank_file import ranks_tokenizer
from explorer.sources.disk import DiskFiles

TRIAL_TEXT = "It's 2026: a naïve  fox_1 (née Zürich) says 你好!\n\tOK"


def from_object(live: object) -> Tokenizer:
    classes = {(each.__module__.partition(".")[0], each.__name__) for each in type(live).__mro__}
    for known, copy in COPIERS.items():
        if known in classes:
            return copy(live)
    raise ExplorerError(
        f"Expected a tokenizer's name or path, got {type(live).__name__}. Give one as text, or a tokenizer object "
        "from transformers, tokenizers, tiktoken or sentencepiece."
    )


def _from_files(name: str, save: Callable[[Path], object]) -> Tokenizer:
    folder = tempfile.TemporaryDirectory(prefix="tokenizer-explorer-")
    try:
        save(Path(folder.name))
        tokenizer = formats.build(DiskFiles(Path(folder.name), name=name))
    except BaseException:
        folder.cleanup()
        raise
    if tokenizer.info.native_chat:
        # Mistral's chat encodings read the file again.
        weakref.finalize(tokenizer.info.native_chat, folder.cleanup)
    else:
        folder.cleanup()
    return tokenizer


def _from_transformers(live: Any) -> Tokenizer:
    """A tokenizer, or a processor that holds one."""
    text_tokenizer = live if hasattr(live, "name_or_path") else getattr(live, "tokenizer", None)
    if text_tokenizer is None:
        raise ExplorerError(f"This {type(live).__name__} holds no tokenizer. Give the model's tokenizer.")
    name = text_tokenizer.name_or_path or type(text_tokenizer).__name__
    tokenizer = _from_files(str(name), live.save_pretrained)
    # A subclass can run code that its files don't describe. A correction, which is stated, may differ on purpose.
    ours = tokenizer.encode(TRIAL_TEXT, add_special_tokens=False).ids.tolist()
    if not tokenizer.info.notes and ours != text_tokenizer.encode(TRIAL_TEXT, add_special_tokens=False):
        raise ExplorerError(
            f"This {type(text_tokenizer).__name__} gives other ids than the files that it saves, so it can't be "
            "copied exactly. Load its folder or Hub id to see what the files give."
        )
    return tokenizer


def _from_tokenizers(live: Any) -> Tokenizer:
    text = live.to_str()
    return _from_files("tokenizers.Tokenizer", lambda folder: (folder / "tokenizer.json").write_bytes(text.encode()))


def _from_sentencepiece(live: Any) -> Tokenizer:
    model = live.serialized_model_proto()
    if not model:
        raise ExplorerError("This SentencePieceProcessor has no model yet. Load one into it first.")
    return _from_files("SentencePieceProcessor", lambda folder: (folder / "tokenizer.model").write_bytes(model))


def _from_tiktoken(live: Any) -> Tokenizer:
    # tiktoken's README reads these three to build one encoding from another.
    ranks, pattern, specials = live._mergeable_ranks, live._pat_str, live._special_tokens
    return ranks_tokenizer(list(ranks), list(ranks.values()), pattern, specials, live.name)


#: By the library and name of a class that the object is an instance of.
COPIERS: dict[tuple[str, str], Callable[[Any], Tokenizer]] = {
    ("explorer", "Tokenizer"): lambda tokenizer: tokenizer,
    ("transformers", "PreTrainedTokenizerBase"): _from_transformers,
    ("transformers", "ProcessorMixin"): _from_transformers,
    ("tokenizers", "Tokenizer"): _from_tokenizers,
    ("tokenizers", "BaseTokenizer"): _from_tokenizers,
    ("tiktoken", "Encoding"): _from_tiktoken,
    ("sentencepiece", "SentencePieceProcessor"): _from_sentencepiece,
}
