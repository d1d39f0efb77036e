"""The resource limits for one input. An input that exceeds one gets a `limit_exceeded` row."""

FILE_BYTES = 16 << 30
PAGES = 200_000
PAGE_CONTENT_BYTES = 512 << 20
IMAGE_PIXELS = 175_000_000  # Pillow refuses to open much more than this.
RENDER_PIXELS = 40_000_000  # A larger page is rendered at a lower resolution.
RENDER_SIDE = 32_000  # Tesseract's coordinates have 16 bits.
FORM_DEPTH = 64
IMAGES_PER_PAGE = 1_000_000
RECORD_BYTES = 256 << 20  # One XML file or spreadsheet of a DSpace export, which is loaded into memory.
SHEET_CELLS = 20_000_000
ARCHIVE_DEPTH = 4
ARCHIVE_MEMBERS = 5_000_000
ARCHIVE_EXPANSION = 200
ARCHIVE_FREE_BYTES = 1 << 30  # An archive may always expand to this much, whatever its own size.
EXTRAS = 100_000  # For each page, and for each kind of document-level extra.
EXTRAS_BYTES = 32 << 20  # For their total text, and for one XMP packet, XFA form, script or annotation.
FIELD_DEPTH = 100
ATTACHMENTS = 10_000  # In one input file, at any depth.
ATTACHMENT_DEPTH = 8
ATTACHMENT_EXPANSION = 200
ATTACHMENT_FREE_BYTES = 1 << 30  # A file's attachments may always expand to this much, whatever its own size.
CONFIGURATION_BYTES = 1 << 20
REPEATED_IMAGE_BYTES = 256 << 20  # On one page, with --repeat-images.
HTML_BYTES = 64 << 20  # A longer page is truncated.
HTML_TAGS_PER_BLOCK = 10  # Parsing also stops at this many times --max-parser-blocks tags.
TEXT_BYTES = 256 << 20
TEXT_PAGE_CHARACTERS = 20_000

# A page that exceeds these limits retains all its words in its Markdown, with less structure.
TABLE_CELLS = 100_000
RULING_STEPS = 20_000  # The paths and path points that are inspected for the ruling lines of a page.
TAG_DEPTH = 100
