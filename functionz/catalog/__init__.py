"""Reads the library as a caller may see it: functions, their dependencies, past executions and statistics."""
