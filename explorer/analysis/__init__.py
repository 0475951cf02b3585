"""What can be learned from tokenizers, and new ones made from them."""
