"""Runs candidates and weighs what the results prove."""
