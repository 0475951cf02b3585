"""Put a pipeline in the form that tokenizers 0.x runs as 1.x does: for the 0.23 driver, and for saved files."""

import re
from collections.abc import Iterable
from dataclasses import replace

from explorer.core.backend.spec import Spec
from explorer.core.backend.steps import SPELL_BYTES, Step, Steps, replace_step
from explorer.core.backend.word_split import literal
from explorer.core.vocabulary import BYTE_ALPHABET, spell_bytes

REGEX_PART = re.compile(
    r"\\[xuU]\{(?P<braced>[0-9A-Fa-f]+)\}|\\(?:x(?P<byte>[0-9A-Fa-f]{2})|U(?P<long>[0-9A-Fa-f]{8}))"
    r"|\\[pP]\{[^}]*\}|\\[pP](?P<category>\w)|\\.|\(\?[a-z]*s[a-z]*[:)]|\{\d+(?:,\d*)?\}\+|\[\^?|.",
    re.DOTALL,
)
#: Oniguruma has no Age property. The one in tokenizers 0.23 knows Unicode 16, which added these.
UNICODE_16 = """
    897 1B4E-1B4F 1B7F 1C89-1C8A 2427-2429 31E4-31E5 A7CB-A7CD A7DA-A7DC 105C0-105F3 10D40-10D65 10D69-10D85
    10D8E-10D8F 10EC2-10EC4 10EFC 11380-11389 1138B 1138E 11390-113B5 113B7-113C0 113C2 113C5 113C7-113CA 113CC-113D5
    113D7-113D8 113E1-113E2 116D0-116E3 11BC0-11BE1 11BF0-11BF9 11F5A 13460-143FA 16100-16139 16D40-16D79 18CFF
    1CC00-1CCF9 1CD00-1CEB3 1E5D0-1E5FA 1E5FF 1F8B2-1F8BB 1F8C0-1F8C1 1FA89 1FA8F 1FABE 1FAC6 1FADC 1FADF 1FAE9
    1FBCB-1FBEF
"""
AGE_15_1 = r"\p{Age=15.1}"
LETTERS = frozenset(BYTE_ALPHABET)


def portable(spec: Spec) -> Spec:
    """With every pattern in Oniguruma's dialect."""
    normalizer, pre_tokenizer, decoder = (
        tuple(map(_in_oniguruma, steps)) for steps in (spec.normalizer, spec.pre_tokenizer, spec.decoder)
    )
    if spec.is_byte_level and not decoder:
        # 1.x joins the bytes unasked.
        decoder = (SPELL_BYTES,)
    return replace(spec, normalizer=normalizer, pre_tokenizer=pre_tokenizer, decoder=decoder)


def respelling_decoder(decoder: Steps, added: Iterable[str]) -> Steps:
    """0.x reads the ü of an added Zürich as the byte FC. So such tokens are spelled in bytes before it does."""
    types = [step["type"] for step in decoder]
    if "ByteLevel" not in types:
        return decoder
    # A single letter is that byte's own token too.
    misread = {text for text in added if len(text) > 1 and not text.isascii() and LETTERS.issuperset(text)}
    # Respelling makes a token longer, so in this order none is respelled twice.
    respellings = map(_respelling, sorted(misread, key=lambda text: (-len(text), text)))
    at = types.index("ByteLevel")
    return (*decoder[:at], *respellings, *decoder[at:])


def is_respelling(step: Step) -> bool:
    """Whether `respelling_decoder` wrote this step."""
    spelled = step.get("content") if step["type"] == "Replace" else None
    if not isinstance(spelled, str) or not LETTERS.issuperset(spelled):
        return False
    return step == _respelling(bytes(map(BYTE_ALPHABET.index, spelled)).decode(errors="replace"))


def _respelling(text: str) -> Step:
    return replace_step(rf"\A{literal(text)}\z", spell_bytes(text.encode()))


def _in_oniguruma(step: Step) -> Step:
    regex = step.get("pattern", {}).get("Regex")
    if not isinstance(regex, dict):
        return step
    pattern = regex["pattern"] if regex["syntax"] == "oniguruma" else oniguruma(regex["pattern"])
    return step | {"pattern": {"Regex": pattern}}


def oniguruma(pattern: str) -> str:
    r"""A pattern of Rust's dialect in Oniguruma's, where `$` ends a line and `{1,3}+` is not possessive.

    >>> print(oniguruma(r"\p{N}{1,3}+|[^$]\s++$|\xA0"))
    (?>\p{N}{1,3})|[^$]\s++\z|\x{A0}
    """
    done = ""
    opened: list[int] = []
    classes = last_atom = 0
    for match in REGEX_PART.finditer(pattern):
        part, start = match[0], len(done)
        if code := match["braced"] or match["byte"] or match["long"]:
            part = f"\\x{{{code}}}"
        elif part == AGE_15_1:
            added_later = re.sub(r"\w+", lambda code: f"\\x{{{code[0]}}}", UNICODE_16)
            part = rf"[\p{{Assigned}}&&[^{''.join(added_later.split())}]]"
        elif match["category"]:
            part = f"{part[:2]}{{{match['category']}}}"
        elif part[0] == "[" or (part[0] == "(" and not classes):
            opened.append(start)
            classes += part[0] == "["
            part = part.replace("s", "m")
        elif part == ("]" if classes else ")"):
            start = opened.pop() if opened else start
            classes -= part == "]"
        elif not classes and part.endswith("}+"):
            done, part = f"{done[:last_atom]}(?>{done[last_atom:]}", f"{part[:-1]})"
        elif not classes:
            part = {"^": r"\A", "$": r"\z"}.get(part, part)
        done, last_atom = done + part, start
    return done
