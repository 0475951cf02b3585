"""Which tokenizer suits a corpus, what other languages cost, and what training gave."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from explorer.analysis.corpus.lengths import LongDocuments
from explorer.analysis.corpus.stats import Stats, rank_key, share
from explorer.analysis.documents import FileReading, notes_on
from explorer.analysis.documents.streams import UnreadableFile
from explorer.analysis.languages import Cost, Languages
from explorer.core.text import visible
from explorer.core.tokenizer import Tokenizer
from explorer.core.wording import counted
from explorer.reports.blocks import Block, Cell, Facts, Heading, Literally, Pieces, Table, Text
from explorer.reports.export import to_csv

MAX_LENGTH = 4096
TOP = 10
LENGTHS = "Document lengths, in tokens"
PERCENTILES = {"min": 0, "median": 50, "p90": 90, "p99": 99, "max": 100}
#: Each column of the main table: its key in JSON, and what to multiply that by.
SUMMARY = {
    "Tokens": ("tokens", 1),
    "Bytes/token": ("bytes_per_token", 1),
    "Tokens/word": ("tokens_per_word", 1),
    "Text lost %": ("lost_share", 100),
    "Unknown": ("unknown_tokens", 1),
    "Byte tokens": ("byte_tokens", 1),
    "Changed docs": ("changed_documents", 1),
    "Vocab used %": ("vocabulary_used", 100),
}
TOTALS = ("documents", "bytes", "characters", "words", "inserted_tokens", "vocab_size", "lossy")
#: What isn't known of a tokenizer that has no ids.
NEEDS_IDS = ("lost_share", "unknown_tokens", "byte_tokens", "changed_documents", "vocabulary_used", "vocab_size")
#: How many files' first documents a report shows.
SHOWN_FILES = 10
SAMPLE_NOTE = "Measured on a small model-translated sample. Trust the ranking more than the digits."


@dataclass(frozen=True)
class Ranking:
    """Tokenizers with their totals, the best first."""

    rows: Sequence[tuple[Tokenizer, Stats]]
    readings: Sequence[FileReading]
    #: How the files were read, in sentences.
    notes: Sequence[str]

    @classmethod
    def of(cls, tokenizers: Sequence[Tokenizer], stats: Sequence[Stats], readings: Sequence[FileReading]) -> "Ranking":
        notes = notes_on(readings)
        if not stats[0].documents:
            error = UnreadableFile(" ".join(["The corpus has no text.", *notes, "Check the files and the column."]))
            if table := next((each for each in readings if each.columns), None):
                error.path, error.columns = table.file.path, table.columns
            raise error
        return cls(sorted(zip(tokenizers, stats, strict=True), key=lambda row: rank_key(row[1])), readings, notes)


def told_apart(by_source: Mapping[str, Tokenizer]) -> dict[str, Tokenizer]:
    """Tokenizers that share a name, as a/tokenizer.json and b/tokenizer.json do, are named by their sources."""
    names = Counter(tokenizer.name for tokenizer in by_source.values())
    return {
        source: tokenizer
        if names[tokenizer.name] == 1
        else replace(tokenizer, info=replace(tokenizer.info, name=source))
        for source, tokenizer in by_source.items()
    }


def corpus_json(ranking: Ranking, *, max_length: int = MAX_LENGTH, top: int = TOP) -> dict[str, Any]:
    rows = [
        {
            "tokenizer": stats.name,
            **{key: _figure(stats, key) for key in [*(key for key, _ in SUMMARY.values()), *TOTALS]},
            **{f"length_{name}": stats.percentile(percent) for name, percent in PERCENTILES.items()},
            "max_length": max_length,
            "documents_over": stats.over(max_length),
            "share_over": share(stats.over(max_length), stats.documents),
            "most_frequent": [
                {"id": n, "token": tokenizer.vocabulary.spellings[n], "text": _text(tokenizer, n), "count": count}
                for n, count in stats.most_frequent(top)
            ],
            "most_lost": [{"character": char, "count": count} for char, count in _most_lost(stats, top)],
            "lengths": sorted(stats.lengths.items()),
            "notes": list(tokenizer.info.notes),
        }
        for tokenizer, stats in ranking.rows
    ]
    files = [
        {"name": each.file.name, "read_as": each.how, "encoding": each.encoding, "first": each.first_documents}
        for each in ranking.readings
        if each.format
    ]
    return {"tokenizers": rows, "notes": list(ranking.notes), "files": files}


def _figure(stats: Stats, key: str, scale: int | None = None) -> Any:
    if key in NEEDS_IDS and not stats.has_ids:
        return None
    return getattr(stats, key) * scale if scale else getattr(stats, key)


def corpus_csv(ranking: Ranking, *, max_length: int = MAX_LENGTH, top: int = TOP) -> str:
    """A row a tokenizer. Its most frequent tokens come last, each with its count."""
    rows = []
    for found in corpus_json(ranking, max_length=max_length, top=top)["tokenizers"]:
        row = {key: value for key, value in found.items() if not isinstance(value, list)}
        for place, token in enumerate((found["most_frequent"] + [{}] * top)[:top], 1):
            row |= {f"top{place}_token": token.get("token"), f"top{place}_count": token.get("count")}
        rows.append(row)
    return to_csv(list(rows[0]), (list(row.values()) for row in rows))


def corpus_report(ranking: Ranking, *, max_length: int = MAX_LENGTH, top: int = TOP) -> list[Block]:
    lengths: list[Block] = [Heading(LENGTHS), lengths_table(ranking, max_length)]
    return [*summary_report(ranking), *lengths, *tokens_report(ranking, top=top), *readings_report(ranking.readings)]


def summary_report(ranking: Ranking) -> list[Block]:
    ranked = [stats for _, stats in ranking.rows]
    first = ranked[0]
    rows = [[stats.name, *(_figure(stats, key, scale) for key, scale in SUMMARY.values())] for stats in ranked]
    documents = counted(first.documents, "document")
    return [
        *_verdict(ranked),
        Table(["Tokenizer", *SUMMARY], rows),
        Text(" ".join([f"{documents}, {first.bytes:,} bytes, {first.words:,} words.", *ranking.notes]), "quiet"),
    ]


def lengths_table(ranking: Ranking, max_length: int) -> Table:
    lengths: list[list[Cell]] = [
        [
            stats.name,
            *map(stats.percentile, PERCENTILES.values()),
            stats.over(max_length),
            100 * share(stats.over(max_length), stats.documents),
        ]
        for _, stats in ranking.rows
    ]
    return Table(["Tokenizer", *map(str.capitalize, PERCENTILES), f"Over {max_length:,}", "Over %"], lengths)


def tokens_report(ranking: Ranking, *, top: int = TOP) -> list[Block]:
    frequent = [
        (stats.name, Pieces([_text(tokenizer, token_id) for token_id, _ in stats.most_frequent(top)]))
        for tokenizer, stats in ranking.rows
        if stats.has_ids
    ]
    lost = [
        (stats.name, Pieces([char for char, _ in _most_lost(stats, top)])) for _, stats in ranking.rows if stats.lost
    ]
    blocks: list[Block] = []
    if frequent:
        blocks += [Heading("Most frequent tokens"), Facts(frequent)]
    if lost:
        blocks += [Heading("Characters lost most often"), Facts(lost)]
    return blocks


def records_first(readings: Sequence[FileReading]) -> list[FileReading]:
    """A file that is read whole is the least likely to be misread."""
    return sorted(readings, key=lambda each: each.format in ("text", None))


def readings_report(readings: Sequence[FileReading]) -> list[Block]:
    files = [each for each in records_first(readings) if each.first_documents]
    rows = [(each.file.name, Literally(text)) for each in files[:SHOWN_FILES] for text in each.first_documents]
    blocks: list[Block] = [Heading("The first documents, as they were read"), Facts(rows)]
    if len(files) > SHOWN_FILES:
        blocks.append(Text(f"And {counted(len(files) - SHOWN_FILES, 'more file')}, which the JSON lists.", "quiet"))
    return blocks


def long_documents_sentence(found: LongDocuments) -> str:
    sentence = f"{counted(found.count, 'document')} over {found.max_length:,} tokens in {found.tokenizer}"
    if found.count > len(found.longest):
        return f"{sentence}, of which these are the {len(found.longest):,} longest"
    return sentence


def long_documents_table(found: LongDocuments) -> Table:
    rows = [(each.file, each.place, each.tokens, Literally(each.start)) for each in found.longest]
    return Table(["File", "Place", "Tokens", "Start"], rows)


def long_documents_json(found: LongDocuments) -> list[dict[str, Any]]:
    return [
        {"file": each.file, "place": each.place, "tokens": each.tokens, "start": each.start} for each in found.longest
    ]


def _verdict(ranked: Sequence[Stats]) -> list[Block]:
    best, *others = ranked
    blocks: list[Block] = []
    if others and not best.lossy:
        keeping = [stats for stats in others if not stats.lossy]
        if not keeping:
            sentence = f"{best.name} is the only one that keeps the text."
        elif tied := [stats.name for stats in keeping if stats.tokens == best.tokens]:
            sentence = f"{' and '.join([best.name, *tied])} tie, with {best.tokens:,} tokens."
        else:
            saved = 1 - best.tokens / keeping[0].tokens
            sentence = (
                f"{best.name} suits this corpus best, with {_percent(saved)} fewer tokens than {keeping[0].name}."
            )
        blocks.append(Text(sentence, "good"))
    for stats in ranked:
        if stats.lossy:
            unknown = f", with {stats.unknown_tokens:,} unknown tokens" if stats.unknown_tokens else ""
            caveat = " Its count is low partly for that reason." if stats.tokens < best.tokens else ""
            sentence = f"{stats.name} loses {_percent(stats.lost_share)} of the characters{unknown}.{caveat}"
            blocks.append(Text(sentence, "warning"))
    return blocks


def _percent(fraction: float) -> str:
    return f"{fraction:.1%}" if fraction >= 0.001 else "under 0.1%"


def _text(tokenizer: Tokenizer, token_id: int) -> str:
    return visible(tokenizer.vocabulary.bytes_of(token_id))


def _most_lost(stats: Stats, count: int) -> list[tuple[str, int]]:
    return sorted(stats.lost.items(), key=lambda item: (-item[1], item[0]))[:count]


def languages_json(found: Languages) -> dict[str, Any]:
    rows = [
        {"language": language, "tokenizer": (fields := asdict(cost)).pop("name"), **fields}
        for language, costs in found.costs.items()
        for cost in costs
    ]
    return {"baseline": found.baseline, "model_translated": found.is_sample, "costs": rows}


def languages_csv(found: Languages) -> str:
    rows = languages_json(found)["costs"]
    return to_csv(list(rows[0]), (list(row.values()) for row in rows))


def with_loss(figure: str, stats: Stats | Cost) -> str:
    """A cost never stands without its loss, since dropping text is the cheapest way to encode it."""
    return f"{figure} ({_percent(stats.lost_share or 0)} lost)" if stats.lossy else figure


def cost_label(cost: Cost) -> str:
    return with_loss(f"{cost.cost:.2f}", cost)


def languages_report(found: Languages) -> list[Block]:
    rows = [[language, *map(cost_label, costs)] for language, costs in found.costs.items()]
    return [
        Text(f"Tokens for the same sentences, relative to {found.baseline}."),
        Table(["Language", *(cost.name for cost in found.costs[found.baseline])], rows),
        Text(SAMPLE_NOTE if found.is_sample else " ".join(notes_on(found.readings)), "quiet"),
    ]


def trained_report(trained: Tokenizer) -> list[Block]:
    return [
        Text(f"Trained a {trained.engine.algorithm} vocabulary of {trained.vocab_size:,} tokens.", "good"),
        *(Text(note, "warning") for note in trained.info.remarks),
        Text("Its ids are new, so a model needs new embeddings. Try it on text that it hasn't seen, too.", "quiet"),
    ]
