"""Text extraction from web pages and from records that contain HTML."""
