"""tiktoken's rank files: a token in base64 and its rank on each line.

Such a file holds neither its split pattern nor its special tokens, so those come from recognising it.
"""

import base64
import codecs
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from explorer.core.backend.byte_models import Splitter
from explorer.core.backend.pipeline import PipelineEngine
from explorer.core.backend.spec import Spec
from explorer.core.backend.steps import (
    RustRegex,
    split_step,
)
from explorer.core.errors import ExplorerError, NeedsSplitPattern
from explorer.core.frame import Frame
from explorer.core.info import Info, NativeChat
from explorer.core.tokenizer import Tokenizer
from explorer.formats.tiktoken import bpe, split_patterns
from explorer.formats.transformers import layouts
from explorer.formats.transformers.classes import class_of
from explorer.formats.transformers.config import ModelConfig
from explorer.formats.transformers.layouts import Layout, frame_of
from explorer.formats.transformers.model_info import model_info
from explorer.sources import openai
from explorer.sources.files import Files


@dataclass(frozen=True)
class Scheme:
    """What a rank file's maker runs it with."""

    pattern: str
    #: Of the file, with a newline after each line.
    sha256: str = ""
    specials: Mapping[int, str] = field(default_factory=dict)
    roles: Mapping[str, str] = field(default_factory=dict)
    adds_bos: bool = False
    composes: bool = False
    #: What is inserted, where the class ignores `add_bos_token` and `add_eos_token`.
    layout: Layout | None = None


def _named(start: int, *names: str) -> dict[int, str]:
    return {token_id: f"<|{name}|>" for token_id, name in enumerate(" ".join(names).split(), start)}


def _spare(prefix: str, start: int, stop: int) -> str:
    return " ".join(f"{prefix}{n}" for n in range(start, stop))


def _openai(encoding: str, pattern: str, specials: Mapping[int, str]) -> dict[str, Scheme]:
    return {encoding: Scheme(pattern, openai.ENCODINGS[encoding].sha256, specials, {"eos_token": "<|endoftext|>"})}


FIM, SPARE = "fim_prefix fim_middle fim_suffix", "reserved_special_token_"
HARMONY = _named(200_000, _spare("reserved_", 200_000, 201_088)) | _named(199_998, "startoftext endoftext")
HARMONY |= _named(200_002, "return constrain") | _named(200_005, "channel start end message")
HARMONY |= _named(200_012, "call") | _named(200_018, "endofprompt")
LLAMA3 = _named(
    128_000,
    f"begin_of_text end_of_text {_spare(SPARE, 0, 2)} finetune_right_pad_id step_id start_header_id end_header_id",
    f"eom_id eot_id python_tag image {_spare(SPARE, 2, 246)}",
)
TEXT_SPARE, VISION_SPARE = f"text_post_train_{SPARE}", f"vision_{SPARE}"
LLAMA4 = _named(
    200_000,
    f"begin_of_text end_of_text {FIM} header_start header_end eom eot step {_spare(TEXT_SPARE, 0, 6)}",
    f"python_start python_end finetune_right_pad {_spare(TEXT_SPARE, 8, 69)}",
    f"image_start image_end {_spare(VISION_SPARE, 0, 2)} tile_x_separator tile_y_separator",
    f"{_spare(VISION_SPARE, 2, 6)} image {VISION_SPARE}6 patch {_spare(VISION_SPARE, 7, 1048)}",
    f"{_spare(f'reasoning_{SPARE}', 0, 8)} reasoning_thinking_start reasoning_thinking_end {_spare(SPARE, 0, 904)}",
)
LLAMA_ROLES = {"bos_token": "<|begin_of_text|>", "eos_token": "<|end_of_text|>"}

