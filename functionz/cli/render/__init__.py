"""The renderers that several modules of commands share. Any other stands beside its command.

A renderer prints a record for a person. It takes the JSON that REST gives, so it serves a remote library too.
"""
