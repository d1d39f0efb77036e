"""Limits on a request and on the server's concurrency."""

MAX_REQUEST_BYTES = 16 << 10
MAX_TERMS = 32
MAX_EXPANDING_TERMS = 4  # Terms with * or ~, which expand to many words.
MAX_FILTER_VALUES = 20
MAX_FILTER_LENGTH = 300
MAX_PAGE_SIZE = 50
MAX_RESULTS = 1000
GALLERY_PAGE_SIZE = 24
MAX_HIGHLIGHTED_PAGES = 1000  # Per document.
MAX_GALLERY_DOCUMENTS = 200  # Per search.
MAX_PAGE_TEXT_LENGTH = 200_000
MAX_SELECTED_PAGES = 500
MAX_DOWNLOAD_BYTES = 500 << 20
MAX_IMAGE_BYTES = 64 << 20
IMAGE_SIDE_PIXELS = {"small": 360, "large": 1600}  # The longer side.

# Images and downloads cannot occupy all threads, so searches are served while they are queued.
THREAD_COUNT = 72
MAX_CONCURRENT_IMAGES = 56
MAX_CONCURRENT_DOWNLOADS = 2
MAX_CONNECTIONS = 200
