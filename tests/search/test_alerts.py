import json
import math

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from pipelines.search import main
from schemas.codes import UsageError
from tests.pdf import builders
from tests.support.files import make_pdf, make_zip, write_files
from tests.support.languages import skip_without_english
from tests.support.running import run_python
from tests.support.tables import read_rows
from transforms.search.alerts.term_matcher import TermMatcher
from transforms.search.alerts.terms import read_terms

TERMS = "Top Secret\r\n\r\nconfidential\r\nNOT public\r\n"
FIELD = {"Subtype": "/FreeText", "Rect": [10, 200, 30, 220], "Contents": b"not public"}
SPLIT = builders.draw_lines("this is TOP", "secret and confi-", "dential, a secretary")
FLAGGED = builders.build_pdf(builders.page(builders.draw_text("clean")), builders.page(SPLIT, Annots=[FIELD]))


@pytest.fixture
def terms(tmp_path):
    return write_files(tmp_path, {"terms.txt": TERMS.encode("utf-16")}) / "terms.txt"


def test_the_alerts_table_is_rebuilt_when_the_terms_change(run_local_ingest, input_directory, output_directory, terms):
    write_files(input_directory, {"flagged.pdf": FLAGGED, "clean.pdf": make_pdf(texts=["top secrets"])})
    run_local_ingest(input_directory, output_directory, alerts=terms)
    alerts = [
        (row["page_number"], row["term"], row["found_in"], len(row["boxes"]))
        for row in read_rows(output_directory, "alerts")
    ]
    assert alerts == [(2, "Top Secret", "page", 2), (2, "confidential", "page", 2), (2, "NOT public", "extras", 1)]
    assert run_local_ingest(input_directory, output_directory).written_bytes == 0
    terms.write_text("secretary")
    assert run_local_ingest(input_directory, output_directory).read == 0
    assert [(row["filename"], row["text"]) for row in read_rows(output_directory, "alerts")] == [
        ("flagged.pdf", "secretary")
    ]
    run_local_ingest(input_directory, output_directory, forget=["alerts"])
    assert read_rows(output_directory, "alerts") == []


@pytest.mark.parametrize(
    ("content", "expected_code"),
    [
        (FLAGGED, 0),
        (make_zip({"inner.pdf": FLAGGED}), 0),
        (make_pdf(texts=["nothing here", ""]), 1),
        (make_pdf(pages=40)[:4000], 2),
        (make_pdf(password="key"), 2),
        (builders.build_pdf(builders.page(builders.draw_text("clean")), builders.page(Contents="/Lost")), 2),
        (b"\0\1 no document", 2),
        (b"", 2),
        (make_zip({}), 2),
        (make_pdf(texts=["clean"]) + make_pdf(texts=["clean too"]), 2),
        (b"<html><p>clean <img src='data:image/png;base64,AAAA'>", 2),
        (None, 2),
    ],
    ids=[
        "term",
        "in a zip",
        "clean",
        "truncated",
        "encrypted",
        "damaged page",
        "unsupported",
        "empty",
        "empty zip",
        "two PDFs",
        "data URL",
        "missing",
    ],
)
def test_exit_code_1_requires_a_complete_read(run_local_ingest, tmp_path, terms, capsys, content, expected_code):
    write_files(tmp_path, {} if content is None else {"job": content})
    assert main(["--alerts", str(terms), str(tmp_path / "job")]) == expected_code
    captured = capsys.readouterr()
    assert (":2:Top Secret" in captured.out, "error:" in captured.err) == (expected_code == 0, expected_code == 2)


