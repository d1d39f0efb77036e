"""Detection of a fixed list of terms, without an index."""
