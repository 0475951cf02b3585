"""Chat encodings that are code and not a template: each lays a conversation out as texts and control tokens."""

from weakref import WeakKeyDictionary

from explorer.chat.attribution.survey import Survey, survey
from explorer.chat.conversation import Conversation, as_text
from explorer.chat.rendered import Control, Rendered, Renderer, spelled
from explorer.chat.rendering.chatglm3 import render_chatglm3
from explorer.chat.rendering.encoder import PromptEncoder
from explorer.chat.rendering.layout import Format, Layout, Owner, uncounted_images
from explorer.chat.rendering.mistral import MistralRenderer
from explorer.chat.rendering.mistral.files import read_settings
from explorer.chat.rendering.mistral.thoughts import with_thoughts_in_content
from explorer.chat.rendering.mistral.validation import validate, with_valid_ids
from explorer.chat.requests import Request
from explorer.core import limits
from explorer.core.tokenizer import Tokenizer

_mistral_renderers: WeakKeyDictionary[Tokenizer, MistralRenderer] = WeakKeyDictionary()


class NativeFormat(Format):
    def __init__(self, encoder: PromptEncoder, name: str, renderer: Renderer) -> None:
        self.tokenizer, self.name, self._render, self._encoder = encoder.tokenizer, name, renderer, encoder

    def lay_out(self, request: Request, *, count_only: bool = False) -> Layout:
        conversation, notes = self._corrected(request)
        rendered = self._render(conversation)
        spans = self._spans(request, rendered)
        why = self._why_no_image()
        left_out = {number: why for number in range(len(request.images)) if ("image", number) not in spans}
        uncounted = uncounted_images(request, left_out)
        encoding = self._encoder.encode_pieces(rendered)
        return Layout(conversation, rendered, rendered.text, encoding, spans=spans, uncounted=uncounted, notes=notes)

    def attribute(self, layout: Layout) -> Survey:
        return survey(self._render, layout.conversation, layout.rendered)

    def image_tokens(self, width: int, height: int, detail: str | None = None) -> int | None:
        return None

    def _corrected(self, request: Request) -> tuple[Conversation, list[str]]:
        return request.conversation, []

    def _why_no_image(self) -> str:
        return f"{self.name} has no images in this tokenizer"

    def _spans(self, request: Request, rendered: Rendered) -> dict[Owner, tuple[int, int]]:
        numbers = {image.place: number for number, image in enumerate(request.images)}
        spans: dict[Owner, tuple[int, int]] = {}
        if not numbers:
            return spans
        end = 0
        for piece in rendered.pieces or ():
            start, end = end, end + len(spelled(piece))
            if isinstance(piece, Control) and piece.image is not None:
                owner: Owner = ("image", numbers[piece.image])
                spans[owner] = spans.get(owner, (start, end))[0], end
        return spans


class ChatGlm3Format(NativeFormat):
    def __init__(self, encoder: PromptEncoder) -> None:
        super().__init__(encoder, "ChatGLM3's encoding", render_chatglm3)

    def reads_key(self, key: str) -> bool:
        return key == "tools"


class MistralFormat(NativeFormat):
    def __init__(self, encoder: PromptEncoder) -> None:
        tokenizer = encoder.tokenizer
        if tokenizer not in _mistral_renderers:
            assert tokenizer.info.native_chat
            thinks = all(tokenizer.engine.token_id(token) is not None for token in ("[THINK]", "[/THINK]"))
            _mistral_renderers[tokenizer] = MistralRenderer(read_settings(tokenizer.info.native_chat), thinks)
        self._mistral = _mistral_renderers[tokenizer]
        self._version = self._mistral.settings.version
        super().__init__(encoder, f"Mistral's v{self._version} encoding", self._mistral)

    def variables(self) -> tuple[str, ...]:
        return ("reasoning_effort",) if self._mistral.settings.efforts else ()

    def lay_out(self, request: Request, *, count_only: bool = False) -> Layout:
        total = 0
        for image in request.images:
            if image.width and image.height:
                total += self.image_tokens(image.width, image.height) or 0
                limits.IMAGE_TOKENS.check(total)
        return super().lay_out(request)

    def image_tokens(self, width: int, height: int, detail: str | None = None) -> int | None:
        if not self._mistral.image_roles:
            return None
        rows, columns = self._mistral.image_grid(width, height)
        return rows * (columns + 1)

    def _corrected(self, request: Request) -> tuple[Conversation, list[str]]:
        conversation = with_thoughts_in_content(request, self._mistral.thinking_roles)
        conversation, notes = with_valid_ids(conversation, self._version)
        validate(conversation.messages, self._version)
        return conversation, notes

    def _why_no_image(self) -> str:
        if roles := self._mistral.image_roles:
            return f"{self.name} takes images only in {' and '.join(roles)} messages"
        return super()._why_no_image()

    def _spans(self, request: Request, rendered: Rendered) -> dict[Owner, tuple[int, int]]:
        spans, schema = super()._spans(request, rendered), request.conversation.schema
        if schema and self._mistral.settings.reads_schema and rendered.pieces:
            opener = Control("[MODEL_SETTINGS]")
            if opener in rendered.pieces:
                place = rendered.pieces.index(opener) + 1
                start = sum(len(spelled(piece)) for piece in rendered.pieces[:place])
                spans["schema", None] = start, start + len(as_text(rendered.pieces[place]))
        return spans
