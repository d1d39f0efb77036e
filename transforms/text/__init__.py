"""Convert the glyphs of any text engine to words, boxes and reading order."""
