"""Turns the words of a request into a verdict: a reused function, a tested draft, or a failure."""
