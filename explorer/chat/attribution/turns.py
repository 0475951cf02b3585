"""Learn what is written around messages, such as where a reply starts and ends, by rendering variations."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import Any

from explorer.chat.attribution.marks import Marks, Span, after_marks, common_length, without_texts
from explorer.chat.conversation import SYSTEM_ROLES, Conversation, Json
from explorer.chat.rendered import Renderer
from explorer.core.cached import cached_property
from explorer.core.errors import ExplorerError

TAG = re.compile(r"<[^<>\s]{1,60}>|\[/?\w{2,40}\]")
ATOM = re.compile(rf"{TAG.pattern}|\w+|.", re.DOTALL)
LETTERS = re.compile(r"[^\W\d_]{2,}")
ROLE_WORDS = {"system", "developer", "user", "assistant", "model", "human"}
TURN = "Quuxturn"
#: A conversation whose outline has more characters than this is unlikely to recur, and isn't cached.
LONGEST_OUTLINE = 20_000


def attempt(render: Renderer, conversation: Conversation, **changes: Any) -> str:
    """The text of a variation, or "" if it is refused."""
    try:
        return render(replace(conversation, **changes) if changes else conversation).text
    except ExplorerError:
        return ""


def _ending(render: Renderer, marked: Conversation, messages: Sequence[Json], *, opened: bool) -> str | None:
    """What follows the last text of these marked messages, or None if they are refused.

    That depends on their outline and not on their words, so a set of conversations needs few renderings.
    """
    if not messages:
        return None
    outline = without_texts(json.dumps([messages, marked.tools, marked.documents, marked.variables, opened]))
    render_outline = _outline_ending if len(outline) <= LONGEST_OUTLINE else _outline_ending.__wrapped__
    return render_outline(render, outline)


@lru_cache(maxsize=256)
def _outline_ending(render: Renderer, outline: str) -> str | None:
    text = attempt(render, Conversation(*json.loads(outline)))
    return after_marks(text) if text else None


def generation_prompt(render: Renderer, marked: Conversation, ending: str) -> str:
    """What `add_generation_prompt` adds. The last turn alone shows that, if it ends as the whole does."""
    messages = marked.messages
    last_question = max((n for n, message in enumerate(messages) if message["role"] == "user"), default=0)
    last_turn = list(messages[last_question:])
    if last_question > 0 and messages[0]["role"] in SYSTEM_ROLES:
        last_turn.insert(0, messages[0])
    if _ending(render, marked, last_turn, opened=True) == ending:
        messages = last_turn
    closed = _ending(render, marked, messages, opened=False)
    return "" if closed is None else ending[shared_atoms(ending, closed) :]


def shared_atoms(one: str, other: str) -> int:
    """The length of the start that two texts share, not ending inside a tag or a word."""
    shared = common_length(one, other)
    return next((atom.start() for atom in ATOM.finditer(one) if atom.end() > shared), shared)


class Turns:
    """What is written around the messages of a plain conversation that has this system role and these variables."""

    def __init__(self, render: Renderer, system_role: str | None, variables_json: str) -> None:
        self.render = render
        self._conversation = Conversation([], variables=json.loads(variables_json))
        self._system = [{"role": system_role, "content": TURN}] if system_role else []
        self._gaps = self._around(5)

    def _around(self, count: int, *, opened: bool = False) -> list[str]:
        """The text before each of `count` alternating messages, and after the last. Empty if they are refused."""
        turns = [{"role": ("user", "assistant")[n % 2], "content": f"{TURN}x"} for n in range(count)]
        text = attempt(self.render, self._conversation, messages=self._system + turns, add_generation_prompt=opened)
        gaps = [gap.replace(TURN, "\n") for gap in text.split(f"{TURN}x")]
        return gaps if len(gaps) == count + 1 else []

    @cached_property
    def missing_opener(self) -> str:
        """What opens a reply, where the template has no generation prompt to say so, as one written for training."""
        asked = self._around(1, opened=True)
        if not asked or not self._gaps or asked != self._around(1):
            return ""
        return self._gaps[1][shared_atoms(self._gaps[1], asked[-1]) :].rstrip(" ")

    @cached_property
    def end_of_turn(self) -> str | None:
        """The tag that ends a reply. "" where replies have none, and the next role's tag is what stops the model."""
        last = self._around(2)
        if not last or not self._gaps:
            return None
        if not last[-1].strip():
            return ""
        shared = last[-1][: shared_atoms(last[-1], self._gaps[2])]
        tags: list[str] = TAG.findall(shared)
        # Where every prompt ends by opening a reply, the tags that open a turn are shared too.
        always_opens = TAG.findall(last[-1])[-1:] == TAG.findall(self._gaps[1])[-1:] and shared != last[-1]
        return tags[0 if always_opens else -1] if tags else None

    def inserted_system_text(self, text: str) -> str:
        return " ".join(line for line in self._prose if line in text)

    @cached_property
    def _prose(self) -> list[str]:
        """Lines before the first or the last question, other than what marks every turn."""
        if not self._gaps:
            return []
        markers = ROLE_WORDS | {word.lower() for word in LETTERS.findall(self._gaps[1] + " " + self._gaps[2])}
        lines = [line.strip() for line in TAG.sub("\n", f"{self._gaps[0]}\n{self._gaps[4]}").splitlines()]
        new = {line: [word for word in LETTERS.findall(line) if word.lower() not in markers] for line in lines}
        # Chinese and Thai are written without spaces.
        prose = [line for line, words in new.items() if len(words) > 1 or any(len(w.encode()) > 15 for w in words)]
        return [line for line in prose if not line.startswith('{"')]


