"""Reading requests, and the server's work for one keystroke in the message editor."""

import io
import json
import random

from PIL import Image

from benchmarks import page
from benchmarks.harness import each_once, header, milliseconds, show
from explorer.chat.requests import read_examples
from explorer.ui.tabs.chat.message_editor import set_text
from tests.support.chats import assistant, user
from tests.support.typist import Typist
from tests.support.vendor_requests import encoded


def turns(number):
    return [message for turn in range(number) for message in (user(f"Question {turn}?"), assistant("An answer."))]


def with_screenshots(number, noise_height):
    """Each is 1280×720, with a strip of noise that sets the size of its file."""
    image, file = Image.new("RGB", (1280, 720), "white"), io.BytesIO()
    image.paste(Image.frombytes("RGB", (1280, noise_height), random.Random(0).randbytes(1280 * noise_height * 3)))
    image.save(file, "PNG")
    part = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{encoded(file.getvalue())}"}}
    return [*turns(1), user([part] * number + [{"type": "text", "text": "What changed?"}])]


def keystroke(url, messages):
    typist = Typist(url).send(tab="chat", chat_request=json.dumps({"messages": messages}, indent=2))
    return each_once(lambda length: typist.send([set_text, 0, 0, "a" * length], tab="chat"), range(1, 13))


def main():
    header()
    lines = [json.dumps({"messages": turns(3)})] * 20_000
    ours = milliseconds(lambda: [len(read_examples(line)) for line in lines], repeats=1)
    show("read 20,000 conversations", ours, "json.loads", milliseconds(lambda: [len(json.loads(x)) for x in lines]), "")
    with page.ours() as (url, _):
        plain = keystroke(url, with_screenshots(0, 1))
        show("keystroke, ten 0.5 MB screenshots", keystroke(url, with_screenshots(10, 130)), "none", plain, "about 1×")
        show("keystroke, 2,000 messages", keystroke(url, turns(1000)), "3 messages", plain, "")


if __name__ == "__main__":
    main()
