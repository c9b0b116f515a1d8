"""A server on the official Python SDK."""

from mcp.server import MCPServer

server = MCPServer("python")


@server.tool()
def words(text: str, limit: int | None = None) -> list[str]:
    """Split text into words."""
    return text.split()[:limit]


server.run()
