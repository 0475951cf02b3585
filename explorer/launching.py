"""Open the page from Python."""

from typing import TYPE_CHECKING

from explorer.loading import load
from explorer.sources import environment

if TYPE_CHECKING:
    from explorer.ui.app import Server


def launch(tokenizer: object = None, *, port: int | None = None, browser: bool = True) -> "Server":
    """Serve the page on this machine, and return at once. It opens on a Tokenizer, or on anything that `load` takes.

    The result has the page's `url`, and `close()` stops it.
    """
    environment.check_timeouts()
    # Imported after the check, since Gradio fails on the same settings with a traceback.
    from explorer.ui.app import launch_on

    server = launch_on(None if tokenizer is None else load(tokenizer), port=port, browser=browser)
    print(f"Tokenizer Explorer is at {server.url}")
    return server
