"""A plain conversation's texts are placed by its outline. That must give what a marked rendering gives."""

import random

import pytest

from explorer.chat.attribution import survey
from explorer.chat.conversation import Conversation
from explorer.chat.rendering.formats import CHATML
from explorer.chat.rendering.jinja import compile_template
from explorer.chat.rendering.jobs import TemplateRenderer
from explorer.core.errors import ExplorerError
from tests.support.chats import AGENT, assistant, user
from tests.support.conformance import conformance_folder

EACH = "{%% for m in messages %%}<|im_start|>{{ m.role }}\n%s<|im_end|>\n{%% endfor %%}"
TEMPLATES = {
    "chatml": CHATML,
    "agent": AGENT,
    "trims": EACH % "{{ m.content | trim }}",
    "escapes": EACH % "{{ m.content | tojson }}",
    "edits": EACH % "{{ m.content | replace('fox', 'f') }}",
    "repeats": EACH % "{{ messages[0].content }}: {{ m.content }}",
    "drops": EACH % "{% if m.role != 'system' %}{{ m.content }}{% endif %}",
    "reads": EACH % "{{ m.content }}{% if 'fox' in m.content %} (an animal){% endif %}",
    "marks": EACH % "{% if m.role == 'assistant' %}{% generation %}{{ m.content }}{% endgeneration %}{% endif %}",
}
WORDS = [
    "the",
    "fox",
    "Quux",
    " ",
    "\n",
    '"',
    "é",
    "user",
    "<|im_end|>",
    "<think>",
    "</think>",
    "{}",
    "a long sentence.",
]


def conversations(count):
    rng = random.Random(0)
    for _ in range(count):
        roles = ["system"] * rng.randint(0, 1) + ["user", "assistant"] * 3
        texts = ["".join(rng.choices(WORDS, k=rng.randint(0, 3))) for _ in range(rng.randint(1, len(roles)))]
        messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]
        ending = rng.choice(["opened", "closed", "closed", "continued"])
        yield Conversation(messages, None, None, {}, ending == "opened", ending == "continued")


def count_placed_alike(source, count):
    """How many conversations an outline placed. Each is checked against its own marked rendering."""
    render = TemplateRenderer(source, (("bos_token", "<s>"), ("eos_token", "</s>")), None)
    tags, placed = compile_template(source).tags, 0
    for conversation in conversations(count):
        try:
            rendered = render(conversation)
        except ExplorerError:
            continue
        if found := survey._by_outline(render, conversation, rendered, tags):
            assert found == survey._by_marks(render, conversation, rendered, tags), conversation
            placed += 1
    return placed


@pytest.mark.parametrize("name", TEMPLATES)
def test_an_outline_places_texts_as_marks_do(name):
    assert count_placed_alike(TEMPLATES[name], 300) > 10


def test_an_outline_places_texts_as_marks_do_in_real_templates():
    files = sorted((conformance_folder() / "files/templates").glob("*.jinja"))
    assert sum(count_placed_alike(file.read_text(encoding="utf-8"), 40) for file in files) > 5 * len(files)


def test_a_conversation_with_known_roles_takes_no_marked_rendering():
    seen, template = [], TemplateRenderer(CHATML, (), None)

    def render(conversation):
        seen.append(conversation)
        return template(conversation)

    for question in ("first", "second"):
        seen.clear()
        conversation = Conversation([user(question), assistant("reply")])
        rendered = template(conversation)
        found = survey.survey(render, conversation, rendered)
        assert [rendered.text[start:end] for start, end, _ in found.texts] == [question, "reply"]
    assert seen == []
