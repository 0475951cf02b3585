import json
import lzma
from pathlib import Path

import pytest
from google.genai import types as gemini
from pydantic import BaseModel

from explorer import ExplorerError
from explorer.chat.conversation import text_of
from explorer.chat.requests import Shape, Thinking, ToolChoice, is_request, read_examples, read_request
from tests.support.chats import AGENT, assistant, tool, user
from tests.support.vendor_requests import FUNCTION, PNG, WRITERS, encoded, image_file, vendor_request

BILLED = Path(__file__).parents[4] / "shared/conformance/billed.jsonl.xz"
NESTED = {"type": "object", "properties": {"a": {"type": "array", "items": {"$ref": "#/$defs/A"}}}, "$defs": {"A": {}}}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
Q = [user("Q")]


def places(request):
    return [each.place for each in request.uncounted]


@pytest.mark.parametrize("shape", WRITERS)
def test_every_shape_gives_the_same_conversation(shape):
    request = read_request(vendor_request(shape, [["call"], []]))
    system, question, call, result, answer, last = request.conversation.messages
    assert [text_of(each) for each in (system, answer, last)] == ["Be brief.", "Answer 0.", "Question 1?"]
    assert [(part["type"], part.get("width")) for part in question["content"]] == [("image", 40), ("text", None)]
    assert call["tool_calls"][0]["function"] == {"name": "look_up", "arguments": {"city": "Oslo"}}
    assert result["role"] == "tool" and "Cold" in text_of(result)
    assert request.conversation.tools == [{"type": "function", "function": FUNCTION}]
    assert (request.reserve, request.uncounted) == (64, ())
    assert request.model and PNG not in repr(request.conversation)


@pytest.mark.parametrize(
    ("shape", "wrapper"),
    [
        ("chat", "body"),
        ("responses", "body"),
        ("anthropic-beta", "params"),
        ("gemini", "request"),
        ("bedrock", "modelInput"),
    ],
)
def test_a_batch_line_is_read_as_its_request(shape, wrapper):
    bare = vendor_request(shape, [[]])
    line = {"custom_id": "1", wrapper: bare}
    request = read_request(line)
    assert is_request(line) and (request.shape, request.body) == (read_request(bare).shape, bare)
    assert not request.uncounted and request.images[0].place.startswith(f"{wrapper}.")
    assert read_request({"requests": [line]}).body == bare
    with pytest.raises(ExplorerError, match="batch of 2 requests"):
        read_request({"requests": [line, line]})


@pytest.mark.parametrize(
    "given",
    [
        {"messages": Q, "response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": NESTED}}},
        {"input": "Q", "text": {"format": {"type": "json_schema", "name": "n", "schema": NESTED}}},
        {"messages": Q, "output_config": {"format": {"type": "json_schema", "schema": NESTED}}},
        {"contents": "Q", "generationConfig": {"responseJsonSchema": NESTED}},
        {"contents": "Q", "config": {"response_schema": NESTED}},
        {"messages": Q, "outputConfig": {"textFormat": {"structure": {"jsonSchema": {"schema": json.dumps(NESTED)}}}}},
        {"messages": Q, "format": NESTED},
    ],
)
def test_a_response_schema_is_kept_whole(given):
    request = read_request(given)
    assert request.conversation.schema.schema == NESTED and not request.uncounted


def test_a_pydantic_class_is_a_schema():
    class Answer(BaseModel):
        city: str

    assert read_request({"messages": Q, "response_format": Answer}).conversation.schema.schema["required"] == ["city"]


