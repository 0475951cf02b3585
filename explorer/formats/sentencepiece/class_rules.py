"""What each of transformers' classes does around a SentencePiece model."""

import re
import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn

from explorer.core import limits
from explorer.core.backend.steps import (
    RustRegex,
    Step,
    replace_step,
)
from explorer.core.errors import ExplorerError
from explorer.formats.sentencepiece import language_codes as languages
from explorer.formats.transformers.classes import DEFAULT_ROLES
from explorer.formats.transformers.config import TOKENIZER_CONFIG, ModelConfig


@dataclass(frozen=True)
class Rules:
    #: The layout of a text and of a pair: A, B, roles without their "_token", or tokens, each with ":type id" if not 0.
    #: A token with "?" is left out if the text ends with it. None follows `add_bos_token` and `add_eos_token`.
    frame: tuple[str, str] | None = None
    #: Special tokens that take the first ids, and those that follow the pieces.
    first: Sequence[str] = ()
    last: Sequence[str] = ()
    #: For a class that DEFAULT_ROLES lacks.
    roles: Mapping[str, str] = field(default_factory=dict)
    #: Those of `last` that no text yields.
    untyped: Sequence[str] = ()
    #: The file that gives the ids, in place of the model.
    dictionary: str | None = None
    steps: Sequence[Step] = ()
    #: Whether the text after an added token gets the model's extra space too. None follows the setting `legacy`.
    spaces_each: bool | None = True
    has_target_codes: bool = False
    pads_left: bool = False
    notes: Sequence[str] = ()


def _roles(**tokens: str) -> dict[str, str]:
    return {f"{role}_token": token for role, token in tokens.items()}


LOWERCASE: Step = {"type": "Lowercase"}
PLAIN = _roles(bos="<s>", eos="</s>", unk="<unk>", pad="<pad>")
FAIRSEQ_FIRST = ("<s>", "<pad>", "</s>", "<unk>")

BERT_FRAME = ("cls A sep", "cls A sep B:1 sep:1")
ROBERTA_FRAME = ("bos A eos", "bos A eos eos B eos")
EOS_EACH = ("A eos", "A eos B eos")
EOS_ONCE = ("A eos", "A B eos")
NOTHING = ("A", "A B:1")

XLM_ROBERTA = Rules(ROBERTA_FRAME, FAIRSEQ_FIRST, ["<mask>"])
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
    chosen = config.setting(setting, str, next(iter(choices)))
    if chosen not in choices:
        raise ExplorerError(f"{setting} in {TOKENIZER_CONFIG} is {chosen[:40]!r}. Set it to {' or '.join(choices)}.")
    return choices[chosen].split()


def _refuse(config: ModelConfig, why: str) -> NoReturn:
    raise ExplorerError(
        f"{config.files.name} can't be tokenized exactly here: its {config.tokenizer_class} {why}. "
        "Use it through transformers, or open a copy of the model that has a tokenizer.json."
    )


def _translation(config: ModelConfig, rules: Rules, default: str, *, spelling: str = "{}", last: bool = False) -> Rules:
    """Insert the source language's token: first, or after the end of the text."""
    given = config.setting("src_lang", str, "")
    token = spelling.format((given or default).strip("_"))
    single, pair = (f"{layout} {token}" if last else f"{token} {layout}" for layout in rules.frame or EOS_ONCE)
    notes = [] if given else [f"{TOKENIZER_CONFIG} sets no src_lang, so the language token is the default, {token}."]
    return replace(rules, frame=(single, pair), notes=notes)


def _t5(config: ModelConfig, order: int = -1) -> Rules:
    return Rules(EOS_EACH, last=[f"<extra_id_{n}>" for n in _numbered(config, "extra_ids", 100)[::order]])


def _pegasus(config: ModelConfig) -> Rules:
    roles = config.roles(DEFAULT_ROLES["Pegasus"])
    masks = [config.tokenizer.get("mask_token_sent", "<mask_1>"), roles.get("mask_token")]
    reserved = [f"<unk_{n}>" for n in _numbered(config, "offset", 103)[2:]]
    # With no offset, as in BigBird-Pegasus, the model's own ids stand.
    first = ["<pad>", "</s>", *(mask for mask in masks if isinstance(mask, str)), *reserved] if reserved else []
    return Rules(EOS_ONCE, first)


