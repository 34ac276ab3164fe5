"""Background work, on DBOS. Only `serve` and `worker` import this."""
