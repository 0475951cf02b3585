"""Find each token's place in the text, one module a step. alignment.py says how they fit together."""
