"""Find each token's place in the text, one module a step."""
