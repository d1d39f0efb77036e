"""The readers that turn a file of one format into pages. `transforms.registry` selects one by media type."""
