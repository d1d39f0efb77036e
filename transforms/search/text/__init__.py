"""Query parsing and matching within one text, without an index."""
