"""All SQL: the tables, and one module for each kind of record."""
