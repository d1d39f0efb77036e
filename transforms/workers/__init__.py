"""Supervised worker processes, and the code that runs in them."""
