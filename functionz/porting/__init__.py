"""Functions and libraries, to and from files."""
