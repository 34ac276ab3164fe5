"""Finds a stored function that already serves a request. Search only nominates, and running the code decides.

`nominees` finds the functions to consider. `matches` runs them on the examples, and `rule` weighs their `luck` and the
words to reach reuse, doubt or no. `model_judgement` is for those that may not be run. `duplicates` looks again after
new code has been written.
"""