_turns = lru_cache(maxsize=32)(Turns)


def turns_like(render: Renderer, conversation: Conversation) -> Turns:
    first_role = conversation.messages[0]["role"]
    return _turns(render, first_role if first_role in SYSTEM_ROLES else None, json.dumps(conversation.variables))


def reply_spans(turns: Turns, marks: Marks, texts: Sequence[Span], text: str) -> Iterator[tuple[int, int]]:
    """What the assistant wrote: from where its generation prompt would end, to its end-of-turn tag.

    Both ends come from rendering the conversation up to that message. That is done once for each kind of reply, or
    the work would grow with the square of their number.
    """
    messages = marks.conversation.messages
    runs = [(owner, list(run)) for owner, run in groupby(texts, lambda span: span.field[:2])]
    replies = [n for n, ((kind, at), _) in enumerate(runs) if kind == "message" and _is_learned(messages[at])]
    if not replies:
        return
    known: dict[object, tuple[str, str, str]] = {}

    def ending(count: int, *, opened: bool) -> str:
        return _ending(turns.render, marks.conversation, messages[:count], opened=opened) or ""

    for number in replies:
        (_, index), run = runs[number]
        start, end = run[0].start, run[-1].end
        before = text[runs[number - 1][1][-1].end if number else 0 : start]
        after = text[end : runs[number + 1][1][0].start if number + 1 < len(runs) else len(text)]
        follows_text = number > 0 and runs[number - 1][0] == ("message", index - 1)
        kind = (messages[index - 1]["role"], follows_text, run[0].field.what, run[-1].field.what)
        if kind not in known:
            header = _header(before, ending(index, opened=True), follows_text=follows_text)
            if before.startswith(turns.missing_opener, len(header)):
                header += turns.missing_opener
            known[kind] = header, before[len(header) :], ending(index + 1, opened=False)
        header, lead, closing = known[kind]
        if before.startswith(header):
            start -= len(before) - len(header)
        elif before.endswith(lead):
            start -= len(lead)
        yield start, end + _closing_length(after, closing, turns.end_of_turn)


def _header(before: str, prompt_ending: str, *, follows_text: bool) -> str:
    """How much of the text before a reply belongs to the prompt that drew it."""
    if not follows_text and not before.startswith(prompt_ending):
        # `before` also holds a message that wasn't found, such as an empty result that Mistral writes as {}.
        tags = list(TAG.finditer(prompt_ending))
        if tags and tags[-1][0] in before:
            anchor = before.rindex(tags[-1][0])
            return before[: anchor + shared_atoms(before[anchor:], prompt_ending[tags[-1].start() :])]
    return before[: shared_atoms(before, prompt_ending)] or before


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
        length = len(after[: shared_atoms(after, closing)].rstrip())
    stop = TAG.search(after, length)
    return stop.end() if stop and not after[length : stop.start()].strip() else length
