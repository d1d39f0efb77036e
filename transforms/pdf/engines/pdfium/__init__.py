"""The PDFium text engine."""
