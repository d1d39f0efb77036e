import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.search import QueryError
from transforms.search.text.boxes import Words
from transforms.search.text.folding import FoldedText, fold_text
from transforms.search.text.matching import build_snippet, find
from transforms.search.text.query import parse_query


def find_matched_text(query, text):
    return [text[start:end] for start, end in find(query, text)]


@pytest.mark.parametrize(
    ("query", "text", "expected"),
    [
        ("cafe", "Café, CAFE and cafe\u0301.", ["Café", "CAFE", "cafe\u0301"]),
        ("CAFE\u0301", "a cafe", ["cafe"]),
        ("office strasse", "😀 oﬃce 𝐱 Straße", ["oﬃce", "Straße"]),
        ("lodz istanbul", "Łódź İstanbul", ["Łódź", "İstanbul"]),
        ("C++", "C, C# and C++.", ["C++"]),
        ("c#", "C, C# and C++.", ["C#"]),
        ("10.1000/x:y", "doi:10.1000/X:Y and 10.1000/x", ["10.1000/X:Y"]),
        ('"stray quote', "quote stray", ["quote", "stray"]),
        ("“red fox”", "fox red\nfox", ["red\nfox"]),
        ('"0 0"', "1 0 0 0 1", ["0 0 0"]),
        ("می\u200cدهد", "میدهد و می دهد", ["میدهد", "می دهد"]),
        ("don't", "I don’t", ["don’t"]),
        ("well-known", "wellknown, well-known, well known, known", ["wellknown", "well-known", "well known"]),
        ("study", "Studies studied the studio", ["Studies", "studied"]),
        ('"study"', "Studies study", ["study"]),
        ("cheval", "les chevaux sont dans le pré avec un cheval", ["chevaux", "cheval"]),
        ("photo*", "photograph telephoto", ["photograph"]),
        ("recieve~", "receive relieve deceive", ["receive", "relieve"]),
        ("recieve~2", "deceive recipes perceive", ["deceive"]),
        ("red -fox NOT (hen OR -cat)", "red fox hen cat", ["red", "cat"]),
        ("red (fox", "red fox", ["red", "fox"]),
        ("red) OR", "red or", ["red", "or"]),
        ("東京", "京都と東\n京都", ["東\n京"]),
        ("한국", "한국어를 국한", ["한국"]),
        ("שלום", "שָׁלוֹם עולם", ["שָׁלוֹם"]),
        ("محمد 12", "مُحَمَّد ١٢", ["مُحَمَّد", "١٢"]),
        ("कम", "काम कम", ["कम"]),
        ("note CO2", "a note² on CO₂", ["note", "CO₂"]),
    ],
)
def test_matched_text(query, text, expected):
    assert find_matched_text(query, text) == expected


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("*", "no letters"),
        ('""', "no letters"),
        ("NOT fox", "only excludes"),
        ("hen OR -fox", "only excludes"),
        ("a*", "at least 2"),
        ("fox~9", "one or two edits"),
        ("(" * 50 + "fox", "nested"),
        ("x" * 1001, "longer than"),
    ],
)
def test_an_invalid_query_names_its_cause(query, reason):
    with pytest.raises(QueryError, match=reason):
        find(query, "")


@settings(max_examples=150, deadline=None)
@given(st.text(st.characters(codec="utf-8") | st.sampled_from("aZ +#é\u0301ﬁ東\u00ad")))
def test_each_token_maps_to_its_source_span(text):
    folded, offset = FoldedText(text), 0
    assert folded.text.split() == fold_text(text).split() == [token for token in fold_text(text).split(" ") if token]
    for token in folded.text.split():
        offset = folded.text.index(token, offset) + len(token)
        start, end = folded.get_source_span(offset - len(token), offset)
        assert 0 <= start < end <= len(text)
        assert token in fold_text(text[start:end]).split()


def build_words(*rows):
    return Words.of(dict(zip(("start", "end", "x0", "top", "x1", "bottom"), row, strict=True)) for row in rows)


def test_a_match_has_a_box_on_each_line():
    page = build_words((0, 3, 0, 0, 30, 10), (4, 7, 35, 0, 60, 10), (7, 11, 0, 12, 40, 22), (12, 15, 45, 12, 70, 22))
    assert page.boxes("big network now", 0, 11) == [(0, 0, 60, 10), (0, 12, 40, 22)]
    assert page.boxes("big network now", 12, 15) == [(45, 12, 70, 22)]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ((0, 0, 40, 10), (0, 12, 40, 22), (10, 0, 20, 10)),
        ((0, 12, 40, 22), (0, 0, 40, 10), (20, 12, 30, 22)),
        ((12, 0, 22, 40), (0, 0, 10, 40), (12, 10, 22, 20)),
        ((0, 0, 10, 40), (12, 0, 22, 40), (0, 20, 10, 30)),
    ],
)
def test_a_box_in_an_unspaced_script_covers_only_the_match(first, second, expected):
    assert build_words((0, 4, *first), (5, 9, *second)).boxes("東西南北\n春夏秋冬", 1, 2) == [expected]


def test_a_snippet_maximizes_distinct_matches():
    text = "red " + "filler " * 100 + "the red\n\nfox ran " + "filler " * 100
    snippet = build_snippet(text, find("red fox", text))
    assert [snippet.text[start:end] for start, end in snippet.marks] == ["red", "fox"]
    assert snippet.text.startswith("…filler") and "the red fox ran" in snippet.text and len(snippet.text) < 260


@pytest.mark.parametrize(
    ("query", "equivalent"),
    [
        ("(ice)OR(snow)", "ice OR snow"),
        ("ice NOT(snow)", "ice -snow"),
        ("ice (NOT snow)", "ice -snow"),
        ('"ice"AND"core"', '"ice" "core"'),
        ("ice || snow && rain", "ice OR (snow rain)"),
        ('"to be OR not"', '"to be or not"'),
        ('"ice cor*"', "ice/cor*"),
        ('("ice cor"*)', "ice/cor*"),
    ],
)
def test_alternative_syntax_parses_identically(query, equivalent):
    assert parse_query(query) == parse_query(equivalent)


@pytest.mark.parametrize("query", ["wom?n", "colo*r", "*ology", '"ice core"~3'])
def test_unsupported_syntax_is_rejected(query):
    with pytest.raises(QueryError):
        parse_query(query)
