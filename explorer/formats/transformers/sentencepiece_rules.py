"""What each of transformers' classes does around a SentencePiece model."""

import re
import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from explorer.core import limits
from explorer.core.backend.steps import (
    RustRegex,
    Step,
    replace_step,
)
from explorer.formats.transformers import language_codes as languages
from explorer.formats.transformers import layouts
from explorer.formats.transformers.config import TOKENIZER_CONFIG, ModelConfig
from explorer.formats.transformers.layouts import Layout


@dataclass(frozen=True)
class SentencePieceRules:
    #: None follows `add_bos_token` and `add_eos_token`.
    frame: Layout | None = None
    #: Special tokens that take the first ids, and those that follow the pieces.
    first: Sequence[str] = ()
    last: Sequence[str] = ()
    #: Those of them that no text yields.
    untyped: Sequence[str] = ()
    #: The file that gives the ids, in place of the model.
    dictionary: str | None = None
    steps: Sequence[Step] = ()
    #: Whether the text after an added token gets the model's extra space too. None follows the setting `legacy`.
    spaces_each: bool | None = True
    has_target_codes: bool = False
    isolates_punctuation: bool = False
    #: Texts that the class writes otherwise for the model, and back again in decoding.
    aliases: Mapping[str, str] = field(default_factory=dict)
    #: Whether BOS is inserted where the config doesn't say.
    adds_bos: bool = False
    #: Roles that differ from the class's, where two models share its name.
    roles: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()


LOWERCASE: Step = {"type": "Lowercase"}
FAIRSEQ_FIRST = ("<s>", "<pad>", "</s>", "<unk>")

XLM_ROBERTA = SentencePieceRules(layouts.BOS_EOS, FAIRSEQ_FIRST, ["<mask>"])
CAMEMBERT = replace(XLM_ROBERTA, first=("<s>NOTUSED", "<pad>", "</s>NOTUSED", "<unk>", "<unk>NOTUSED"))
XGLM = SentencePieceRules(("eos A", "eos A eos eos B"), FAIRSEQ_FIRST, [f"<madeupword{n}>" for n in range(7)])
CODE_LLAMA = SentencePieceRules(
    last=["▁<PRE>", "▁<SUF>", "▁<MID>", "▁<EOT>"],
    spaces_each=False,
    adds_bos=True,
    notes=["<FILL_ME> is not rewritten into an infilling prompt. Type ▁<PRE>, ▁<SUF> and ▁<MID> for that."],
)
CHATGLM_MARKS = ("[MASK]", "[gMASK]", "[sMASK]", "sop", "eop")
CHATGLM_ROLES = ("<|system|>", "<|user|>", "<|assistant|>", "<|observation|>")


def _lowercase(config: ModelConfig, default: bool) -> list[Step]:
    return [LOWERCASE] if config.setting("do_lower_case", bool, default) else []


def _xlnet_steps(config: ModelConfig, *, lowercase: bool, keep_accents: bool) -> list[Step]:
    quotes = [replace_step("``", '"', literal=True), replace_step("''", '"', literal=True)]
    keep_accents = config.setting("keep_accents", bool, keep_accents)
    accents = [] if keep_accents else [{"type": "NFKD"}, {"type": "StripAccents"}]
    return [*quotes, *accents, *_lowercase(config, lowercase)]


def _numbered(config: ModelConfig, setting: str, default: int) -> range:
    limits.TOKEN_ID.check(count := config.setting(setting, int, default))
    return range(count)


def _choice(config: ModelConfig, setting: str, choices: Mapping[str, str]) -> list[str]:
    """The words of the choice that a setting names. The first is the default."""
    return choices[config.choice(setting, list(choices))].split()


