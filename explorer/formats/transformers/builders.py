"""How each of transformers' classes makes a tokenizer when there is no tokenizer.json."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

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
from explorer.formats.transformers import characters, whisper
from explorer.formats.transformers.config import ModelConfig
from explorer.formats.transformers.layouts import Layout
from explorer.formats.transformers.materials import Materials

Maker = Callable[[Materials], Engine]

WORD_END = "</w>"
CLIP_WORDS = r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
QWEN_3_5 = QWEN.replace(r"\p{L}+", r"[\p{L}\p{M}]+").replace(r"[^\s\p{L}\p{N}]", r"[^\s\p{L}\p{M}\p{N}]")
NFC: Step = {"type": "NFC"}
BERT_WORDS: Step = {"type": "BertPreTokenizer"}

BERT = "cls A sep", "cls A sep B:1 sep:1"
ONE_TYPE = "cls A sep", "cls A sep B sep"
ROBERTA = "cls A sep", "cls A sep sep B sep"


def _bos_and_eos(config: ModelConfig) -> Layout:
    before, after = ([name] * config.setting(f"add_{name}_token", bool, False) for name in ("bos", "eos"))
    single = [*before, "A", *after]
    return " ".join(single), " ".join([*single, *(f"{word}:1" for word in [*before, "B", *after])])


@dataclass(frozen=True)
class Recipe:
    #: The files that hold the vocabulary.
    files: tuple[str, ...]
    engine: Maker
    layout: Layout | Callable[[ModelConfig], Layout] = _bos_and_eos
    #: Flags for a role's token, where the files give it as bare text.
    flags: Mapping[str, Mapping[str, bool]] = field(default_factory=dict)
    #: Roles that only this class has.
    roles: Mapping[str, str] = field(default_factory=dict)
    #: The context length where the files give none.
    length: int | None = None
    remark: str = ""


def _wordpiece(given: Materials) -> Engine:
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
        clean=config.family != "Funnel" or config.setting("clean_text", bool, True),
    )
    decoder = {"type": "WordPiece", "prefix": "##", "cleanup": True}
    return engine_for(given.spec(model, normalizer=[normalizer], pre_tokenizer=[BERT_WORDS], decoder=[decoder]))


def _byte_level(*splits: Step, nfc: bool = False, prefix_space: bool = False, use_regex: bool = True) -> Maker:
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


def _clip(given: Materials) -> Engine:
    spec = given.spec(
        _suffix_model(given),
        normalizer=[NFC, replace_step(r"\s+", " "), {"type": "Lowercase"}],
        pre_tokenizer=[split_step(CLIP_WORDS, "Removed", invert=True), byte_level_step()],
        decoder=[byte_level_step()],
    )
    return engine_for(spec)


def _whole_words(*, lowercase: bool) -> Maker:
    def make(given: Materials) -> Engine:
        spec = given.spec(
            _suffix_model(given),
            normalizer=[bert_normalizer(lowercase=lowercase)],
            pre_tokenizer=[BERT_WORDS],
            decoder=[{"type": "BPEDecoder", "suffix": WORD_END}],
        )
        return engine_for(spec)

    return make


def _splinter(config: ModelConfig) -> Layout:
    question_first = config.setting("padding_side", str, "right") == "right"
    return BERT[0], "cls A question . sep B:1 sep:1" if question_first else "cls A sep B:1 question . sep:1"


LINES, CHARACTERS, MERGES = ("vocab.txt",), ("vocab.json",), ("vocab.json", "merges.txt")
DIGITS: Step = {"type": "Digits", "individual_digits": True}
#: The mask takes the space before it, as the word that it hides would.
SPACED_MASK = {"mask_token": {"lstrip": True}}
STRIPPING = {f"{name}_token": {"lstrip": True, "rstrip": True} for name in ("pad", "eos", "unk")}

RECIPES = {
    "Bert": Recipe(LINES, _wordpiece, BERT),
    "Funnel": Recipe(LINES, _wordpiece, ("cls:2 A sep", "cls:2 A sep B:1 sep:1")),
    "MPNet": Recipe(LINES, _wordpiece, ROBERTA, SPACED_MASK),
    "Splinter": Recipe(LINES, _wordpiece, _splinter, roles={"question_token": "[QUESTION]"}),
    "Blenderbot": Recipe(
        MERGES,
        _byte_level(prefix_space=True),
        ("A eos", "A eos B:1 eos:1"),
        SPACED_MASK,
        remark="Blenderbot was trained with EOS after its input, so that is inserted. transformers 5 leaves it out.",
    ),
    "CLIP": Recipe(MERGES, _clip, ("bos A eos", "bos A eos eos B eos")),
    "CodeGen": Recipe(MERGES, _byte_level()),
    "Cohere": Recipe(MERGES, _byte_level(DIGITS, nfc=True)),
    "Deberta": Recipe(
        MERGES,
        _byte_level(),
        BERT,
        remark="DeBERTa was trained with one [SEP] between a pair, so one is inserted. transformers 5 inserts two.",
    ),
    "GPT2": Recipe(MERGES, _byte_level()),
    "GPTNeoX": Recipe(MERGES, _byte_level(nfc=True)),
    "Herbert": Recipe(MERGES, _whole_words(lowercase=False), BERT),
    "LayoutLMv3": Recipe(MERGES, _byte_level(prefix_space=True), ROBERTA),
    "Luke": Recipe(
        MERGES,
        _byte_level(),
        ROBERTA,
        roles={"entity_1_token": "<ent>", "entity_2_token": "<ent2>"},
        remark="LUKE's entities have their own vocabulary. transformers 5 adds [PAD] and three more to the text's.",
    ),
    "MarkupLM": Recipe(MERGES, _byte_level(), ONE_TYPE, SPACED_MASK),
    "OpenAIGPT": Recipe(MERGES, _whole_words(lowercase=True)),
    "Qwen2": Recipe(MERGES, _byte_level(split_step(QWEN), nfc=True, use_regex=False)),
    "Qwen3_5": Recipe(MERGES, _byte_level(split_step(QWEN_3_5), nfc=True, use_regex=False)),
    "Roberta": Recipe(MERGES, _byte_level(), ROBERTA),
    "Whisper": Recipe(MERGES, _byte_level(), whisper.layout),
    "ByT5": Recipe((), characters.byt5, ("A eos?", "A eos? B eos?"), STRIPPING),
    "Canine": Recipe((), characters.canine, ONE_TYPE, length=2048),
    "Dia": Recipe((), characters.dia, ("A", "A B")),
    "Esm": Recipe(LINES, characters.esm, ("cls A eos", "cls A eos B:1 eos:1")),
    "Mgpstr": Recipe(CHARACTERS, characters.mgp_str, ("A", "A B:1")),
    "Perceiver": Recipe((), characters.perceiver, BERT, length=2048),
    "Wav2Vec2CTC": Recipe(CHARACTERS, characters.wav2vec2, ("A", "A B:1"), roles={"word_delimiter_token": "|"}),
}
