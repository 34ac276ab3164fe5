"""Adds, reviews, approves, activates and retires versions, and checks each change for regressions."""
