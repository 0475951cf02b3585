"""Train a new vocabulary for a tokenizer's pipeline, in a process that can be ended at any moment."""

import re
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from explorer.analysis.documents import Corpus, Document, parts
from explorer.analysis.train import learning
from explorer.core import limits
from explorer.core.backend.spec import Model, Spec
from explorer.core.backend.staged import engine_for
from explorer.core.errors import ExplorerError
from explorer.core.frame import Frame, Slot
from explorer.core.progress import Progress, no_progress
from explorer.core.tokenizer import Tokenizer
from explorer.workers.worker import Worker

TRAINABLE = ("BPE", "Unigram", "WordPiece", "WordLevel")
SUFFIX = " (trained)"
LEARNING = "Learning the vocabulary"
#: What sentencepiece logs as it merges pairs, or prunes a Unigram model.
LOGGED = re.compile(rb"merges=(\d+) piece|sub_iter=\d+ size=(\d+)")


def train(
    tokenizer: Tokenizer,
    documents: Iterable[Document],
    vocab_size: int,
    *,
    progress: Progress = no_progress,
) -> Tokenizer:
    """A tokenizer with this one's pipeline, special tokens and chat templates, and `vocab_size` tokens in all.

    `documents` is a `Corpus` or any strings. `progress` is called several times a second, and an exception from it
    cancels the work.
    """
    tokenizer.require_ids("train a vocabulary")
    if tokenizer.engine.algorithm not in TRAINABLE:
        raise ExplorerError(
            f"{tokenizer.name} has one token for each of its {tokenizer.engine.algorithm}, so it has no vocabulary to "
            f"train. Start from a tokenizer whose model is one of {', '.join(TRAINABLE)}."
        )
    if not isinstance(vocab_size, int) or vocab_size < 1:
        raise ExplorerError(f"{vocab_size!r} is not a vocabulary size. Give a whole number, such as 8000.")
    limits.TRAINED_SIZE.check(vocab_size)
    plan = _plan(tokenizer, vocab_size)
    with Worker(background=True) as child, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        call = partial(child.call, time=limits.CORPUS_TIME, memory=limits.CORPUS_MEMORY)
        call(learning.begin, plan, progress=progress)
        # Files are read there. Other documents may come from a generator, which can't be sent.
        for each in [documents] if isinstance(documents, Corpus) else parts(documents):
            call(learning.count, each, progress=progress)
        # sentencepiece reports only to a log.
        log = Path(scratch, "log")
        log.touch()
        spec, notes = call(
            learning.finish, log, progress=lambda *_: progress(LEARNING, _learned(log, vocab_size), vocab_size)
        )
    return _assemble(tokenizer, spec, notes)


def _plan(tokenizer: Tokenizer, vocab_size: int) -> learning.Plan:
    vocabulary, info = tokenizer.vocabulary, tokenizer.info
    spec = tokenizer.engine.spec()
    templates = "".join(info.chat_templates.values())
    needed = {tokenizer.special_id(role) for role in info.special_tokens} | {vocabulary.unknown_id}
    needed |= {token_id for slot in tokenizer.frame.single + tokenizer.frame.pair for token_id in slot.ids}
    added = {
        token_id: token
        for token_id, token in sorted(vocabulary.added.items())
        if token.special or token_id in needed or (token.content.strip() and token.content in templates)
    }
    kept = sorted(token_id for token_id in needed.union(added) if token_id is not None)
    notation = vocabulary.notation
    if notation.continuing_suffix:
        # A tokenizer.json marks where a word ends, and not, as PhoBERT's vocabulary does, where it goes on.
        notation = replace(notation, continuing_suffix="", word_suffix=spec.model.settings["end_of_word_suffix"])
    plan = learning.Plan(
        algorithm=tokenizer.engine.algorithm,
        pipeline=replace(spec, model=Model(spec.model.settings, b""), added_tokens=()),
        notation=notation,
        reserved=[added[n].content if n in added else vocabulary.spellings[n] or "" for n in kept],
        added=list(added.values()),
        unknown=None if vocabulary.unknown_id is None else kept.index(vocabulary.unknown_id),
        vocab_size=vocab_size,
    )
    plan.check_room(len(plan.fixed))
    return plan


def _learned(log: Path, vocab_size: int) -> int:
    """How far sentencepiece is, out of `vocab_size`."""
    steps = LOGGED.findall(log.read_bytes())
    if not steps:
        return 0
    merges, size = steps[-1]
    return min(int(merges) if merges else vocab_size**2 // int(size), vocab_size)


def _assemble(original: Tokenizer, spec: Spec, notes: list[str]) -> Tokenizer:
    engine = engine_for(spec)
    new_ids = {token.content: token_id for token_id, token in engine.added_tokens.items()}

    def moved(token_id: int) -> int:
        old = original.engine.added_tokens.get(token_id)
        return new_ids[old.content] if old else engine.token_id(original.convert_ids_to_tokens(token_id)[0]) or 0

    def slots(layout: tuple[Slot, ...]) -> tuple[Slot, ...]:
        return tuple(replace(slot, ids=tuple(map(moved, slot.ids))) for slot in layout)

    if dropped := sum(token.content not in new_ids for token in original.vocabulary.added.values()):
        notes.append(f"Added tokens that are neither special nor in the chat template were left out: {dropped:,}.")
    if original.info.native_chat and not original.info.chat_templates:
        notes.append("It has no chat format: the original's is code that is tied to the old ids.")
    if stop_tokens := original.info.stop_tokens:
        old_stops = [original.engine.added_tokens.get(token_id) for token_id in stop_tokens.ids]
        stop_ids = tuple(new_ids[token.content] for token in old_stops if token and token.content in new_ids)
        stop_tokens = replace(stop_tokens, ids=stop_ids) if stop_ids else None
    info = replace(
        original.info,
        name=original.name.removesuffix(SUFFIX) + SUFFIX,
        format="tokenizer.json",
        files=(),
        commit=None,
        native_chat=None,
        embedding_size=None,
        stop_tokens=stop_tokens,
        role_settings=(),
        processor_configs={},
        remarks=tuple(notes),
    )
    return Tokenizer(engine, Frame(slots(original.frame.single), slots(original.frame.pair)), info)