def test_what_only_a_vendor_reads_of_a_tool_is_kept_from_templates():
    grammar = {"type": "grammar", "syntax": "regex", "definition": "a+"}
    inner = {"type": "function", "name": "f", "parameters": NESTED, "strict": True, "defer_loading": True}
    tools = [
        {"type": "namespace", "name": "crm", "description": "Customers", "tools": [inner]},
        {"type": "custom", "name": "g", "format": grammar},
        {"name": "h", "input_schema": {}, "input_examples": [{"a": 1}], "cache_control": {"type": "ephemeral"}},
        {"type": "web_search"},
    ]
    request = read_request({"input": "Q", "tools": tools})
    functions = [each["function"] for each in request.conversation.tools]
    assert functions == [{"name": "f", "parameters": NESTED}, {"name": "g"}, {"name": "h", "parameters": {}}]
    f, g, h = request.tool_details
    assert (f.namespace, f.strict, f.deferred, g.format, h.examples) == ("crm", True, True, grammar, [{"a": 1}])
    listed = [each.place for each in request.vendor_only]
    assert listed == ["tools[0].description", "tools[1].format", "tools[2].input_examples"]
    assert places(request) == ["tools[3]"]


def test_an_image_in_a_result_beside_an_unknown_block_is_an_image():
    blocks = [{"type": "novelty", "data": PNG}, IMAGE]
    anthropic = [user([{"type": "tool_result", "tool_use_id": "c", "content": blocks}])]
    for given in (anthropic, [{"role": "tool", "content": blocks}]):
        request = read_request(given)
        assert len(request.conversation.messages) == 1 and PNG not in repr(request.conversation)
        assert [image.width for image in request.images] == [40] and len(request.uncounted) == 1


@pytest.mark.parametrize(
    "given",
    [
        [{"role": "user", "message": "Cold"}],
        [user([{"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Cold"}}])],
        [user([{"type": "search_result", "content": [{"type": "text", "text": "Cold"}]}])],
        [user([{"type": "file", "file": {"file_data": f"data:text/plain;base64,{encoded(b'Cold')}"}}])],
        [user([{"document": {"format": "txt", "source": {"bytes": b"Cold"}}}])],
        {"contents": [{"parts": [{"inline_data": {"mime_type": "text/csv", "data": encoded(b"Cold")}}]}]},
        {"input": [{"type": "shell_call_output", "call_id": "c", "output": [{"stdout": "Cold", "stderr": ""}]}]},
        {"model": "m", "prompt": "Cold", "options": {}},
    ],
)
def test_text_is_counted_wherever_it_is(given):
    request = read_request(given)
    assert [text_of(message) for message in request.conversation.messages] == ["Cold"] and not request.uncounted


@pytest.mark.parametrize(
    ("given", "place"),
    [
        ([{"role": "user", "body": "Hi"}], "messages[0].body"),
        ([user([{"type": "text", "text": "Q", "more": "Hi"}])], "messages[0].content[0].more"),
        ([user([{"type": "input_audio", "input_audio": {"data": "AA=="}}])], "messages[0].content[0]"),
        (
            [user([{"type": "file", "file": {"file_data": "data:application/pdf;base64,AA=="}}])],
            "messages[0].content[0]",
        ),
        ({"input": [user("Q"), {"type": "reasoning", "id": "rs_1", "summary": []}]}, "input[1]"),
        ({"input": [{"type": "novelty_call", "text": "Hi"}]}, "input[0]"),
        ({"input": "Q", "conversation": "conv_1"}, "conversation"),
        ({"contents": "Q", "cachedContent": "cachedContents/1"}, "cachedContent"),
        ({"contents": "Q", "tools": [{"googleSearch": {}}]}, "tools[0]"),
        ({"messages": Q, "web_search_options": {}}, "web_search_options"),
        ({"prompt": Q, "chosen": [assistant("A")], "rejected": [assistant("B")]}, "rejected"),
    ],
)
def test_what_cannot_be_counted_is_listed_with_its_place(given, place):
    assert places(read_request(given)) == [place]


@pytest.mark.skipif(not BILLED.exists(), reason="needs the billed requests")
def test_a_real_request_lists_something_only_if_it_refers_to_what_it_does_not_hold():
    with lzma.open(BILLED, "rt") as lines:
        cases = [json.loads(line) for line in lines]
    assert [case["id"] for case in cases if bool(read_request(case["request"]).uncounted) == case["countable"]] == []


def test_nulls_are_not_listed():
    assert not read_request({"input": [user("Q") | {"x": None}], "previous_response_id": None, "y": None}).uncounted


