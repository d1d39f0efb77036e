"""The public web interface and JSON API of an output."""
