"""The pipelines that transformers' classes build from vocab.txt, or from vocab.json and merges.txt."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from explorer.core.backend.spec import Spec
from explorer.core.backend.staged import engine_for
from explorer.core.backend.steps import (
    Step,
    bert_normalizer,
    byte_level_step,
    replace_step,
    split_step,
)
from explorer.core.engine import Engine
from explorer.formats.tiktoken.split_patterns import QWEN
from explorer.formats.transformers import layouts
from explorer.formats.transformers.config import ModelConfig
from explorer.formats.transformers.layouts import Layout
from explorer.formats.transformers.materials import Materials

Maker = Callable[[Materials], Engine]

WORD_END = "</w>"
CLIP_WORDS = r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
QWEN_3_5 = QWEN.replace(r"\p{L}+", r"[\p{L}\p{M}]+").replace(r"[^\s\p{L}\p{N}]", r"[^\s\p{L}\p{M}\p{N}]")
NFC: Step = {"type": "NFC"}
BERT_WORDS: Step = {"type": "BertPreTokenizer"}


@dataclass(frozen=True)
class VocabFiles:
    """How a class makes a tokenizer of its older files."""

    #: The files that hold the vocabulary.
    files: tuple[str, ...]
    engine: Maker
    layout: Layout | Callable[[ModelConfig], Layout] = layouts.as_configured
    #: Flags for a role's token, where the files give it as bare text.
    flags: Mapping[str, Mapping[str, bool]] = field(default_factory=dict)
    #: Roles that only this class has.
    roles: Mapping[str, str] = field(default_factory=dict)
    #: Its special tokens that have no role, where the files list none.
    specials: tuple[str, ...] = ()
    #: The context length where the files give none.
    length: int | None = None
    #: The default of `clean_up_tokenization_spaces`.
    cleans_up_spaces: bool = False
    #: A class that cuts words in Python reads these files even if there is a tokenizer.json.
    is_python: bool = False


def wordpiece(given: Materials) -> Engine:
    return engine_for(wordpiece_spec(given))


def wordpiece_spec(given: Materials, *, clean: bool = True) -> Spec:
    config = given.config
    lowercase = config.setting("do_lower_case", bool, True)
    model = {
        "type": "WordPiece",
        "unk_token": given.roles.get("unk_token", ""),
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
    }
    normalizer = bert_normalizer(
        lowercase=lowercase,
        strip_accents=config.setting("strip_accents", bool, lowercase),
        chinese=config.setting("tokenize_chinese_chars", bool, True),
        clean=clean,
    )
    decoder = {"type": "WordPiece", "prefix": "##", "cleanup": True}
    return given.spec(model, normalizer=[normalizer], pre_tokenizer=[BERT_WORDS], decoder=[decoder])


def funnel(given: Materials) -> Engine:
    return engine_for(wordpiece_spec(given, clean=given.config.setting("clean_text", bool, True)))


def byte_level(*splits: Step, nfc: bool = False, prefix_space: bool = False, use_regex: bool = True) -> Maker:
    def make(given: Materials) -> Engine:
        add = given.config.setting("add_prefix_space", bool, prefix_space)
        last = byte_level_step(prefix_space=add, use_regex=use_regex)
        normalizer = [NFC] if nfc else []
        return engine_for(
            given.spec({"type": "BPE"}, normalizer=normalizer, pre_tokenizer=[*splits, last], decoder=[last])
        )

    return make


def _suffix_model(given: Materials) -> Step:
    return {"type": "BPE", "unk_token": given.roles.get("unk_token"), "end_of_word_suffix": WORD_END}


def clip(given: Materials) -> Engine:
    spec = given.spec(
        _suffix_model(given),
        normalizer=[NFC, replace_step(r"\s+", " "), {"type": "Lowercase"}],
        pre_tokenizer=[split_step(CLIP_WORDS, "Removed", invert=True), byte_level_step()],
        decoder=[byte_level_step()],
    )
    return engine_for(spec)


def whole_words(*, lowercase: bool) -> Maker:
    def make(given: Materials) -> Engine:
        spec = given.spec(
            _suffix_model(given),
            normalizer=[bert_normalizer(lowercase=lowercase)],
            pre_tokenizer=[BERT_WORDS],
            decoder=[{"type": "BPEDecoder", "suffix": WORD_END}],
        )
        return engine_for(spec)

    return make


def splinter_layout(config: ModelConfig) -> Layout:
    question_first = config.setting("padding_side", str, "right") == "right"
    return layouts.BERT[0], "cls A question . sep B:1 sep:1" if question_first else "cls A sep B:1 question . sep:1"


LINES, CHARACTERS, MERGES = ("vocab.txt",), ("vocab.json",), ("vocab.json", "merges.txt")
#: fairseq's dictionary, with a count after each token, and fastBPE's merges.
COUNTS = ("vocab.txt", "bpe.codes")
DIGITS: Step = {"type": "Digits", "individual_digits": True}
#: The mask takes the space before it, as the word that it hides would.
SPACED_MASK = {"mask_token": {"lstrip": True}}
STRIPPING = {f"{name}_token": {"lstrip": True, "rstrip": True} for name in ("pad", "eos", "unk")}
