"""A GGUF's tokens, with the attributes that llama.cpp gives them: from the file, by their text, and by model name."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from explorer.core import limits
from explorer.core.added_token import AddedToken
from explorer.core.errors import ExplorerError
from explorer.formats.gguf.header import Header, corrupt

KEY = "tokenizer.ggml."
NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)

#: These end generation, and are control tokens whatever their type.
ENDINGS = (
    *("<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<|end|>", "<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>"),
    *("<|return|>", "<|call|>", "<|calls|>", "<|flush|>", "<end_of_turn>", "<end_of_utterance>", "<turn|>"),
    *("<EOT>", "_<EOT>", "[EOT]", "[EOS]", "<|tool_response>", "<｜end▁of▁sentence｜>"),
)
#: Where the file has none of the keys for a fill-in-the-middle role, one of these spellings becomes a control token.
INFILL = {
    (
        "fim_pre",
        "prefix",
    ): "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> <|code_prefix|> <|prefix|>",
    (
        "fim_suf",
        "suffix",
    ): "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> <|code_suffix|> <|suffix|>",
    (
        "fim_mid",
        "middle",
    ): "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> <|code_middle|> <|middle|>",
    ("fim_pad",): "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    ("fim_rep",): "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    ("fim_sep",): "<|file_sep|>",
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


def read_tokens(header: Header) -> Tokens:
    spellings: list[str] = header.get(KEY + "tokens", [])
    if not spellings:
        raise corrupt(header.file, "it lists no tokens")
    limits.TOKEN_ID.check(len(spellings))
    if not all(spellings):
        spellings = [spelling or f"[EMPTY_{token_id}]" for token_id, spelling in enumerate(spellings)]
    ids = dict(zip(spellings, range(len(spellings)), strict=True))
    if len(ids) < len(spellings):
        [(repeated, _)] = Counter(spellings).most_common(1)
        raise ExplorerError(
            f"{header.file} lists the token {repeated[:80]!r} twice, so llama.cpp can't load it. "
            "Convert the model again, or open its original."
        )
    scores = header.numbers(KEY + "scores", np.zeros(len(ids), np.float32))
    if not np.isfinite(scores).all():
        raise corrupt(header.file, "a token's score is not a number")
    types = header.numbers(KEY + "token_type", np.full(len(ids), NORMAL, np.int32))
    is_control, notes = _cut_out(header, spellings, ids, types)
    if max(map(len, is_control), default=0) > limits.TOKEN_LENGTH.value:
        raise corrupt(header.file, f"a special token is longer than the limit of {limits.TOKEN_LENGTH} characters")
    left, right = _stripping(header, set(is_control))
    added = {
        ids[text]: AddedToken(text, special=control, lstrip=text in left, rstrip=text in right, normalized=False)
        for text, control in is_control.items()
    }
    return Tokens(spellings, ids, scores, types, dict(sorted(added.items())), notes)


def _cut_out(
    header: Header, spellings: list[str], ids: dict[str, int], types: NDArray[np.int32]
) -> tuple[dict[str, bool], list[str]]:
    """Each token that is matched before the model runs and whether it is a control token, and any guesses made."""
    listed = np.flatnonzero(np.isin(types, (UNKNOWN, CONTROL, USER_DEFINED))).tolist()
    is_control = {spellings[token_id]: bool(types[token_id] != USER_DEFINED) for token_id in listed}
    endings = {text for text in ENDINGS if text in ids}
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
    if "<|end|>" in endings and endings & {"<|call|>", "<|calls|>"} and endings & {"<|return|>", "<|flush|>"}:
        is_control["<|end|>"] = False
    if {"<|tool_response>", "</s>"} <= endings:
        del is_control["</s>"]
    return is_control, notes


def stop_ids(header: Header, tokens: Tokens, eos_id: int | None) -> tuple[int, ...]:
    """llama.cpp's end-of-generation set."""
    count = len(tokens.ids)
    found = {eos_id, role_id(header, "eot", count), role_id(header, "eom", count)}
    found |= {tokens.ids.get(text) for text in ENDINGS}
    for role in ("fim_pad", "fim_rep", "fim_sep"):
        spelled = (tokens.ids[text] for text in INFILL[role,].split() if text in tokens.ids)
        found.add(role_id(header, role, count, next(spelled, None)))
    # Harmony's <|end|> only ends a message, and Gemma 4's </s> is HTML. Neither is a control token there.
    for text in ("<|end|>", "</s>"):
        if text in tokens.ids and not ((token := tokens.added.get(tokens.ids[text])) and token.special):
            found.discard(tokens.ids[text])
    return tuple(sorted(token_id for token_id in found if token_id is not None))


def _stripping(header: Header, added: set[str]) -> tuple[set[str], set[str]]:
    """The tokens that swallow the whitespace on their left, and those that do on their right."""

    def mentions(key: str, *words: str) -> bool:
        return any(word in header.get(key, "").lower() for word in words)

    if mentions(KEY + "pre", "jina-v2-de", "jina-v2-es", "jina-v2-code") or mentions(
        "general.architecture", "nomic-bert-moe", "jina-bert-v3"
    ):
        return {"<mask>"}, set()
    if mentions("general.name", "phi-3", "phi3"):
        return set(), added - {"<unk>", "<s>", "<|endoftext|>"}
    return {"[MASK]"} if mentions("general.name", "modern-bert") else set(), set()
