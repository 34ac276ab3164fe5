"""Talks to other MCP servers, whose tools a library can use as functions."""
