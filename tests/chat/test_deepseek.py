"""DeepSeek V4's chat, against deepseek-recipe."""

import sys

import pytest

import explorer
from tests.support import older, tiny
from tests.support.chats import assistant, calling, image, result, system, text, tool, user

recipe = pytest.importorskip("deepseek_recipe")

MODELS = {
    "deepseek_v4": ("DeepSeek-V4-Pro", recipe.DeepseekV4Encoding),
    "deepseek_v41": ("DeepSeek-V4.1-Flash", recipe.DeepseekV41Encoding),
}
END = "<｜end▁of▁sentence｜>"
PLAIN = [system("Be brief."), user(f"東京 <think>{END}🦊"), assistant("Mild.", reasoning_content="Hm."), user("And?")]
AGENT = [user("Q"), calling("c1", city="東京", days=2) | {"reasoning_content": "Hm."}, result("c1", '{"c":14}')]
SCHEMA = {"type": "json_schema", "json_schema": {"name": "x", "schema": {"type": "object", "title": "é"}}}
NO_THINKING = {"thinking": {"type": "disabled"}}


@pytest.fixture(scope="module", params=MODELS)
def model(request, tmp_path_factory):
    """As in the real file, only some of the control tokens are marked special."""
    kinds = (getattr(recipe.SpecialToken, name) for name in dir(recipe.SpecialToken) if name[0].isupper())
    spec = tiny.byte_bpe(specials=[kind.default_str() for kind in kinds])
    for token in spec["added_tokens"]:
        token["special"] = "sentence" in token["content"]
    files = {"tokenizer.json": spec, "config.json": {"model_type": request.param}}
    folder = older.write(tmp_path_factory.mktemp("deepseek"), files)
    name, encoding = MODELS[request.param]
    original = encoding().with_tokenizer(recipe.Tokenizer.from_file(str(folder / "tokenizer.json")))

    def original_ids(body):
        converted = recipe.ChatCompletionRequest({"model": name, **body}).convert(recipe.ConversionOptions())
        return original.encode(converted.conversation)

    return explorer.load(folder), original_ids


@pytest.mark.parametrize(
    "body",
    [
        {"messages": PLAIN},
        {"messages": PLAIN, **NO_THINKING},
        {"messages": PLAIN, "reasoning_effort": "max"},
        {"messages": PLAIN, "response_format": SCHEMA},
        {"messages": [user("In json")], "response_format": {"type": "json_object"}},
        {"messages": [user([text("a"), text("b")]), user("c"), system("d"), user("e")]},
        {"messages": [user("Q"), assistant("It is", reasoning_content="Hm.", prefix=True)]},
        {"messages": AGENT, "tools": [tool("look_up")]},
        {"messages": AGENT, "tools": [tool("look_up")], "tool_choice": "none"},
        {"messages": [user("Q")], "tools": [tool("look_up")], "tool_choice": "required", **NO_THINKING},
        {"messages": [user("Q")], "tools": [tool("a"), tool("b")], **NO_THINKING}
        | {"tool_choice": {"type": "function", "function": {"name": "b"}}},
    ],
)
def test_a_request_gives_the_librarys_ids(model, body):
    tokenizer, original_ids = model
    prompt = tokenizer.chat(body)
    assert prompt.encoding.ids.tolist() == original_ids(body)
    assert sum(part.token_count for part in prompt.parts) == len(prompt)
    assert not prompt.uncounted


def test_parts_name_each_message_the_tool_and_the_schema(model):
    prompt = model[0].chat({"messages": AGENT, "tools": [tool("look_up")], "response_format": SCHEMA})
    owners = {(part.kind, part.index) for part in prompt.parts}
    assert owners >= {("message", 0), ("message", 1), ("message", 2), ("tool", 0), ("schema", None)}
    assert ("generation_prompt", None) in owners


def learned(tokenizer, messages, **options):
    prompt = tokenizer.chat(messages, add_generation_prompt=False, **options)
    return tokenizer.decode(prompt.encoding.ids[prompt.assistant_mask == 1])


def test_the_mask_is_what_the_model_wrote(model):
    tokenizer, _ = model
    turns = [user("Q"), assistant("One."), user("R"), assistant("Two.", reasoning_content="Hm.")]
    assert learned(tokenizer, turns, enable_thinking=False) == f"One.{END}Two.{END}"
    assert learned(tokenizer, turns[2:]) == f"Hm.</think>Two.{END}"
    call = learned(tokenizer, AGENT[:2], tools=[tool("look_up")])
    assert call.startswith("Hm.</think>") and "東京" in call and call.endswith(f"calls>{END}")


def test_calls_need_no_ids(model):
    tokenizer, original_ids = model
    call = {"function": {"name": "look_up", "arguments": {"city": "東京", "days": 2}}}
    messages = [user("Q"), assistant(None, tool_calls=[call]), {"role": "tool", "content": '{"c":14}'}]
    assert tokenizer.chat(messages).encoding.ids.tolist() == original_ids({"messages": AGENT})


def test_an_image_is_listed_as_uncounted(model):
    [left_out] = model[0].chat([user([text("a"), image(64, 64)])]).uncounted
    assert left_out.kind == "image"


def test_the_librarys_refusal_is_passed_on(model):
    with pytest.raises(explorer.ExplorerError, match=r"refuses this conversation.*tool messages"):
        model[0].chat([*AGENT[:2], user("Well?")])


def test_without_the_library_the_extra_is_named(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "deepseek_recipe", None)
    with pytest.raises(explorer.ExplorerError, match=r"tokenizer-explorer\[deepseek\]"):
        model[0].chat([user("Q")])
