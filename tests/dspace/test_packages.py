import pytest

from tests.support.dumps import SECRET
from tests.support.exports import (
    PUBLIC,
    build_aip,
    build_aip_zip,
    build_bag,
    build_rights_context,
    build_saf,
    get_access_by_name,
    get_field_values,
    get_files_by_name,
    read_site,
)
from tests.support.files import make_zip, write_files

_ROLES = f"""<DSpaceRoles><Groups><Group ID="0" Name="Anonymous"/>
    <Group ID="5" Name="World"><Members><Member ID="9" Name="staff@example.org"/></Members>
    <MemberGroups><MemberGroup ID="0" Name="Anonymous"/></MemberGroups></Group></Groups>
    <People><Person ID="9"><Email>staff@example.org</Email><LastName>Family</LastName><CanLogin/>
    <PasswordHash>{SECRET}</PasswordHash></Person></People></DSpaceRoles>"""


def build_thesis_files(rights=PUBLIC, name="thesis.pdf"):
    return [("ORIGINAL", name, b"bytes", rights)]


@pytest.mark.parametrize(
    ("item_rights", "file_rights", "access"),
    [
        (PUBLIC, PUBLIC, "public"),
        (PUBLIC, build_rights_context(dates='start-date="2999-01-01" in-effect="true"'), "embargoed"),
        (PUBLIC, build_rights_context(dates='start-date="2020-01-01" in-effect="false"'), "public"),
        (PUBLIC, build_rights_context(dates='end-date="2020-01-01" in-effect="true"'), "restricted"),
        (PUBLIC, build_rights_context(dates='in-effect="false"'), "restricted"),
        (PUBLIC, build_rights_context(dates='start-date="soon"'), "restricted"),
        (PUBLIC, build_rights_context(permissions='DISPLAY="true" MODIFY="true"'), "restricted"),
        (
            PUBLIC,
            build_rights_context(permissions='DISPLAY="true" MODIFY="false" OTHERPERMITTYPE="READ FILE CONTENTS"'),
            "restricted",
        ),
        (PUBLIC, build_rights_context("ACADEMIC USER", group="Anonymous"), "restricted"),
        (PUBLIC, build_rights_context("MANAGED GRP", group="Campus"), "restricted"),
        (PUBLIC, build_rights_context("MANAGED GRP", group="World"), "public"),
        (PUBLIC, "", "restricted"),
        (PUBLIC, None, "restricted"),
        (build_rights_context("REPOSITORY MGR"), PUBLIC, "restricted"),
        (None, None, "unknown"),
    ],
    ids=range(15),
)
def test_item_and_file_rights_are_evaluated_on_the_run_date(input_directory, item_rights, file_rights, access):
    write_files(
        input_directory,
        build_aip_zip("1/5", rights=item_rights, files=build_thesis_files(file_rights))
        | build_aip_zip("1/0", "SITE", roles=_ROLES),
    )
    assert get_access_by_name(read_site(input_directory)) == {"thesis.pdf": access}


def test_dspace_3_aip_has_unknown_access(input_directory):
    assert get_access_by_name(
        read_site(write_files(input_directory, build_aip_zip("1/5", files=build_thesis_files(), release="3.2")))
    ) == {"thesis.pdf": "unknown"}


def test_technical_metadata_is_separate_from_descriptive_metadata(input_directory):
    technical = [
        ("dc.creator", "staff@example.org"),
        ("dc.relation.isReferencedBy", "hdl:1/3"),
        ("dc.relation.isPartOf", "hdl:1/2"),
        ("dc.rights.accessRights", "WITHDRAWN"),
    ]
    site = read_site(write_files(input_directory, build_aip("1/5", files=build_thesis_files(), technical=technical)))
    item = site.items["1/5"]
    assert [value[:2] for value in item.metadata] == [("dc.title", "A title")]
    assert (item.submitter, item.parents, item.state) == ("staff@example.org", ("1/2", "1/3"), "withdrawn")
    assert get_access_by_name(site) == {"thesis.pdf": "withdrawn"}


def test_child_packages_are_followed_and_a_missing_one_is_reported_once(input_directory):
    items = [("ITEM", "1/5"), ("ITEM", "1/6")]
    write_files(
        input_directory,
        {
            "all": make_zip(
                build_aip("1/0", "SITE", children=[("COLLECTION", "1/2"), ("COLLECTION", "1/3")], roles=_ROLES)
            )
        },
    )
    write_files(
        input_directory,
        build_aip_zip("1/2", "COLLECTION", children=items) | build_aip_zip("1/3", "COLLECTION", children=items),
    )
    site = read_site(
        write_files(input_directory, build_aip_zip("1/5", files=build_thesis_files()) | build_aip_zip("1/99")) / "all"
    )
    assert (list(site.items), sorted(site.collections)) == (["1/5"], ["1/2", "1/3"])
    assert [(failure.handle, failure.problem.code) for failure in site.failures] == [("1/6", "file_missing")]
    assert [(person.last_name, person.can_log_in) for person in site.people.values()] == [("Family", True)]
    assert site.groups["5"].members == ("9",)


