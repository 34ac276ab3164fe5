"""Builds environments for functions. Only the operator's local command imports this package."""
