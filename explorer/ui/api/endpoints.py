"""The API's six endpoints. Their docstrings are what Gradio's API page and MCP clients show."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from explorer.analysis.compare import compare
from explorer.analysis.files import count_files
from explorer.analysis.given_ids import IGNORE_INDEX
from explorer.analysis.id_lists import IdList, read_ids
from explorer.chat.hosted import find_model
from explorer.chat.requests import read_request
from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.text import check_depth
from explorer.core.tokenizer import Tokenizer
from explorer.manager import Manager
from explorer.reports.chat import prompt_json, prompt_summary
from explorer.reports.compare import comparison_json
from explorer.reports.files import files_json
from explorer.reports.info import info_json
from explorer.reports.tokens import count_json, encoding_json
from explorer.sources import DEFAULT
from explorer.ui.api import summaries

NAMES = ("tokenize", "count", "decode", "chat", "compare", "info")
#: Up to this many characters or ids, a call is too quick to wait behind heavy jobs.
LIGHT = 100_000
DIFFERENCES_LISTED = 100

Json = dict[str, Any]


@dataclass(frozen=True)
class Endpoints:
    manager: Manager
    #: For MCP: a result is a summary, unless some of its fields are asked for.
    is_brief: bool = False

    def tokenize(
        self,
        text: str,
        tokenizer: str = DEFAULT,
        add_special_tokens: bool = True,
        split_special_tokens: bool | None = None,
        hub_token: str = "",
        fields: list[str] | None = None,
    ) -> Json:
        """Cut a text into a language model's tokens, and give each one's id, spelling, kind and place in the text.

        Args:
            text: The text, exactly as the model would get it.
            tokenizer: A Hugging Face Hub id or URL, an OpenAI model or encoding, mistral-tekken or mistral-v1.
            add_special_tokens: Whether to insert BOS, EOS and the like.
            split_special_tokens: Whether special tokens typed in the text are plain text.
            hub_token: Your Hub token, for a gated or private repo.
            fields: Give only these fields of the result, whole. MCP otherwise gives a summary, whose `more` names them.
        """
        with self._using(tokenizer, hub_token, len(text)) as loaded:
            encoding = loaded.encode(
                text, add_special_tokens=add_special_tokens, split_special_tokens=split_special_tokens
            )
            limits.API_TOKENS.check(len(encoding))
            return self._chosen(fields, encoding_json(encoding), summaries.tokens_summary)

    def count(
        self,
        text: str,
        tokenizer: str = DEFAULT,
        add_special_tokens: bool = True,
        split_special_tokens: bool | None = None,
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
        self,
        ids: list[int] | str,
        tokenizer: str = DEFAULT,
        skip_special_tokens: bool = False,
        hub_token: str = "",
        list_number: int | None = None,
    ) -> Json:
        """Turn token ids back into text.

        Args:
            ids: A list of ids, or a text that holds one, such as a printed tensor or a line of a log.
            tokenizer: A Hugging Face Hub id or URL, an OpenAI model or encoding, mistral-tekken or mistral-v1.
            skip_special_tokens: Whether to leave out BOS, EOS and the like.
            hub_token: Your Hub token, for a gated or private repo.
            list_number: Which list to read, from 1, where a text holds several.
        """
        with self._using(tokenizer, hub_token, len(ids)) as loaded:
            limits.TEXT.check(len(ids))
            read = read_ids(ids, choice=list_number) if isinstance(ids, str) else IdList([ids])
            limits.API_TOKENS.check(sum(map(len, read.rows)))
            rows = ([token_id for token_id in row if token_id != IGNORE_INDEX] for row in read.rows)
            text = "\n".join(loaded.decode(row, skip_special_tokens=skip_special_tokens) for row in rows)
            notes = list(loaded.info.notes)
            if read.line is not None or len(read.rows) > 1:
                notes.append(f"Read {read.description}.")
            return {"text": text, "notes": notes}

    def chat(
        self,
        messages: list[Json] | Json | str,
        tokenizer: str | None = None,
        tools: list[Json] | None = None,
        template: str | None = None,
        add_generation_prompt: bool | None = None,
        context_window: int | None = None,
        reserve: int | None = None,
        hub_token: str = "",
        model: str | None = None,
        assume: int | None = None,
        fields: list[str] | None = None,
    ) -> Json:
        """Render a conversation as a model receives it, and show how many tokens each message and tool costs.

        Args:
            messages: A list of messages with roles, or a whole OpenAI, Anthropic or Gemini request, as JSON or text.
            tokenizer: A Hub id or URL, or a hosted model. The default is the request's hosted model, or mistral-tekken.
            tools: The tools' JSON schemas, in place of the request's.
            template: Jinja source, the name of one of the tokenizer's templates, or chatml.
            add_generation_prompt: Whether to end by opening a reply. It does, unless the request says otherwise.
            context_window: In tokens. The default is the model's.
            reserve: Tokens to leave for the reply. The default is the request's max_tokens.
            hub_token: Your Hub token, for a gated or private repo.
            model: The hosted model whose rules count the request, such as gpt-4o or claude-sonnet-4-5.
            assume: Tokens to count for each item that can't be counted, such as an image at a URL.
            fields: Give only these fields of the result, whole. MCP otherwise gives a summary, whose `more` names them.
        """
        check_depth([messages, tools])
        if not tokenizer:
            hosted = find_model(model or read_request(messages).model)
            tokenizer = hosted.source if hosted else DEFAULT
        with self._using(tokenizer, hub_token, len(f"{messages}{tools}")) as loaded:
            prompt = loaded.chat(
                messages,
                tools=tools,
                template=template,
                add_generation_prompt=add_generation_prompt,
                context_window=context_window,
                reserve=reserve,
                model=model or None,
                assume=assume,
            )
            if self.is_brief and not fields:
                return prompt_summary(prompt) | {"more": ["parts", "text", "ids"]}
            limits.API_TOKENS.check(len(prompt))
            return _only(fields, prompt_json(prompt))

    def compare(
        self,
        text: str,
        a: str = DEFAULT,
        b: str = "mistral-v1",
        add_special_tokens: bool = True,
        split_special_tokens: bool | None = None,
        hub_token: str = "",
        fields: list[str] | None = None,
    ) -> Json:
        """Count a text with two tokenizers, and list the first and the costliest places where they cut it differently.

        Args:
            text: The text, exactly as the models would get it.
            a: A Hugging Face Hub id or URL, an OpenAI model or encoding, mistral-tekken or mistral-v1.
            b: The tokenizer to compare it with.
            add_special_tokens: Whether to insert BOS, EOS and the like.
            split_special_tokens: Whether special tokens typed in the text are plain text.
            hub_token: Your Hub token, for a gated or private repo.
            fields: Give only these fields of the result, whole. MCP otherwise gives a summary, whose `more` names them.
        """
        second = self._load(b, hub_token)
        with self._using(a, hub_token, len(text)) as first:
            comparison = compare(
                first, second, text, add_special_tokens=add_special_tokens, split_special_tokens=split_special_tokens
            )
            # One difference can span the whole text, and lists its tokens.
            limits.API_TOKENS.check(max(len(comparison.a), len(comparison.b)))
            result = comparison_json(comparison, limit=DIFFERENCES_LISTED)
            return self._chosen(fields, result, summaries.comparison_summary)

    def info(self, tokenizer: str = DEFAULT, hub_token: str = "", fields: list[str] | None = None) -> Json:
        """Describe a tokenizer: its format, vocabulary size, special tokens, chat templates and context length.

        Args:
            tokenizer: A Hugging Face Hub id or URL, an OpenAI model or encoding, mistral-tekken or mistral-v1.
            hub_token: Your Hub token, for a gated or private repo.
            fields: Give only these fields of the result, whole. MCP otherwise gives a summary, whose `more` names them.
        """
        return self._chosen(fields, info_json(self._load(tokenizer, hub_token)), summaries.info_summary)

    def _chosen(self, fields: list[str] | None, result: Json, summarize: Callable[[Json], Json]) -> Json:
        return summarize(result) if self.is_brief and not fields else _only(fields, result)

    def _load(self, source: str, hub_token: str) -> Tokenizer:
        tokenizer = self.manager.load(source, token=hub_token or None)
        # More calls will follow, so the shortcut for one short text would only slow them.
        tokenizer.engine.prepare()
        return tokenizer

    @contextmanager
    def _using(self, source: str, hub_token: str, size: int) -> Iterator[Tokenizer]:
        tokenizer = self._load(source, hub_token)
        with self.manager.jobs.slot() if size > LIGHT else nullcontext():
            yield tokenizer


class LocalEndpoints(Endpoints):
    """For an agent on this computer, which may also count its files."""

    def count(
        self,
        text: str | None = None,
        tokenizer: str = DEFAULT,
        add_special_tokens: bool = True,
        split_special_tokens: bool | None = None,
        hub_token: str = "",
        paths: list[str] | None = None,
        exclude: list[str] | None = None,
        fields: list[str] | None = None,
    ) -> Json:
        """Count the tokens that a language model sees in a text, or in files and folders, largest first.

        Args:
            text: The text, exactly as the model would get it.
            tokenizer: A Hugging Face Hub id or URL, a path, an OpenAI model or encoding, mistral-tekken or mistral-v1.
            add_special_tokens: Whether to count an inserted BOS, EOS and the like.
            split_special_tokens: Whether special tokens typed in the text are plain text.
            hub_token: Your Hub token, for a gated or private repo.
            paths: Files and folders to count, in place of a text. A folder is read as git sees it.
            exclude: Files to leave out, as .gitignore writes them.
            fields: Give only these fields of the result, whole. MCP otherwise gives a summary, whose `more` names them.
        """
        if (text is None) == (not paths):
            raise ExplorerError("count takes either text or paths. Give one of them.")
        if text is not None:
            return _only(fields, super().count(text, tokenizer, add_special_tokens, split_special_tokens, hub_token))
        counts = count_files(
            self._load(tokenizer, hub_token),
            paths or [],
            exclude=exclude or (),
            add_special_tokens=add_special_tokens,
            split_special_tokens=split_special_tokens,
        )
        return self._chosen(fields, files_json(counts), summaries.files_summary)


def _only(fields: list[str] | None, result: Json) -> Json:
    if not fields:
        return result
    if not result.keys() >= set(fields):
        raise ExplorerError(f"The result has no such field. Choose from {', '.join(result)}.")
    return {name: result[name] for name in fields}
