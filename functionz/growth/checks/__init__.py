"""Runs new code and weighs what the results prove.

`candidate_tests` checks code against its requirements, and makes a `candidates.Candidate` of what passes.
`evidence` says how much a set of examples proves, and `hard_coded_answers` catches code that only looks them up.
`comparison` runs two functions side by side, on inputs that `samples` generates.
"""
