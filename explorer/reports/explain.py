"""Why these tokens."""

from dataclasses import asdict
from typing import Any

from explorer.analysis.explain import Explanation, Word, explain
from explorer.analysis.explain.model_steps import Matching, MergeNode, Merging, Scoring
from explorer.analysis.explain.round_trip import changes
from explorer.analysis.pipeline_tables import label, model_table
from explorer.core.text import visible
from explorer.core.tokenizer import Tokenizer
from explorer.reports.blocks import Block, Facts, Heading, Literally, Pieces, Table, Text, Tree
from explorer.reports.settings import stage_settings

WORDS_TRACED, LOSSES_SHOWN, DEEPEST_TREE = 12, 20, 40
SPLIT_EXAMPLE = "I'll pay 12345 for myName_v2?!"


def explain_json(explanation: Explanation) -> dict[str, Any]:
    tokenizer = explanation.tokenizer
    return {
        "tokenizer": tokenizer.name,
        "token_start": explanation.tokens.start,
        "token_end": explanation.tokens.stop,
        "token_count": explanation.token_count,
        "char_start": explanation.char_start,
        "text": explanation.text,
        "settings": stage_settings(tokenizer),
        "segments": [asdict(segment) for segment in explanation.segments],
        "words": [
            {
                "text": visible(word.data),
                "ids": word.ids,
                "is_added": word.is_added,
                "steps": _steps_json(word),
            }
            for word in explanation.words
        ],
        "ids": explanation.ids,
        "tokens": tokenizer.convert_ids_to_tokens(explanation.ids),
        "decoded": explanation.decoded,
        "losses": [asdict(loss) for loss in explanation.losses],
        "ruled_out": [asdict(each) | {"start": visible(each.start)} for each in explanation.ruled_out],
        "notes": list(tokenizer.info.notes),
    }


def _steps_json(word: Word) -> dict[str, Any] | None:
    if isinstance(steps := word.steps, Merging):
        merges = [asdict(merge) for merge in steps.merges]
        return {"symbols": steps.symbols, "merges": merges, "taken_whole": steps.taken_whole, "ids": steps.ids}
    return asdict(steps) if steps else None


def explain_report(explanation: Explanation) -> list[Block]:
    settings: list[Block] = [Heading("What each stage does"), settings_report(explanation.tokenizer)]
    return [*stages_report(explanation), *steps_report(explanation), *settings]


def settings_report(tokenizer: Tokenizer) -> Facts:
    rows: list[tuple[str, str | Pieces]] = []
    for name, text in stage_settings(tokenizer).items():
        rows.append((name.capitalize(), text))
        if name == "pre-tokenizer" and "/" in text:
            # Few can read a split pattern, and anyone can see what it does.
            rows.append(("For example", _pre_tokenized(explain(tokenizer, SPLIT_EXAMPLE))))
    return Facts(rows)


def stages_report(explanation: Explanation) -> list[Block]:
    """Each stage's output, and what decoding loses."""
    tokenizer, span = explanation.tokenizer, explanation.tokens
    ids = ("Ids", " ".join(map(str, explanation.ids)) or "none")
    framed = token_pieces(tokenizer, explanation.ids, explanation.inserted)
    if span and not explanation.words and not explanation.text:
        why = "Padding fills the input to its length." if explanation.is_padding else "The post-processor put it there."
        return [Facts([("Inserted", framed), ids]), Text(f"No text stands for this. {why}")]
    outputs = {
        "added tokens": _added(explanation),
        "normalizer": _normalized(explanation),
        "pre-tokenizer": _pre_tokenized(explanation),
        "model": token_pieces(tokenizer, [token_id for word in explanation.words for token_id in word.ids]),
        "post-processor": framed if explanation.inserted else "no change",
    }
    decoded = [] if explanation.decoded is None else [("Decoder", _marked(explanation.text, explanation.decoded))]
    stages = [(name.capitalize(), output) for name, output in outputs.items()]
    blocks: list[Block] = [Facts([("Text", Literally(explanation.text)), *stages, ids, *decoded])]
    if len(span) < explanation.token_count:
        which = f"Tokens {span.start:,} to {span.stop - 1:,}" if len(span) > 1 else f"Token {span.start:,}"
        blocks.append(Text(f"{which} of {explanation.token_count:,}, as cut in the whole text.", "quiet"))
    return blocks + _round_trip(explanation) + _ruled_out(explanation)


def token_pieces(tokenizer: Tokenizer, ids: list[int], marked: list[int] | None = None) -> Pieces:
    return Pieces([label(tokenizer.vocabulary, token_id) for token_id in ids], marked or ())


def merge_tree(tokenizer: Tokenizer, node: MergeNode, depth: int = 0) -> Tree:
    details = [] if depth else [f"id {node.id}"]
    if node.children:
        details.append(f"merge {node.step}, rank {node.rank:,}")
    children = [merge_tree(tokenizer, child, depth + 1) for child in node.children if depth < DEEPEST_TREE]
    return Tree(label(tokenizer.vocabulary, node.id), ", ".join(details), children)


def _added(explanation: Explanation) -> Pieces | str:
    found = [index for index, segment in enumerate(explanation.segments) if segment.added_id is not None]
    return Pieces([segment.text for segment in explanation.segments], found) if found else "none found"


def _normalized(explanation: Explanation) -> Pieces | Literally | str:
    text = "".join((segment.normalized or [segment.text])[-1] for segment in explanation.segments)
    return "no change" if text == explanation.text else _marked(explanation.text, text)


