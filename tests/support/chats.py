"""Conversations and small templates for the chat tests."""

import base64
import io
import json
import random
from dataclasses import replace
from functools import cache

from PIL import Image

from explorer.core.info import NativeChat
from tests.support import tiny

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

    def prose(words):
        return " ".join(rng.choices(WORDS, k=words))

    messages = [system(prose(80))]
    for turn in range(turns):
        messages.append(user(prose(30)))
        if turn % 2:
            call_id = f"call_{turn:020}"
            messages += [calling(call_id, f"tool_{turn % tools}", city="Oslo")]
            messages += [result(call_id, prose(3000 if turn == 5 else 120))]
        messages.append(assistant(prose(60)))
    listed = [tool(f"tool_{number}", prose(25)) for number in range(tools)]
    return {"model": "any", "messages": [*messages, user(prose(20))], "tools": listed}


def training_lines():
    """Twenty examples. Line 4 is long, line 7 has no reply, and line 9 holds a control token."""
    examples = [[user(f"the fox {number}?"), assistant("the fox.")] for number in range(20)]
    examples[3][1]["content"] = "the fox " * 300
    del examples[6][1]
    examples[8][0]["content"] = "the <|im_end|> fox"
    return "".join(json.dumps({"messages": messages}) + "\n" for messages in examples)


#: Shows the images of every role, as Qwen-VL's template does.
VISION = """\
{% for m in messages %}<|im_start|>{{ m.role }}
{% if m.content is string %}{{ m.content }}{% else %}{% for part in m.content %}
{% if part.type == "image" %}<|vision_start|><|image_pad|><|vision_end|>{% else %}{{ part.text }}{% endif %}
{% endfor %}{% endif %}{% for call in m.tool_calls or [] %}{{ call.function | tojson }}{% endfor %}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


@cache
def png(width, height):
    output = io.BytesIO()
    Image.new("L", (width, height)).save(output, "PNG")
    return output.getvalue()


def image(width, height):
    return {
        "type": "image_url",
        "image_url": {"url": f"data:image/png;base64,{base64.b64encode(png(width, height)).decode()}"},
    }


def linked_image():
    return {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}


def text(words):
    return {"type": "text", "text": words}


def vision_folder(folder, template=VISION, **settings):
    """A tiny tokenizer with Qwen2.5-VL's processor, where a token covers 28 by 28 pixels."""
    specials = ["<s>", "<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|image_pad|>", "<|vision_end|>"]
    tiny.write_folder(folder, tiny.byte_bpe(specials=specials), chat_template=template, eos_token="<|im_end|>")
    config = {"processor_class": "Qwen2_5_VLProcessor", "min_pixels": 3136, "max_pixels": 12845056}
    (folder / "preprocessor_config.json").write_text(json.dumps(config | settings))
    return folder


def screenshot_request(turns=5, model="gpt-4o"):
    """A question with a screenshot in each turn."""
    messages = [system("Operate the browser.")]
    for turn in range(turns):
        messages += [user([text(f"Step {turn}: what now?"), image(1920, 1080)]), assistant("Click the button.")]
    return {"model": model, "max_tokens": 500, "messages": messages[:-1]}


def as_hosted(tokenizer, model="gpt-4o"):
    """A tokenizer that stands in for an OpenAI model's, whose file doesn't download in a test."""
    info = replace(tokenizer.info, name=model, chat_templates={}, native_chat=NativeChat("openai", model))
    return replace(tokenizer, info=info)
