"""The API's six endpoints. Their docstrings are what Gradio's API page and MCP clients show."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from explorer.analysis.compare import compare
from explorer.analysis.id_lists import parse_ids
from explorer.core import limits
from explorer.core.text import check_depth
from explorer.core.tokenizer import Tokenizer
from explorer.manager import Manager
from explorer.reports.chat import prompt_json
from explorer.reports.compare import comparison_json
from explorer.reports.info import info_json
from explorer.reports.tokens import count_json, encoding_json
from explorer.sources import DEFAULT

NAMES = ("tokenize", "count", "decode", "chat", "compare", "info")
#: Up to this many characters or ids, a call is too quick to wait behind heavy jobs.
LIGHT = 100_000
DIFFERENCES_LISTED = 100

Json = dict[str, Any]


@dataclass(frozen=True)
class Endpoints:
    manager: Manager

    def tokenize(
        self,
        text: str,
        tokenizer: str = DEFAULT,
        add_special_tokens: bool = True,
        split_special_tokens: bool = False,
        hub_token: str = "",
    ) -> Json:
        """Cut a text into a language model's tokens, and give each one's id, spelling, kind and place in the text.

        Args:
            text: The text, exactly as the model would get it.
            tokenizer: A Hugging Face Hub id or URL, an OpenAI model or encoding, mistral-tekken or mistral-v1.
            add_special_tokens: Whether to insert BOS, EOS and the like.
            split_special_tokens: Whether special tokens typed in the text are plain text.
            hub_token: Your Hub token, for a gated or private repo.
        """
        with self._using(tokenizer, hub_token, len(text)) as loaded:
            encoding = loaded.encode(
                text, add_special_tokens=add_special_tokens, split_special_tokens=split_special_tokens
            )
            limits.API_TOKENS.check(len(encoding))
            return encoding_json(encoding)

    def count(
        self,
        text: str,
        tokenizer: str = DEFAULT,
        add_special_tokens: bool = True,
        split_special_tokens: bool = False,
        hub_token: str = "",
    ) -> Json:
        """Count the tokens that a language model sees in a text.

        Args:
            text: The text, exactly as the model would get it.
            tokenizer: A Hugging Face Hub id or URL, an OpenAI model or encoding, mistral-tekken or mistral-v1.
            add_special_tokens: Whether to count an inserted BOS, EOS and the like.
            split_special_tokens: Whether special tokens typed in the text are plain text.
            hub_token: Your Hub token, for a gated or private repo.
        """
        with self._using(tokenizer, hub_token, len(text)) as loaded:
            return count_json(
                loaded.encode(text, add_special_tokens=add_special_tokens, split_special_tokens=split_special_tokens)
            )

    def decode(
        self, ids: list[int] | str, tokenizer: str = DEFAULT, skip_special_tokens: bool = False, hub_token: str = ""
    ) -> Json:
        """Turn token ids back into text.

        Args:
            ids: A list of ids, or the numbers as text.
            tokenizer: A Hugging Face Hub id or URL, an OpenAI model or encoding, mistral-tekken or mistral-v1.
            skip_special_tokens: Whether to leave out BOS, EOS and the like.
            hub_token: Your Hub token, for a gated or private repo.
        """
        with self._using(tokenizer, hub_token, len(ids)) as loaded:
            if isinstance(ids, str):
                limits.TEXT.check(len(ids))
                ids = parse_ids(ids)
            limits.API_TOKENS.check(len(ids))
            text = loaded.decode(ids, skip_special_tokens=skip_special_tokens)
            return {"text": text, "notes": list(loaded.info.notes)}

    def chat(
        self,
        messages: list[Json] | Json | str,
        tokenizer: str = DEFAULT,
        tools: list[Json] | None = None,
        template: str | None = None,
        add_generation_prompt: bool | None = None,
        context_window: int | None = None,
        reserve: int | None = None,
        hub_token: str = "",
    ) -> Json:
        """Render a conversation as a model receives it, and show how many tokens each message and tool costs.

        Args:
            messages: A list of messages with roles, or a whole OpenAI or Anthropic request, as JSON or its text.
            tokenizer: A Hugging Face Hub id or URL, an OpenAI model or encoding, mistral-tekken or mistral-v1.
            tools: The tools' JSON schemas, in place of the request's.
            template: Jinja source, the name of one of the tokenizer's templates, or chatml.
            add_generation_prompt: Whether to end by opening a reply. It does, unless the request says otherwise.
            context_window: In tokens. The default is the model's.
            reserve: Tokens to leave for the reply. The default is the request's max_tokens.
            hub_token: Your Hub token, for a gated or private repo.
        """
        check_depth([messages, tools])
        with self._using(tokenizer, hub_token, len(f"{messages}{tools}")) as loaded:
            prompt = loaded.chat(
                messages,
                tools=tools,
                template=template,
                add_generation_prompt=add_generation_prompt,
                context_window=context_window,
                reserve=reserve,
            )
            limits.API_TOKENS.check(len(prompt))
            return prompt_json(prompt)

    def compare(
        self,
        text: str,
        a: str = DEFAULT,
        b: str = "mistral-v1",
        add_special_tokens: bool = True,
        split_special_tokens: bool = False,
        hub_token: str = "",
    ) -> Json:
        """Count a text with two tokenizers, and list the first and the costliest places where they cut it differently.

        Args:
            text: The text, exactly as the models would get it.
            a: A Hugging Face Hub id or URL, an OpenAI model or encoding, mistral-tekken or mistral-v1.
            b: The tokenizer to compare it with.
            add_special_tokens: Whether to insert BOS, EOS and the like.
            split_special_tokens: Whether special tokens typed in the text are plain text.
            hub_token: Your Hub token, for a gated or private repo.
        """
        second = self._load(b, hub_token)
        with self._using(a, hub_token, len(text)) as first:
            comparison = compare(
                first, second, text, add_special_tokens=add_special_tokens, split_special_tokens=split_special_tokens
            )
            # One difference can span the whole text, and lists its tokens.
            limits.API_TOKENS.check(max(len(comparison.a), len(comparison.b)))
            return comparison_json(comparison, limit=DIFFERENCES_LISTED)

    def info(self, tokenizer: str = DEFAULT, hub_token: str = "") -> Json:
        """Describe a tokenizer: its format, vocabulary size, special tokens, chat templates and context length.

        Args:
            tokenizer: A Hugging Face Hub id or URL, an OpenAI model or encoding, mistral-tekken or mistral-v1.
            hub_token: Your Hub token, for a gated or private repo.
        """
        return info_json(self._load(tokenizer, hub_token))

    def _load(self, source: str, hub_token: str) -> Tokenizer:
        return self.manager.load(source, token=hub_token or None)

    @contextmanager
    def _using(self, source: str, hub_token: str, size: int) -> Iterator[Tokenizer]:
        tokenizer = self._load(source, hub_token)
        with self.manager.jobs.slot() if size > LIGHT else nullcontext():
            yield tokenizer
