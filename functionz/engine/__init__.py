"""Runs one function: admits the call, resolves dependencies, runs it in the sandbox, records it and fires triggers."""
