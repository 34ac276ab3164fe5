"""The client for other MCP servers."""
