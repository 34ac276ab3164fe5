"""Reads what a function is from its source text: signature, imports, dependencies, options and content hash.

Nothing here runs the source.
"""
