"""The text engines, and the fallback from one to the next."""
