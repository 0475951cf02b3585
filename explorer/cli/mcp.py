"""`mcp`: the API's tools for an agent."""

import sys
from argparse import ArgumentParser, Namespace

from explorer.core.errors import ExplorerError
from explorer.manager import Manager


def mcp_options(parser: ArgumentParser) -> None:
    parser.epilog = "An MCP client starts this command. It reads any file that you can."


def mcp(args: Namespace) -> None:
    if sys.stdin is None:
        raise ExplorerError("Standard input is closed. Let an MCP client start this command.")
    from explorer.ui.api.stdio import serve_stdio

    serve_stdio(Manager())
