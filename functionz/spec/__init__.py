"""What a function is, read from its text. Nothing here runs that text or opens a database."""