def test_a_damaged_manifest_is_reported_with_the_handle_in_its_name(input_directory):
    site = read_site(
        write_files(
            input_directory,
            {"ITEM@1-5.zip": make_zip(build_aip("1/5", files=build_thesis_files()) | {"mets.xml": b"<mets"})},
        )
    )
    assert [(failure.handle, failure.problem.code) for failure in site.failures] == [("1/5", "export_damaged")]
    assert not site.excluded["files of no export"]


def test_a_manifest_without_its_files_lists_them_as_missing(input_directory):
    site = read_site(
        write_files(
            input_directory,
            {"item.xml": build_aip("1/5", files=build_thesis_files())["mets.xml"], "unrelated.pdf": b"x"},
        )
    )
    assert get_files_by_name(site)["thesis.pdf"].source.problem.code == "file_missing"
    assert site.excluded["files of no export"] == 1


@pytest.mark.parametrize(
    "description",
    [
        "<m:mods><m:titleInfo><m:title>Deposited</m:title></m:titleInfo>"
        "<m:name>"
        "<m:role><m:roleTerm>author</m:roleTerm></m:role>"
        '<m:namePart type="given">A</m:namePart><m:namePart type="family">Writer</m:namePart></m:name></m:mods>',
        '<m:statement m:propertyURI="http://purl.org/dc/elements/1.1/title">'
        "<m:valueString>Deposited</m:valueString></m:statement>"
        '<m:statement m:propertyURI="http://purl.org/dc/elements/1.1/creator">'
        "<m:valueString>Writer, A</m:valueString></m:statement>",
    ],
    ids=["mods", "sword"],
)
def test_a_deposit_has_a_record_without_dim(input_directory, description):
    manifest = f"""<mets xmlns:m="urn:m" xmlns:x="urn:x" PROFILE="DSpace METS SIP Profile 1.0">
        <dmdSec ID="d"><mdWrap><xmlData>{description}</xmlData></mdWrap></dmdSec>
        <fileSec><fileGrp USE="CONTENT"><file><FLocat x:href="my%20paper.pdf"/></file></fileGrp></fileSec>
        <structMap><div DMDID="d"/></structMap></mets>"""
    site = read_site(write_files(input_directory, {"sip.zip": make_zip({"mets.xml": manifest, "my paper.pdf": b"x"})}))
    (item,) = site.items.values()
    assert (get_field_values(item, "dc.title"), get_field_values(item, "dc.contributor.author")) == (
        ["Deposited"],
        ["Writer, A"],
    )
    assert [(file.name, file.bundle, file.source.size, file.decision.access) for file in item.files] == [
        ("my paper.pdf", "ORIGINAL", 1, "unknown")
    ]


@pytest.mark.parametrize(
    ("policy", "properties", "access"),
    [
        ('<policy action="READ" group="Anonymous"/>', "", "public"),
        ('<policy action="READ" group="Anonymous" start-date="2999-01-01"/>', "", "embargoed"),
        ('<policy action="READ_BITSTREAM" group="Anonymous"/>', "", "restricted"),
        ("", "", "restricted"),
        (None, "", "unknown"),
        (None, "withdrawn  true", "withdrawn"),
    ],
)
def test_a_bag_is_read_with_its_policies(input_directory, policy, properties, access):
    site = read_site(
        write_files(
            input_directory,
            {"ITEM@1-5.zip": make_zip(build_bag("1/5", b"bytes", policy, f"otherIds  1/3,1/4\n{properties}"))},
        )
    )
    assert get_access_by_name(site) == {"thesis.pdf": access}
    assert site.items["1/5"].parents == ("1/2", "1/3", "1/4")
    assert (get_files_by_name(site)["thesis.pdf"].source.size, len(get_files_by_name(site)["thesis.pdf"].md5)) == (
        5,
        32,
    )


def test_mets_and_bags_of_other_systems_are_not_exports(input_directory):
    files = {
        "paper/mets.xml": b'<mets TYPE="Newspaper"><fileSec><fileGrp USE="MASTER"/></fileSec></mets>',
        "b/bagit.txt": b"x",
    }
    assert not read_site(write_files(input_directory, files)).exports


def test_stricter_of_two_exports_applies(input_directory):
    write_files(
        input_directory, build_aip_zip("1/5", files=[*build_thesis_files(""), *build_thesis_files(name="open.pdf")])
    )
    site = read_site(
        write_files(
            input_directory,
            build_saf("a", dict.fromkeys(("thesis.pdf", "open.pdf", "1_thesis.pdf"), b"x"), handle="1/5"),
        )
    )
    assert len(site.items) == 1
    assert get_access_by_name(site) == {"thesis.pdf": "restricted", "open.pdf": "public", "1_thesis.pdf": "restricted"}


def test_logo_is_not_an_item_file(input_directory):
    site = read_site(
        write_files(input_directory, build_aip_zip("1/2", "COLLECTION", files=[("LOGO", "logo.png", b"x", PUBLIC)]))
    )
    assert (site.items, +site.excluded) == ({}, {"logos": 1})