def test_the_choice_of_tool_and_thinking_are_read():
    anthropic = {"tool_choice": {"type": "tool", "name": "f"}, "thinking": {"type": "enabled", "budget_tokens": 9}}
    request = read_request({"messages": Q} | anthropic)
    assert (request.tool_choice, request.thinking) == (ToolChoice("named", ("f",)), Thinking("enabled", 9))
    config = {"tool_config": {"functionCallingConfig": {"mode": "ANY"}}, "thinking_config": {"thinking_level": "LOW"}}
    request = read_request({"contents": "Q", "config": config})
    assert (request.tool_choice, request.thinking.effort) == (ToolChoice("required"), "low")
    assert read_request({"messages": Q, "think": False}).conversation.variables == {"enable_thinking": False}


def test_an_sdks_objects_are_read_and_their_bytes_are_kept():
    data = image_file()
    content = gemini.Content(role="user", parts=[gemini.Part.from_bytes(data=data, mime_type="image/png")])
    request = read_request({"contents": [content], "config": gemini.GenerateContentConfig(system_instruction="S")})
    assert [image.width for image in request.images] == [40] and not request.uncounted
    assert request.source["contents"][0]["parts"][0]["inlineData"]["data"] == data


def test_a_template_reaches_no_object_of_the_callers():
    assert read_request([user("Q") | {"metadata": object()}]).conversation.messages[0]["metadata"] == "<object>"


def test_an_anthropic_prefill_is_continued_and_an_examples_reply_is_closed(tiny_bpe):
    request = {"model": "claude-sonnet-4-5", "max_tokens": 9, "messages": [user("Q"), assistant("The city is")]}
    assert tiny_bpe.chat(request, template=AGENT).text.endswith("assistant\nThe city is")
    assert tiny_bpe.chat(read_examples(request)[0], template=AGENT).text.rstrip().endswith("The city is<|im_end|>")
    assert not read_request(request | {"model": "gpt-4o"}).conversation.continue_final_message


@pytest.mark.parametrize(
    "record",
    [
        {"prompt": Q, "chosen": [assistant("A")], "rejected": [assistant("B")]},
        {"chosen": [*Q, assistant("A")], "rejected": [*Q, assistant("B")]},
        {"prompt": "Q", "chosen": [*Q, assistant("A")], "rejected": [*Q, assistant("B")], "messages": Q},
        {"prompt": "Q", "chosen": "A", "rejected": "B"},
        {"input": {"messages": Q}, "preferred_output": [assistant("A")], "non_preferred_output": [assistant("B")]},
        {
            "conversations": [{"from": "human", "value": "Q"}],
            "chosen": {"from": "gpt", "value": "A"},
            "rejected": {"from": "gpt", "value": "B"},
        },
    ],
)
def test_a_preference_record_is_two_conversations(record):
    chosen, rejected = read_examples(record | {"annotator": "x"})
    assert chosen.conversation.messages == [*Q, assistant("A")]
    assert rejected.conversation.messages == [*Q, assistant("B")]
    assert (rejected.variant, rejected.prompt_messages, rejected.uncounted) == ("rejected", 1, ())
    assert chosen.is_plain_text == (record.get("chosen") == "A")


def test_a_prompt_and_completion_are_one_conversation_with_its_tools_and_images():
    question = user([{"type": "image"}, {"type": "text", "text": "Q"}])
    record = {"prompt": [question], "completion": [assistant("A")], "tools": json.dumps([tool()]), "images": [PNG]}
    (request,) = read_examples(record)
    assert (request.shape, request.prompt_messages, request.conversation.tools) == (Shape.TRL, 1, [tool()])
    assert request.images[0].width == 40 and not request.uncounted and not request.conversation.add_generation_prompt


@pytest.mark.parametrize("given", ["Hello there", "request.json", Path("request.json")])
def test_a_text_or_a_files_name_is_not_taken_for_broken_json(given):
    with pytest.raises(ExplorerError, match="is a text or a file's name"):
        read_request(given)
