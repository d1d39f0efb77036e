"""Exports with one object per directory or zip: Simple Archive Format, METS and BagIt."""
