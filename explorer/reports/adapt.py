"""What adding tokens did, and what was saved."""

from collections.abc import Sequence

from explorer.analysis.extend import Effect
from explorer.analysis.save import Saved
from explorer.core.tokenizer import Tokenizer
from explorer.reports.blocks import Block, Literally, Table, Text
from explorer.reports.explain import token_pieces

EFFECTS_SHOWN = 50


def extend_report(original: Tokenizer, extended: Tokenizer, effects: Sequence[Effect]) -> list[Block]:
    rows = [
        (
            Literally(effect.token),
            str(effect.id) if effect.is_new else f"{effect.id} (kept)",
            token_pieces(original, effect.ids_before),
            token_pieces(extended, effect.ids_after),
        )
        for effect in effects[:EFFECTS_SHOWN]
    ]
    blocks: list[Block] = [Table(["Token", "Id", "Before", "After"], rows)]
    if len(effects) > EFFECTS_SHOWN:
        blocks.append(Text(f"And {len(effects) - EFFECTS_SHOWN:,} more.", "quiet"))
    if missed := [effect.token for effect in effects if effect.id not in effect.ids_after]:
        message = f"{len(missed):,} can't be found even in their own text, such as {missed[0]!r}. Unset normalized."
        blocks.append(Text(message, "warning"))
    blocks += _space_advice(extended, effects)
    if not any(effect.is_new for effect in effects):
        return [*blocks, Text("The vocabulary had all of these, so its size is unchanged.")]
    rows_needed, rows_there = len(extended.vocabulary), extended.info.embedding_size or 0
    advice = (
        f"The model's {rows_there:,} embedding rows have room for them, and they need training."
        if rows_needed <= rows_there
        else f"Call model.resize_token_embeddings({rows_needed}), then train the new rows."
    )
    return [*blocks, Text(f"The vocabulary grew from {original.vocab_size:,} to {extended.vocab_size:,}. {advice}")]


def _space_advice(extended: Tokenizer, effects: Sequence[Effect]) -> list[Block]:
    """In running text a word follows a space, which the table above doesn't show."""
    for effect in effects[:EFFECTS_SHOWN]:
        ids = extended.engine.encode(f"a {effect.token}").tolist()
        if effect.token[0].isalpha() and len(ids) > 1 and extended.vocabulary.bytes_of(ids[-2]) == b" ":
            advice = (
                f"A space before {effect.token!r} stays a token of its own. To save it, add {' ' + effect.token!r}."
            )
            return [Text(advice, "quiet")]
    return []


def saved_report(saved: Saved) -> list[Block]:
    return [Text(f"Saved {saved.path}: {', '.join(saved.files)}", "good"), *(Text(n, "warning") for n in saved.notes)]