def _mbart(config: ModelConfig, codes: str, default: str, *, last: bool) -> Rules:
    return _translation(config, Rules(EOS_ONCE, FAIRSEQ_FIRST, [*codes.split(), "<mask>"]), default, last=last)


def _nllb(config: ModelConfig) -> Rules:
    codes = " ".join(token.content for token in config.extra_special_tokens) or languages.NLLB
    return _mbart(config, codes, "eng_Latn", last=config.setting("legacy_behaviour", bool, False))


def _plbart(config: ModelConfig) -> Rules:
    base = "__java__ __python__ __en_XX__"
    choices = {"base": f"{base} <mask>", "multi": f"{base} __javascript__ __php__ __ruby__ __go__"}
    rules = Rules(EOS_ONCE, FAIRSEQ_FIRST, _choice(config, "language_codes", choices))
    if "<mask>" in rules.last and not config.setting("src_lang", str, ""):
        return rules
    return _translation(config, rules, "en_XX", spelling="__{}__", last=True)


def _m2m100(config: ModelConfig) -> Rules:
    codes = _choice(config, "language_codes", {"m2m100": languages.M2M100, "wmt21": languages.WMT21})
    rules = Rules(
        EOS_ONCE,
        roles=PLAIN | _roles(sep="</s>"),
        last=[f"__{code}__" for code in codes],
        dictionary="vocab.json",
    )
    return _translation(config, rules, "en", spelling="__{}__")


def _speech_to_text(config: ModelConfig) -> Rules:
    rules = Rules(EOS_ONCE, roles=PLAIN, dictionary="vocab.json")
    if not config.setting("lang_codes", str, ""):
        return rules
    codes = [f"<lang:{code}>" for code in _choice(config, "lang_codes", {"mustc": "pt fr ru nl ro it es de"})]
    token = f"<lang:{config.setting('tgt_lang', str, 'pt')}>"
    return replace(rules, frame=(f"{token} A eos", f"{token} A B eos"), last=codes)


def _deberta(config: ModelConfig) -> Rules:
    if config.setting("split_by_punct", bool, False):
        _refuse(config, "has split_by_punct set, and then cuts the text by rules of its own")
    return Rules(BERT_FRAME, steps=_lowercase(config, False))


def _speecht5(config: ModelConfig) -> Rules:
    if config.setting("normalize", bool, False):
        _refuse(config, "has normalize set, and then spells out numbers with its own Python code")
    return Rules(EOS_ONCE, roles=PLAIN)


def _siglip(config: ModelConfig) -> Rules:
    # Python's lower() writes a final sigma, and the library's doesn't.
    sigma = [replace_step(RustRegex(r"(?<=\p{L})Σ(?!\p{L})"), "ς")] if _lowercase(config, True) else []
    dropped = replace_step(RustRegex(f"[{re.escape(string.punctuation)}]"), "")
    steps = [*sigma, *_lowercase(config, True), dropped, replace_step(RustRegex(r"[\s\x1C-\x1F]"), " ")]
    return Rules(("A eos?", "A eos? B eos?"), steps=steps)


def _gpt_sw3(config: ModelConfig) -> Rules:
    dropped = replace_step(RustRegex(r"[\x00-\x08\x0B-\x1F\x7F-\xA0\xAD\x{200B}]"), "")
    spaces = replace_step(RustRegex("[\u2002\u2003\u2005\u2008-\u200a\u202f\u3000\ufffc]"), " ")
    return Rules(NOTHING, roles=PLAIN | _roles(eos="<|endoftext|>"), steps=[dropped, spaces, {"type": "NFC"}])


def _code_llama(config: ModelConfig) -> Rules:
    marks = ["▁<PRE>", "▁<SUF>", "▁<MID>", "▁<EOT>"]
    notes = ["<FILL_ME> is not rewritten into an infilling prompt. Type ▁<PRE>, ▁<SUF> and ▁<MID> for that."]
    return Rules(last=marks, spaces_each=False, notes=notes)


