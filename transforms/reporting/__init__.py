"""Reports on an output, and comparison of two outputs."""
