"""Executing a job: planning, running tasks in worker processes, and writing shards."""
