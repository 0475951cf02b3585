"""A vendor's new block type or key fails here, until a reader counts it, lists it or knows it to be free."""

import pytest

from explorer.chat.requests import Shape, read_request
from explorer.chat.requests.paths import place_of
from tests.support.sdk_types import examples, numbered, request_type

SHAPES = {
    "chat": Shape.CHAT_COMPLETIONS,
    "responses": Shape.RESPONSES,
    "anthropic": Shape.ANTHROPIC,
    "anthropic-beta": Shape.ANTHROPIC,
    "gemini": Shape.GEMINI,
    "bedrock": Shape.BEDROCK,
    "ollama": Shape.OLLAMA,
    "ollama-generate": Shape.OLLAMA,
}
#: Keys that a whole request is refused for, that hold the client's own objects, or that may hold anything.
SKIPPED = {"raw", "http_options", "additionalModelRequestFields"}
#: Where a text may go uncounted and unlisted, because no model is shown it: settings, ids and citations.
FREE = {
    "chat": """audio.voice function_call.name logit_bias metadata moderation prediction prompt_cache_key
        safety_identifier stop tool_choice user""",
    "responses": """background_options context_management metadata moderation prompt_cache_key prompt_cache_options
        reasoning.mode safety_identifier storage_routing tool_choice user annotations logprobs caller environment
        acknowledged_safety_checks pending_safety_checks input.approval_request_id input.container_id input.fingerprint
        input.id input.name input.namespace input.server_label""",
    "anthropic": """betas context_management diagnostics fallback_credit_token fallbacks inference_geo metadata
        stop_sequences user_profile_id workspace_id caller citations signature server_name toolset_name
        messages.content.encrypted_content content.from content.from_ content.to content.trigger""",
    # Of a request's two schemas, only one can apply.
    "gemini": """audio_transcription_config generation_output_config image_config labels model_armor_config
        response_mime_type response_modalities routing_config speech_config stop_sequences system_instruction.role
        retrieval_config metadata video_metadata config.response_schema config.response_json_schema""",
    "bedrock": """additionalModelResponseFieldPaths guardrailConfig stopSequences requestMetadata toolChoice""",
    "ollama": "keep_alive options",
}


def is_free(shape, path):
    keys = "." + ".".join(step for step in path if isinstance(step, str)) + "."
    return any(f".{free}." in keys for free in FREE[shape.partition("-")[0]].split())


def requests_of(shape):
    found = examples(request_type(shape), skip=SKIPPED)
    # Ollama's type also lets a message be any mapping.
    return [numbered(each) for each in found if each.get("messages") != [{"key": "§"}]]


@pytest.mark.parametrize("shape", SHAPES)
def test_every_key_and_block_type_is_known_and_every_text_is_accounted_for(shape):
    unknown, lost = set(), set()
    for given, texts in requests_of(shape):
        request = read_request(given)
        assert request.shape is SHAPES[shape]
        unknown |= {str(each) for each in request.uncounted if each.kind == "key"}
        read = repr([request.conversation, request.model, request.tool_choice, request.thinking])
        read += repr([(tool.namespace, tool.namespace_description) for tool in request.tool_details])
        listed = {each.place for each in request.uncounted + request.vendor_only}
        for text, path in texts.items():
            is_listed = any(place_of(path[:length]) in listed for length in range(1, len(path) + 1))
            if text not in read and not is_listed and not is_free(shape, path):
                lost.add(place_of(path))
    assert not unknown
    assert not lost


@pytest.mark.parametrize("shape", SHAPES)
def test_a_key_that_the_sdk_lacks_is_listed(shape):
    given = requests_of(shape)[0][0] | {"novelty": "Read me"}
    assert "novelty" in [each.place for each in read_request(given).uncounted if each.kind == "key"]
