"""Results as people read them. The page and the command line draw the same blocks."""
