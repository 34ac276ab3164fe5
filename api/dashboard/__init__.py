"""Serves the dashboard, whose pages are made on the server by the same `Library` calls that REST makes."""
