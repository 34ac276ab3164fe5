"""Has a model write the functions that a request needs."""
