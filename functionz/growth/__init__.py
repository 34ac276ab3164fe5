"""Turns a request into a reused function or a tested draft."""
