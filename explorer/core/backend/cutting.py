"""Cut a long text into parts that the library encodes on all cores. It won't cut before a normalizer itself."""

import re

from explorer.core.backend.spec import Spec

#: Long enough that a part is worth a thread.
PART_CHARS = 50_000
#: How far to look for a place to cut. A text with none is then never searched whole.
SEARCHED_CHARS = 2000
#: A space that no normalizer joins to a neighbour.
PLAIN_SPACE = re.compile("(?<=[a-z]) (?=[a-z])")
#: Normalizers that change each character, with its marks, without looking further.
LOCAL = {"BertNormalizer", "Precompiled", "Lowercase", "StripAccents", "Nmt", "NFC", "NFD", "NFKC", "NFKD"}
DROP_SPACES = {"WhitespaceSplit", "Whitespace", "BertPreTokenizer"}


def can_cut_at_spaces(spec: Spec) -> bool:
    """Whether the words on the two sides of a space get the same tokens apart as together."""
    return (
        all(step["type"] in LOCAL for step in spec.normalizer)
        and any(step["type"] in DROP_SPACES for step in spec.pre_tokenizer[:1])
        and all(step.get("prepend_scheme") != "first" for step in spec.pre_tokenizer)
        # A normalizer can make a space of a character beyond ASCII.
        and all(re.fullmatch("[!-~]+", token.content) for token in spec.added_tokens)
    )


def parts(text: str, size: int) -> list[str]:
    """Of about `size` characters where the text allows. Each but the last ends with a space.

    >>> parts("one two, three four", 2)
    ['one ', 'two, three ', 'four']
    """
    found, start = [], 0
    for position in range(size, len(text), size):
        if position > start and (space := PLAIN_SPACE.search(text, position, position + SEARCHED_CHARS)):
            found.append(text[start : space.end()])
            start = space.end()
    return [*found, text[start:]]
