"""Finds functions by meaning."""