def test_terms_match_in_images_annotations_and_hyphenated_text(run_local_ingest, tmp_path, terms, capsys):
    skip_without_english()
    bitmap = Image.new("L", (600, 150), 255)
    ImageDraw.Draw(bitmap).text((40, 40), "Top Secret", font=ImageFont.load_default(70))
    image = builders.build_stream(
        bitmap.tobytes(), Subtype="/Image", Width=600, Height=150, ColorSpace="/DeviceGray", BitsPerComponent=8
    )
    sentence = "an ordinary line of words, which says little"
    body = builders.draw_lines(*[sentence] * 4)
    appearance = builders.build_form(builders.draw_text("Top Secret", 10, 20), BBox=[0, 0, 190, 50])
    stamp = {"Subtype": "/Stamp", "Rect": [10, 10, 200, 60], "AP": {"N": appearance}}
    files = {
        "image.pdf": builders.build_page_pdf(
            f"{body} 120 0 0 30 20 20 cm /I Do", builders.build_resources(XObject={"I": image})
        ),
        "linked.pdf": builders.build_page_pdf(builders.draw_lines("an exam-", "ple of top-", "secret work")),
        "broken.txt": b"this is confi-\ndential",
        "banner.html": f"<body><header>Top Secret</header><article>{f'<p>{sentence * 6}.</p>' * 3}</article>".encode(),
    }
    for name, group in (("plain", files), ("stamped", {"stamp.pdf": builders.build_page_pdf(body, Annots=[stamp])})):
        assert main(["--alerts", str(terms), str(write_files(tmp_path / name, group)), "--json"]) == 0
    assert {row["filename"]: row["text"] for row in map(json.loads, capsys.readouterr().out.splitlines())} == {
        "image.pdf": "Top Secret",
        "linked.pdf": "topsecret",
        "broken.txt": "confi-\ndential",
        "banner.html": "Top Secret",
        "stamp.pdf": "Top Secret",
    }


def test_terms_match_across_page_boundaries(run_local_ingest, input_directory, output_directory, terms):
    def build_numbered_pdf(*texts):
        numbered = (
            f"{builders.draw_text(text)} {builders.draw_text(str(number), 100, 5)}"
            for number, text in enumerate(texts, 1)
        )
        return builders.build_pdf(*map(builders.page, numbered))

    files = {
        "turn.pdf": make_pdf(texts=["this is top", "", "secret work"]),
        "numbered.pdf": build_numbered_pdf("this is top", "secret and confi-", "dential"),
        "twice.pdf": builders.build_page_pdf(builders.draw_lines("it is not-", "public and top-", "sec-", "ret")),
        "ends.pdf": make_pdf(texts=["secret at the top"]),
        "ends-too.pdf": make_pdf(texts=["secret is the top"]),
    }
    run_local_ingest(write_files(input_directory, files), output_directory, alerts=terms)
    assert sorted(
        (row["filename"], row["page_number"], row["text"], len(row["boxes"]))
        for row in read_rows(output_directory, "alerts")
    ) == [
        ("numbered.pdf", 1, "top\nsecret", 1),
        ("numbered.pdf", 2, "confi-\ndential", 1),
        ("turn.pdf", 1, "top\nsecret", 1),
        ("twice.pdf", 1, "notpublic", 2),
        ("twice.pdf", 1, "topsecret", 3),
    ]


def test_an_internal_error_exits_with_2(terms, monkeypatch):
    monkeypatch.setattr("transforms.alert_scan.scan_files", lambda *_: 1 / 0)
    assert main(["--alerts", str(terms), str(terms)]) == 2


def test_standard_input_is_checked(tmp_path, terms):
    with open(write_files(tmp_path, {"job": FLAGGED}) / "job") as job:
        process = run_python("-m", "pipelines.search", "--alerts", terms, "-", "--json", stdin=job)
    first = json.loads(process.stdout.splitlines()[0])
    assert (process.returncode, first["source"], first["text"], len(first["boxes"])) == (0, "-", "TOP\nsecret", 2)


def build_outlines(words, height, degrees=0, grey=0):
    """Return a content stream that fills the shapes of `words` as paths, centred on a 600 by 800 page."""
    font = ImageFont.load_default(60)
    bitmap = Image.new("L", (int(font.getlength(words)) + 2, 75))
    ImageDraw.Draw(bitmap).text((0, 0), words, 255, font)
    rows, columns = np.nonzero(np.diff(np.asarray(bitmap) > 127, axis=1, prepend=False, append=False))
    runs = zip(rows[::2], columns[::2], columns[1::2], strict=True)
    paths = " ".join(f"{start - bitmap.width / 2} {-row} {end - start} 1 re" for row, start, end in runs)
    cosine, sine = (height / 60 * function(math.radians(degrees)) for function in (math.cos, math.sin))
    return f"q {grey} g {cosine:.4f} {sine:.4f} {-sine:.4f} {cosine:.4f} 300 400 cm {paths} f Q"


