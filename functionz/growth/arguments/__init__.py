"""Reads a call's arguments from the words of a request. A wrong value is worse than no value.

`extraction` is the entry. It takes a lone value straight from the words, or has a model offer values, each of which
`grounding` checks against the words. Both find numbers with `amounts`, recognise their `units`, and bring them into
a parameter's unit with `conversion`.
"""
