"""Texts on which two tokenizers are likely to differ, if they can."""

import random
import re
import string
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import product

from explorer.analysis.diff.merges_and_scores import ModelChanges, competing_merges
from explorer.analysis.diff.overlap import Overlap, all_bytes
from explorer.core.tokenizer import Tokenizer

#: The topic of the texts that the caller gives.
YOUR_TEXT = "your text"
SPACES = " \t\n\r\v\f\x85\xa0\u1680\u2003\u2009\u2028\u2029\u202f\u3000"
INVISIBLE = "\u00ad\u200b\u200c\u200d\u200e\u202e\u2060\ufe0f\ufeff\ufffd\ue000\U000e0041\U0010ffff"
ACCENTED = "é café Ångström naïve İstanbul ıI Straße ǅ ΟΔΟΣ ά й Tiếng Việt が パン 한국어 क़ আো ﬁ ｆｕｌｌ ｶﾞ ½ x² ™ …"
SCRIPTS = (
    "The quick brown fox. Größere Übungen. Привет, мир! Καλημέρα κόσμε. שלום עולם مرحبًا بالعالم، नमस्ते दुनिया। "
    "ওহে বিশ্ব வணக்கம் உலகம் สวัสดีชาวโลก น้ำ ສະບາຍດີ မင်္ဂလာပါ ខ្មែរ བོད་སྐད། ሰላም გამარჯობა Բարեւ "
    "你好，世界。 中文abc123 こんにちは、世界！ カタカナー 안녕하세요 𠮷野家 𝐛𝐨𝐥𝐝"
)
EMOJI = "🙂 🦊🦊 👍🏽 ❤️ ❤ 👨‍👩‍👧‍👦 🏳️‍🌈 🇯🇵 1️⃣ 🫠 :-) ©"
CODE = (
    "camelCase PascalCase HTTPServer snake_case __init__ kebab-case a.b(c) x+=1; a/b//c </p> <br/> #!/bin/sh $HOME "
    "https://example.com/a?b=1&c=%20 me@example.com C:\\dir {\"a\":[1,2]} ``a'' “a” a—b ▁ ▁a a▁b Ġa ##a a</w> <0x41>"
)
NUMBERS = "3.14159 1,234,567 -42 1e-10 0x1F 2024-01-31 12:30:45 $5.00 50% v1.2.3 a1b22c333 1st ١٢٣٤ १२३४ １２３４ Ⅻ ①②"
# One or two of each class of character that split patterns tell apart. A pattern's faults show in short runs of them.
CLASS_SAMPLES = [" ", "\n", "\r", "\t", "a", "s", "T", "1", "'", ".", "/"]
MORE_CLASS_SAMPLES = [
    *CLASS_SAMPLES,
    "  ",
    "the",
    "The",
    "LL",
    "000",
    "(",
    "_",
    "-",
    '"',
    "$",
    "é",
    "\u0301",
    "\xa0",
    "中",
    "。",
    "🙂",
]
LENGTHS = [*range(1, 20), 31, 32, 33, 64, 65, 100, 101, 129, 201, 257, 513, 1025]
# Few vocabularies merge these with anything, yet a split pattern keeps each in one word with its own class.
WORD_FILLERS = {"L": "ǂ", "M": "ǂ", "N": "߉", "Z": "\u1680", "C": "\u1680"}
SYMBOL_FILLER = "⸘"
CONTINUATIONS = bytes(range(0x80, 0xC0))
MOST_TOKENS = 300_000
MIXTURES = 20_000
COMPLETIONS = 12
#: How many changed tokens or merges of each sort get probes of their own.
MOST_CHANGES = 60


@cache
def built_in() -> dict[str, list[str]]:
    """Probes by topic."""
    endings = ["s", "t", "re", "ve", "m", "ll", "d", "em", "clock"]
    cased = [form for ending in endings for form in (ending, ending.upper(), ending.title())]
    accented = [unicodedata.normalize(form, ACCENTED) for form in ("NFC", "NFD", "NFKC")]
    runs = [char * length for char in " \n\t" for length in LENGTHS] + ["\r\n" * length for length in range(1, 6)]
    digits = [(row * 20)[:length] for row in ("1234567890", "0", "9", "2019") for length in LENGTHS[:22]]
    topics = {
        "whitespace": ["", *_placed([*runs, *SPACES, *map("".join, product(SPACES, repeat=2))])],
        "digits": _placed([*digits, *NUMBERS.split(), *map(str, range(1001))]),
        "contractions": _placed(
            word + mark + ending + tail
            for word, mark, ending, tail in product(["", "it", "WE"], "'’", cased, ["", "t", "e"])
        ),
        "scripts": [SCRIPTS, *_placed(SCRIPTS.split())],
        "accents": _placed([*" ".join([*accented, ACCENTED]).split(), "a\u0323\u0307", "a\u0307\u0323", "\u0301"]),
        "emoji": _placed(EMOJI.split()),
        "control characters": _placed([*map(chr, [*range(0x20), *range(0x7F, 0xA0)]), *INVISIBLE]),
        "code and punctuation": _placed([*CODE.split(), *map("".join, product(string.punctuation, repeat=2))]),
        "long runs": [char * length for char in "aA-=.*#中" for length in LENGTHS],
        "character classes": [
            *map("".join, product(MORE_CLASS_SAMPLES, repeat=3)),
            *map("".join, product(CLASS_SAMPLES, repeat=4)),
        ],
        f"Unicode {unicodedata.unidata_version}": _sweep(),
    }
    return {topic: list(dict.fromkeys(texts)) for topic, texts in topics.items()}


