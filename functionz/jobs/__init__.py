"""The states of executions and requests, the queue in which they wait, and recovery after a crash."""