def _translation(
    config: ModelConfig, rules: SentencePieceRules, default: str, *, spelling: str = "{}", last: bool = False
) -> SentencePieceRules:
    """Insert the source language's token: first, or after the end of the text."""
    given = config.setting("src_lang", str, "")
    token = spelling.format((given or default).strip("_"))
    single, pair = (f"{layout} {token}" if last else f"{token} {layout}" for layout in rules.frame or layouts.EOS_ONCE)
    notes = [] if given else [f"{TOKENIZER_CONFIG} sets no src_lang, so the language token is the default, {token}."]
    return replace(rules, frame=(single, pair), notes=notes)


def t5(config: ModelConfig, order: int = -1) -> SentencePieceRules:
    return SentencePieceRules(
        layouts.EOS_EACH, last=[f"<extra_id_{n}>" for n in _numbered(config, "extra_ids", 100)[::order]]
    )


def pegasus(config: ModelConfig) -> SentencePieceRules:
    roles = config.roles({"mask_token": "<mask_2>"})
    masks = [config.tokenizer.get("mask_token_sent", "<mask_1>"), roles.get("mask_token")]
    reserved = [f"<unk_{n}>" for n in _numbered(config, "offset", 103)[2:]]
    # With no offset, as in BigBird-Pegasus, the model's own ids stand.
    first = ["<pad>", "</s>", *(mask for mask in masks if isinstance(mask, str)), *reserved] if reserved else []
    return SentencePieceRules(layouts.EOS_ONCE, first)


def _with_codes(config: ModelConfig, codes: str, default: str, *, last: bool) -> SentencePieceRules:
    return _translation(
        config, SentencePieceRules(layouts.EOS_ONCE, FAIRSEQ_FIRST, [*codes.split(), "<mask>"]), default, last=last
    )


def nllb(config: ModelConfig) -> SentencePieceRules:
    codes = " ".join(token.content for token in config.extra_special_tokens) or languages.NLLB
    return _with_codes(config, codes, "eng_Latn", last=config.setting("legacy_behaviour", bool, False))


def plbart(config: ModelConfig) -> SentencePieceRules:
    base = "__java__ __python__ __en_XX__"
    choices = {"base": f"{base} <mask>", "multi": f"{base} __javascript__ __php__ __ruby__ __go__"}
    rules = SentencePieceRules(layouts.EOS_ONCE, FAIRSEQ_FIRST, _choice(config, "language_codes", choices))
    if "<mask>" in rules.last and not config.setting("src_lang", str, ""):
        return rules
    return _translation(config, rules, "en_XX", spelling="__{}__", last=True)


def m2m100(config: ModelConfig) -> SentencePieceRules:
    codes = _choice(config, "language_codes", {"m2m100": languages.M2M100, "wmt21": languages.WMT21})
    rules = SentencePieceRules(
        layouts.EOS_ONCE,
        last=[f"__{code}__" for code in codes],
        dictionary="vocab.json",
    )
    return _translation(config, rules, "en", spelling="__{}__")


def speech_to_text(config: ModelConfig) -> SentencePieceRules:
    rules = SentencePieceRules(layouts.EOS_ONCE, dictionary="vocab.json")
    if not config.setting("lang_codes", str, ""):
        return rules
    codes = [f"<lang:{code}>" for code in _choice(config, "lang_codes", {"mustc": "pt fr ru nl ro it es de"})]
    token = f"<lang:{config.setting('tgt_lang', str, 'pt')}>"
    return replace(rules, frame=(f"{token} A eos", f"{token} A B eos"), last=codes)


def deberta(config: ModelConfig) -> SentencePieceRules:
    isolates = config.setting("split_by_punct", bool, False)
    return SentencePieceRules(layouts.BERT, steps=_lowercase(config, False), isolates_punctuation=isolates)


def speecht5(config: ModelConfig) -> SentencePieceRules:
    if config.setting("normalize", bool, False):
        config.refuse("SpeechT5Tokenizer has normalize set, and then spells out numbers with its own Python code")
    return SentencePieceRules(layouts.EOS_ONCE)


