"""Runs queued work and schedules, on DBOS. Only `serve` and `worker` import this package."""
