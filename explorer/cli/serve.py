"""`serve`: the page."""

import gc
import os
import signal
import sys
from argparse import ArgumentParser, Namespace

from explorer.cli.common import SOURCE_HELP
from explorer.manager import Manager
from explorer.manager.hosting import is_hosted
from explorer.sources import environment


def serve_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-t",
        "--tokenizer",
        action="append",
        metavar="SOURCE",
        help=f"{SOURCE_HELP} to offer; repeatable; the first opens (default: $EXPLORER_TOKENIZERS, with commas)",
    )
    # A Space sets this variable to the address it needs.
    parser.add_argument(
        "--host", default=os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1"), help="default: %(default)s"
    )
    parser.add_argument(
        "--port", type=int, choices=range(1, 65536), metavar="N", help="default: the first free from 7860"
    )
    parser.add_argument("--no-browser", dest="browser", action="store_false", help="don't open a browser")
    parser.add_argument("--share", action="store_true", help="also serve at a temporary public address, through Gradio")


def serve(args: Namespace) -> None:
    listed = [source.strip() for source in os.environ.get("EXPLORER_TOKENIZERS", "").split(",")]
    offered = args.tokenizer or list(filter(None, listed))
    manager = Manager(hosted=is_hosted(args.host, share=args.share), offered=offered)
    # It loads while Gradio is imported. If it fails, the page says why.
    manager.jobs.start(None, lambda _: manager.load(manager.default_source).prepare(), heavy=False)
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    # Gradio would fail on the same settings, with a traceback.
    environment.check_timeouts()
    from explorer.sources import web

    web.client()
    from explorer.ui.app import launch

    browser = args.browser and not os.environ.get("SPACE_ID")
    server = launch(manager, host=args.host, port=args.port, share=args.share, browser=browser)
    mode = " (hosted mode)" if manager.hosted else ""
    print(f"Tokenizer Explorer is at {server.url}{mode}. Ctrl+C stops it.", flush=True)
    # A full collection walks all of Gradio's objects while every typist waits, and typing itself leaves no cycles.
    gc.freeze()
    gc.set_threshold(20_000)
    # A keystroke gives up the interpreter many times, and each time waits this long behind another visitor's job.
    sys.setswitchinterval(0.0005)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        while not server.stopped.wait(1):
            pass
    finally:
        server.close()
