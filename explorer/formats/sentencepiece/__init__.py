"""SentencePiece models, alone or with what transformers' classes put around them."""
