"""Finds a stored function that already serves a request."""
