"""Decide which files to extract and which shards to write."""
