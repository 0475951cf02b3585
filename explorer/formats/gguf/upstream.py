"""Which llama.cpp these modules follow, and the tokenizer keys that it knows."""

from explorer.core.wording import first_few, shorten
from explorer.formats.gguf.header import Header

#: A commit of 23 November 2026: the one in llama-cpp-python 0.3.38.
BUILD = "llama.cpp f5e6915c2"
KEY = "tokenizer.ggml."
_ROLES = "bos eos eot eom unknown seperator padding cls mask prefix suffix middle"
_INFILL_ROLES = "fim_pre fim_suf fim_mid fim_pad fim_rep fim_sep"
_SETTINGS = """
    model pre tokens token_type token_type_count scores merges precompiled_charsmap suppress_tokens dna_auto_tags
    add_bos_token add_eos_token add_sep_token add_space_prefix remove_extra_whitespaces clean_spaces
    normalizer.lowercase normalizer.strip_accents normalizer.nfc metaspace.prepend_scheme
"""
KNOWN_KEYS = {
    *(f"{KEY}{role}_token_id" for role in f"{_ROLES} {_INFILL_ROLES}".split()),
    *(KEY + name for name in _SETTINGS.split()),
}


def unknown_key_notes(header: Header) -> list[str]:
    unknown = [shorten(key, 80) for key in header.values if key.startswith(KEY) and key not in KNOWN_KEYS]
    if not unknown:
        return []
    return [
        f"The file sets {first_few(unknown, 10)}, which {BUILD} doesn't read, and so neither does this. "
        "A later build or another runtime may give other ids."
    ]
