"""A model folder's configs, and what transformers' classes make of them."""
