"""The documents embedded in a PDF: attached files, portfolio members and earlier revisions."""