def siglip(config: ModelConfig) -> SentencePieceRules:
    # Python's lower() writes a final sigma, and the library's doesn't.
    sigma = [replace_step(RustRegex(r"(?<=\p{L})Σ(?!\p{L})"), "ς")] if _lowercase(config, True) else []
    dropped = replace_step(RustRegex(f"[{re.escape(string.punctuation)}]"), "")
    steps = [*sigma, *_lowercase(config, True), dropped, replace_step(RustRegex(r"[\s\x1C-\x1F]"), " ")]
    return SentencePieceRules(layouts.EOS_UNLESS_TYPED, steps=steps)


def gpt_sw3(config: ModelConfig) -> SentencePieceRules:
    dropped = replace_step(RustRegex(r"[\x00-\x08\x0B-\x1F\x7F-\xA0\xAD\x{200B}]"), "")
    spaces = replace_step(RustRegex("[\u2002\u2003\u2005\u2008-\u200a\u202f\u3000\ufffc]"), " ")
    return SentencePieceRules(layouts.NOTHING, steps=[dropped, spaces, {"type": "NFC"}])


def chatglm(config: ModelConfig) -> SentencePieceRules:
    if "num_image_tokens" in config.tokenizer or "ice_text.model" in config.files:
        return _first_chatglm(config)
    is_second = "chatglm2" in config.setting("name_or_path", str, "").lower()
    return SentencePieceRules(
        ("[gMASK] sop A", "[gMASK] sop A B eos"),
        last=CHATGLM_MARKS + (() if is_second else CHATGLM_ROLES),
        untyped=("sop", "eop"),
    )


def _first_chatglm(config: ModelConfig) -> SentencePieceRules:
    images = [f"<image_{n}>" for n in _numbered(config, "num_image_tokens", 20_000)]
    spaces = [replace_step(RustRegex(r"[\s\x1C-\x1F]+"), " "), replace_step(RustRegex(r"\A | \z"), "")]
    return SentencePieceRules(
        ("A [gMASK] bos", "A [gMASK] bos B eos"),
        first=images,
        untyped=images,
        steps=[*(spaces if config.setting("remove_space", bool, False) else []), *_lowercase(config, False)],
        aliases={"\n": "<n>", "\t": "<|tab|>"} | {" " * n: f"<|blank_{n}|>" for n in range(2, 81)},
        roles={"bos_token": "<sop>", "eos_token": "<eop>", "pad_token": "<pad>", "mask_token": "[MASK]"},
    )


def internlm(config: ModelConfig) -> SentencePieceRules:
    """Unlike Llama's class, it puts BOS and EOS around a pair only once."""
    single, _ = layouts.as_configured(config, bos=True)
    return SentencePieceRules((single, single.replace("A", "A B")))


def albert(config: ModelConfig) -> SentencePieceRules:
    return SentencePieceRules(layouts.BERT, steps=_xlnet_steps(config, lowercase=True, keep_accents=False))


def rembert(config: ModelConfig) -> SentencePieceRules:
    return SentencePieceRules(layouts.BERT, steps=_xlnet_steps(config, lowercase=False, keep_accents=True))


def xlnet(config: ModelConfig) -> SentencePieceRules:
    return SentencePieceRules(
        ("A sep cls:2", "A sep B:1 sep:1 cls:2"), steps=_xlnet_steps(config, lowercase=False, keep_accents=False)
    )


def mbart(config: ModelConfig) -> SentencePieceRules:
    return _with_codes(config, languages.MBART, "en_XX", last=True)


def mbart50(config: ModelConfig) -> SentencePieceRules:
    return _with_codes(config, languages.MBART50, "en_XX", last=False)


def seamless(config: ModelConfig) -> SentencePieceRules:
    return _translation(config, SentencePieceRules(first=("<pad>", "<unk>", "<s>", "</s>")), "eng", spelling="__{}__")


def tipsv2(config: ModelConfig) -> SentencePieceRules:
    return SentencePieceRules(layouts.NOTHING, steps=_lowercase(config, True))


def video_prism(config: ModelConfig) -> SentencePieceRules:
    return replace(t5(config), frame=layouts.NOTHING)