def of_special_tokens(a: Tokenizer, b: Tokenizer) -> list[str]:
    """Each special or added token of either side, in the settings that its flags tell apart."""
    contents = [token.content for side in (a, b) for token in side.engine.added_tokens.values()]
    contents += [*a.info.special_tokens.values(), *b.info.special_tokens.values()]
    frames = ["{0}", "a{0}a", "a {0} a", "\n{0}\n", "{0}{0}"]
    texts = [frame.format(content) for content in dict.fromkeys(contents) for frame in frames]
    return texts + [case(content) for content in dict.fromkeys(contents) for case in (str.lower, str.upper)]


def of_vocabularies(a: Tokenizer, b: Tokenizer) -> list[str]:
    """Each token alone and inside a longer word, then random runs of tokens.

    Alone is not enough: some models look a whole word up before they merge, and others put a space before it.
    A vocabulary of more than MOST_TOKENS is sampled evenly.
    """
    rng = random.Random(0)
    texts: dict[str, None] = {}
    seen: set[tuple[bytes, bool]] = set()
    for side in (a, b):
        byte_level = side.vocabulary.notation.byte_level
        filler = "9" if side.vocabulary.notation.continuing_prefix else WORD_FILLERS["L"]
        tokens = all_bytes(side.vocabulary)[:: len(side.vocabulary) // MOST_TOKENS + 1]
        new = [raw for raw in tokens if raw and (raw, byte_level) not in seen]
        seen.update((raw, byte_level) for raw in new)
        alone = [text for raw in new for text in _completed(raw, rng)]
        texts |= dict.fromkeys(alone)
        if byte_level:
            texts |= dict.fromkeys(
                text + WORD_FILLERS.get(unicodedata.category(text[-1])[0], SYMBOL_FILLER) for text in alone
            )
        else:
            texts |= dict.fromkeys(text[1:] if text[0] == " " else filler + text for text in alone)
        for _ in range(MIXTURES // 2 if alone else 0):
            # Cubed, since the commonest tokens come first.
            texts["".join(alone[int(rng.random() ** 3 * len(alone))] for _ in range(4))] = None
    return list(texts)


def of_changes(a: Tokenizer, b: Tokenizer, tokens: Overlap, changes: ModelChanges) -> list[str]:
    """Many settings for the few tokens whose id, merges or score differ."""
    changed: list[bytes] = []
    for side, ids in ((a, tokens.only_a), (b, tokens.only_b), (a, tokens.moved), (a, changes.rescored)):
        changed += map(side.vocabulary.bytes_of, ids[:MOST_CHANGES].tolist())
    competing = []
    for side, merges in ((a, changes.only_a), (b, changes.only_b), (a, changes.reordered)):
        for merge in merges[:MOST_CHANGES]:
            changed.append(b"".join(map(side.vocabulary.bytes_of, merge)))
            competing += [raw.decode(errors="ignore") for raw in competing_merges(side.engine, merge)]
    return _among_neighbours(changed) + competing


def _among_neighbours(tokens: Iterable[bytes]) -> list[str]:
    rng = random.Random(0)
    neighbours = ["", *string.printable, *WORD_FILLERS.values(), SYMBOL_FILLER]
    texts: list[str] = []
    for raw in tokens:
        texts += _completed(raw, rng, tries=200, any_character=True)
        for text in _completed(raw, rng, tries=1):
            texts += [text + each for each in [*neighbours, text]] + [each + text for each in neighbours]
    return list(dict.fromkeys(texts))


def pieces_of(text: str) -> list[str]:
    """A text's lines and words, since one text can hold several kinds of difference."""
    return list(dict.fromkeys([*re.findall(r"\s{0,40}\S{1,40}", text), *re.findall(r".{1,200}\n{0,9}", text)]))


def _placed(texts: Iterable[str]) -> list[str]:
    return [frame.format(text) for text in texts for frame in ("{}", " {}", "a{}", "{}a", "a {} a", ".{}\n")]


def _sweep() -> list[str]:
    """Every character, but only a sample of rare Han and private use, each between a space and a contraction."""
    codes = [*range(0x80, 0xD800), *range(0xF900, 0x20000), *range(0x2F800, 0x2FA20), *range(0xE0000, 0xE0200)]
    codes += [*range(0x20000, 0x32400, 16), *range(0xE000, 0xF900, 64), *range(0xF0000, 0x110000, 0x1000)]
    chars = list(filter(is_assigned, map(chr, codes)))
    return [" " + "'s ".join(chars[start : start + 16]) + "'s" for start in range(0, len(chars), 16)]


def is_assigned(text: str) -> bool:
    """Whether Python's Unicode tables know all of a text.

    Runtimes class newer characters by the age of their own tables. That is no fault of a conversion, and would set
    every GGUF apart from its source, so probes go without them.
    """
    return "Cn" not in map(unicodedata.category, text)


def _completed(
    raw: bytes, rng: random.Random, tries: int = COMPLETIONS, *, any_character: bool = False
) -> Iterator[str]:
    """A token as text. One that starts or ends inside a character is completed in several ways."""
    try:
        yield raw.decode()
        return
    except UnicodeDecodeError:
        stray = len(raw) - len(raw.lstrip(CONTINUATIONS))
    for _ in range(tries * 4):
        start = chr(
            rng.choice([rng.randrange(0x80, 0x800), rng.randrange(0x800, 0xD800), rng.randrange(0x1F000, 0x30000)])
        )
        data = (start.encode()[:-stray] if stray else b"") + raw + bytes(rng.choices(CONTINUATIONS, k=3))
        text = data.decode(errors="ignore")
        if raw in text.encode() and (any_character or is_assigned(text)):
            yield text
            if not (tries := tries - 1):
                return
