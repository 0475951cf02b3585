"""A long conversation with its parts and warnings, against transformers' apply_chat_template."""

import explorer
from benchmarks.harness import header, milliseconds, real_files, sample, show
from tests.support.reference import in_reference

BYTES_PER_MESSAGE = 2100
PEER = """
import statistics, timeit
from transformers import AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained(request[0])
times = timeit.repeat(lambda: tokenizer.apply_chat_template(request[1], add_generation_prompt=True), number=1, repeat=6)
answer = statistics.median(times[1:]) * 1000
"""


def conversation(turns):
    text = sample("mixed", turns * BYTES_PER_MESSAGE)
    size = len(text) // (turns + 1)
    roles = ["user", "assistant"]
    return [{"role": roles[n % 2], "content": text[n * size : (n + 1) * size]} for n in range(turns + 1)]


def analyse(tokenizer, messages):
    prompt = tokenizer.chat(messages)
    return prompt.parts, prompt.warnings, prompt.assistant_mask


def main():
    header()
    for name in ("qwen3", "llama-3.1", "gemma3"):
        folder = str(real_files() / name)
        tokenizer = explorer.load(folder)
        short, long = conversation(200), conversation(2000)
        ours = milliseconds(lambda: analyse(tokenizer, short))  # noqa: B023
        work = f"{name}: 200 turns, {len(tokenizer.chat(short)):,} tokens, with parts, warnings and mask"
        show(work, ours, "apply_chat_template", in_reference(PEER, [folder, short]), "2×")
        tenfold = milliseconds(lambda: analyse(tokenizer, long), repeats=3)  # noqa: B023
        show(f"{name}: 2,000 turns", tenfold, "ten times our 200 turns", 10 * ours, "about 1×")


if __name__ == "__main__":
    main()
