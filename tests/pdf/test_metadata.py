"""Title, author, dates and page labels."""

from datetime import UTC, datetime

from tests.pdf.builders import build_pdf, build_stream, page
from tests.pdf.cases import parametrize_cases, with_input

XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xmp="http://ns.adobe.com/xap/1.0/" rdf:about=""
  xmp:CreateDate="2020-03-04T05:06:07.25+02:00" xmp:ModifyDate="2021-01-02T03:04Z">
<dc:title><rdf:Alt><rdf:li xml:lang="x-default">Über XMP</rdf:li></rdf:Alt></dc:title>
<dc:creator><rdf:Seq><rdf:li>Zoe</rdf:li><rdf:li>Abe</rdf:li></rdf:Seq></dc:creator>
</rdf:Description></rdf:RDF></x:xmpmeta>""".encode()


def build_metadata_pdf(xmp: bytes | None = None, **info) -> bytes:
    return build_pdf(page(), info=info, root={"Metadata": xmp and build_stream(xmp, Type="/Metadata", Subtype="/XML")})


@parametrize_cases(
    "stored, title",
    {
        "PDFDocEncoding": (b"Caf\xe9 \x84 \x93n", "Café — ﬁn"),
        "UTF-16": ("\ufeff日本 \U0001f600".encode("utf-16-be"), "日本 \U0001f600"),
        "UTF-8": ("\ufeffΩmega".encode(), "Ωmega"),
        "a lone surrogate": (b"\xfe\xff\x00a\xd8\x35\x00b", "a\ufffdb"),
        "a closing NUL": (b"Report\0", "Report"),
        "only spaces": (b"  ", None),
        "not a string": ([1, 2], None),
    },
)
@with_input(lambda stored: build_metadata_pdf(Title=stored, Author="Ann", Producer="Press"))
def test_a_title_is_valid_text_in_any_encoding(result, stored, title):
    assert (result.document["title"], result.document["author"]) == (title, "Ann")
    assert result.document["metadata"] == [{"field": "pdf:producer", "value": "Press"}]


@parametrize_cases(
    "stored, expected",
    {
        "east": ("D:20200304050607+05'30'", (2020, 3, 3, 23, 36, 7)),
        "west": ("D:20200304050607-08'00", (2020, 3, 4, 13, 6, 7)),
        "Z": ("D:20200304050607Z00'00'", (2020, 3, 4, 5, 6, 7)),
        "no zone or prefix": ("20200304050607", (2020, 3, 4, 5, 6, 7)),
        "a year": ("D:1965", (1965, 1, 1)),
        "no such day": ("D:20200231", None),
        "words": ("last Tuesday", None),
    },
)
@with_input(lambda stored: build_metadata_pdf(CreationDate=stored, ModDate="D:20220101"))
def test_dates_are_in_utc(result, stored, expected):
    assert result.document["created"] == (expected and datetime(*expected, tzinfo=UTC))
    assert result.document["modified"] == datetime(2022, 1, 1, tzinfo=UTC)


@with_input(lambda: build_metadata_pdf(XMP))
def test_xmp_is_read_where_there_is_no_info(result):
    assert [result.document[column] for column in ("title", "author", "created", "modified")] == [
        "Über XMP",
        "Zoe; Abe",
        datetime(2020, 3, 4, 3, 6, 7, tzinfo=UTC),
        datetime(2021, 1, 2, 3, 4, tzinfo=UTC),
    ]


@with_input(lambda: build_metadata_pdf(XMP, Title="From Info"))
def test_xmp_title_takes_precedence_and_info_title_is_retained(result):
    assert (result.document["title"], result.document["author"]) == ("Über XMP", "Zoe; Abe")
    assert result.document["metadata"] == [{"field": "pdf:title", "value": "From Info"}]


@parametrize_cases("xmp", {"truncated": XMP[:150], "not XML": b"\xff\x00junk"})
@with_input(lambda xmp: build_metadata_pdf(xmp, Title="From Info"))
def test_damaged_xmp_is_reported_and_info_is_used(result, xmp):
    assert (result.document["title"], result.document["author"], result.document["xmp"]) == ("From Info", None, [])
    assert (result.document["status"], result.page["status"]) == ("partial", "blank")
    assert [(error["stage"], error["code"]) for error in result.errors] == [("extras", "file_damaged")]


@with_input(lambda: build_pdf(page(), root={"Metadata": build_stream(b"not deflated", Filter="/FlateDecode")}))
def test_undecodable_xmp_stream_is_reported(result):
    assert result.codes == ["file_damaged"]


@with_input(lambda: build_metadata_pdf(b" \n"))
def test_empty_xmp_is_not_an_error(result):
    assert (result.document["status"], result.errors) == ("ok", [])


@parametrize_cases(
    "stored, expected",
    {
        "PDFDocEncoding": (b"Caf\xe9 \x84 \x93n", "Café — ﬁn"),
        "UTF-16BE": ("\ufeff日本 \U0001f600".encode("utf-16-be"), "日本 \U0001f600"),
        "UTF-16LE": ("\ufeffΩmega".encode("utf-16-le"), "Ωmega"),
        "UTF-8": ("\ufeffΩmega".encode(), "Ωmega"),
        "language escape": (b"\xfe\xff\x00\x1ben\x00\x1b\x00a", "a"),
        "name": ("/Ωmega", "Ωmega"),
    },
)
@with_input(lambda stored: build_metadata_pdf(Custom=stored))
def test_text_strings_and_names_are_decoded(result, stored, expected):
    assert result.document["metadata"] == [{"field": "pdf:custom:Custom", "value": expected}]


@with_input(lambda: build_metadata_pdf(Title="Intact", Custom=b"\xef\xbb\xbf\xff"))
def test_invalid_text_string_is_reported(result):
    assert (result.document["title"], result.codes) == ("Intact", ["file_damaged"])


LABELS = {"Nums": [0, {"P": "Cover"}, 1, {"S": "/r"}, 3, {"S": "/D", "P": "A-", "St": 8}]}


@parametrize_cases(
    "labels, expected", {"given": (LABELS, ["Cover", "i", "ii", "A-8", "A-9"]), "none": (None, [None] * 5)}
)
@with_input(lambda labels: build_pdf(*[page()] * 5, root={"PageLabels": labels}))
def test_pages_have_their_labels(result, labels, expected):
    assert [row["page_label"] for row in result.pages] == expected
