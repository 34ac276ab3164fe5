"""Serves a library over HTTP: the REST API, the dashboard and MCP."""

from functionz.api.app import create_app

__all__ = ["create_app"]
