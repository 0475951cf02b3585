"""One agent's conversation, written as each vendor's API takes it."""

import base64
import io
from itertools import count

from PIL import Image

PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}}
FUNCTION = {"name": "look_up", "description": "Facts.", "parameters": PARAMETERS}
#: What a step of a turn can be. A shape that lacks one makes a plain call in its place.
STEPS = ("call", "call and note", "shell", "patch", "mcp", "code", "summary", "stored file")


def image_file(width=40, height=30, kind="PNG", **options):
    file = io.BytesIO()
    Image.new("RGB", (width, height), "teal").save(file, kind, **options)
    return file.getvalue()


def encoded(data):
    return base64.b64encode(data).decode()


PNG = encoded(image_file())
PNG_URL = f"data:image/png;base64,{PNG}"
REMOTE = "https://example.com/a.png"


def vendor_request(shape, turns):
    """`turns` has a list of steps for each. Every turn but the last ends with an answer, and the first has an image."""
    writer, ids = WRITERS[shape], (f"call_{number:04}" for number in count())
    items = []
    for number, steps in enumerate(turns):
        items.append(writer.question(f"Question {number}?", has_image=number == 0))
        for step in steps:
            items += writer.step(step, next(ids))
        if number < len(turns) - 1:
            items.append(writer.answer(f"Answer {number}."))
    return writer.request(items)


class ChatCompletions:
    def request(self, items):
        messages = [{"role": "system", "content": "Be brief."}, *items]
        tools = [{"type": "function", "function": FUNCTION}]
        return {"model": "gpt-4o", "messages": messages, "tools": tools, "max_completion_tokens": 64}

    def question(self, text, has_image):
        image = {"type": "image_url", "image_url": {"url": PNG_URL}}
        return {"role": "user", "content": [image, {"type": "text", "text": text}] if has_image else text}

    def answer(self, text):
        return {"role": "assistant", "content": text}

    def step(self, step, call_id):
        call = {"id": call_id, "type": "function", "function": {"name": "look_up", "arguments": '{"city": "Oslo"}'}}
        result = {"role": "tool", "tool_call_id": call_id, "content": "Cold"}
        return [{"role": "assistant", "content": None, "tool_calls": [call]}, result]


class Responses:
    def request(self, items):
        tools = [{"type": "function", "strict": False, **FUNCTION}]
        return {"model": "gpt-5", "instructions": "Be brief.", "input": items, "tools": tools, "max_output_tokens": 64}

    def question(self, text, has_image):
        image = {"type": "input_image", "image_url": PNG_URL, "detail": "auto"}
        return {"role": "user", "content": [image, {"type": "input_text", "text": text}] if has_image else text}

    def answer(self, text):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}

    def step(self, step, call_id):
        named = {"name": "look_up", "arguments": '{"city": "Oslo"}'}
        streams = {"stdout": "Cold", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}
        done = {"call_id": call_id, "status": "completed"}
        stored = [{"type": "input_file", "file_id": "file-1"}]
        return {
            "shell": [
                {"type": "shell_call", "call_id": call_id, "action": {"commands": ["ls"]}},
                {"type": "shell_call_output", "call_id": call_id, "output": [streams]},
            ],
            "patch": [
                {"type": "apply_patch_call", "operation": {"type": "delete_file", "path": "a"}, **done},
                {"type": "apply_patch_call_output", "output": "Deleted", **done},
            ],
            "mcp": [
                {"type": "mcp_approval_request", "id": call_id, "server_label": "s", **named},
                {"type": "mcp_approval_response", "approval_request_id": call_id, "approve": True},
                {"type": "mcp_call", "id": "m", "approval_request_id": call_id, "server_label": "s", **named},
            ],
            "summary": [{"type": "compaction", "encrypted_content": "SUMMARY"}],
        }.get(step) or [
            {"type": "function_call", "call_id": call_id, **named},
            {"type": "function_call_output", "call_id": call_id, "output": stored if step == "stored file" else "Cold"},
        ]


