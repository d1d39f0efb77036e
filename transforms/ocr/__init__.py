"""Text recognition in scans and images, with Tesseract."""
