"""Byte-level BPE from ranked tokens: tiktoken's rank files and Mistral's tekken.json."""
