"""Argument parsing and terminal output of the commands."""
