"""Starts the page, on a laptop or in a Hugging Face Space."""

import sys

from explorer.cli import main

if __name__ == "__main__":
    sys.exit(main(["serve", *sys.argv[1:]]))
