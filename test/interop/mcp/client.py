"""Calls each tool with the official Python client, and prints what it saw. Arguments: MODE (URL | COMMAND...)."""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters, types


async def approve(_context, _params):
    return types.ElicitResult(action="accept", content={"approve": True})


async def main(mode, target, *args):
    server = StdioServerParameters(command=target, args=list(args)) if args else target
    async with Client(server, mode=mode, elicitation_callback=approve) as client:
        seen = {"version": client.protocol_version, "tools": (await client.list_tools()).tools}
        for name, arguments in [("list", {"limit": "2"}), ("crash", {}), ("refund", {})]:
            seen[name] = await client.call_tool(name, arguments)
        print(json.dumps(seen, default=lambda model: model.model_dump(by_alias=True, exclude_none=True)))


asyncio.run(main(*sys.argv[1:]))
