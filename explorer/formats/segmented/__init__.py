"""Tokenizers whose words are cut in Python, as by Moses or MeCab, and then cut further by WordPiece or BPE."""
