"""The typed data that `Library` returns, and that REST sends as JSON."""