def test_graphics_among_text_are_read(run_local_ingest, tmp_path, terms, capsys):
    skip_without_english()
    body = builders.draw_lines(*["The men who worked in the quarry were paid by the ton."] * 3, y=700)
    rules = " ".join(f"50 {y} 500 1 re f" for y in range(150, 650, 100))
    appearance = builders.build_form(builders.draw_text("Top Secret", 10, 20), BBox=[0, 0, 190, 50])
    print_only = {"Subtype": "/Square", "F": 4 | 32, "Rect": [10, 10, 200, 60], "AP": {"N": appearance}}
    contents = {
        "outlines": build_outlines("Top Secret", 14),
        "watermark": f"{build_outlines('CONFIDENTIAL', 80, 50, 0.88)} {rules}",
        "slanted": build_outlines("Top Secret", 30, -25),
        "half text": f"{builders.draw_text('Top', 250, 386, 14)} {build_outlines('Secret', 14)}",
        "print only": "",
        "clean": f"{build_outlines('Annual Report', 14)} {rules}",
    }
    files = {
        name: builders.build_page_pdf(
            f"{content} {body}", MediaBox=[0, 0, 600, 800], Annots=[] if content else [print_only]
        )
        for name, content in contents.items()
    }
    assert main(["--alerts", str(terms), str(write_files(tmp_path / "jobs", files)), "--json"]) == 0
    alerts = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert sorted(alert["filename"] for alert in alerts) == sorted(contents.keys() - {"clean"})


def test_graphics_exit_with_2_if_ocr_does_not_support_the_script(run_local_ingest, tmp_path, capsys):
    skip_without_english()
    page = builders.build_page_pdf(
        f"{build_outlines('Report', 14)} {builders.draw_text('a clean line')}", MediaBox=[0, 0, 600, 800]
    )
    write_files(tmp_path, {"terms": "საიდუმლო".encode(), "job": page})
    assert main(["--alerts", str(tmp_path / "terms"), str(tmp_path / "job")]) == 2
    assert "script Georgian" in capsys.readouterr().err


@pytest.mark.parametrize(
    "line",
    [
        *("top secret,,", '"top secret";', "\u201ctop secret\u201d", "- top secret", "* top secret", "+ top secret"),
        *("\u2022\ttop secret", "12. top secret", "3)top secret", "(a) top secret", "iv. top secret", ",top secret"),
        *("- [x] top secret", "sep=;\n;;\n# a comment, ignored\nterm\ntop\u00a0secret", "top-secret"),
    ],
)
def test_list_formatting_does_not_hide_a_term(tmp_path, line):
    terms = read_terms(write_files(tmp_path, {"terms": line.encode("utf-8-sig")}) / "terms")
    assert [span for span, _ in TermMatcher(terms).find_terms("a TOP SECRET file, 1 Sep")] == [(2, 12)]


def test_literal_terms_are_unchanged(tmp_path):
    expected = ("C++", "C#", "U.S. Army", "O'Brien", "J. Smith", "10.1000/x:y", "a@b.org", "R & D", "401(k)", "50%")
    expected += ("SECRET//NOFORN", "गोपनीय दस्तावेज़", "机密", "DO NOT COPY OR FORWARD", "3.5 inch", "#internal")
    assert read_terms(write_files(tmp_path, {"terms": "\n".join(expected).encode()}) / "terms") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        *((f"fine\none{gap}two".encode(), "Line 2 .* several terms") for gap in (*",;\t|\uff0c\u3001", "  ", '" "')),
        *((line, "several terms") for line in (b"one - high", b"one: high", b"one (high)", b'"one, two"', b"1\tone")),
        *((line, "wildcard") for line in (b"confiden*", b"*dential", b"wom?n", rb"\bone\b", b"one OR two", b"one%")),
        (b"\n,,\n", "no terms"),
        (b"one # note", "comment"),
        (b"1 one\n2 two", "numbered"),
        (b"A. one\nB. two", "numbered"),
        (b"fine\n---", "Line 2 .* no letters"),
        ("café".encode("cp1252"), "UTF-8"),
        ("one".encode("utf-16-le"), "UTF-8"),
    ],
)
def test_an_ambiguous_term_is_rejected(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        read_terms(write_files(tmp_path, {"terms": content}) / "terms")


@pytest.mark.parametrize(("text", "expected_code"), [("это секретно", 2), ("plain text", 1)])
def test_non_ascii_text_in_a_legacy_encoding_exits_with_2(run_local_ingest, tmp_path, text, expected_code):
    write_files(tmp_path, {"terms": "секретно".encode(), "job.txt": text.encode("cp1251")})
    assert main(["--alerts", str(tmp_path / "terms"), str(tmp_path / "job.txt")]) == expected_code


def test_a_letter_spaced_term_matches():
    assert TermMatcher(("top secret", "sec")).find_terms("it is a T O P  S E C R E T file") == [((8, 26), "top secret")]
