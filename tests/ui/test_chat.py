import random

import pytest

import explorer
from explorer.ui.tabs.chat.typing_encoder import TypingEncoder
from tests.support import chats


@pytest.mark.parametrize(
    ("name", "template"), [("mistral-tekken", None), ("mistral-v1", None), ("mistral-tekken", "chatml")]
)
def test_after_any_edit_the_prompt_is_as_if_encoded_afresh(name, template):
    tokenizer, rng = explorer.load(name), random.Random(0)
    encoder = TypingEncoder(tokenizer)
    messages = [
        {"role": ("user", "assistant")[n % 2], "content": " ".join(rng.choices(chats.WORDS, k=200))} for n in range(41)
    ]
    for _ in range(30):
        for index in rng.sample([0, 1, 20, 39, 40], rng.choice([0, 1, 1, 1, 2])):
            old = messages[index]["content"]
            at = rng.choice([0, len(old), rng.randrange(len(old))])
            typed = old[:at] + rng.choice(["7", " ", "é", "🦊\n", "[INST]", ""]) + old[at + rng.randint(0, 3) :]
            messages[index] = messages[index] | {"content": typed}
        given = messages[rng.choice([0, 0, 0, 2]) :]
        ours, afresh = (tokenizer.chat(given, template=template, encoder=each) for each in (encoder, None))
        for column in ("ids", "offsets", "byte_offsets", "kind_codes"):
            assert getattr(ours.encoding, column).tolist() == getattr(afresh.encoding, column).tolist(), column
        assert ours.parts == afresh.parts
