"""What a tokenizer is."""

from typing import Any

from explorer.core.tokenizer import Tokenizer
from explorer.reports.blocks import Block, Facts, Heading, Literally, Pieces, Table, Text

NATIVE_CHAT = {"mistral": "by mistral-common", "chatglm3": "by ChatGLM3's rule", "openai": "estimated"}
SPECIAL_SHOWN = 40


def info_json(tokenizer: Tokenizer) -> dict[str, Any]:
    info = tokenizer.info
    roles: dict[str, list[str]] = {}
    for role, token in info.special_tokens.items():
        roles.setdefault(token, []).append(role)
    special = {token.content: token_id for token_id, token in tokenizer.engine.added_tokens.items() if token.special}
    ids = {token: tokenizer.engine.token_id(token) for token in roles} | special
    return {
        "name": info.name,
        "format": info.format,
        "algorithm": tokenizer.engine.algorithm,
        "vocab_size": tokenizer.vocab_size,
        "context_length": info.context_length,
        "context_length_source": info.context_length_source,
        "inserted_before": tokenizer.convert_ids_to_tokens(tokenizer.frame.before),
        "inserted_after": tokenizer.convert_ids_to_tokens(tokenizer.frame.after),
        "special_tokens": [{"token": token, "id": ids[token], "roles": roles.get(token, [])} for token in ids],
        "chat_templates": list(info.chat_templates),
        "native_chat": info.native_chat.family if info.native_chat else None,
        "files": list(info.files),
        "commit": info.commit,
        "notes": [*info.notes, *info.remarks],
    }


def info_report(tokenizer: Tokenizer) -> list[Block]:
    facts = info_json(tokenizer)
    length = facts["context_length"]
    chat = ", ".join(f"template {name}" for name in facts["chat_templates"]) or NATIVE_CHAT.get(facts["native_chat"])
    before, after = facts["inserted_before"], facts["inserted_after"]
    blocks: list[Block] = [
        Facts(
            [
                ("Name", facts["name"]),
                ("Format", facts["format"]),
                ("Algorithm", facts["algorithm"]),
                ("Vocabulary", f"{facts['vocab_size']:,} tokens"),
                ("Context length", f"{length:,} (from {facts['context_length_source']})" if length else "not given"),
                ("Inserted before a text", Pieces(before) if before else "nothing"),
                ("Inserted after it", Pieces(after) if after else "nothing"),
                ("Chat", chat or "no template"),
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
