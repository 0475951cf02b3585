"""What a tokenizer is."""

from typing import Any

from explorer.core.info import Info
from explorer.core.tokenizer import Tokenizer
from explorer.core.wording import first_few
from explorer.reports.blocks import Block, Facts, Heading, Literally, Pieces, Table, Text

HOSTED = ("openai", "anthropic", "google")
NATIVE_CHAT = {"mistral": "by mistral-common", "chatglm3": "by ChatGLM3's rule", "deepseek": "by deepseek-recipe"}
NATIVE_CHAT |= dict.fromkeys(HOSTED, "estimated")
SPECIAL_SHOWN = 40


def info_json(tokenizer: Tokenizer) -> dict[str, Any]:
    info, stops = tokenizer.info, tokenizer.info.stop_tokens
    roles: dict[str, list[str]] = {}
    for role, token in info.special_tokens.items():
        roles.setdefault(token, []).append(role)
    special = {token.content: token_id for token_id, token in tokenizer.engine.added_tokens.items() if token.special}
    ids = {token: tokenizer.engine.token_id(token) for token in roles} | special
    length, length_source = _context_length(info)
    return {
        "name": info.name,
        "format": info.format,
        "algorithm": tokenizer.engine.algorithm,
        "engine": tokenizer.engine.runs_on,
        "vocab_size": tokenizer.vocab_size if tokenizer.has_ids else None,
        "context_length": length,
        "context_length_source": length_source,
        "inserted_before": [_spelling(tokenizer, each) for each in tokenizer.frame.before],
        "inserted_after": [_spelling(tokenizer, each) for each in tokenizer.frame.after],
        "special_tokens": [
            {"token": token, "id": ids[token], "roles": roles.get(token, [])} for token in ids if tokenizer.has_ids
        ],
        "stop_tokens": [{"token": _spelling(tokenizer, each), "id": each} for each in stops.ids] if stops else [],
        "stop_tokens_source": _stops_source(info),
        "chat_templates": list(info.chat_templates),
        "native_chat": info.native_chat.family if info.native_chat else None,
        "files": list(info.files),
        "commit": info.commit,
        "notes": [*info.notes, *info.remarks],
    }


def _context_length(info: Info) -> tuple[int | None, str | None]:
    if info.context_length is None and info.native_chat and info.native_chat.family in HOSTED:
        # Imported here because its table of prices is slow to load.
        from explorer.chat.hosted import find_model

        if (model := find_model(info.native_chat.variant)) and model.context_window:
            return model.context_window, "genai-prices"
    return info.context_length, info.context_length_source


def _spelling(tokenizer: Tokenizer, token_id: int) -> str | None:
    return tokenizer.vocabulary.spellings[token_id] if 0 <= token_id < len(tokenizer.vocabulary) else None


def _stops_source(info: Info) -> str | None:
    if info.stop_tokens is None:
        return None
    if info.format == "GGUF":
        return "llama.cpp's end-of-generation set"
    return f"{info.stop_tokens.key} in {info.stop_tokens.file}"


def info_report(tokenizer: Tokenizer) -> list[Block]:
    facts = info_json(tokenizer)
    length = facts["context_length"]
    chat = ", ".join(f"template {name}" for name in facts["chat_templates"]) or NATIVE_CHAT.get(facts["native_chat"])
    before, after = facts["inserted_before"], facts["inserted_after"]
    stops = [stop["token"] or f"id {stop['id']}, which no token has" for stop in facts["stop_tokens"]]
    blocks: list[Block] = [
        Facts(
            [
                ("Name", facts["name"]),
                ("Format", facts["format"]),
                ("Algorithm", facts["algorithm"]),
                ("Vocabulary", f"{facts['vocab_size']:,} tokens" if tokenizer.has_ids else "not published"),
                ("Context length", f"{length:,} (from {facts['context_length_source']})" if length else "not given"),
                ("Inserted before a text", Pieces(before) if before else "nothing"),
                ("Inserted after it", Pieces(after) if after else "nothing"),
                ("Stop tokens", f"{first_few(stops, 12)} (from {facts['stop_tokens_source']})" if stops else "none"),
                ("Chat", chat or "no template"),
                *([("Engine", facts["engine"])] if facts["engine"] else []),
                ("Files", ", ".join(facts["files"]) or "none"),
                *([("Commit", facts["commit"])] if facts["commit"] else []),
            ]
        ),
        *(Text(note, "warning") for note in facts["notes"]),
    ]
    if special := facts["special_tokens"]:
        rows = [(row["id"], Literally(row["token"]), ", ".join(row["roles"])) for row in special[:SPECIAL_SHOWN]]
        blocks += [Heading("Special tokens"), Table(["Id", "Token", "Role"], rows)]
    if len(special) > SPECIAL_SHOWN:
        blocks.append(Text(f"And {len(special) - SPECIAL_SHOWN:,} more, which the vocabulary lists.", "quiet"))
    return blocks
