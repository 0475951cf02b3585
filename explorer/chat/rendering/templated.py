"""The format of a model that has a Jinja template: render, put in each image's tokens, and encode."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from itertools import accumulate

from explorer.chat.attribution.survey import Survey
from explorer.chat.conversation import Conversation, Json, as_text
from explorer.chat.images import ImageRefusedError, image_rule
from explorer.chat.rendered import Rendered
from explorer.chat.rendering import jobs, sanitizing
from explorer.chat.rendering.encoder import PromptEncoder
from explorer.chat.rendering.layout import Edit, Format, Layout, Owner, uncounted_images
from explorer.chat.requests import Request
from explorer.core import limits
from explorer.core.text import utf8
from explorer.core.tokenizer import Tokenizer

#: A template that writes a whole tool as JSON writes these without naming them.
TOOL_KEYS = ("parameters", "parameter_definitions")


class TemplateFormat(Format):
    source: str

    def __init__(
        self,
        tokenizer: Tokenizer,
        name: str,
        source: str,
        *,
        sanitizes: bool = False,
        encoder: PromptEncoder | None = None,
    ) -> None:
        self.tokenizer, self.name, self.source, self._sanitizes = tokenizer, name, source, sanitizes
        now = datetime.now().replace(microsecond=0) if "strftime_now" in source else None
        self._renderer = jobs.TemplateRenderer(source, tuple(tokenizer.info.special_tokens.items()), now)
        self._encoder = encoder or PromptEncoder(tokenizer)
        self._image_rule = image_rule(tokenizer.info)

    def variables(self) -> tuple[str, ...]:
        names = jobs.run_bounded(jobs.variables_job, self.source)
        return tuple(name for name in names if not name.endswith("_token"))

    def reads_key(self, key: str) -> bool:
        if re.search(rf"""[.'"]{key}\b""", self.source):
            return True
        return key in TOOL_KEYS and "tojson" in self.source

    def render(self, conversation: Conversation) -> Rendered:
        """The template's own text, with a placeholder for each image."""
        return jobs.run_bounded(self._renderer, conversation)

    def survey(self, conversation: Conversation, rendered: Rendered) -> Survey:
        """Of the template's own text, which `render` gave."""
        return jobs.run_bounded(jobs.survey_job, self._renderer, conversation, rendered)

    def lay_out(self, request: Request, *, count_only: bool = False) -> Layout:
        conversation = request.conversation
        if self._sanitizes:
            conversation = sanitizing.wrap_control_tokens(self.tokenizer, conversation, _literals(self.source))
        if count_only:
            rendered, survey = self.render(conversation), None
        else:
            rendered, survey = jobs.run_bounded(jobs.render_and_survey_job, self._renderer, conversation)
        images, left_out = self._image_edits(request, conversation, rendered.text)
        edits = sorted(images.values())
        text = _edited(rendered.text, edits)
        limits.TEXT.check(len(text))
        if self._sanitizes and sanitizing.WRAPPER.search(text):
            utf8(text)
            ids = sanitizing.encode_wrapped(self.tokenizer, text)
            edits = sorted(edits + [Edit(*found.span(), "") for found in sanitizing.WRAPPER.finditer(rendered.text)])
            text = _edited(rendered.text, edits)
            encoding = self._encoder.with_ids(text, ids)
        else:
            encoding = self._encoder.encode_text(text)
        move = _mover(edits)
        spans: dict[Owner, tuple[int, int]] = {
            ("image", number): (move(edit.start), move(edit.end)) for number, edit in images.items()
        }
        return Layout(
            conversation, rendered, text, encoding, edits, survey, spans, uncounted=uncounted_images(request, left_out)
        )

    def attribute(self, layout: Layout) -> Survey:
        found = layout.survey or self.survey(layout.conversation, layout.rendered)
        return found.moved(_mover(layout.edits)) if layout.edits else found

    def image_tokens(self, width: int, height: int, detail: str | None = None) -> int | None:
        if self._image_rule is None:
            return None
        try:
            runs = self._image_rule.runs(width, height)
        except ImageRefusedError:
            return None
        # What is repeated is one added token, so writing it once leaves its neighbours' tokens as they are.
        once = "".join(text for text, _ in runs)
        return len(self.tokenizer.engine.encode(once)) + sum(times - 1 for _, times in runs)

    def _image_edits(
        self, request: Request, conversation: Conversation, text: str
    ) -> tuple[dict[int, Edit], dict[int, str]]:
        """By an image's number: its tokens in place of its placeholder, or else why it isn't counted."""
        rule, numbers = self._image_rule, range(len(request.images))
        if rule is None or not numbers:
            return {}, dict.fromkeys(numbers, f"{self.tokenizer.name} has no processor files of a known vision model")
        places = self._placeholders(request, conversation, text, rule.placeholder)
        left_out = {number: f"{self.name} doesn't show it" for number in numbers if number not in places}
        edits, total = {}, 0
        for number, start in places.items():
            image, runs = request.images[number], [(rule.placeholder, 1)]
            try:
                if image.width and image.height:
                    runs = rule.runs(image.width, image.height, is_alone=len(numbers) == 1)
            except ImageRefusedError as refusal:
                left_out[number] = str(refusal)
            total += sum(times for _, times in runs)
            limits.IMAGE_TOKENS.check(total)
            limits.TEXT.check(sum(len(token) * times for token, times in runs))
            edits[number] = Edit(start, start + len(rule.placeholder), "".join(token * times for token, times in runs))
        return edits, left_out

    def _placeholders(self, request: Request, conversation: Conversation, text: str, token: str) -> dict[int, int]:
        """Where the template wrote each image's placeholder, for those that it shows."""
        if token in as_text([conversation.messages, conversation.tools, conversation.documents]):
            # One that the user typed stands for no image. Hide it, leaving every position as it is.
            conversation = sanitizing.with_texts_changed(
                conversation, lambda each: each.replace(token, "x" * len(token))
            )
            text = self.render(conversation).text
        starts = [found.start() for found in re.finditer(re.escape(token), text)]
        roles = [conversation.messages[image.message]["role"] for image in request.images]
        shown = list(range(len(roles)))
        if len(starts) != len(roles):
            # Templates show the images of some roles and not others.
            counts = {role: self.render(_with_images_of(role, conversation)).text.count(token) for role in set(roles)}
            shown = [number for number, role in enumerate(roles) if counts[role] == roles.count(role)]
        return dict(zip(shown, starts, strict=True)) if len(shown) == len(starts) else {}


def _with_images_of(role: str, conversation: Conversation) -> Conversation:
    def changed(message: Json) -> Json:
        if message["role"] == role or not isinstance(message.get("content"), list):
            return message
        parts = [{"type": "text", "text": ""} if part["type"] == "image" else part for part in message["content"]]
        return message | {"content": parts}

    return replace(conversation, messages=list(map(changed, conversation.messages)))


@lru_cache(maxsize=16)
def _literals(source: str) -> str:
    return jobs.run_bounded(jobs.literals_job, source)


def _edited(text: str, edits: Sequence[Edit]) -> str:
    pieces, position = [], 0
    for edit in edits:
        pieces += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join([*pieces, text[position:]])


def _mover(edits: Sequence[Edit]) -> Callable[[int], int]:
    """From a position in a text to the same place after the edits.

    >>> [_mover([Edit(1, 2, "xyz")])(position) for position in (0, 1, 2, 3)]
    [0, 1, 4, 5]
    """
    ends = [edit.end for edit in edits]
    growth = [0, *accumulate(len(edit.text) - (edit.end - edit.start) for edit in edits)]
    return lambda position: position + growth[bisect_right(ends, position)]
