"""1 MB to ids and offsets, against tiktoken and sentencepiece, each with its own offsets."""

import sentencepiece
import tiktoken
from mistral_common.tokens.tokenizers.tekken import Tekkenizer
from tiktoken_ext import openai_public

import explorer
from benchmarks.harness import KINDS, each_once, header, real_files, samples, show, time_offsets
from explorer.formats.tiktoken.rank_file import parse


def with_tiktoken(encoding):
    return lambda text: encoding.decode_with_offsets(encoding.encode_ordinary(text))


def openai(path):
    """tiktoken's own encoding, from a file instead of a download."""
    ranks = dict(zip(*parse(path.read_bytes().split(), path.name), strict=True))
    openai_public.load_tiktoken_bpe = lambda *_, **__: ranks
    return with_tiktoken(tiktoken.Encoding(**openai_public.ENCODING_CONSTRUCTORS[path.stem]()))


def tekken(path):
    return with_tiktoken(Tekkenizer.from_file(path)._model)


def with_sentencepiece(path):
    processor = sentencepiece.SentencePieceProcessor(str(path))
    return lambda text: processor.encode(text, return_type="offset_mapping")


#: A name, a file, its own library, how to run that, the kinds of text, and the target.
CASES = [
    ("o200k_base", "o200k_base.tiktoken", "tiktoken", openai, KINDS, "5×"),
    ("cl100k_base", "cl100k_base.tiktoken", "tiktoken", openai, ["mixed"], "5×"),
    ("Tekken", "tekken.json", "tiktoken", tekken, ["mixed"], "5×"),
    ("Mistral v3 (BPE)", "tokenizer.model.v3", "sentencepiece", with_sentencepiece, KINDS, "5×"),
    ("ChatGLM3 (BPE)", "chatglm3/tokenizer.model", "sentencepiece", with_sentencepiece, ["mixed"], "5×"),
    ("T5 (Unigram)", "spiece.model", "sentencepiece", with_sentencepiece, KINDS, "2×"),
    ("XLM-R (Unigram)", "xlm-roberta/sentencepiece.bpe.model", "sentencepiece", with_sentencepiece, KINDS, "2×"),
]


def compare(work, tokenizer, peer, theirs, texts, target):
    ours = time_offsets(tokenizer, texts)
    try:
        show(work, ours, peer, each_once(theirs, texts), target)
    except BaseException as error:
        # tiktoken's regex engine runs out of stack on a long run of spaces.
        if type(error).__name__ != "PanicException" and not isinstance(error, ValueError):
            raise
        print(f"| {work} | {ours:,.1f} | {peer} | fails | | {target} |", flush=True)


def main():
    texts = {kind: samples(kind) for kind in KINDS}
    header()
    for name, file, peer, load_theirs, kinds, target in CASES:
        tokenizer, theirs = explorer.load(real_files() / file), load_theirs(real_files() / file)
        for kind in kinds:
            compare(f"{name}, {kind}", tokenizer, peer, theirs, texts[kind], target)


if __name__ == "__main__":
    main()
