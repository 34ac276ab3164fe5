"""Finds a stored function that already serves a request. Search only nominates, and running the code decides.

`nominees` finds the functions to consider. `earlier_answers`, `matches` and `model_judgement` choose one before any
code is written, in that order. `duplicates` looks again afterwards.
"""
