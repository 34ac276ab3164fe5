"""Confined worker processes. This package knows no database."""