#: Of schemes that share a file, the first is the default.
SCHEMES = {
    **_openai("r50k_base", split_patterns.GPT2, _named(50_256, "endoftext")),
    **_openai("p50k_base", split_patterns.GPT2, _named(50_256, "endoftext")),
    **_openai("p50k_edit", split_patterns.GPT2, _named(50_256, "endoftext") | _named(50_281, FIM)),
    # tiktoken's pattern also keeps whitespace whole at the end of a text. It is slower, and gives the same ids here,
    # as no token goes on past its last newline.
    **_openai("cl100k_base", split_patterns.LLAMA3, _named(100_257, "endoftext", FIM) | _named(100_276, "endofprompt")),
    **_openai("o200k_base", split_patterns.O200K, _named(199_999, "endoftext") | _named(200_018, "endofprompt")),
    **_openai("o200k_harmony", split_patterns.O200K, HARMONY),
    "Llama 3": Scheme(
        split_patterns.LLAMA3,
        "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55",
        LLAMA3,
        LLAMA_ROLES | {"pad_token": "<|finetune_right_pad_id|>"},
        adds_bos=True,
    ),
    "Llama 4": Scheme(
        split_patterns.O200K,
        "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed",
        LLAMA4,
        LLAMA_ROLES | {"pad_token": "<|finetune_right_pad|>"},
        adds_bos=True,
    ),
    "Qwen": Scheme(
        split_patterns.QWEN,
        "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186",
        _named(151_643, "endoftext im_start im_end", _spare("extra_", 0, 205)),
        {"eos_token": "<|endoftext|>"},
        composes=True,
    ),
}
GLM4_SPECIALS = (
    "<|endoftext|> [MASK] [gMASK] [sMASK] <sop> <eop> <|system|> <|user|> <|assistant|> <|observation|> "
    "<|begin_of_image|> <|end_of_image|> <|begin_of_video|> <|end_of_video|>"
)
KIMI_RESERVED = 256
KIMI_TOOLS = (
    "The tools' count is an estimate. Kimi's own code sorts their keys, and from K2.5 on writes them as TypeScript, "
    "and here only its template runs."
)
TRIAL_TEXT = "It's  12345 Words_and (marks)!\r\n\t né e\u0301 你好 🦊 \0 "


def recognises(head: bytes) -> bool:
    line = rb"(?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2}[ \t]+\d+[ \t]*[\r\n]\s*"
    return bool(re.match(rb"(\xef\xbb\xbf)?\s*(?:%b){4}" % line, head))


