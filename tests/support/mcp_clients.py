"""The official MCP client, and other people's MCP servers on loopback."""

import os
import socket
import threading
from contextlib import asynccontextmanager, contextmanager

import httpx2
import uvicorn
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from tests.support.commands import COMMAND
from tests.support.waiting import eventually


@asynccontextmanager
async def over_http(url, token, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), **options) as client,
    ):
        yield client


@asynccontextmanager
async def over_stdio(env, **options):
    command = StdioServerParameters(command=COMMAND[0], args=["mcp"], env={**os.environ, **env})
    with open(os.devnull, "w") as quiet:
        async with Client(stdio_client(command, quiet), **options) as client:
            yield client


@contextmanager
def hosting(app):
    """The address of an ASGI application, which is served in this process."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            eventually(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
