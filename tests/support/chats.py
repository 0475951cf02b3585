"""Conversations and small templates for the chat tests."""

import json
import random

WORDS = "order refund account invoice ship the a of to is was check status ticket please which when total late".split()  # noqa: SIM905

#: Presents tools and documents, writes calls, and keeps reasoning only after the last question.
AGENT = """\
{% if tools or documents %}<|im_start|>system
You may use these:
{% for tool in tools or [] %}{{ tool | tojson }}
{% endfor %}{% for document in documents or [] %}{{ document.title }}: {{ document.text }}
{% endfor %}<|im_end|>
{% endif %}
{% set last = namespace(question=0) %}
{% for m in messages %}{% if m.role == "user" %}{% set last.question = loop.index %}{% endif %}{% endfor %}
{% for m in messages %}<|im_start|>{{ m.role }}
{% set text = m.content or "" %}
{% if m.role == "assistant" and loop.index < last.question %}{% set text = text.split("</think>")[-1] %}
{% elif m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}
{{ text }}{% for call in m.tool_calls or [] %}<call>{{ call.function | tojson }}</call>{% endfor %}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}<|im_start|>assistant
{% if enable_thinking is false %}<think></think>{% endif %}
{% endif %}"""


def user(content):
    return {"role": "user", "content": content}


def system(content):
    return {"role": "system", "content": content}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def calling(call_id, name="look_up", **arguments):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return assistant(None, tool_calls=[call])


def result(call_id, content):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def tool(name="look_up", description="Facts about a city."):
    parameters = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def agent_request(tools=30, turns=60):
    """Every other turn calls a tool. The result in the sixth turn is far longer than anything else."""
    rng = random.Random(0)

    def text(words):
        return " ".join(rng.choices(WORDS, k=words))

    messages = [system(text(80))]
    for turn in range(turns):
        messages.append(user(text(30)))
        if turn % 2:
            call_id = f"call_{turn:020}"
            messages += [calling(call_id, f"tool_{turn % tools}", city="Oslo")]
            messages += [result(call_id, text(3000 if turn == 5 else 120))]
        messages.append(assistant(text(60)))
    listed = [tool(f"tool_{number}", text(25)) for number in range(tools)]
    return {"model": "any", "messages": [*messages, user(text(20))], "tools": listed}


def training_lines():
    """Twenty examples. Line 4 is long, line 7 has no reply, and line 9 holds a control token."""
    examples = [[user(f"the fox {number}?"), assistant("the fox.")] for number in range(20)]
    examples[3][1]["content"] = "the fox " * 300
    del examples[6][1]
    examples[8][0]["content"] = "the <|im_end|> fox"
    return "".join(json.dumps({"messages": messages}) + "\n" for messages in examples)
