"""Learn what a prompt is made of by rendering variations of its conversation. It knows no model, and no tokens."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from explorer.chat.attribution.marks import Field, Marks, Span, after_marks, common_length
from explorer.chat.conversation import SYSTEM_ROLES, Conversation, Json, Rendered, Renderer
from explorer.core.errors import ExplorerError

TAG = re.compile(r"<[^<>\s]{1,60}>|\[/?\w{2,40}\]")
ATOM = re.compile(rf"{TAG.pattern}|\w+|.", re.DOTALL)
LETTERS = re.compile(r"[^\W\d_]{2,}")
ROLE_WORDS = {"system", "developer", "user", "assistant", "model", "human"}
TURN = "Quuxturn"


@dataclass(frozen=True)
class Survey:
    """Positions are in code points of the prompt's text."""

    rendered: Rendered
    #: The user's own texts, and the same with each tool, call and document widened to all that spells it out.
    texts: Sequence[Span]
    spans: Sequence[Span]
    #: What doesn't reach the prompt, wholly or in part.
    dropped: Sequence[Field]
    generation_start: int
    assistant_spans: Sequence[tuple[int, int]]
    inserted_system_text: str
    #: Where the previous turn's prompt stops being a prefix, and how it went on.
    divergence: tuple[int, str] | None


def survey(render: Renderer, conversation: Conversation, tags: Sequence[str] = ()) -> Survey:
    """`tags` are what the renderer may look for inside a message, such as </think>."""
    rendered = render(conversation)
    text = rendered.text
    marks = Marks(conversation, tags)
    marked_text = _attempt(render, marks.conversation)
    texts, lost = marks.locate(marked_text, text)
    generation_start = len(text)
    if conversation.add_generation_prompt and marked_text:
        closed = _attempt(render, marks.conversation, add_generation_prompt=False)
        tail = after_marks(marked_text)
        opener = tail[_shared_atoms(tail, after_marks(closed)) :] if closed else ""
        if text.endswith(opener, texts[-1].end if texts else 0):
            generation_start -= len(opener)
    spans = marks.widen(texts, text[:generation_start])
    turns = _Turns(render, conversation)
    assistant_spans = rendered.generated
    if assistant_spans is None:
        assistant_spans = list(_replies(turns, marks, texts, text[:generation_start]))
    # Reasoning written inside the content is what comes before a closing tag.
    dropped = [
        piece.field._replace(what="reasoning") if piece.field.what == "text" and "think" in piece.after else piece.field
        for piece in lost
    ]
    # A template may leave out a call's name or a parameter's description without dropping the call or the tool.
    present = {span.field for span in texts if span.field.what in ("call", "whole")}
    return Survey(
        rendered,
        texts,
        spans,
        [field for field in dict.fromkeys(dropped) if field not in present],
        generation_start,
        assistant_spans,
        turns.inserted_system_text(text),
        _divergence(render, conversation, text),
    )


def _attempt(render: Renderer, conversation: Conversation, **changes: object) -> str:
    """The text of a variation, or "" if it is refused."""
    try:
        return render(replace(conversation, **changes)).text  # type: ignore[arg-type]
    except ExplorerError:
        return ""


def _shared_atoms(one: str, other: str) -> int:
    """The length of the start that two texts share, not ending inside a tag or a word."""
    shared = common_length(one, other)
    return next((atom.start() for atom in ATOM.finditer(one) if atom.end() > shared), shared)


class _Turns:
    """What is written around the messages of a plain conversation that has this one's system prompt and variables."""

    def __init__(self, render: Renderer, conversation: Conversation) -> None:
        self.render = render
        self._conversation = replace(conversation, tools=None, documents=None, continue_final_message=False)
        self._system = [m | {"content": TURN} for m in conversation.messages[:1] if m["role"] in SYSTEM_ROLES]
        self._gaps = self._around(5)

    def _around(self, count: int, *, opened: bool = False) -> list[str]:
        """The text before each of `count` alternating messages, and after the last. Empty if they are refused."""
        turns = [{"role": ("user", "assistant")[n % 2], "content": f"{TURN}x"} for n in range(count)]
        text = _attempt(self.render, self._conversation, messages=self._system + turns, add_generation_prompt=opened)
        gaps = [gap.replace(TURN, "\n") for gap in text.split(f"{TURN}x")]
        return gaps if len(gaps) == count + 1 else []

    def missing_opener(self) -> str:
        """What opens a reply, where the template has no generation prompt to say so, as one written for training."""
        asked = self._around(1, opened=True)
        if not asked or not self._gaps or asked != self._around(1):
            return ""
        return self._gaps[1][_shared_atoms(self._gaps[1], asked[-1]) :].rstrip(" ")

    def end_of_turn(self) -> str | None:
        """The tag that ends a reply. "" where replies have none, and the next role's tag is what stops the model."""
        last = self._around(2)
        if not last or not self._gaps:
            return None
        if not last[-1].strip():
            return ""
        shared = last[-1][: _shared_atoms(last[-1], self._gaps[2])]
        tags: list[str] = TAG.findall(shared)
        # Where every prompt ends by opening a reply, the tags that open a turn are shared too.
        always_opens = TAG.findall(last[-1])[-1:] == TAG.findall(self._gaps[1])[-1:] and shared != last[-1]
        return tags[0 if always_opens else -1] if tags else None

    def inserted_system_text(self, text: str) -> str:
        """Prose before the first or the last question, other than what marks every turn."""
        if not self._gaps:
            return ""
        markers = ROLE_WORDS | {word.lower() for word in LETTERS.findall(self._gaps[1] + " " + self._gaps[2])}
        lines = [line.strip() for line in TAG.sub("\n", f"{self._gaps[0]}\n{self._gaps[4]}").splitlines()]
        new = {line: [word for word in LETTERS.findall(line) if word.lower() not in markers] for line in lines}
        # Chinese and Thai are written without spaces.
        prose = [line for line, words in new.items() if len(words) > 1 or any(len(w.encode()) > 15 for w in words)]
        return " ".join(line for line in prose if line in text and not line.startswith('{"'))


