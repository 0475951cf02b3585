"""Read token ids as people paste them."""

import re

from explorer.core.errors import ExplorerError


def parse_ids(text: str) -> list[int]:
    """Ids as people paste them: a list, a printed tensor, or numbers with any separator.

    >>> parse_ids("tensor([[1, 22557,\\n 2]], device='cuda:0')"), parse_ids("1 2;3")
    ([1, 22557, 2], [1, 2, 3])
    >>> parse_ids("{'input_ids': [7, 8], 'attention_mask': [1, 1]}"), parse_ids("  1 -> '<s>'\\n 15 -> '[2]'")
    ([7, 8], [1, 15])
    """
    # As transformers, our own JSON and llama-tokenize print them.
    if named := re.search(r"""["'](?:input_ids|ids|tokens)["']:[^\[]{0,40}(\[[\s\d,\[\]]*\])""", text):
        text = named[1]
    elif listed := re.findall(r"^ {0,9}(\d+) -> '", text, re.MULTILINE):
        text = " ".join(listed)
    if "[" in text and "]" in text:
        text = text[text.index("[") : text.rindex("]")]
    words = re.findall(r"[^\s,;\[\]()]+", text)
    for word in words:
        if not re.fullmatch(r"-?[0-9]{1,18}", word):
            raise ExplorerError(f"{word[:40]!r} is not a token id. Give whole numbers, such as 1, 22557, 2.")
    return [int(word) for word in words]
