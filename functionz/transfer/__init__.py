"""Moves functions and whole libraries to and from files: folders of Python, exports, backups and copies."""