class Anthropic:
    def request(self, items):
        system = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
        tools = [{"name": "look_up", "description": "Facts.", "input_schema": PARAMETERS}]
        return {"model": "claude-sonnet-4-5", "max_tokens": 64, "system": system, "messages": items, "tools": tools}

    def question(self, text, has_image):
        image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
        return {"role": "user", "content": [image, {"type": "text", "text": text}] if has_image else text}

    def answer(self, text):
        return {"role": "assistant", "content": [{"type": "text", "text": text}]}

    def step(self, step, call_id):
        call, answers = {"id": call_id, "name": "look_up", "input": {"city": "Oslo"}}, {"tool_use_id": call_id}
        if step == "mcp":
            result = {"type": "mcp_tool_result", "content": "Cold", **answers}
            return [{"role": "assistant", "content": [{"type": "mcp_tool_use", "server_name": "s", **call}, result]}]
        if step == "code":
            run = {"type": "code_execution_result", "stdout": "Cold", "stderr": "", "return_code": 0, "content": []}
            return [
                {"role": "assistant", "content": [{"type": "server_tool_use", **call, "name": "code_execution"}]},
                {"role": "assistant", "content": [{"type": "code_execution_tool_result", "content": run, **answers}]},
            ]
        first = {"type": "thinking", "thinking": "Hm", "signature": "c2ln"}
        if step == "summary":
            first = {"type": "compaction", "content": "SUMMARY"}
        stored = [{"type": "image", "source": {"type": "url", "url": REMOTE}}]
        content = stored if step == "stored file" else "Cold"
        results = [{"type": "tool_result", "content": content, "is_error": False, **answers}]
        if step == "call and note":
            results.append({"type": "text", "text": "Go on.", "cache_control": {"type": "ephemeral"}})
        return [
            {"role": "assistant", "content": [first, {"type": "tool_use", **call}]},
            {"role": "user", "content": results},
        ]


class Gemini:
    def request(self, items):
        tools = [{"functionDeclarations": [FUNCTION]}]
        config = {"systemInstruction": {"parts": [{"text": "Be brief."}]}, "tools": tools, "maxOutputTokens": 64}
        return {"model": "gemini-2.5-flash", "contents": items, "config": config}

    def question(self, text, has_image):
        images = [{"inlineData": {"mimeType": "image/png", "data": PNG}}] if has_image else []
        return {"role": "user", "parts": [*images, {"text": text}]}

    def answer(self, text):
        return {"role": "model", "parts": [{"text": text}]}

    def step(self, step, call_id):
        named = {"id": call_id, "name": "look_up"}
        results = [{"functionResponse": {"response": {"output": "Cold"}, **named}}]
        if step == "call and note":
            results.append({"text": "Go on."})
        call = {"functionCall": {"args": {"city": "Oslo"}, **named}}
        return [{"role": "model", "parts": [call]}, {"role": "user", "parts": results}]


class Bedrock:
    def request(self, items):
        spec = {"name": "look_up", "description": "Facts.", "inputSchema": {"json": PARAMETERS}}
        settings = {"toolConfig": {"tools": [{"toolSpec": spec}]}, "inferenceConfig": {"maxTokens": 64}}
        return {"modelId": "amazon.nova-pro-v1:0", "system": [{"text": "Be brief."}], "messages": items, **settings}

    def question(self, text, has_image):
        images = [{"image": {"format": "png", "source": {"bytes": PNG}}}] if has_image else []
        return {"role": "user", "content": [*images, {"text": text}]}

    def answer(self, text):
        return {"role": "assistant", "content": [{"text": text}]}

    def step(self, step, call_id):
        results = [{"toolResult": {"toolUseId": call_id, "content": [{"text": "Cold"}]}}]
        if step == "call and note":
            results.append({"text": "Go on."})
        call = {"toolUse": {"toolUseId": call_id, "name": "look_up", "input": {"city": "Oslo"}}}
        return [{"role": "assistant", "content": [call]}, {"role": "user", "content": results}]


class Ollama:
    def request(self, items):
        messages = [{"role": "system", "content": "Be brief."}, *items]
        tools = [{"type": "function", "function": FUNCTION}]
        return {"model": "qwen3", "messages": messages, "tools": tools, "options": {"num_predict": 64}}

    def question(self, text, has_image):
        return {"role": "user", "content": text} | ({"images": [{"value": PNG}]} if has_image else {})

    def answer(self, text):
        return {"role": "assistant", "content": text}

    def step(self, step, call_id):
        call = {"function": {"name": "look_up", "arguments": {"city": "Oslo"}}}
        return [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_name": "look_up", "content": "Cold"},
        ]


#: By their names in sdk_types.
WRITERS = {
    "chat": ChatCompletions(),
    "responses": Responses(),
    "anthropic-beta": Anthropic(),
    "gemini": Gemini(),
    "bedrock": Bedrock(),
    "ollama": Ollama(),
}
