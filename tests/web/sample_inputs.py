"""Generated inputs: a small repository of theses, and files of every access level."""

import io
import random
import textwrap

from PIL import Image, ImageDraw

from tests.extras.builders import build_attachment_pdf
from tests.pdf import builders
from tests.support.dumps import Database
from tests.support.exports import build_saf
from tests.support.files import make_pdf, write_files

MARKUP = "<script>document.title='run'</script><img src=x onerror=alert(1)>"
STAFF = [("Administrator", None, None)]
# The item options and the file options for each hidden access level.
HIDDEN = {
    "embargoed": ({}, {"readers": [("Anonymous", "2999-01-01", None)]}),
    "restricted": ({"readers": STAFF}, {}),
    "withdrawn": ({"withdrawn": True, "in_archive": False}, {}),
    "unlisted": ({"discoverable": False}, {}),
}
_THESES = (
    ("Sediment transport in tidal rivers", "Marine Institute", 2021, "Earth sciences", 12),
    ("Salt marshes as a flood defence", "Coastal Survey", 2019, "Engineering", 7),
    ("Harbour dredging, 1850 to 1950", "Port Archive", 2021, "History", 5),
    ("Wading birds of the outer estuary", "Marine Institute", 2023, "Earth sciences", 3),
)
_SENTENCES = (
    "Samples were taken at each of the nine stations on the ebb and on the flood.",
    "Fine sediment settles where the current slackens behind the outer bank.",
    "The older charts show a channel that has since moved some way to the north.",
    "Readings from the winter months vary more than those of the summer.",
    "A spring tide covers the whole of the lower marsh for about three hours.",
    "These figures agree well with the survey that was made ten years before.",
    "Wind from the west raises the water by as much as half a metre.",
    "The method is simple, and can be repeated with ordinary instruments.",
    "Little is known about the upper reaches, where no boat can pass.",
    "Each core was dried, weighed and sorted by the size of its grains.",
)
_CHAPTERS = ("Introduction", "Earlier work", "Method", "Results", "Discussion")


def _build_figure(rng):
    image, jpeg = Image.new("RGB", (480, 240), "#e8f1f4"), io.BytesIO()
    for level, colour in enumerate(("#9cc7d3", "#5b9db0", rng.choice(("#17596b", "#b98b4e", "#567d46")))):
        ridge = [(x, 50 + 55 * level + rng.randrange(45)) for x in range(0, 481, 40)]
        ImageDraw.Draw(image).polygon([(0, 240), *ridge, (480, 240)], colour)
    image.save(jpeg, "JPEG")
    shape = {"Width": 480, "Height": 240, "BitsPerComponent": 8, "ColorSpace": "/DeviceRGB"}
    return builders.build_stream(jpeg.getvalue(), Subtype="/Image", Filter="/DCTDecode", **shape)


def _build_thesis(title, page_count):
    rng, pages = random.Random(title), []
    for number in range(page_count):
        heading = f"{number}. {_CHAPTERS[number % len(_CHAPTERS)]}" if number else title
        content = builders.draw_text(heading, 70, 760, 20) + "q 450 0 0 225 70 330 cm /Figure Do Q "
        for top in (720, 640, 290, 210):
            content += builders.draw_lines(
                *textwrap.wrap(" ".join(rng.sample(_SENTENCES, 5)), 88), x=70, y=top, size=11
            )
        pages.append(builders.page(content, {"XObject": {"Figure": _build_figure(rng)}}, MediaBox=[0, 0, 595, 842]))
    return builders.build_pdf(*pages)


def write_theses(directory):
    database, collections = Database(), {}
    for number, (title, author, year, collection, page_count) in enumerate(_THESES):
        if collection not in collections:
            collections[collection] = database.add_collection(f"c{number + 2}", collection)
        database.collection = collections[collection]
        item = database.add_item(str(number + 10), title)
        database.add_value(item, "dc.contributor.author", author)
        database.add_value(item, "dc.date.issued", str(year))
        database.add_file(item, f"thesis-{number + 1}.pdf", _build_thesis(title, page_count))
    item = database.add_item("20", "Sediment cores from the northern channel")
    database.add_file(item, "secret.pdf", make_pdf("secret"), **HIDDEN["embargoed"][1])
    database.write_dump(directory / "site")
    return write_files(directory, {"markup.pdf": build_markup_pdf(), "moved.pdf": make_pdf("wanderer")})


def build_markup_pdf():
    return builders.build_pdf(
        builders.page(builders.draw_lines("hostile", MARKUP, size=8)), info={"Title": MARKUP, "Author": f'">{MARKUP}'}
    )


def _build_compound_pdf(word):
    """Return a PDF with text, an image, an attachment that has both, and a damaged attachment."""
    cover, inner = (make_pdf(f"common {word}", 2, images={1: [seed]}, image_side=32) for seed in (1, 2))
    return build_attachment_pdf({f"{word}-inner.pdf": inner, f"{word}-broken.pdf": b"%PDF-1.7 and no more"}, cover)


def write_all_access_levels(directory):
    """Every value that must stay hidden contains the word `secret`. The embargoed file's record is public."""
    database = Database()
    database.add_file(database.add_item("open", "Open title"), "open.pdf", _build_compound_pdf("open"))
    for name, (item_options, file_options) in HIDDEN.items():
        word = "Awaited" if name == "embargoed" else "secret"
        item = database.add_item(name, f"{word} title", **item_options)
        database.add_value(item, "dc.contributor.author", f"{word} author")
        database.add_file(item, f"secret-{name}.pdf", _build_compound_pdf("secret"), **file_options)
    database.write_dump(directory / "site")
    unknown = build_saf(
        "saf/item", {"secret-unknown.pdf": _build_compound_pdf("secret")}, values=[("dc.title", "secret")]
    )
    texts = ["a needle, a needle", "hay", "one more needle and thread"]
    plain = {
        "plain.pdf": make_pdf(
            texts=texts, images={page: range(10 * page, 10 * page + 10) for page in (1, 2, 3)}, image_side=32
        ),
        "gone.pdf": make_pdf("gone"),
    }
    return write_files(directory, unknown | plain | {"markup.pdf": build_markup_pdf()})
