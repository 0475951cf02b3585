"""Put the page together and serve it."""

import math
import os
import threading
import webbrowser
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import gradio as gr
from starlette.middleware import Middleware

from explorer.core import limits
from explorer.core.errors import ExplorerError
from explorer.core.tokenizer import Tokenizer
from explorer.manager import Manager
from explorer.manager.hosting import bypass_proxy, is_hosted
from explorer.ui.api import Api
from explorer.ui.api.gradio_clients import ApiBlocks
from explorer.ui.framework.exchange import Exchange
from explorer.ui.framework.guard import Guard
from explorer.ui.framework.page import Field, Tab
from explorer.ui.framework.routes import STATIC, routes
from explorer.ui.widgets import header, picker, picker_search

#: The modules that each have a TAB, in the page's order.
TABS = ["explore", "compare", "chat", "vocabulary", "corpus"]
SWEEP_SECONDS = 5


def panel(name: str) -> gr.HTML:
    """A part of the page that our own script fills."""
    # Not a subclass: Gradio would write a .pyi file for one into the installed package.
    script = (STATIC / "mount.js").read_text(encoding="utf-8")
    return gr.HTML(name, html_template="<div></div>", js_on_load=script, apply_default_css=False)


def build(tabs: list[Tab], api: Api) -> ApiBlocks:
    blocks = ApiBlocks(title="Tokenizer Explorer", analytics_enabled=False, fill_width=True)
    with blocks:
        with gr.Column(elem_id="explorer"):
            panel("header")
            with gr.Tabs():
                for tab in tabs:
                    with gr.Tab(tab.label, id=tab.name):
                        panel(tab.name)
        # Never shown: static/codemirror.js builds the editors from this one's parts.
        gr.Code(interactive=True, elem_id="codemirror-source")
        blocks.offer(api)
    return blocks


@dataclass(frozen=True)
class Server:
    url: str
    manager: Manager
    blocks: gr.Blocks
    stopped: threading.Event

    def close(self) -> None:
        self.stopped.set()
        self.blocks.close(verbose=False)
        self.manager.close_ended(math.inf)


def launch_on(tokenizer: Tokenizer | None, *, port: int | None = None, browser: bool = False) -> Server:
    """Serve on this machine in the background, opening on a live tokenizer."""
    manager = Manager(hosted=is_hosted("127.0.0.1", share=False))
    if tokenizer is not None:
        manager.offer(tokenizer)
    return launch(manager, host="127.0.0.1", port=port, browser=browser)


def launch(
    manager: Manager, *, host: str, port: int | None = None, share: bool = False, browser: bool = False
) -> Server:
    """Start serving in the background."""
    tabs = [import_module(f"explorer.ui.tabs.{name}").TAB for name in TABS]
    fields = {"tokenizer": Field(manager.default_source, is_source=True)} | header.FIELDS | picker.FIELDS
    exchange = Exchange(manager, tabs, header=Tab("header", "", header.header, fields))
    api = Api(manager)
    bypass_proxy(host)
    blocks = build(tabs, api)
    fonts: dict[str, Any] = {"font": [gr.themes.Font("system-ui")], "font_mono": [gr.themes.Font("monospace")]}
    try:
        _, url, shared_url = blocks.launch(
            server_name=host,
            server_port=port,
            share=share,
            prevent_thread_lock=True,
            quiet=True,
            inline=False,
            ssr_mode=False,
            pwa=False,
            mcp_server=True,
            state_session_capacity=limits.SESSIONS.value,
            enable_monitoring=False,
            run_history=False,
            footer_links=["api"],
            favicon_path=STATIC / "icon.svg",
            theme=gr.themes.Base(primary_hue="indigo", neutral_hue="zinc", **fonts),
            head='<link rel="stylesheet" href="explorer/static/style.css">',
            app_kwargs={
                "routes": [*routes(exchange), *picker_search.routes(manager), *api.routes()],
                "middleware": [Middleware(Guard, hosted=manager.hosted), blocks.middleware],
            },
        )
    except OSError:
        where = f"{host}:{port or os.environ.get('GRADIO_SERVER_PORT', 7860)}"
        raise ExplorerError(f"The server can't listen on {where}. Choose another port or host.") from None
    server = Server(shared_url or url, manager, blocks, threading.Event())

    def sweep() -> None:
        while not server.stopped.wait(SWEEP_SECONDS):
            manager.close_ended()

    threading.Thread(target=sweep, daemon=True).start()
    if browser:
        threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
    return server
