"""A GGUF's tokens, with the attributes that llama.cpp gives them: from the file, by their text, and by model name."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from explorer.core import limits
from explorer.core.added_token import AddedToken
from explorer.core.errors import ExplorerError
from explorer.core.wording import shorten
from explorer.formats.gguf.header import Header, corrupt
from explorer.formats.gguf.upstream import KEY

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)

#: These end generation, and are control tokens whatever their type.
ENDINGS = (
    *("<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<|end|>", "<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>"),
    *("<|return|>", "<|call|>", "<|calls|>", "<|flush|>", "<end_of_turn>", "<end_of_utterance>", "<turn|>"),
    *("<EOT>", "_<EOT>", "[EOT]", "[EOS]", "<|tool_response>", "<｜end▁of▁sentence｜>"),
    *("<|eot|>", "[e~[", "<|ifm|im_end|>"),
)
#: Where the file has none of the keys for a fill-in-the-middle role, one of these spellings becomes a control token.
INFILL = {
    ("fim_pre", "prefix"): """
        <|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> <|code_prefix|> <|prefix|>
        <|plamo:fim_prefix|>
    """,
    ("fim_suf", "suffix"): """
        <|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> <|code_suffix|> <|suffix|>
        <|plamo:fim_suffix|>
    """,
    ("fim_mid", "middle"): """
        <|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> <|code_middle|> <|middle|>
        <|plamo:fim_middle|>
    """,
    ("fim_pad",): "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    ("fim_rep",): "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    ("fim_sep",): "<|file_sep|> <|plamo:file_separator|>",
}
#: Harmony's markup is matched even where control tokens aren't.
HARMONY = ("<|channel|>", "<|message|>", "<|start|>", "<|constrain|>")


@dataclass(frozen=True)
class Tokens:
    spellings: list[str]
    ids: dict[str, int]
    scores: NDArray[np.float32]
    #: As the file has them.
    types: NDArray[np.int32]
    #: What is cut out of a text first. `special` marks control and unknown tokens, and the rest are user-defined.
    added: dict[int, AddedToken]
    #: llama.cpp's end-of-generation set.
    stop_ids: tuple[int, ...]
    notes: list[str] = field(default_factory=list)

    def with_added(self, tokens: Sequence[AddedToken]) -> "Tokens":
        ids, added = dict(self.ids), dict(self.added)
        for token in tokens:
            if token.content:
                added[ids.setdefault(token.content, len(ids))] = replace(token, normalized=False)
        return replace(self, spellings=list(ids), ids=ids, added=dict(sorted(added.items())))


def role_id(header: Header, role: str, count: int, default: int | None = None) -> int | None:
    """The id that the file gives a role such as "bos". One that no token has is passed over."""
    candidates = (header.get(f"{KEY}{role}_token_id", -1), default)
    return next((token_id for token_id in candidates if token_id is not None and 0 <= token_id < count), None)


def numbered(spellings: list[str], file: str) -> dict[str, int]:
    ids = dict(zip(spellings, range(len(spellings)), strict=True))
    if len(ids) < len(spellings):
        [(repeated, _)] = Counter(spellings).most_common(1)
        raise ExplorerError(
            f"{file} lists the token {shorten(repeated, 80)!r} twice. Convert the model again, or open its original."
        )
    return ids


def read_tokens(header: Header, default_eos_id: int | None, more_endings: Sequence[str]) -> Tokens:
    spellings: list[str] = header.get(KEY + "tokens", [])
    if not spellings:
        raise corrupt(header.file, "it lists no tokens")
    limits.TOKEN_ID.check(len(spellings))
    if not all(spellings):
        spellings = [spelling or f"[EMPTY_{token_id}]" for token_id, spelling in enumerate(spellings)]
    ids = numbered(spellings, header.file)
    scores = header.numbers(KEY + "scores", np.zeros(len(ids), np.float32))
    if not np.isfinite(scores).all():
        raise corrupt(header.file, "a token's score is not a number")
    types = header.numbers(KEY + "token_type", np.full(len(ids), NORMAL, np.int32))
    endings = [text for text in (*ENDINGS, *more_endings) if text in ids]
    is_control, notes = _cut_out(header, spellings, ids, types, endings)
    stops = {spellings[token_id] for token_id in _stop_roles(header, ids, default_eos_id)}.union(endings)
    if "<|end|>" in stops and stops & {"<|call|>", "<|calls|>"} and stops & {"<|return|>", "<|flush|>"}:
        # In Harmony it only ends a message.
        stops.remove("<|end|>")
        is_control["<|end|>"] = False
    if "</s>" in stops and (stops & {"<|tool_response>", "<|plamo:eos|>"} or '<rfl:parameter name="' in ids):
        # In Gemma 4, PLaMo and Beam it is HTML.
        stops.remove("</s>")
        del is_control["</s>"]
    if max(map(len, is_control), default=0) > limits.TOKEN_LENGTH.value:
        raise corrupt(header.file, f"a special token is longer than the limit of {limits.TOKEN_LENGTH} characters")
    left, right = _stripping(header, set(is_control))
    added = {
        ids[text]: AddedToken(text, special=control, lstrip=text in left, rstrip=text in right, normalized=False)
        for text, control in is_control.items()
    }
    stop_ids = tuple(sorted(map(ids.__getitem__, stops)))
    return Tokens(spellings, ids, scores, types, dict(sorted(added.items())), stop_ids, notes)


def _cut_out(
    header: Header, spellings: list[str], ids: dict[str, int], types: NDArray[np.int32], endings: list[str]
) -> tuple[dict[str, bool], list[str]]:
    """Each token that is matched before the model runs and whether it is a control token, and any guesses made."""
    listed = np.flatnonzero(np.isin(types, (UNKNOWN, CONTROL, USER_DEFINED))).tolist()
    is_control = {spellings[token_id]: bool(types[token_id] != USER_DEFINED) for token_id in listed}
    is_control |= dict.fromkeys(endings, True)
    notes = []
    for roles, candidates in INFILL.items():
        found = [text for text in candidates.split() if text in ids]
        if not found or any(role_id(header, role, len(ids)) is not None for role in roles):
            continue
        if len(found) > 1 and not all(map(is_control.get, found)):
            notes.append(
                f"llama.cpp makes one of {' and '.join(found)} a control token, and which depends on its build. "
                f"{found[0]} is taken here."
            )
        is_control[found[0]] = True
    is_control |= {text: False for text in HARMONY if text in ids}
    return is_control, notes


def _stop_roles(header: Header, ids: dict[str, int], default_eos_id: int | None) -> list[int]:
    """The tokens that end generation because of their role."""
    count = len(ids)
    found = [
        role_id(header, "eos", count, default_eos_id),
        role_id(header, "eot", count),
        role_id(header, "eom", count),
    ]
    for role in ("fim_pad", "fim_rep", "fim_sep"):
        spelled = (ids[text] for text in INFILL[role,].split() if text in ids)
        found.append(role_id(header, role, count, next(spelled, None)))
    return [token_id for token_id in found if token_id is not None]


def _stripping(header: Header, added: set[str]) -> tuple[set[str], set[str]]:
    """The tokens that swallow the whitespace on their left, and those that do on their right."""

    def mentions(key: str, *words: str) -> bool:
        return any(word in header.get(key, "").lower() for word in words)

    if mentions(KEY + "pre", "jina-v2-de", "jina-v2-es", "jina-v2-code", "mmbert") or mentions(
        "general.architecture", "nomic-bert-moe", "jina-bert-v3"
    ):
        return {"<mask>"}, set()
    if mentions("general.name", "phi-3", "phi3"):
        return set(), added - {"<unk>", "<s>", "<|endoftext|>"}
    return {"[MASK]"} if mentions("general.name", "modern-bert") else set(), set()
