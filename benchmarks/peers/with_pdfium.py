"""The baseline: only PDFium's text call for each page, without boxes or images."""

import pypdfium2

from benchmarks.peers.pool import Rows, run_peer


def read_file(source: str, content: bytes, rows: Rows) -> None:
    with pypdfium2.PdfDocument(content) as document:
        for number, page in enumerate(document, 1):
            text = page.get_textpage().get_text_range().encode(errors="replace")
            rows.pages.append({"source": source, "page_number": number, "text": text})
            page.close()


if __name__ == "__main__":
    run_peer(read_file)
