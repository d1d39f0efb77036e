"""Columns derived from a page's text, for filtering."""
