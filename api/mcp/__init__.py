"""Serves a library over MCP. The SDK is imported only with the first request for it."""
