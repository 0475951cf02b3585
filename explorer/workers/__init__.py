"""Child processes that are bounded in time and memory, and their progress."""
