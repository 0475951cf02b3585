"""The only importer of the tokenizers library. A format describes its pipeline as a `Spec`, and this runs it."""
