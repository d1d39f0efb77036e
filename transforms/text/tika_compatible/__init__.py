"""Tika-compatible text, built glyph by glyph. Used only with an option for spacing, order, overprint or angles."""
