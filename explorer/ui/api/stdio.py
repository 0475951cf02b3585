"""The API's tools for an agent on this computer, by MCP over standard input and output."""

from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from explorer.core.errors import ExplorerError
from explorer.manager import Manager
from explorer.ui.api import Api
from explorer.ui.api.endpoints import LocalEndpoints


def serve_stdio(manager: Manager) -> None:
    """Until standard input ends."""
    anyio.run(_serve, Api(manager, LocalEndpoints))


async def _serve(api: Api) -> None:
    async def list_tools() -> list[types.Tool]:
        reads_only = types.ToolAnnotations(readOnlyHint=True)
        return [
            types.Tool(name=name, description=each.description, inputSchema=each.schema, annotations=reads_only)
            for name, each in api.tools.items()
        ]

    async def call_tool(name: str, arguments: dict[str, Any]) -> list[types.TextContent]:
        """The server reports an exception as the tool's error."""
        if name not in api.tools:
            raise ExplorerError(f"There is no such tool. Choose from {', '.join(api.tools)}.")
        return [types.TextContent(type="text", text=await api.call_tool(name, arguments))]

    server: Server[Any] = Server("tokenizer-explorer")
    server.list_tools()(list_tools)  # type: ignore[no-untyped-call]
    # Its own check would quote the arguments, and one of them can be a token.
    server.call_tool(validate_input=False)(call_tool)
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())
