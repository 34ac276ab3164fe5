"""Reads a call's arguments from the words of a request. A wrong value is worse than no value."""