def _replies(turns: _Turns, marks: Marks, texts: Sequence[Span], text: str) -> Iterator[tuple[int, int]]:
    """What the assistant wrote: from where its generation prompt would end, to its end-of-turn tag.

    Both ends come from rendering the conversation up to that message. That is done once for each kind of reply, or
    the work would grow with the square of their number.
    """
    messages = marks.conversation.messages
    runs = [(owner, list(run)) for owner, run in groupby(texts, lambda span: span.field[:2])]
    replies = [n for n, ((kind, at), _) in enumerate(runs) if kind == "message" and _is_learned(messages[at])]
    if not replies:
        return
    end_of_turn, opener = turns.end_of_turn(), turns.missing_opener()
    known: dict[object, tuple[str, str, str]] = {}

    def tail(count: int, *, opened: bool) -> str:
        changes = {"messages": messages[:count], "add_generation_prompt": opened, "continue_final_message": False}
        return after_marks(_attempt(turns.render, marks.conversation, **changes)) if count else ""

    for number in replies:
        (_, index), run = runs[number]
        start, end = run[0].start, run[-1].end
        before = text[runs[number - 1][1][-1].end if number else 0 : start]
        after = text[end : runs[number + 1][1][0].start if number + 1 < len(runs) else len(text)]
        kind = (messages[index - 1]["role"], run[0].field.what, run[-1].field.what)
        if kind not in known:
            header = before[: _shared_atoms(before, tail(index, opened=True))] or before
            header += opener * before.startswith(opener, len(header))
            known[kind] = header, before[len(header) :], tail(index + 1, opened=False)
        header, lead, closing = known[kind]
        if before.startswith(header):
            start -= len(before) - len(header)
        elif before.endswith(lead):
            start -= len(lead)
        yield start, end + _closing_length(after, closing, end_of_turn)


def _is_learned(message: Json) -> bool:
    # In OpenAI's training files, a weight of 0 leaves a reply out of the loss.
    return bool(message["role"] == "assistant" and message.get("weight") != 0)


def _closing_length(after: str, closing: str, end_of_turn: str | None) -> int:
    """How much of the text after a reply is its own, given how it closes when it is the last message."""
    if end_of_turn and end_of_turn in closing and end_of_turn in after:
        return after.index(end_of_turn) + len(end_of_turn)
    # The call's own values may differ from those of the reply that `closing` came from, so go by its last tag.
    last_tag = (TAG.findall(closing) or [""])[-1]
    if last_tag and last_tag in after:
        length = after.index(last_tag) + len(last_tag)
        if end_of_turn != "":
            return length
    else:
        length = len(after[: _shared_atoms(after, closing)].rstrip())
    stop = TAG.search(after, length)
    return stop.end() if stop and not after[length : stop.start()].strip() else length


def _divergence(render: Renderer, conversation: Conversation, text: str) -> tuple[int, str] | None:
    """The previous turn's prompt is the one that drew the last reply that something follows."""
    roles = [message["role"] for message in conversation.messages]
    while roles and roles[-1] == "assistant":
        roles.pop()
    replies = [n for n in range(1, len(roles)) if roles[n] == "assistant" != roles[n - 1]]
    if not replies or all(role in SYSTEM_ROLES for role in roles[: replies[-1]]):
        return None
    earlier = conversation.messages[: replies[-1]]
    previous = _attempt(
        render, conversation, messages=earlier, add_generation_prompt=True, continue_final_message=False
    )
    if text.startswith(previous):
        return None
    position = common_length(text, previous)
    window = max(position - 60, 0)
    position = window + _shared_atoms(previous[window : position + 60], text[window : position + 60])
    return position, previous[position : position + 60]
