"""Why a file or a class can't be opened, and what would work."""

import re

from explorer.core.errors import ExplorerError
from explorer.formats.transformers.classes import TokenizerClass
from explorer.sources.files import Files

OPEN_INSTEAD = "Open the model's tokenizer.json, tokenizer.model, vocab.txt or GGUF file."
ALONE = "To see what its tokenizer.json does alone, open that file."
PICKLE = "is a pickle, which can run code, so it is never opened. "
PICKLE += "Load it where you trust it, save it with save_pretrained, and open that folder."

#: What stands in for a file after a download that went wrong, by its first bytes.
STAND_INS = {
    rb"(\xef\xbb\xbf)?\s*\Z": "is empty. Fetch it again.",
    rb"version https://git-lfs": "is a Git LFS pointer, not the file. Run `git lfs pull`, or open the Hub id.",
    rb"(/|\.\./|\.git/)[./a-z]*annex/objects/": "is a git-annex pointer, not the file itself. Run `git annex get`.",
    rb"(?i)\s*<(!doctype html|html)": "is a web page, not the file. Use the page's download link, or paste its URL.",
    rb"\xff\xfe|\xfe\xff": "is saved as UTF-16. Save it as UTF-8.",
}
#: Files that are whole, but no tokenizer.
OTHER_FILES = {
    rb"\x80[\x02-\x05]|\(dp[01]\n|ccopy_reg\n": PICKLE,
    rb"(?s)PK\x03\x04.{26}[^\0]*data\.pkl": PICKLE,
    rb"PK\x03\x04|\x1f\x8b|\xfd7zXZ|BZh\d": "is an archive. Unpack it, and open the folder.",
    rb'(?s).{4}\0{4}\{"': f"holds a model's weights, not its tokenizer. {OPEN_INSTEAD}",
    rb"#version: ": "holds merges, which need their vocab.json. Open the two together.",
}


def stand_in(file: str, head: bytes) -> ExplorerError | None:
    return _first_match(STAND_INS, file, head)


def unrecognised(file: str, head: bytes) -> ExplorerError:
    return _first_match(STAND_INS | OTHER_FILES, file, head) or ExplorerError(
        f"{file} is not a tokenizer in any known format, or its start is damaged. {OPEN_INSTEAD}"
    )


def unsupported_class(tokenizer_class: TokenizerClass, files: Files) -> ExplorerError:
    reason = tokenizer_class.refusal or "keeps its rules in Python code, which is never run"
    step = (
        ALONE
        if "tokenizer.json" in files
        else "Use it through transformers, or open a copy of the model that has a tokenizer.json."
    )
    return ExplorerError(
        f"{files.name} can't be tokenized exactly here: its {tokenizer_class.full_name} {reason}. {step}"
    )


def _first_match(signs: dict[bytes, str], file: str, head: bytes) -> ExplorerError | None:
    return next((ExplorerError(f"{file} {words}") for sign, words in signs.items() if re.match(sign, head)), None)
