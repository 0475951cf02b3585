"""Gemini's tokenizer, which is Gemma 3's vocabulary with nothing inserted."""

from dataclasses import replace

from explorer.core.frame import Frame
from explorer.core.info import NativeChat
from explorer.core.tokenizer import Tokenizer
from explorer.sources.hosted_models import GEMMA_REPO, GeminiFiles


def from_gemma(gemma: Tokenizer, files: GeminiFiles) -> Tokenizer:
    note = f"Google doesn't publish Gemini's tokenizer. This is Gemma 3's vocabulary, from {GEMMA_REPO}."
    native_chat = NativeChat("google", files.model.name)
    info = replace(gemma.info, native_chat=native_chat, notes=(*gemma.info.notes, note))
    return Tokenizer(gemma.engine, Frame(), info)
