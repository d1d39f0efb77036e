"""Detection of headings, lists and tables, and their conversion to Markdown."""
