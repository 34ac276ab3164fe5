"""Turns the doubt that remains into a question: a few inputs, each with the result that the leading function gives.

People can say whether `f("a  b")` should be `"a b"` when they cannot write a specification. `small_edits` makes
inputs that the requester will recognise, and `choice` picks those whose answers say the most.
"""