def _marked(before: str, after: str) -> Pieces | Literally:
    """`after`, with each change marked. An empty mark stands where something was dropped."""
    texts: list[str] = []
    marked, position = [], 0
    for change in changes(before, after):
        texts += filter(None, [after[position : change.new_start]])
        marked.append(len(texts))
        texts.append(after[change.new_start : change.new_end])
        position = change.new_end
    return Pieces([*texts, *filter(None, [after[position:]])], marked) if marked else Literally(after)


def _word_text(tokenizer: Tokenizer, word: Word) -> str:
    return visible(word.data).replace(" ", tokenizer.vocabulary.notation.space_mark or " ")


def _pre_tokenized(explanation: Explanation) -> Pieces:
    texts: list[str] = []
    for word in explanation.words:
        if word.starts or not texts:
            texts.append("" if word.starts else "…")
        texts[-1] += _word_text(explanation.tokenizer, word)
    if texts and not explanation.words[-1].ends:
        texts[-1] += "…"
    return Pieces(texts)


def _round_trip(explanation: Explanation) -> list[Block]:
    if explanation.decoded is None:
        return []
    if not explanation.losses:
        return [Text("Decoding gives this text back.", "good")]
    rows = [(loss.char_start, Literally(loss.text), Literally(loss.decoded), loss.stage) for loss in explanation.losses]
    return [
        Text("Decoding doesn't give this text back.", "warning"),
        Table(["Character", "Was", "Comes back as", "Changed by"], rows[:LOSSES_SHOWN]),
        *_more(len(rows) - LOSSES_SHOWN, "changes"),
    ]


def _ruled_out(explanation: Explanation) -> list[Block]:
    if not explanation.ruled_out:
        return []
    tokenizer, last = explanation.tokenizer, explanation.ruled_out[-1]
    rows = [
        (Literally(visible(each.start)), each.count, token_pieces(tokenizer, each.ids))
        for each in explanation.ruled_out
    ]
    table = Table(["Text ends in", "Longer tokens", "Such as"], rows)
    if last.start.endswith(b" "):
        advice = "The text ends in a space, which rules out the tokens that start with one. Remove it from a prompt."
        return [Text(advice, "warning"), table]
    return [Text("If the text stops mid-token, a model that continues it can't use these.", "quiet"), table]


def _more(count: int, what: str) -> list[Block]:
    if count <= 0:
        return []
    return [Text(f"And {count:,} more {what}. Choose fewer tokens to see them.", "quiet")]


def steps_report(explanation: Explanation) -> list[Block]:
    """The model's own steps, for each distinct word."""
    tokenizer = explanation.tokenizer
    if tokenizer.engine.algorithm not in ("BPE", "WordPiece", "Unigram"):
        return []
    words = list({(word.data, *word.ids): word for word in explanation.words if not word.is_added}.values())
    # Among several words, a lone character has nothing to show.
    words = [word for word in words if len(word.ids) > 1 or len(visible(word.data)) > 1] or words
    blocks: list[Block] = []
    for word in words[:WORDS_TRACED]:
        shown = _word_text(tokenizer, word)[:60].replace("\n", "↵").replace("\t", "→")
        blocks.append(Heading(f"{tokenizer.engine.algorithm} on “{shown}”"))
        match word.steps:
            case Merging():
                blocks += _merging(tokenizer, word.steps)
            case Matching():
                blocks += _matching(tokenizer, word.steps)
            case Scoring():
                blocks += _scoring(tokenizer, word.steps)
            case None:
                blocks.append(Text("Its steps can't be traced: it is too long, or this format has a rule of its own."))
    return blocks + _more(len(words) - WORDS_TRACED, "words")


def _merging(tokenizer: Tokenizer, steps: Merging) -> list[Block]:
    rows = [
        (
            step,
            merge.rank,
            token_pieces(tokenizer, [merge.left, merge.right]),
            token_pieces(tokenizer, [merge.merged]),
        )
        for step, merge in enumerate(steps.merges, 1)
    ]
    blocks: list[Block] = [merge_tree(tokenizer, node) for node in steps.trees]
    if rows:
        blocks.append(Table(["Merge", "Rank", "Joins", "Into"], rows))
    if steps.taken_whole:
        blocks.append(Text(f"The merges stop there, but the whole word is token {steps.ids[0]}, so that is taken."))
    elif len(steps.ids) > 1:
        blocks.append(Text("No merge joins any two of these tokens, so they stay apart.", "quiet"))
    return blocks


def _matching(tokenizer: Tokenizer, steps: Matching) -> list[Block]:
    if steps.too_long:
        limit = model_table(tokenizer.engine).settings.get("max_input_chars_per_word") or 100
        return [Text(f"The word has more than {limit:,} characters, so it is unknown.")]
    rows = [
        (Literally(rest), "none" if token_id is None else token_pieces(tokenizer, [token_id]), _id(token_id))
        for rest, token_id in steps.matches
    ]
    blocks: list[Block] = [Table(["Left to match", "Longest token", "Id"], rows)]
    if steps.matches[-1][1] is None:
        blocks.append(Text("No token starts what is left, so the whole word is unknown."))
    return blocks


def _id(token_id: int | None) -> str:
    return "" if token_id is None else str(token_id)


def _scoring(tokenizer: Tokenizer, steps: Scoring) -> list[Block]:
    scores, kinds = model_table(tokenizer.engine).scores, tokenizer.vocabulary.kind_codes

    def terms(ids: list[int]) -> str:
        return " ".join("unknown" if kinds[token_id] else f"{scores[token_id]:.2f}" for token_id in ids)

    rows = [
        ("runner-up" if index else "chosen", path.score, token_pieces(tokenizer, path.ids), terms(path.ids))
        for index, path in enumerate(steps.paths)
    ]
    return [Table(["Cut", "Sum", "Tokens", "Scores"], rows)]
