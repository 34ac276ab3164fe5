"""The library as an MCP server. The SDK is imported with the first request for it."""
