from tests.support.files import make_pdf


def test_unused_options_are_reported(ingest_files):
    overrides = [{"pattern": pattern, "images": "png"} for pattern in ("*.pdf", "thesis/")]
    notes = ingest_files({"a.pdf": make_pdf()}, ocr_images=True, overrides=overrides).notes
    assert tuple(notes) == (
        "--ocr-images had no effect, since --ocr is never. Use --ocr auto.",
        "The override for thesis/ matches no file of this run.",
    )
