"""Starts the page, on a laptop or in a Hugging Face Space."""

import os
import sys

# A ZeroGPU Space stops an app that has no GPU function. The platform installs this package itself.
if os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true"):
    import spaces  # type: ignore[import-not-found, import-untyped, unused-ignore]

    @spaces.GPU  # type: ignore[untyped-decorator, unused-ignore]
    def unused() -> None:
        """Tokenizing needs no GPU, so this is never called and uses none of a visitor's quota."""


from explorer.cli import main

if __name__ == "__main__":
    sys.exit(main(["serve", *sys.argv[1:]]))
