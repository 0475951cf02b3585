"""A pipeline's settings in plain words."""

from collections.abc import Callable

from explorer.analysis.pipeline_tables import model_table
from explorer.core.backend.steps import (
    Step,
    regex_of,
)
from explorer.core.tokenizer import Tokenizer
from explorer.core.wording import counted

Phrases = dict[str, str | Callable[[Step], str]]

BEHAVIORS = {
    "Isolated": "cuts out each match of {} as a word",
    "Removed": "cuts at {}, and drops it",
    "MergedWithPrevious": "cuts after each {}",
    "MergedWithNext": "cuts before each {}",
    "Contiguous": "cuts out each run of {}",
}
PREPEND = {"always": ", and puts one first", "first": ", and puts one before the very first word", "never": ""}


def _pattern(step: Step) -> str:
    pattern = step["pattern"]
    if "String" in pattern:
        return f"“{pattern['String']}”"
    return f"/{regex_of(step)}/"


def _split(step: Step, what: str) -> str:
    behavior = step.get("behavior", "Isolated")
    if step.get("invert"):
        return f"keeps only the matches of {what}" if behavior == "Removed" else f"cuts around each match of {what}"
    return BEHAVIORS[behavior].format(what)


def _bert(step: Step) -> str:
    strips = step.get("lowercase") if step.get("strip_accents") is None else step["strip_accents"]
    actions = {
        "drops control characters and makes all whitespace a space": step.get("clean_text"),
        "puts spaces around Chinese characters": step.get("handle_chinese_chars"),
        "strips accents": strips,
        "lowercases": step.get("lowercase"),
    }
    return ", ".join(action for action, is_on in actions.items() if is_on) or "changes nothing"


def _metaspace(step: Step) -> str:
    return f"writes each space as {step['replacement']}{PREPEND[step['prepend']]}"


def _metaspace_decoder(step: Step) -> str:
    phrase = f"writes {step['replacement']} as a space"
    return phrase if step["prepend_scheme"] == "never" else f"{phrase}, but not at the start"


def _replace(step: Step) -> str:
    return f"replaces {_pattern(step)} with “{step['content']}”" if step["content"] else f"drops {_pattern(step)}"


def _tidies(step: Step) -> str:
    return ", and drops the space before punctuation" if step.get("cleanup") else ""


NORMALIZERS: Phrases = {
    "BertNormalizer": _bert,
    "ByteLevel": "spells each byte as a printable character",
    "Lowercase": "lowercases",
    "NFC": "joins letters with their accents (NFC)",
    "NFD": "separates letters from their accents (NFD)",
    "NFKC": "replaces look-alikes such as ﬁ with plain forms, and joins accents (NFKC)",
    "NFKD": "replaces look-alikes such as ﬁ with plain forms, and separates accents (NFKD)",
    "Nmt": "drops control characters and makes odd whitespace a space",
    "Precompiled": "applies SentencePiece's table of replacements",
    "Prepend": lambda step: f"puts “{step['prepend']}” first",
    "Replace": _replace,
    "Strip": lambda step: (
        f"strips whitespace on the {' and '.join(side for side in ('left', 'right') if step.get(f'strip_{side}'))}"
    ),
    "StripAccents": "drops combining marks",
}
PRE_TOKENIZERS: Phrases = {
    "BertPreTokenizer": "cuts at whitespace, which it drops, and around each punctuation mark",
    "ByteLevel": "spells each byte as a printable character",
    "CharDelimiterSplit": lambda step: f"cuts at “{step['delimiter']}”, and drops it",
    "Digits": lambda step: f"cuts out each {'digit' if step.get('individual_digits') else 'run of digits'}",
    "FixedLength": lambda step: f"cuts after every {step['length']} characters",
    "Metaspace": _metaspace,
    "PrefixSpace": "puts a space first, unless there is one",
    "Punctuation": lambda step: _split(step, "punctuation"),
    "Python": lambda step: step["does"],
    "Split": lambda step: _split(step, _pattern(step)),
    "UnicodeScripts": "cuts where the script changes",
    "Whitespace": "cuts into runs of letters and runs of punctuation, and drops whitespace",
    "WhitespaceSplit": "cuts at whitespace, and drops it",
}
DECODERS: Phrases = {
    "BPEDecoder": lambda step: f"writes {step['suffix']} as a space",
    "ByteFallback": "turns tokens such as <0x0A> into their bytes",
    "ByteLevel": "joins the tokens' bytes, and reads them as UTF-8",
    "CTC": lambda step: f"collapses repeated tokens, writes {step['word_delimiter_token']} as a space{_tidies(step)}",
    "Fuse": "joins the tokens",
    "Metaspace": _metaspace_decoder,
    "Replace": _replace,
    "Strip": lambda step: f"strips “{step['content']}” from the {'start' if step['start'] else 'end'}",
    "WordPiece": lambda step: f"puts a space before each token that lacks {step['prefix']}{_tidies(step)}",
}
MODELS = {
    "BPE": "BPE starts from single {unit}, and keeps joining the neighbours whose merge has the lowest rank.",
    "WordPiece": "WordPiece takes the longest token that starts what is left of the word, again and again.",
    "Unigram": "Unigram takes the cut whose tokens' scores (log probabilities) have the highest sum.",
    "WordLevel": "Each word is looked up whole.",
    "bytes": "Each byte is a token.",
    "characters": "Each character is a token.",
}


def stage_settings(tokenizer: Tokenizer) -> dict[str, str]:
    """What each stage does, by its name."""
    engine = tokenizer.engine
    stages, count = model_table(engine).stages, len(engine.added_tokens)
    before, after = (
        " ".join(tokenizer.convert_ids_to_tokens(ids)) for ids in (tokenizer.frame.before, tokenizer.frame.after)
    )
    inserts = [f"{tokens} {where} the text" for tokens, where in [(before, "before"), (after, "after")] if tokens]
    tidies = " Spaces before punctuation are then cleaned up." if tokenizer.cleans_up_spaces else ""
    return {
        "added tokens": f"Finds its {counted(count, 'added token')} first, and keeps each whole."
        if count
        else "There are none.",
        "normalizer": _sentence(NORMALIZERS, stages["normalizer"], "There is none."),
        "pre-tokenizer": _sentence(PRE_TOKENIZERS, stages["pre-tokenizer"], "There is none, so tokens can span words."),
        "model": _model(tokenizer),
        "post-processor": f"Inserts {' and '.join(inserts) or 'nothing'}.",
        "decoder": _sentence(DECODERS, stages["decoder"], "Joins the tokens.") + tidies,
    }


def _sentence(phrases: Phrases, settings: list[Step], otherwise: str) -> str:
    found = [(phrases.get(step["type"], f"applies {step['type']}"), step) for step in settings]
    text = "; ".join(phrase if isinstance(phrase, str) else phrase(step) for phrase, step in found)
    return f"{text[0].upper()}{text[1:]}." if text else otherwise


def _model(tokenizer: Tokenizer) -> str:
    engine, vocabulary = tokenizer.engine, tokenizer.vocabulary
    notation = vocabulary.notation
    sentences = [MODELS[engine.algorithm].format(unit="bytes" if notation.byte_level else "characters")]
    if model_table(engine).settings.get("ignore_merges"):
        sentences.append("A word that is itself a token is taken whole.")
    if notation.byte_fallback and engine.algorithm != "bytes":
        sentences.append("A character that it lacks becomes its bytes.")
    elif vocabulary.unknown_id is not None and not notation.byte_level:
        sentences.append(f"What it lacks becomes {vocabulary.spellings[vocabulary.unknown_id]}.")
    return " ".join(sentences)
