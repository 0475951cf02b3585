import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from explorer import ExplorerError
from explorer.chat.requests import editing, read_request
from explorer.chat.requests.image_editing import add_image, replace_image, resized
from explorer.chat.requests.paths import span_of, with_values
from tests.support.chats import assistant, tool, user
from tests.support.sdk_types import conforms, request_type
from tests.support.vendor_requests import REMOTE, STEPS, WRITERS, image_file, vendor_request


@pytest.fixture(params=WRITERS)
def shape(request):
    return request.param


@pytest.fixture
def given_request(shape):
    source = vendor_request(shape, [STEPS[:4], STEPS[4:], []])
    request = read_request(source)
    before = copy.deepcopy(request.source)
    yield request
    assert request.source == before == source


def roles(source):
    return [message["role"] for message in read_request(source).conversation.messages]


def test_changing_texts_changes_nothing_else(given_request):
    changed = json.dumps(editing.with_texts_changed(given_request, lambda text: text + "¶"), ensure_ascii=False)
    assert json.loads(changed.replace("¶", "")) == given_request.source
    assert changed.count("Cold¶") == changed.count("Cold") > 0
    assert "Be brief.¶" in changed and "Question 0?¶" in changed and "Answer 1.¶" in changed
    assert "Hm¶" not in changed and "Oslo¶" not in changed and "SUMMARY¶" not in changed


def test_every_edit_gives_a_request_that_the_sdk_takes(shape, given_request):
    request = given_request
    edits = [editing.with_new_message(request), editing.with_tools_added(request, [tool("other")])]
    for index in range(len(request.details)):
        edits.append(editing.without_message(request, index))
        edits += [editing.with_role(request, index, role) for role in editing.roles_for(request, index)[:2]]
        if editing.can_move(request, index, 1):
            edits.append(editing.with_message_moved(request, index, 1))
    for source in edits:
        # OpenAI's types let only the user's messages have images, and the editor leaves that to the user.
        has_misplaced_image = any(
            roles(source)[each.message] not in ("user", "tool") for each in read_request(source).images
        )
        assert read_request(source).shape is request.shape
        assert has_misplaced_image or conforms(source, request_type(shape))
    assert roles(edits[0])[-1] == "assistant"
    assert len(read_request(edits[1]).conversation.tools) == 2


def test_removing_one_of_an_items_messages_keeps_the_others():
    results = [{"type": "tool_result", "tool_use_id": each, "content": each, "is_error": True} for each in "ab"]
    note = {"type": "text", "text": "Go on."}
    request = read_request([user([*results, note])])
    assert editing.without_message(request, 0) == [user([results[1], note])]
    assert editing.without_message(request, 2) == [user(results)]


def test_a_message_moves_past_a_whole_reply():
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
    request = read_request({"instructions": "S", "input": [user("Q"), assistant("A"), call]})
    assert editing.with_message_moved(request, 1, 1)["input"] == [assistant("A"), call, user("Q")]
    assert editing.with_message_moved(request, 2, -1)["input"] == [assistant("A"), call, user("Q")]
    assert not editing.can_move(request, 1, -1) and not editing.can_move(request, 0, 1)


def test_an_image_is_added_and_then_made_smaller(shape, given_request):
    last = len(given_request.details) - 1
    added = read_request(add_image(given_request, last, image_file(64, 48, "JPEG")))
    assert (added.images[-1].message, added.images[-1].width, added.images[-1].height) == (last, 64, 48)
    assert "Question 2?" in json.dumps(added.conversation.messages[last])
    smaller = replace_image(added, len(added.images) - 1, resized(added, len(added.images) - 1, (32, 24)))
    assert read_request(smaller).images[-1].width == 32
    as_webp = json.dumps(replace_image(given_request, 0, image_file(8, 8, "WEBP")))
    assert "image/png" not in as_webp and '"png"' not in as_webp
    # Ollama's SDK wraps the base64 that its API takes bare.
    assert shape == "ollama" or conforms(smaller, request_type(shape))


@pytest.mark.parametrize(
    "source",
    [
        {"input": "Q"},
        {"contents": "Q"},
        {"model": "m", "prompt": "Q", "system": ""},
        user("Q"),
        {"role": "user", "text": "Q"},
    ],
)
def test_a_request_that_is_one_text_takes_an_image(source):
    request = read_request(add_image(read_request(source), 0, image_file()))
    assert [image.width for image in request.images] == [40]
    assert {"type": "text", "text": "Q"} in request.conversation.messages[0]["content"]


def test_what_is_no_image_or_is_not_there_is_refused():
    request = read_request([user([{"type": "image_url", "image_url": {"url": REMOTE}}])])
    with pytest.raises(ExplorerError, match="not a PNG"):
        add_image(request, 0, b"%PDF-1.7")
    with pytest.raises(ExplorerError, match="not in the request"):
        resized(request, 0, (1, 1))


def test_a_setting_is_set_and_removed():
    request, keys = read_request({"seed": 1, "messages": [user("Q")]}), ["chat_template_kwargs", "a"]
    changed = read_request(editing.with_setting(request, keys, False))
    assert changed.conversation.variables == {"a": False}
    assert editing.with_setting(changed, keys, None) == request.source
    assert editing.with_setting(read_request([user("Q")]), ["tools"], [tool()])["messages"] == [user("Q")]


JSON = st.recursive(
    st.none() | st.integers() | st.text('a",:]}\\é', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('a",', max_size=2), inner, max_size=3),
    max_leaves=8,
)


@given(st.lists(JSON, min_size=1), st.sampled_from([None, 2]), st.data())
def test_a_span_slices_its_value_from_the_text(value, indent, data):
    text, path = "\ufeff " + json.dumps(value, indent=indent), ()
    while isinstance(value, list | dict) and value:
        step = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value, path = value[step], (*path, step)
        start, end = span_of(text, path)
        assert json.loads(text[start:end]) == value
    assert span_of(text, (*path, "absent")) is None


def paths_in(value, path=()):
    steps = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [found for step in steps for found in [(*path, step), *paths_in(value[step], (*path, step))]]


@given(st.sampled_from(list(WRITERS)), st.sampled_from([None, 1, "x", [], {}, [[1]], {"type": []}, [{}]]), st.data())
def test_a_request_with_a_wrong_value_anywhere_is_edited_or_refused(shape, wrong, data):
    source = vendor_request(shape, [STEPS, []])
    source = with_values(source, {data.draw(st.sampled_from(paths_in(source))): wrong})
    try:
        request = read_request(source)
    except ExplorerError:
        return
    assert editing.with_texts_changed(request, str) == source
    for index in range(len(request.details)):
        assert editing.without_message(request, index) != source