def build(files: Files, file: str, *, split_pattern: str | None = None) -> Tokenizer:
    words = files.read(file).removeprefix(codecs.BOM_UTF8).split()
    config, notes = ModelConfig(files), list[str]()
    name, scheme = _recognise(words, file)
    is_known_file = scheme is not None
    if not is_known_file:
        name, scheme = _by_class(config, file, len(words) // 2)
    if split_pattern:
        notes += _check_pattern(split_pattern)
        if scheme and scheme.pattern != split_pattern:
            notes.append(f"{file} holds {name}'s ranks, and is split by the pattern given instead of its own.")
        scheme = replace(scheme, pattern=split_pattern) if scheme else Scheme(split_pattern)
    elif scheme is None:
        parse(words, file)
        raise NeedsSplitPattern(
            f"{file} is a rank file that isn't recognised, and such a file doesn't hold its split pattern. "
            "Give the `pat_str` from its maker's code as the split pattern.",
            option="split_pattern",
        )
    declared = {token_id: token.content for token_id, token in config.declared_tokens if token_id is not None}
    specials = {token: token_id for token_id, token in {**scheme.specials, **declared}.items()}

    def make() -> Spec:
        tokens, ranks = parse(words, file)
        if taken := set(specials.values()).intersection(ranks):
            raise ExplorerError(f"The config gives a token the id {min(taken)}, which {file} uses. Correct the config.")
        return bpe.ranked_spec(bpe.ranked_model(tokens, ranks, specials, file), scheme.pattern, specials)

    def adapt(spec: Spec) -> Spec:
        spec = spec.with_added_tokens(token for _, token in config.declared_tokens)
        return replace(spec, normalizer=({"type": "NFC"},)) if scheme.composes else spec

    engine = bpe.cached_engine(make, name if is_known_file and not (split_pattern or declared) else None, adapt)
    roles = {role: token for role, token in scheme.roles.items() if token in specials}

    def inserted(end: str, default: bool) -> list[int]:
        token_id = engine.token_id(config.roles(roles).get(f"{end}_token", ""))
        return [token_id] if config.setting(f"add_{end}_token", bool, default) and token_id is not None else []

    native_chat = None
    if name in openai.ENCODINGS:
        native_chat = NativeChat("openai", files.name.lower() if isinstance(files, openai.OpenAIFiles) else name)
    info = model_info(
        config,
        f"tiktoken ranks ({name})" if name else "tiktoken ranks",
        special_tokens=roles,
        notes=notes,
        native_chat=native_chat,
    )
    if name == "Kimi":
        info = replace(info, tools_caveat=KIMI_TOOLS)
    if scheme.layout:
        return Tokenizer(engine, frame_of(scheme.layout, info.special_tokens, engine), info)
    return Tokenizer(engine, Frame.around(inserted("bos", scheme.adds_bos), inserted("eos", False)), info)


def ranks_tokenizer(
    tokens: Sequence[bytes], ranks: Sequence[int], pattern: str, specials: Mapping[str, int], name: str
) -> Tokenizer:
    """From the parts of a live tiktoken.Encoding. It inserts nothing."""
    spec = bpe.ranked_spec(bpe.ranked_model(tokens, ranks, specials, name), pattern, specials)
    roles = {"eos_token": "<|endoftext|>"} if "<|endoftext|>" in specials else {}
    return Tokenizer(PipelineEngine(spec), Frame(), Info(name, "tiktoken ranks", special_tokens=roles))


def _check_pattern(pattern: str) -> list[str]:
    """A note if it leaves text out."""
    invalid = "The split pattern is not a valid regular expression ({reason}). Correct it."
    [matches] = Splitter(split_step(RustRegex(pattern), "Removed", invert=True), invalid)([TRIAL_TEXT])
    kept = "".join(matches)
    if not kept:
        raise ExplorerError("The split pattern matches no ordinary text. Check it, and leave out the quotes around it.")
    dropping = "The split pattern doesn't match every character. As in tiktoken, the others get no token."
    return [dropping] if kept != TRIAL_TEXT else []


def _recognise(words: Sequence[bytes], file: str) -> tuple[str, Scheme | None]:
    digest = hashlib.sha256((b"%b %b\n" * (len(words) // 2)) % tuple(words[: len(words) // 2 * 2])).hexdigest()
    names = [name for name, scheme in SCHEMES.items() if scheme.sha256 == digest]
    if not names:
        return "", None
    name = stem if (stem := PurePosixPath(file).stem.lower()) in names else names[0]
    return name, SCHEMES[name]


def _by_class(config: ModelConfig, file: str, size: int) -> tuple[str, Scheme | None]:
    """These makers publish a new file with each model, and their special tokens follow its `size` ranks."""
    name = class_of(config).name
    if name == "ChatGLM4":
        specials = dict(enumerate(GLM4_SPECIALS.split(), size))
        roles = {"eos_token": "<|endoftext|>", "pad_token": "<|endoftext|>"}
        layout = "[gMASK] <sop> A", "[gMASK] <sop> A B"
        return "GLM-4", Scheme(split_patterns.LLAMA3, specials=specials, roles=roles, layout=layout)
    # Others have given a class this name too, but read another file.
    if name == "TikToken" and file == "tiktoken.model":
        specials = {token_id: f"<|reserved_token_{token_id}|>" for token_id in range(size, size + KIMI_RESERVED)}
        roles = {"bos_token": "[BOS]", "eos_token": "[EOS]"}
        return "Kimi", Scheme(split_patterns.KIMI, specials=specials, roles=roles, layout=layouts.NOTHING)
    return "", None


def parse(words: Sequence[bytes], file: str) -> tuple[list[bytes], list[int]]:
    tokens, ranks = [], []
    try:
        for token, rank in zip(words[::2], words[1::2], strict=True):
            ranks.append(int(rank if rank.isdigit() else b""))
            tokens.append(base64.b64decode(token, validate=True))
    except ValueError:
        raise ExplorerError(
            f"{file} is cut short or damaged: entry {len(tokens) + 1:,} is not a token in base64 and its rank. "
            "Fetch it again."
        ) from None
    return tokens, ranks
