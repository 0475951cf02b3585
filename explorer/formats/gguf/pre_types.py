r"""Every `tokenizer.ggml.pre` type, as patterns that each cut the pieces left by the one before.

They say what llama.cpp does, which is not always what the model's maker wrote. It runs some patterns as code, and
the others on a copy of the text in which all non-ASCII letters are alike and all non-ASCII whitespace is a vertical
tab. So only A to Z have a case, and no range of characters holds whitespace.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto

from explorer.core.backend.steps import Steps, prepend_step, replace_step
from explorer.core.backend.word_split import MARK
from explorer.formats.gguf.unicode import lowercase_keeping_dot

ENDING = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
SPACES = r"\s+(?!\S)|\s+"
LINES = r"\s*[\r\n]+"
LEAD = r"[^\r\n\p{L}\p{N}]?"
OTHERS = r" ?[^\s\p{L}\p{N}]+"
UPPER, LOWER = r"[\p{L}\p{M}&&[^a-z]]", r"[\p{L}\p{M}&&[^A-Z]]"
DIGIT, DIGITS, THREE_DIGITS = r"\p{N}", r"\p{N}+", r"\p{N}{1,3}"
TRIPLE = r"[0-9][0-9][0-9]"
HAN = r"\u4e00-\u9fff\u3400-\u4dbf\uf900-\ufaff\U00020000-\U0002a6df\U0002a700-\U0002ebef\U0002f800-\U0002fa1f"
KANA_HAN = r"[\u4e00-\u9fa5\u3040-\u30ff]+"


def _either(*patterns: str) -> str:
    return "|".join(patterns)


GPT2 = _either(r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+", OTHERS, SPACES)
LLAMA3 = _either(ENDING, LEAD + r"\p{L}+", THREE_DIGITS, OTHERS + r"[\r\n]*", LINES, SPACES)
QWEN2 = LLAMA3.replace(THREE_DIGITS, DIGIT)
UFAKZEKA = QWEN2.removeprefix(ENDING + "|")
#: The only one in which the long ſ is an s.
K2_HORIZON = LLAMA3.replace(ENDING, r"'[sSſ]|(?i:'t|'re|'ve|'m|'ll|'d)").replace(
    r"\p{L}+", r"[\p{L}\p{M}\u200c\u200d]+"
)
ZONOS3 = _either(THREE_DIGITS, r" ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)")
QWEN35 = _either(ENDING, LEAD + r"[\p{L}\p{M}]+", DIGIT, r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*", LINES, SPACES)
SEED = _either(ENDING, LEAD + r"\p{L}+", DIGIT, OTHERS, LINES, SPACES)
EXAONE = _either(ENDING, LEAD + r"(?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+", DIGIT, OTHERS + r"[\r\n/]?", LINES, SPACES)
KIMI = _either(f"[{HAN}]+", LEAD + rf"[\p{{L}}&&[^{HAN}]]+{ENDING}?", THREE_DIGITS, OTHERS + r"[\r\n]*", LINES, SPACES)
# The lookbehind changes no match. It saves searching a long run of spaces for a line end again after each piece.
JAIS2 = LLAMA3.replace(LINES, r"(?<![^\S\r\n])" + LINES).replace(
    SPACES, _either(*(rf"\s{{{2**power}}}(?!\S)" for power in range(9, 1, -1)), r"\s{1,2}(?!\S)|\s")
)
AFTER_WORDS = _either(OTHERS + r"[\r\n/]*", LINES, SPACES)
TEKKEN = _either(f"{LEAD}{UPPER}*{LOWER}+", f"{LEAD}{UPPER}+{LOWER}*", DIGIT, AFTER_WORDS)
GPT4O = _either(f"{LEAD}{UPPER}*{LOWER}+{ENDING}?", f"{LEAD}{UPPER}+{LOWER}*{ENDING}?", THREE_DIGITS, AFTER_WORDS)
#: GPT-4o's pattern, where it was written with \p{Lu} and \p{Ll}: llama.cpp reads both as any letter.
CASELESS_WORD = LEAD + rf"[\p{{L}}\p{{M}}]+{ENDING}?"
CASELESS = _either(CASELESS_WORD, THREE_DIGITS, AFTER_WORDS)
SYMBOLS = r" ?[\p{P}\p{S}]+"
FLINT = _either(CASELESS_WORD, SYMBOLS + r"[\r\n]*", LINES, SPACES)
DEEPSEEK3_WORD = r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"
DEEPSEEK3 = _either(DEEPSEEK3_WORD, SYMBOLS + r"[\r\n]*", LINES, SPACES)
SPARK = _either(DEEPSEEK3_WORD, SYMBOLS, r"[\r\n]", SPACES)
BY_LINE = r"[^\n]+|\n+"
BLOOM = r" ?[^(\s|.,!?…。，、।۔،)]+"
DEEPSEEK_CJK = r"[\u0800-\u9fa5\uac00-\ud7ff&&\S]+"
DEEPSEEK_LETTERS = (
    r"\s?[A-Za-z\u00b5\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u01ba\u01bc-\u01bf\u01c4-\u0293\u0295-\u02af\u0370-\u0373"
    r"\u0376\u0377\u037b-\u037d\u037f\u0386\u0388-\u038a\u038c\u038e-\u03a1\u03a3-\u03f5\u03f7-\u0481\u048a-\u052f"
    r"\u0531-\u0556\u10a0-\u10c5\u13a0-\u13f5\u13f8-\u13fd\u1c90-\u1cba\u1cbd-\u1cbf\u1d00-\u1d2b\u1d6b-\u1d77"
    r"\u1d79-\u1d9a\u1e00-\u1f15\u1f18-\u1f1d\u1f20-\u1f45\u1f48-\u1f4d\u1f50-\u1f57\u1f59\u1f5b\u1f5d\u1f5f-\u1f7d"
    r"\u1f80-\u1fb4\u1fb6-\u1fbc\u1fbe\u1fc2-\u1fc4\u1fc6-\u1fcc\u1fd0-\u1fd3\u1fd6-\u1fdb\u1fe0-\u1fec\u1ff2-\u1ff4"
    r"\u1ff6-\u1ffc\u2102\u2107\u210a-\u2113\u2115\u2119-\u211d\u2124\u2126\u2128\u212a-\u212d\u212f-\u2134\u2139"
    r"\u213c-\u213f\u2145-\u2149\u214e\u2183\u2184\u2c00-\u2c7b\u2c7e-\u2ce4\u2ceb-\u2cee\u2cf2\u2cf3\ua640-\ua66d"
    r"\ua680-\ua69b\ua722-\ua76f\ua771-\ua787\ua78b-\ua78e\uab70-\uabbf\ufb00-\ufb06\ufb13-\ufb17\uff21-\uff3a"
    r"\uff41-\uff5a\U00010400-\U0001044f\U000104b0-\U000104d3\U000104d8-\U000104fb\U00010c80-\U00010cb2"
    r"\U00010cc0-\U00010cf2\U000118a0-\U000118df\U0001e900-\U0001e943]+"
)
DEEPSEEK_PUNCTUATION = r"\s?[!-/:-~！-／：-～‘-‟、。]+"
YOUTU_CJK = _either(r"[가-힣ㄱ-ㆎ]+|[！…“”‘’—：；，\u3001-\u303f\ufe30-\ufe4f]+|[ㄅ-ㄯ]+", KANA_HAN)
# From U+8C48 is llama.cpp's slip for U+F900, which looks the same.
AFMOE_SCRIPTS = (
    r"[\u4e00-\ufaff\u3400-\u4dbf\u3040-\u30ff\uff65-\uff9f\u2f00-\u2fdf\u0e40-\u0eff\u1780-\u17ff\u1000-\u11ff]+"
)
#: Numbers in threes from the right. The first group stays joined to the text before it.
THOUSANDS = (r"[^\p{N}]*\p{N}+", r"\A(?>[^\p{N}]*)(?:\p{N}{1,2}(?=(?:\p{N}{3})*\z)|\p{N}{3})|\p{N}{3}")
CHAMELEON = (r"<sentinel:[0-9]+>", r"IMGIMG[A-I]{1,4}Z", r"[\t\n]|    |  ", DIGIT, r"[\p{P}!-/:-@\[-`{-~]", GPT2)


class Before(str):
    """A pattern that cuts before each match, and not after it."""


class Spelling(Enum):
    """How a vocabulary writes " é"."""

    BYTES = auto()  # ĠÃ©
    MARKED = auto()  # ▁é
    TEXT = auto()


@dataclass(frozen=True)
class PreType:
    patterns: tuple[str, ...]
    spelling: Spelling = Spelling.BYTES
    #: What comes before the patterns, in this order.
    lowercase: Callable[[str], str] | None = None
    normalizer: Steps = ()
    first_splits: Steps = ()
    #: A word that is a token is taken whole.
    ignores_merges: bool = False
    #: So is a run of newlines.
    keeps_newline_runs: bool = False
    #: Its normalizer starts each line with ▁.
    marks_lines: bool = False
    #: What has no token becomes the unknown one, and not bytes.
    has_unknown: bool = False
    cleans_spaces: bool = False
    has_default_bos: bool = True
    adds_bos: bool = False
    #: Whatever the file's flag says.
    forces_bos: bool = False
    adds_sep: bool = False
    #: Tokens that end generation under this type alone.
    endings: tuple[str, ...] = ()


_LLAMA3 = PreType((LLAMA3,), ignores_merges=True, adds_bos=True)
_TEKKEN = PreType((TEKKEN,), ignores_merges=True, adds_bos=True)
_TYPES = {
    "default": PreType((r"[\p{P}$+<=>^~|]+", GPT2, DIGITS, TRIPLE), cleans_spaces=True),
    "gpt-2 phi-2 mpt olmo jais gigachat a.x-4.0 mellum modern-bert jina-es jina-de jina-v2-es jina-v2-de": (
        PreType((GPT2,), cleans_spaces=True)
    ),
    "jina-v1-en jina-v2-code roberta-bpe": PreType((GPT2,), cleans_spaces=True, adds_sep=True),
    "trillion granite-docling exaone4": PreType((GPT2,)),
    "starcoder refact codeshell exaone minerva-7b": PreType((DIGIT, GPT2), cleans_spaces=True),
    "command-r smollm mellum2": PreType((DIGIT, GPT2)),
    "falcon": PreType((r"[\p{P}$+<=>^~|`]+", GPT2, TRIPLE), cleans_spaces=True),
    "chameleon": PreType(CHAMELEON, adds_bos=True),
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 midm-2.0 jina-v5-nano": replace(_LLAMA3, cleans_spaces=True),
    "lfm2": _LLAMA3,
    "dbrx": PreType((LLAMA3,)),
    "smaug-bpe": PreType((LLAMA3,), cleans_spaces=True),
    "chatglm-bpe": PreType((LLAMA3,), has_default_bos=False),
    "glm4 glm5": PreType((LLAMA3,), ignores_merges=True, has_default_bos=False),
    "minicpm5": PreType((THREE_DIGITS, LLAMA3), ignores_merges=True),
    "k2-horizon": PreType((K2_HORIZON,)),
    "jais-2": PreType((JAIS2,), cleans_spaces=True),
    "qwen2 deepseek-r1-qwen kormo f2llmv2 domyn-edge": PreType((QWEN2,)),
    "hunyuan solar-open grok-2 bailingmoe bailingmoe2 llada-moe": PreType((QWEN2,)),
    "laguna": PreType((BY_LINE, QWEN2)),
    "ufakzeka": PreType((UFAKZEKA,)),
    "stablelm2 megrez": PreType((QWEN2,), cleans_spaces=True),
    "qwen35": PreType((QWEN35,)),
    "seed-coder": PreType((SEED,)),
    "exaone-moe": PreType((EXAONE,), cleans_spaces=True),
    "kimi-k2": PreType((KIMI,)),
    "tekken pixtral": _TEKKEN,
    "tekken-num3": replace(_TEKKEN, patterns=(TEKKEN.replace(f"|{DIGIT}|", f"|{DIGITS}|"), THOUSANDS[1])),
    "nemotron-3.5-embed": replace(_TEKKEN, normalizer=(replace_step("(?<=[\\[<])\u200c", ""),), cleans_spaces=True),
    "gpt-4o llama4 kanana2 minimax-m2 talkie": PreType((GPT4O,)),
    "granite-embed-multi-97m": PreType((GPT4O,), ignores_merges=True),
    "inkling2": PreType((GPT4O,), ignores_merges=True, has_default_bos=False),
    "tiny_aya cohere2moe": PreType((*THOUSANDS, CASELESS)),
    "flint": PreType((THREE_DIGITS, KANA_HAN, FLINT), endings=("<|user|>", "<|observation|>")),
    "youtu": PreType((YOUTU_CJK, CASELESS.replace(THREE_DIGITS, DIGIT)), ignores_merges=True),
    "deepseek-llm": PreType((r"[\r\n]", DEEPSEEK_LETTERS, DEEPSEEK_PUNCTUATION, r"\s+\z", DEEPSEEK_CJK, DIGITS)),
    "deepseek-coder": PreType((r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", DEEPSEEK_CJK, DIGIT)),
    "deepseek-v3 hunyuan-dense joyai-llm hy_v4": PreType((THREE_DIGITS, KANA_HAN, DEEPSEEK3)),
    "spark2_5": PreType((THREE_DIGITS, KANA_HAN, SPARK, DIGIT)),
    "afmoe": PreType((*THOUSANDS, AFMOE_SCRIPTS, DEEPSEEK3)),
    "bloom gpt3-finnish": PreType((BLOOM,), cleans_spaces=True),
    "poro-chat": PreType((BLOOM,)),
    "viking": PreType((BLOOM, DIGIT)),
    "superbpe": PreType((DIGITS, Before(r"(?>(?:[0-9]{3})+)(?![0-9])"), Before(TRIPLE))),
    "zonos3": PreType((ZONOS3,)),
    "gemma4 granite-embed-multi-311m": PreType((BY_LINE,), Spelling.MARKED, keeps_newline_runs=True, forces_bos=True),
    "sarvam-moe": PreType((BY_LINE,), Spelling.MARKED),
    "domyn-small": PreType((BY_LINE,), Spelling.MARKED, cleans_spaces=True),
    "mmbert": PreType(
        (BY_LINE, Before(MARK)),
        Spelling.MARKED,
        normalizer=(prepend_step("\n"), replace_step(rf"\n(?=[^\n{MARK}])", "\n" + MARK), replace_step(r"\A\n", "")),
        marks_lines=True,
        keeps_newline_runs=True,
        cleans_spaces=True,
    ),
    "whitespace": PreType((r"\S+",), Spelling.TEXT, cleans_spaces=True),
    "soprano": PreType(
        (DIGIT, r"\s+|[\p{L}\p{N}_]+|[^\p{L}\p{N}_\s]+"),
        Spelling.TEXT,
        lowercase=lowercase_keeping_dot,
        normalizer=(replace_step(r"\s+", " "),),
        has_unknown=True,
        cleans_spaces=True,
    ),
}
PRE_TYPES = {name: pre_type for names, pre_type in _TYPES.items() for name in names.split()}
