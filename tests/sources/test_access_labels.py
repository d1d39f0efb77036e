from datetime import date

import pytest

from schemas.access import Access, AccessDecision
from transforms.sources.access_labels import evaluate_access

TODAY = date(2030, 6, 15)
RESTRICTED = AccessDecision(Access.RESTRICTED)
EMBARGOED = AccessDecision(Access.EMBARGOED, date(2031, 2, 3))
NEGATIVE_HEADINGS = ("Closed access", "limitedAccess", "access_denied", "No public access", "Non-public", "Staff only")
NEGATIVE_HEADINGS += ("Hidden", "isHidden", "Hide from public", "local.suppressed", "Withheld")
POSITIVE_HEADINGS = ("Publicly available", "local.publicly_available", "Available", "Unrestricted", "Open access")


@pytest.mark.parametrize("heading", ["dc.rights", "dcterms.accessRights", "Access"])
@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Limited Access", RESTRICTED),
        ("Accès restreint", RESTRICTED),
        ("Eingeschränkter Zugriff", RESTRICTED),
        ("Confidential", RESTRICTED),
        ("Staff and students only", RESTRICTED),
        ("Access restricted to Example University users only", RESTRICTED),
        ("Copyright the author. " * 6 + "Access is restricted to the campus.", RESTRICTED),
        ("info:eu-repo/semantics/closedAccess", RESTRICTED),
        ("Not open access", RESTRICTED),
        ("not available until 2031-02-03", EMBARGOED),
        ("Embargoed until Feb. 3, 2031", EMBARGOED),
        ("not available until 2012-02-03", None),
        ("Open Access", None),
        ("Open access. © 2020 The Author", None),
        ("info:eu-repo/semantics/openAccess", None),
        ("http://purl.org/coar/access_right/c_abf2", None),
        ("Accès libre", None),
        ("Acesso Aberto", None),
        ("No access restrictions", None),
        ("This item is freely available to everyone.", None),
        ("https://creativecommons.org/licenses/by-nc/4.0/", None),
        (" ", None),
    ],
)
def test_label_has_the_same_meaning_in_every_rights_field(heading, value, expected):
    assert evaluate_access([(heading, value)], TODAY) == expected


@pytest.mark.parametrize(
    "value",
    [
        "All rights reserved",
        "© 2019 Example Press Limited",
        "For personal use only",
        "Restricted to non-commercial use",
        "Open to staff",
        "Open to Marketing",
        "Available after decision",
        "Open until 2012-01-01",
        "Ask the librarian",
        "非公開",
    ],
)
def test_unrecognized_value_restricts_only_in_an_access_field(value):
    assert evaluate_access([("dc.rights", value)], TODAY) is None
    assert evaluate_access([("dc.rights.accessRights[en]", value)], TODAY) == RESTRICTED


@pytest.mark.parametrize(
    ("heading", "value", "expected"),
    [
        *((heading, "2031-02-03", EMBARGOED) for heading in ("EmbargoUntil", "dc_date_embargo", "Restricted until")),
        *((heading, "2031-02-03", EMBARGOED) for heading in ("Available from", "Release date", "access")),
        *((heading, "staff", RESTRICTED) for heading in ("ACCESS_LEVEL", "accessrights", "Visibility", "Zugriff")),
        ("Release date", "3-Feb-31", EMBARGOED),
        *((heading, "yes", RESTRICTED) for heading in NEGATIVE_HEADINGS),
        *((heading, "no", None) for heading in NEGATIVE_HEADINGS),
        *((heading, "no", RESTRICTED) for heading in POSITIVE_HEADINGS),
        *((heading, "yes", None) for heading in POSITIVE_HEADINGS),
        ("Available to", "Committee", RESTRICTED),
        ("Available", "3 September 2012", None),
        ("Available", "2031-02-03", EMBARGOED),
        ("Release date", "Confidential", RESTRICTED),
        ("Data available", "no", None),
        ("Hidden layers", "3", None),
        ("is_public", "FALSE", RESTRICTED),
        ("is_public", "TRUE", None),
        ("Restricted?", "yes", RESTRICTED),
        ("Access restrictions", "None", None),
        ("Access", "None", RESTRICTED),
        ("Access", "Open access from 2031-02-03", EMBARGOED),
        ("Embargo", "✓", AccessDecision(Access.EMBARGOED)),
        ("public_until", "2012-01-01", RESTRICTED),
        ("Status", "Confidential", RESTRICTED),
        ("Status", "Peer reviewed", None),
        ("dc.date.accessioned", "2012-01-01", None),
        ("Access URL", "https://example.org/1", None),
        ("dc.description", "Access restricted to campus users only.", RESTRICTED),
        ("dc.description", "The full text is not available until 2031-02-03.", EMBARGOED),
        ("dc.description", "Limited access to water harms crops.", None),
        ("dc.title", "Confidential", None),
    ],
)
def test_heading_determines_how_a_value_is_evaluated(heading, value, expected):
    assert evaluate_access([(heading, value)], TODAY) == expected


def test_embargo_label_ends_on_the_date_in_another_column():
    assert evaluate_access([("access", "embargoed"), ("embargo_until", "2031-02-03")], TODAY) == EMBARGOED
    assert evaluate_access([("access", "embargoed"), ("embargo_until", "2012-02-03")], TODAY) is None
    assert evaluate_access([("access", "restricted"), ("embargo_until", "2012-02-03")], TODAY) == RESTRICTED