def _chatglm(config: ModelConfig) -> Rules:
    if "num_image_tokens" in config.tokenizer or "ice_text.model" in config.files:
        _refuse(config, "is the first ChatGLM's, which rewrites the text with its own Python code")
    is_second = "chatglm2" in config.setting("name_or_path", str, "").lower()
    return Rules(
        ("[gMASK] sop A", "[gMASK] sop A B eos"),
        roles=_roles(eos="</s>", unk="<unk>", pad="<unk>"),
        last=CHATGLM_MARKS + (() if is_second else CHATGLM_ROLES),
        untyped=("sop", "eop"),
        pads_left=True,
    )


#: By class, without its "Tokenizer". A function reads the class's settings.
CLASSES: dict[str, Rules | Callable[[ModelConfig], Rules]] = {
    "Albert": lambda c: Rules(BERT_FRAME, steps=_xlnet_steps(c, lowercase=True, keep_accents=False)),
    "Barthez": Rules(ROBERTA_FRAME),
    "Bartpho": replace(XLM_ROBERTA, roles=DEFAULT_ROLES["XLMRoberta"], dictionary="dict.txt"),
    "BertGeneration": Rules(NOTHING, roles=PLAIN | _roles(sep="<::::>")),
    "BigBird": Rules(BERT_FRAME),
    "Camembert": replace(XLM_ROBERTA, first=("<s>NOTUSED", "<pad>", "</s>NOTUSED", "<unk>", "<unk>NOTUSED")),
    "ChatGLM": _chatglm,
    "CodeLlama": _code_llama,
    "DebertaV2": _deberta,
    "Gemma": Rules(),
    "GPTSw3": _gpt_sw3,
    "Lasr": lambda c: _t5(c, order=1),
    "Llama": Rules(spaces_each=None),
    "M2M100": _m2m100,
    "Marian": Rules(EOS_ONCE, roles=DEFAULT_ROLES["T5"], dictionary="vocab.json", has_target_codes=True),
    "MBart": lambda c: _mbart(c, languages.MBART, "en_XX", last=True),
    "MBart50": lambda c: _mbart(c, languages.MBART50, "en_XX", last=False),
    "Nllb": _nllb,
    "Pegasus": _pegasus,
    "PLBart": _plbart,
    "Reformer": Rules(NOTHING),
    "RemBert": lambda c: Rules(BERT_FRAME, steps=_xlnet_steps(c, lowercase=False, keep_accents=True)),
    "SeamlessM4T": lambda c: _translation(c, Rules(first=("<pad>", "<unk>", "<s>", "</s>")), "eng", spelling="__{}__"),
    "Siglip": _siglip,
    "Siglip2": Rules(steps=[LOWERCASE]),
    "Speech2Text": _speech_to_text,
    "SpeechT5": _speecht5,
    "T5": _t5,
    "Tipsv2": lambda c: Rules(NOTHING, roles=_roles(unk="<unk>", pad="<pad>"), steps=_lowercase(c, True)),
    "Udop": Rules(EOS_EACH),
    "VideoPrism": lambda c: replace(_t5(c), frame=NOTHING),
    "XGLM": Rules(("eos A", "eos A eos eos B"), FAIRSEQ_FIRST, [f"<madeupword{n}>" for n in range(7)]),
    "XLMRoberta": XLM_ROBERTA,
    "XLNet": lambda c: Rules(
        ("A sep cls:2", "A sep B:1 sep:1 cls:2"),
        steps=_xlnet_steps(c, lowercase=False, keep_accents=False),
    ),
}
ALIASES = {"FNet": "Albert", "LayoutXLM": "XLMRoberta", "LLaMA": "Llama", "MLuke": "XLMRoberta", "MT5": "T5"}
#: What transformers 5.27 loses when it converts these classes' SentencePiece models.
LOST = dict.fromkeys(["Barthez", "FNet", "RemBert"], "the tokens around a text") | {"XGLM": "the order of the ids"}


def rules_for(config: ModelConfig) -> Rules | None:
    """None where the folder names none of these classes."""
    name = ALIASES.get(config.family, config.family)
    if (entry := CLASSES.get(name)) is None:
        return None
    rules = entry if isinstance(entry, Rules) else entry(config)
    if lost := LOST.get(config.family):
        note = f"These are the ids the model was trained on. Without a tokenizer.json, transformers 5.27 loses {lost}."
        rules = replace(rules, notes=[note])
    return replace(rules, roles=rules.roles or DEFAULT_ROLES[name])
