"""Runs functions, and tests versions before they become active."""
