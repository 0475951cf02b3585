"""What transformers' Python tokenizers make of their files: a segmenter, and a model for its words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from explorer.core.backend.staged import engine_for
from explorer.core.backend.steps import WHITESPACE_SPLIT, bert_normalizer, python_step
from explorer.core.engine import Engine
from explorer.core.errors import ExplorerError
from explorer.formats.extras import require
from explorer.formats.segmented import japanese
from explorer.formats.segmented.engine import SegmentedEngine, Segmenter
from explorer.formats.segmented.moses import Moses
from explorer.formats.segmented.segmenters import CHINESE, BasicWords, Whitespace, WhitespaceKeepingNewline
from explorer.formats.segmented.subwords import Characters, ContinuedBpe, Subwords, WholeWords, WordEndBpe, WordPieces
from explorer.formats.transformers import builders, layouts
from explorer.formats.transformers.builders import COUNTS, LINES, MERGES, VocabFiles
from explorer.formats.transformers.config import TOKENIZER_CONFIG, ModelConfig, checked
from explorer.formats.transformers.materials import Materials

#: The arguments of Japanese BERT's analyzers that are followed. The others name files on their author's machine.
ANALYZER_SETTINGS = {
    "mecab": {"normalize_text", "mecab_dic"},
    "sudachi": {"normalize_text", "trim_whitespace", "sudachi_split_mode", "sudachi_dict_type"},
}


def _unknown(given: Materials) -> str:
    token = given.roles.get("unk_token", "")
    if token not in given.vocab:
        raise ExplorerError(
            f"The vocabulary lacks its unknown token, {token[:60]!r}. Correct unk_token in {TOKENIZER_CONFIG}."
        )
    return token


def _merges(given: Materials) -> list[tuple[str, str]]:
    """Of a pair that is listed twice, the later rank counts."""
    return list(dict.fromkeys((left, right) for left, right in reversed(given.merges or ())))[::-1]


def continued_bpe(given: Materials, *, keeps_separators: bool = False) -> Engine:
    markers = frozenset(token.content for _, token in given.declared if token.special)
    subwords = ContinuedBpe(given.vocab, _unknown(given), _merges(given), markers)
    return SegmentedEngine.of(WhitespaceKeepingNewline(keeps_separators), subwords, given.declared)


def bertweet(given: Materials) -> Engine:
    if given.config.setting("normalization", bool, False):
        given.config.refuse(
            "BertweetTokenizer has normalization set, and then rewrites tweets with its own Python code"
        )
    return continued_bpe(given)


def _moses_bpe(given: Materials, moses: Moses) -> Engine:
    return SegmentedEngine.of(moses, WordEndBpe(given.vocab, _unknown(given), _merges(given)), given.declared)


def xlm(given: Materials) -> Engine:
    lowercase = given.config.setting("do_lowercase_and_remove_accent", bool, True)
    return _moses_bpe(given, Moses("en", lowercase_words=lowercase))


def flaubert(given: Materials) -> Engine:
    lowercase = given.config.setting("do_lowercase", bool, False)
    return _moses_bpe(given, Moses("fr", composes=True, lowercase_text=lowercase))


def biogpt(given: Materials) -> Engine:
    return _moses_bpe(given, Moses("en", normalizes=False, escapes=True))


def fsmt(given: Materials) -> Engine:
    config = given.config
    if config.files.chosen == "vocab-tgt.json":
        raise ExplorerError("vocab-tgt.json numbers a translation's tokens, and has no merges. Open the whole folder.")
    languages = config.setting("langs", list, [])
    if len(languages) != 2 or not (isinstance(languages[0], str) and languages[0].isalpha()):
        raise ExplorerError(f'langs in {TOKENIZER_CONFIG} must be two languages, such as ["en", "ru"]. Set it there.')
    lowercase = config.setting("do_lower_case", bool, False)
    return _moses_bpe(given, Moses(languages[0], lowercase_text=lowercase, escapes=True))


def _refuse_never_split(config: ModelConfig) -> None:
    if config.setting("never_split", list, []):
        config.refuse(f"{TOKENIZER_CONFIG} sets never_split, which is not followed")


def prophetnet(given: Materials) -> Engine:
    config = given.config
    segmenter: Segmenter = Whitespace()
    if config.setting("do_basic_tokenize", bool, True):
        _refuse_never_split(config)
        lowercase = config.setting("do_lower_case", bool, True)
        strips_accents = config.setting("strip_accents", bool, lowercase)
        segmenter = BasicWords(lowercase, strips_accents, config.setting("tokenize_chinese_chars", bool, True))
    return SegmentedEngine.of(segmenter, WordPieces(given.vocab, _unknown(given)), given.declared)


def bert_japanese(given: Materials) -> Engine:
    config = given.config
    kind = config.choice("subword_tokenizer_type", ("wordpiece", "character", "sentencepiece"))
    if kind == "sentencepiece":
        config.refuse("BertJapaneseTokenizer runs SentencePiece on each word, with rules of its own")
    segmenter = _japanese_segmenter(config)
    subwords: type[Subwords] = WholeWords
    if config.setting("do_subword_tokenize", bool, True):
        subwords = Characters if kind == "character" else WordPieces
        segmenter = japanese.Resplit(segmenter, by_characters=kind == "character")
    return SegmentedEngine.of(segmenter, subwords(given.vocab, _unknown(given)), given.declared)


def _japanese_segmenter(config: ModelConfig) -> Segmenter:
    if not config.setting("do_word_tokenize", bool, True):
        return Unsegmented()
    kind = config.choice("word_tokenizer_type", ("basic", "mecab", "sudachi", "jumanpp"))
    lowercase = config.setting("do_lower_case", bool, False)
    if lowercase or kind == "basic":
        _refuse_never_split(config)
    if kind == "basic":
        return BasicWords(lowercase, strips_accents=lowercase, isolates_chinese=False)
    if kind == "jumanpp":
        config.refuse("BertJapaneseTokenizer cuts words with Juman++, a separate program")

    settings = config.setting(f"{kind}_kwargs", dict, {})
    if others := [name for name, value in settings.items() if value and name not in ANALYZER_SETTINGS[kind]]:
        config.refuse(f"{kind}_kwargs sets {others[0][:60]}, which is not followed")

    def flag(name: str, default: bool) -> bool:
        return bool(checked(settings.get(name, default), bool, name, TOKENIZER_CONFIG))

    def choice(name: str, choices: Sequence[str]) -> str:
        if (chosen := settings.get(name, choices[0])) not in choices:
            config.refuse(f"{name} is {repr(chosen)[:40]}, and not one of {', '.join(choices)}")
        return str(chosen)

    normalizes = flag("normalize_text", True)
    if kind == "mecab":
        return japanese.Mecab(choice("mecab_dic", japanese.MECAB_DICTIONARIES), normalizes, lowercase)
    dictionary = choice("sudachi_dict_type", japanese.SUDACHI_DICTIONARIES)
    mode = choice("sudachi_split_mode", japanese.SUDACHI_MODES)
    return japanese.Sudachi(dictionary, normalizes, lowercase, mode, flag("trim_whitespace", False))


class Unsegmented(Segmenter):
    does = "takes a text as Japanese BERT's Python code does"

    def __call__(self, text: str) -> list[str]:
        return [text] if text else []


@dataclass(frozen=True)
class JiebaWords:
    """RoFormer keeps a word of jieba's only if it is a token. Of any other, each Chinese character is a word."""

    tokens: frozenset[str]

    def __call__(self, text: str) -> list[str]:
        words: list[str] = require("rjieba").cut(text, False)
        return [
            part
            for word in words
            for part in ([word] if word in self.tokens else CHINESE.sub(r" \g<0> ", word).split())
        ]


