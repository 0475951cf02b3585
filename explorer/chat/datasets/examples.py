"""Render one record of a set, and keep what matters about it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from explorer.analysis.documents.records import Record
from explorer.chat.checks import ChatWarning
from explorer.chat.conversation import TemplateUnusableError, text_of
from explorer.chat.datasets.reading import json_line
from explorer.chat.fitting import fit
from explorer.chat.hosted import find_model
from explorer.chat.prompt import Prompt, render
from explorer.chat.requests import Request, read_examples
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.core.wording import first_few

PLAIN_TEXT_NOTE = "A prompt and a completion that are plain text are joined with no template and end in EOS, as in TRL."
OWN_MODEL_NOTE = "Each line is counted for the model that it names."
#: It depends on the window, which `Budget` applies afterwards.
OVER_BUDGET = "over-budget"


@dataclass(frozen=True, slots=True)
class Example:
    """One conversation's results. It has either an error or a size."""

    #: Its line in a JSONL file, or its place in a JSON list or Parquet table, from 1.
    line: int
    token_count: int = 0
    assistant_token_count: int = 0
    warnings: Sequence[ChatWarning] = ()
    error: str | None = None
    #: "chosen" or "rejected", for the two conversations of a preference record.
    variant: str = ""
    is_lower_bound: bool = False
    context_window: int | None = None
    reserve: int = 0


@dataclass(frozen=True)
class Checked:
    """What came of one record."""

    examples: list[Example]
    notes: Sequence[str] = ()
    #: When fitting: the record as a line of JSON, or None if it can't be made to fit.
    fitted: str | None = None
    is_shortened: bool = False


@dataclass(frozen=True)
class Checker:
    """The settings for every record. It pickles, so that children can share the work."""

    tokenizer: Tokenizer
    #: For `explorer.chat.render`.
    options: Mapping[str, Any] = field(default_factory=dict)
    tools: Any = None
    documents: Any = None
    variables: Mapping[str, Any] = field(default_factory=dict)
    #: Where images' paths lead from. Without it, none is opened.
    folder: Path | None = None
    #: Whether a line that names a hosted model is counted by that model's rules, as when no tokenizer was chosen.
    follows_models: bool = False
    fits: bool = False
    max_tokens: int | None = None

    def check(self, record: Record) -> Checked:
        """A record that can't be read or rendered is reported, and the rest go on."""
        if record.error:
            return Checked([Example(record.number, error=f"It is not valid JSON: {record.error}. Correct it there.")])
        try:
            prompts = self.prompts(record.value)
            examples = [_example(record.number, prompt) for prompt in prompts]
            notes = prompts[0].caveats
            if self.follows_models:
                notes = [*notes, OWN_MODEL_NOTE]
            if _joins_plainly(prompts[0].request, self.options):
                notes = [*notes, PLAIN_TEXT_NOTE]
            if self.fits:
                return Checked(examples, notes, *self._fitted(record.value, prompts))
            return Checked(examples, notes)
        except TemplateUnusableError:
            raise
        except ExplorerError as error:
            return Checked([Example(record.number, error=str(error))])

    def prompts(self, value: Any) -> list[Prompt]:
        """One, or two for a preference record."""
        if isinstance(value, str):
            raise ExplorerError("It is a text, and not a conversation. Measure plain texts as a corpus.")
        prompts = []
        for request in read_examples(value, tools=self.tools, documents=self.documents, folder=self.folder):
            if self.variables:
                request = request.with_variables(self.variables)
            options = example_options(self.tokenizer, request, self.options)
            if self.follows_models and find_model(request.model):
                options = {**options, "model": request.model}
            prompts.append(render(self.tokenizer, request, **options))
        return prompts

    def _fitted(self, value: Any, prompts: list[Prompt]) -> tuple[str | None, bool]:
        """Both conversations of a preference record lose the same turns, so each is fitted in turn."""
        is_shortened = False
        for number in range(len(prompts)):
            if prompts[number].is_lower_bound:
                return None, False
            result = fit(prompts[number], max_tokens=self.max_tokens)
            if not result.fits:
                return None, False
            # Even with nothing dropped, the reply's length may have changed.
            value = result.request
            if result.dropped:
                is_shortened = True
                prompts = self.prompts(value)
        return json_line(value), is_shortened


def example_options(tokenizer: Tokenizer, request: Request, options: Mapping[str, Any]) -> Mapping[str, Any]:
    """`render`'s options for one conversation of a set."""
    if not _joins_plainly(request, options):
        return options
    tokenizer.require_ids("train on plain text")
    start = json.dumps("".join(tokenizer.convert_ids_to_tokens(tokenizer.frame.before)), ensure_ascii=False)
    template = (
        f"{{{{ {start} }}}}{{% for message in messages[:-1] %}}{{{{ message.content }}}}{{% endfor %}}"
        "{% generation %}{{ messages[-1].content }}{{ eos_token }}{% endgeneration %}"
    )
    return {**options, "template": template}


def _joins_plainly(request: Request, options: Mapping[str, Any]) -> bool:
    return request.is_plain_text and not options.get("template") and not options.get("model")


def _example(line: int, prompt: Prompt) -> Example:
    warnings = [warning for warning in prompt.warnings if warning.code != OVER_BUDGET]
    warnings += blank_reply_warnings(prompt)
    if prompt.is_lower_bound:
        warnings.append(ChatWarning("uncounted", f"Not counted: {first_few(list(map(str, prompt.uncounted)), 3)}."))
    return Example(
        line,
        len(prompt),
        int(prompt.assistant_mask.sum()),
        tuple(warnings),
        variant=prompt.request.variant,
        is_lower_bound=prompt.is_lower_bound,
        context_window=prompt.context_window,
        reserve=prompt.reserve,
    )


def blank_reply_warnings(prompt: Prompt) -> list[ChatWarning]:
    conversation = prompt.conversation
    blank = [
        conversation.label("message", index)
        for index, message in enumerate(conversation.messages)
        if message["role"] == "assistant" and not message.get("tool_calls") and not text_of(message).strip()
    ]
    if not blank:
        return []
    message = f"The reply is blank in {first_few(blank, 5)}, which teaches the model to say nothing. Write it."
    return [ChatWarning("blank-reply", message)]
