"""The worker's side of the sandbox. It imports the standard library and `spec.values` only."""
