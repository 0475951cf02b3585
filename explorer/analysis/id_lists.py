"""Find token ids in what people paste: a list, a printed tensor, JSON, or lines of a log."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from explorer.core.errors import ExplorerError
from explorer.core.wording import counted, first_few, shorten

ID = re.compile(r"-?[0-9]{1,18}")
WORD = re.compile(r"[^\s,;\[\]()]+")
#: One id as NumPy or PyTorch prints it in a Python list: np.int64(5), tensor(5, device='cuda:0').
BOXED_ID = re.compile(r"\b(?:np\.u?int\d\d|tensor)\((-?\d+)(?:, \w+=[\w.:']+)*\)")
#: A terminal's colour code, as a saved log keeps it.
COLOUR = re.compile(r"\x1b\[[\d;]*m")
#: A line of llama-tokenize's output.
LLAMA_LINE = re.compile(r"^ {0,9}(\d+) -> '", re.MULTILINE)

# Brackets that start with a number, alone or as the rows of a batch.
_ROW = r"\[\s*+-?\d[^\[\]]*+\]"
_BATCH = rf"\[\s*+{_ROW}(?:[\s,.…]|{_ROW}|\[\])*+\]"
_BRACKETS = rf"(?:\[\s*+{_BATCH}(?:[\s,.…]|{_BATCH})*+\]|{_BATCH}|{_ROW})"
# Numbers with no brackets, up to the end of a line or the next field. Those in 12:00:01 and 0.5 aren't numbers here.
_NUMBER = r"-?\d++(?![\w-]|[:./]\d)"
_BARE = rf"{_NUMBER}(?:[\s,;]++{_NUMBER})*+(?=[ \t\r,;|.]*+(?:$|[}}\"'()]|[A-Za-z_]\w*+ ?[:=]))"
_QUOTE = r"""(?:\\?["'])?"""
#: A name that ends in "ids" or "tokens", and what may stand between it and its list.
_NAME = rf"\b(?P<name>\w*(?:ids|tokens)(?:\[\d+\])*+){_QUOTE}(?:[ \t]*[:=]\s*+|[ \t]++){_QUOTE}"
#: A length or a shape before the list, as in "tokens (3): [" and "input_ids: (1, 3) [[".
_SIZE = r"(?:\([\w=, ]{1,20}\)[ \t:=]*+)?"
_WRAPPER = r"(?:[\w.]{0,9}(?:tensor|array|list)\((?:'\w', )?)?"
NAMED = re.compile(
    rf"{_NAME}{_SIZE}{_WRAPPER}(?:(?P<ids>{_BRACKETS}|\(-?\d[^()]*+\)|{_BARE})|(?P<unclosed>\[[\s\[]*+-?\d))",
    re.IGNORECASE | re.MULTILINE,
)
#: Brackets after a name are an index or a process number, as in app[812]; torch.Size's are a shape.
UNNAMED = re.compile(
    rf"[\w\]]\[\d+\]|Size\({_ROW}|(?P<ids>{_BRACKETS}|(?:^|(?<=[:=\]]))(?<!\d:)[ \t]*+{_BARE})|\d[\d\s,;]*\d",
    re.MULTILINE,
)
#: Any other name just before a list, such as "labels".
KEY = re.compile(rf"\b([A-Za-z_]\w*){_QUOTE}[ \t]*[:=][ \t]*{_QUOTE}{_WRAPPER}\Z")
LONGEST_KEY = 80
#: The start of a list such as ["15496", "995"].
QUOTED_NUMBER = re.compile(r"""\[\s*+(["']-?\d{1,18}["'])""")
#: Lists that are printed beside the token ids.
NOT_TOKEN_IDS = re.compile(
    r"(?:type|position|word|sequence|segment|gpu|device|request|block)_?ids|(?:mask|shape|offsets?)\Z", re.IGNORECASE
)
#: A generation's settings. They hold ids, but don't rule out a list with no such name, which may be its output.
SETTING = re.compile(r"stop|eos|bad_words|suppress|allowed", re.IGNORECASE)
LISTS_NAMED = 5
ADVICE = "Give whole numbers, such as 1, 22557, 2. Among other text, put them in [brackets]."


@dataclass(frozen=True, eq=False)
class IdList:
    #: One row, or those of a batch.
    rows: Sequence[Sequence[int]]
    name: str | None = None
    #: The line it starts on, from 1. None if the text holds nothing else.
    line: int | None = None

    @property
    def ids(self) -> Sequence[int]:
        """The ids of a list that must not be a batch."""
        if len(self.rows) > 1:
            raise ExplorerError(f"That is a batch of {len(self.rows):,} rows of ids. Give one row.")
        return self.rows[0]

    @property
    def description(self) -> str:
        """Which list this is, such as "input_ids on line 2 (3 ids: 15496, 995, 0)"."""
        count = sum(map(len, self.rows))
        amount = counted(count, "id")
        if len(self.rows) > 1:
            amount += f" in {len(self.rows):,} rows"
        if self.line is None:
            return amount
        start = ", ".join(map(str, self.rows[0][:3]))
        if count > len(self.rows[0][:3]):
            start += ", …"
        return f"{shorten(self.name or 'the list', 40)} on line {self.line:,} ({amount}: {start})"


def read_ids(text: str, *, choice: int | None = None) -> IdList:
    """The one list of ids in a text. Where there are several, `choice` numbers the one to read, from 1.

    >>> read_ids("Jan 04 12:00:01 host app[812]: 15496 995 0").description
    'the list on line 1 (3 ids: 15496, 995, 0)'
    """
    lists = find_lists(text)
    if choice is None and len(lists) == 1:
        return lists[0]
    if choice is not None and 1 <= choice <= len(lists):
        return lists[choice - 1]
    numbered = [f"{number}. {each.description}" for number, each in enumerate(lists, 1)]
    raise ExplorerError(
        f"The text holds {counted(len(lists), 'list')} of ids: {first_few(numbered, LISTS_NAMED, separator='; ')}. "
        "Give one alone, or choose it by its number.",
        option="list",
    )


def find_lists(text: str) -> list[IdList]:
    """Every list that could be the ids, and at least one. Those with a name such as `input_ids` rule out the rest.

    >>> [each.rows for each in find_lists("{'input_ids': tensor([[7, 8], [9, 0]]), 'attention_mask': [1, 1]}")]
    [[[7, 8], [9, 0]]]
    """
    text = BOXED_ID.sub(r"\1", COLOUR.sub("", text))
    if listed := LLAMA_LINE.findall(text):
        return [IdList([_whole_numbers(listed)])]
    if not re.search(r"[^\d\s,;()-]", text):
        return [IdList([_whole_numbers(WORD.findall(text))])]
    if re.fullmatch(_BRACKETS, text.strip()) or re.fullmatch(r"[\[\]\s]*|[\[\s]*+[\d\s,-]*+", text):
        return [IdList(_rows(text))]
    found = list(_named(text))
    if all(SETTING.search(each.name or "") for _, each in found):
        settings = {each.name for _, each in found}
        found += [(start, each) for start, each in _unnamed(text) if each.name not in settings]
        found.sort(key=lambda pair: pair[0])
    if not found:
        if quoted := QUOTED_NUMBER.search(text):
            raise ExplorerError(f"{quoted[1]} is in quotes, so it may be a token's text. Give ids without quotes.")
        # The error names the first word that is no id, inside the brackets if there are any.
        brackets = re.search(_BRACKETS, text)
        _rows(brackets[0] if brackets else "")
        _rows(text)
        raise ExplorerError(f"There is no list of ids here. {ADVICE}")
    return list(_with_lines(text, found))


def _named(text: str) -> Iterator[tuple[int, IdList]]:
    for match in NAMED.finditer(text):
        name, written = match["name"], match["ids"]
        # As in max_tokens=16, and "prompt tokens (16)".
        is_count = written and ID.fullmatch(written.strip("()")) and name.lower().endswith("tokens")
        if is_count or NOT_TOKEN_IDS.search(name):
            continue
        if match["unclosed"]:
            raise ExplorerError(f"The list {shorten(name, 40)} has no closing bracket. Give all of it.")
        yield match.start(), IdList(_rows(written), name)


def _unnamed(text: str) -> list[tuple[int, IdList]]:
    lists, lone_numbers = [], []
    for match in UNNAMED.finditer(text):
        written = (match["ids"] or "").strip()
        # Other brackets, such as [2027-01-04 12:00], hold no ids. An ellipsis shortens ids, which `_rows` refuses.
        words = [word for word in WORD.findall(written) if word not in ("...", "…")]
        if not words or not all(map(ID.fullmatch, words)):
            continue
        key = KEY.search(text, max(match.start() - LONGEST_KEY, 0), match.start())
        name = key[1] if key else None
        if name and NOT_TOKEN_IDS.search(name):
            continue
        if not ID.fullmatch(written):
            lists.append((match.start(), IdList(_rows(written), name)))
        elif name is None:  # With a name, one number is some other field, such as pid=812.
            lone_numbers.append((match.start(), IdList(_rows(written))))
    return lists or lone_numbers


def _with_lines(text: str, found: list[tuple[int, IdList]]) -> Iterator[IdList]:
    line, counted_to = 1, 0
    for start, each in found:
        line += text.count("\n", counted_to, start)
        counted_to = start
        yield replace(each, line=line)


def _rows(written: str) -> list[list[int]]:
    rows = [_whole_numbers(WORD.findall(piece)) for piece in re.split(r"[\[\]]", written)]
    return [row for row in rows if row] or [[]]


def _whole_numbers(words: list[str]) -> list[int]:
    for word in words:
        if word in ("...", "…"):
            raise ExplorerError(f"The list was printed with {word} in place of some ids. Print all, as .tolist() does.")
        if not ID.fullmatch(word):
            raise ExplorerError(f"{shorten(word, 40)!r} is not a token id. {ADVICE}")
    return list(map(int, words))
