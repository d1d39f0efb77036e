from pathlib import Path

import pytest

from schemas.boilerpipe import JAVA_NAMES, parse_filter_chain
from schemas.codes import UsageError
from tests.html.pages import ARTICLE, PARAGRAPHS, build_paragraphs, build_web_page, read_html
from transforms.configuration.pipelet_file import parse_pipelet_options
from transforms.html.boilerpipe.chain import CHAINS, FILTERS

MENU = "Home\nWorld\nSport"
COMMENTED = build_web_page(f"<h1>Quarry opens</h1>{build_paragraphs()}<h2>3 comments</h2><p>{PARAGRAPHS[0]}</p>")
EVERYTHING = f"{MENU}\nQuarry opens\n{ARTICLE}\n3 comments\n{PARAGRAPHS[0]}"
PIPELET = """<proc:invokePipelet name="extractText">
  <proc:pipelet class="org.eclipse.smila.processing.pipelets.boilerpipe.BoilerpipePipelet" />
  <proc:variables input="request" />
  <proc:configuration>{}</proc:configuration>
</proc:invokePipelet>"""


def build_pipelet(extra_xml="", **values):
    return PIPELET.format(
        "".join(f'<rec:Val key="{key}">{value}</rec:Val>' for key, value in values.items()) + extra_xml
    )


def parse_options(text):
    return parse_pipelet_options(Path("p.xml"), text.encode())


@pytest.mark.parametrize(
    ("chain", "text"),
    [
        # Like the original, it joins the block before the content to it.
        ("de.l3s.boilerpipe.extractors.ArticleExtractor.getInstance()", f"Sport\nQuarry opens\n{ARTICLE}"),
        ("de.l3s.boilerpipe.extractors.ArticleSentencesExtractor.INSTANCE", ARTICLE),
        ("keep-everything", EVERYTHING),
        ("InvertedFilter, MarkEverythingContentFilter", EVERYTHING),
        ("MarkEverythingContentFilter, InvertedFilter", ""),
        ("NumWordsRules, Inverted", MENU),
        ("Article, Inverted", ""),
    ],
)
def test_chains_run_in_order(chain, text):
    assert read_html(COMMENTED, boilerpipe_filters=[chain]).text == text


def test_the_filters_of_later_releases():
    closing = build_web_page(f"{build_paragraphs()}<p><a href=x>a</a><h2>End</h2>")
    assert read_html(closing, boilerpipe_filters=["KeepEverything", "TrailingHeadlineToBoilerplate"]).text.endswith(
        "\na"
    )
    listed = build_web_page(f"<p>{ARTICLE}</p><ul><li>Slate</li><li><a href=x>More</a></li></ul>")
    chain = ["KeepEverything", "KeepLargestBlock", "ListAtEnd"]
    assert read_html(listed, boilerpipe_filters=chain).text.endswith("through.\nSlate")
    apart = build_web_page(f"<p>{ARTICLE} And more.</p><p>Short</p><p>{ARTICLE}</p>")
    chain = ["KeepEverything", "KeepLargestBlock", "LargeBlockSameTagLevelToContent"]
    assert [len(line) > 500 for line in read_html(apart, boilerpipe_filters=chain).text.split("\n")] == [True, True]


def test_a_page_needs_no_body_tag():
    assert read_html("<title>A</title><main>B</main>", boilerpipe_filters=["KeepEverything"]).text == "B"


def test_every_java_name_has_an_implementation():
    assert JAVA_NAMES.keys() == FILTERS.keys() | CHAINS.keys()
    assert [parse_filter_chain([java_name]) for java_name in JAVA_NAMES.values()] == [(name,) for name in JAVA_NAMES]


def test_a_configuration_is_read_alone_or_in_its_pipeline():
    filters = '<rec:Seq key="filter"><rec:Val>Canola</rec:Val><rec:Val> InvertedFilter </rec:Val></rec:Seq>'
    boilerpipe = build_pipelet(filters, inputType="ATTACHMENT", inputName="html", maxParserBlocks=-1)
    other = build_pipelet(inputName="other").replace("BoilerpipePipelet", "OtherPipelet")
    expected = {
        "boilerpipe_filters": ("CanolaExtractor", "InvertedFilter"),
        "html_input_type": "attachment",
        "html_field": "html",
        "max_parser_blocks": -1,
    }
    assert (
        parse_options(boilerpipe) == parse_options(f'<process xmlns="urn:x">{other}{boilerpipe}</process>') == expected
    )
    assert parse_options(build_pipelet()) == {"boilerpipe_filters": ("ArticleExtractor",)}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (build_pipelet(filter="Article, Canola"), "only one extractor"),
        (build_pipelet(filter="ArticelExtractor"), "Did you mean ArticleExtractor"),
        (build_pipelet(filter="de.l3s.boilerpipe.filters.simple.MinWordsFilter"), "needs arguments"),
        (build_pipelet(inputname="html"), "Did you mean inputName"),
        (build_pipelet(maxParserBlocks="many"), "maxParserBlocks"),
        (build_pipelet(defaultEncoding="klingon"), "not the name of an encoding"),
        (f"<process>{build_pipelet() * 2}</process>", "it has 2"),
        (build_pipelet()[:-5], "not well-formed"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a/>', "entities"),
    ],
)
def test_invalid_configuration_is_rejected_with_its_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_options(text)
