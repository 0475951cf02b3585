"""Find which part of a conversation each stretch of a prompt came from."""
