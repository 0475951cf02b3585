"""What every format shares: the Tokenizer, its Encoding, and their alignment with the text."""
