"""Cut a long text into parts that the library encodes on all cores. It won't cut before a normalizer itself."""

import re
from dataclasses import replace

from explorer.core.backend.spec import Spec
from explorer.core.backend.steps import prepend_step, replace_step
from explorer.core.backend.word_split import MARK
from explorer.core.vocabulary import BYTE_TOKEN, Notation, Vocabulary

#: Long enough that a part is worth a thread.
PART_CHARS = 50_000
#: Where BPE takes a part as one word, a longer one is slower.
WORD_CHARS = 4000
#: How far to look for a place to cut. A text with none is then never searched whole.
SEARCHED_CHARS = 1000
#: A space that no normalizer joins to a neighbour.
PLAIN_SPACE = re.compile("(?<=[a-z]) (?=[a-z])")
#: Normalizers that change each character, with its marks, without looking further.
LOCAL = {"BertNormalizer", "Precompiled", "Lowercase", "StripAccents", "Nmt", "NFC", "NFD", "NFKC", "NFKD"}
DROP_SPACES = {"WhitespaceSplit", "Whitespace", "BertPreTokenizer"}

MARK_SPACES = replace_step(" ", MARK, literal=True)
LETTER = r"[^\W\d_]"
#: Where a text that is one word is cut. It has no normalizer that could join these, so any script will do.
SPACE_BETWEEN_LETTERS = re.compile(f"(?<={LETTER}) (?={LETTER})")
#: An added token that could take in such a space, or stand next to one.
NEAR_SUCH_A_SPACE = re.compile(f"^{LETTER}|{LETTER}$|{LETTER}[ {MARK}]|[ {MARK}]{LETTER}|^[ {MARK}]$")


def can_cut_at_spaces(spec: Spec) -> bool:
    """Whether the words on the two sides of a space get the same tokens apart as together."""
    return (
        all(step["type"] in LOCAL for step in spec.normalizer)
        and any(step["type"] in DROP_SPACES for step in spec.pre_tokenizer[:1])
        and all(step.get("prepend_scheme") != "first" for step in spec.pre_tokenizer)
        # A normalizer can make a space of a character beyond ASCII.
        and all(re.fullmatch("[!-~]+", token.content) for token in spec.added_tokens)
    )


def takes_text_as_one_word(spec: Spec) -> bool:
    """Whether all that happens before BPE is that spaces become ▁, as in Llama 2, with perhaps one before the text."""
    if spec.model.type != "BPE" or spec.model.settings.get("ignore_merges") or spec.space_mark != MARK:
        return False
    # Gemma splits on the spaces that it has just replaced.
    splits = [step for step in spec.pre_tokenizer if step.get("pattern") != {"String": " "} or step.get("invert")]
    if spec.normalizer in ((MARK_SPACES,), (prepend_step(MARK), MARK_SPACES)):
        return not splits
    steps = [(step["type"], step.get("split")) for step in spec.pre_tokenizer]
    return not spec.normalizer and steps == [("Metaspace", False)]


def no_token_crosses_spaces(vocabulary: Vocabulary) -> bool:
    """Whether, in a text that is one word, a token starts at each SPACE_BETWEEN_LETTERS."""
    # With no unknown token a character is dropped, which joins what is on its two sides.
    if replace(vocabulary.notation, byte_fallback=False) != Notation(space_mark=MARK) or vocabulary.unknown_id is None:
        return False
    if any(NEAR_SUCH_A_SPACE.search(token.content) for token in vocabulary.added.values()):
        return False
    spellings = vocabulary.spellings
    # A merge that takes in a byte or the unknown token isn't spelled like the text that it covers.
    unknown = re.escape(spellings[vocabulary.unknown_id] or "")
    crossing = re.compile(f"({LETTER}|{BYTE_TOKEN.pattern}|{unknown}){MARK}")
    inner = (token for token in spellings if token and MARK in token[1:])
    return MARK in spellings and not any(map(crossing.search, inner))


def parts(text: str, size: int, at: re.Pattern[str] = PLAIN_SPACE, *, keep_spaces: bool = False) -> list[str]:
    """Of about `size` characters where the text allows. The space at a cut is dropped, or else starts the next part.

    >>> parts("one two, three four", 2), parts("one two", 2, keep_spaces=True)
    (['one', 'two, three', 'four'], ['one', ' two'])
    """
    found, start = [], 0
    for position in range(size, len(text), size):
        if position > start and (space := at.search(text, position, position + SEARCHED_CHARS)):
            found.append(text[start : space.start()])
            start = space.start() if keep_spaces else space.end()
    return [*found, text[start:]]
