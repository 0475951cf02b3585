"""Make visible what a text holds and a font doesn't show."""

import regex

NAMES = {0xA0: "NBSP", 0xAD: "SHY", 0x200B: "ZWSP", 0x200C: "ZWNJ", 0x200D: "ZWJ", 0xFE0F: "VS16", 0xFEFF: "BOM"}
WHITESPACE = {" ": "·", "\t": "→\t", "\n": "↵\n"}
# Controls, and the marks that would turn the text around them back to front.
UNSAFE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\p{Cs}]"
INVISIBLE = r"[\p{Default_Ignorable_Code_Point}\p{Cf}]"
ALWAYS = regex.compile(UNSAFE)
ON_REQUEST = regex.compile(rf"{UNSAFE}|{INVISIBLE}|\s")
UNSEEN_ALONE = regex.compile(rf"{INVISIBLE}+")
STARTS_WITH_MARK = regex.compile(r"\p{M}")


def drawn(text: str, *, whitespace: bool = False, one_line: bool = False) -> str:
    r"""Text as the page draws it. What would be nothing at all is named even without `whitespace`.

    >>> drawn("a b\r\n", whitespace=True), drawn("a\u200db"), drawn("\u200b"), drawn("\u0301")
    ('a·b␍↵\n', 'a\u200db', '⟨ZWSP⟩', '◌́')
    """
    if not (text.isascii() and text.isprintable()):
        text = (ON_REQUEST if whitespace or UNSEEN_ALONE.fullmatch(text) else ALWAYS).sub(_name, text)
        text = f"◌{text}" if STARTS_WITH_MARK.match(text) else text
        return text.replace("\n", "").replace("\t", "") if one_line else text
    return text.replace(" ", "·") if whitespace else text


def _name(match: regex.Match[str]) -> str:
    code = ord(match[0])
    if match[0] in WHITESPACE:
        return WHITESPACE[match[0]]
    return chr(0x2400 + code) if code < 0x20 else f"⟨{NAMES.get(code, f'U+{code:04X}')}⟩"
