from datetime import UTC, datetime

import pytest

from tests.html.pages import ARTICLE, MENU, PARAGRAPHS, build_paragraphs, build_web_page, read_html

OTHER = "Readers of this site also enjoyed a long story about something else, which is told here at some length."
BODIES = {
    "comments longer than the article": f"<div>{build_paragraphs()}</div>"
    f"<div id=comments>{build_paragraphs([OTHER] * 30)}</div>",
    "a sidebar of prose": f"<div><div>{build_paragraphs()}</div><aside>{build_paragraphs([OTHER] * 5)}</aside></div>",
    "a form around everything": f"<form><div class='layout-sidebar'><div>{build_paragraphs()}</div></div></form>",
    "parts between advertisements": "<div class=adSlot>Advertisement</div>".join(
        f"<section><div>{build_paragraphs(part)}</div></section>" for part in (PARAGRAPHS[:2], PARAGRAPHS[2:])
    ).join(("<div>", "</div>")),
    "boilerplate inside": f"<div>{build_paragraphs(PARAGRAPHS[:1])}<figure><figcaption>{OTHER}</figcaption></figure>"
    f"{MENU}<p hidden>{OTHER}</p><script>let p = '<p>{OTHER}</p>'</script>"
    f"{build_paragraphs(PARAGRAPHS[1:])}<h2>More</h2></div>",
    "a table and line breaks": f"<table><tr><td>{MENU}<td><font>{'<br><br>'.join(PARAGRAPHS)}</table>",
    "tags that are never closed": "<div>" + "<font>" * 3000 + build_paragraphs(),
    "only for readers without scripts": f"<div id=app></div><noscript><div>{build_paragraphs()}</div></noscript>",
    "a drawing that is never closed": f"<svg><title>Logo</title><path d=1><div>{build_paragraphs()}</div>",
    "text after the end": f"</body></html><div>{build_paragraphs()}</div>",
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_article_excludes_boilerplate(body):
    web_page = read_html(build_web_page(body))
    assert (web_page.text, web_page.engine, web_page.truncation) == (ARTICLE, "html-main", None)


def test_section_with_heading_slug_and_code_are_retained():
    section = f"<section id=related-work><h2>Related work</h2><p>{OTHER}</p><pre>if a:\n    b()</pre></section>"
    assert (
        read_html(build_web_page(f"<div>{build_paragraphs()}{section}</div>")).text
        == f"{ARTICLE}\nRelated work\n{OTHER}\nif a:\n    b()"
    )


def test_page_without_article_falls_back_to_visible_text():
    web_page = read_html(
        build_web_page("<p>Not <b>f</b>ound<span hidden>x</span></p><div style='display: none'><p>Secret</p></div>")
    )
    assert (web_page.text, web_page.engine) == ("Home\nWorld\nSport\nNot found", "html-all")
    assert read_html(build_web_page(), html="all").text == f"Home\nWorld\nSport\nQuarry opens\n{ARTICLE}"
    assert read_html("").text == ""


LINKED_DATA = """<script type="application/ld+json">{"@graph": [{"@type": "Person", "@id": "#a", "name": "A &amp; B"},
{"@type": "NewsArticle", "headline": "Opens", "author": [{"@id": "#a"}], "datePublished": "2020-03-04T07:00:00+02:00"}]}
</script>"""
META = """<meta property=og:title content="Opens | Site"><meta property=og:site_name content=Site>
<meta name=author content="By A &amp; B"><meta name=DC.date content="Wed, 04 Mar 2020 05:00:00 GMT">
<meta property=article:published_time content=soon><script type="application/ld+json">{"broken</script>"""


@pytest.mark.parametrize("head", [LINKED_DATA, META])
@pytest.mark.parametrize("filters", [(), ("article",)])
def test_metadata_is_extracted_by_either_extractor(head, filters):
    metadata = read_html(build_web_page(head=head), boilerpipe_filters=filters).metadata
    assert metadata == ("Opens", "A & B", datetime(2020, 3, 4, 5, tzinfo=UTC), None, "en")


@pytest.mark.parametrize("options", [{}, {"html": "all"}, {"boilerpipe_filters": ["KeepEverything"]}])
@pytest.mark.parametrize("link", ["<li><a href=x>link</a>", "<a href=x>link</a> "])
def test_parsing_stops_at_the_limit(options, link):
    content = f"<body>{link * 5000}"
    truncated = read_html(content, max_parser_blocks=200, **options)
    assert truncated.truncation.code == "truncated"
    assert 200 <= truncated.text.count("link") <= 2000
    complete = read_html(content, max_parser_blocks=-1, **options)
    assert (complete.truncation, complete.text.count("link")) == (None, 5000)


def test_page_exactly_at_the_limit_is_not_truncated():
    assert read_html("<p>a<p>b", max_parser_blocks=2).truncation is None
    assert read_html("<p>a<p>b<p>c", max_parser_blocks=2).text == "a\nb"


@pytest.mark.parametrize(
    ("content", "default"),
    [
        ("<meta charset=koi8-r><p>Привет".encode("utf-16"), "cp1251"),
        ("<meta charset=koi8-r><p>Привет".encode("koi8-r"), "cp1251"),
        ('<?xml version="1.0" encoding="koi8-r"?><p>Привет</p>'.encode("koi8-r"), "cp1251"),
        ("<p>Привет".encode("cp1251"), "cp1251"),
        ("<p>Привет".encode(), None),
    ],
)
def test_encoding_precedence_matches_browsers(content, default):
    assert read_html(content, default_encoding=default).text == "Привет"


def test_no_entity_or_definition_is_loaded(tmp_path):
    (tmp_path / "secret").write_text("classified")
    url = (tmp_path / "secret").as_uri()
    doctype = f'<?xml version="1.0"?><!DOCTYPE html SYSTEM "{url}" [<!ENTITY x SYSTEM "{url}">]>'
    text = read_html(f'{doctype}<html><body><p>a &x; b</p><iframe src="{url}"></iframe></body></html>').text
    assert "a &x; b" in text
    assert "classified" not in text
