"""The only importer of the tokenizers library."""