def roformer(given: Materials) -> Engine:
    require("rjieba")
    lowercase = given.config.setting("do_lower_case", bool, True)
    strips_accents = given.config.setting("strip_accents", bool, lowercase)
    spec = replace(
        builders.wordpiece_spec(given),
        normalizer=(bert_normalizer(lowercase=lowercase, strip_accents=strips_accents, chinese=False),),
        pre_tokenizer=(python_step("cuts words with jieba", JiebaWords(frozenset(given.vocab))), WHITESPACE_SPLIT),
    )
    return engine_for(spec)


_python = partial(VocabFiles, is_python=True)
_XLM_SPECIALS = tuple(f"<special{n}>" for n in range(10))
_XLM_LAYOUT = "bos A sep", "bos A sep B:1 sep:1"
_SEP_EACH = "A sep", "A sep B:1 sep:1"

PHOBERT = _python(COUNTS, continued_bpe, layouts.ROBERTA)
BERTWEET = _python(COUNTS, bertweet, layouts.ROBERTA)
CTRL = _python(MERGES, partial(continued_bpe, keeps_separators=True), ("A", "A B"))
PROPHETNET = _python(
    ("prophetnet.tokenizer",), prophetnet, _SEP_EACH, roles={"x_sep_token": "[X_SEP]"}, cleans_up_spaces=True
)
XLM = _python(MERGES, xlm, _XLM_LAYOUT, specials=_XLM_SPECIALS)
FLAUBERT = _python(MERGES, flaubert, _XLM_LAYOUT, specials=_XLM_SPECIALS)
FSMT = _python(("vocab-src.json", "merges.txt"), fsmt, _SEP_EACH)
BIOGPT = _python(MERGES, biogpt, ("sep A", "sep A sep:1 B:1"))
BERT_JAPANESE = _python(LINES, bert_japanese, layouts.BERT)
ROFORMER = _python(LINES, roformer, layouts.BERT)
