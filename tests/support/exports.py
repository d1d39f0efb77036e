"""Generated DSpace packages, as mappings from path to content, and helpers that load them without an ingest."""

import hashlib
from datetime import date
from xml.sax.saxutils import escape

from tests.support.files import make_zip
from transforms.dspace.repository_loader import load_site

TODAY = date(2030, 6, 15)
READ = 'DISPLAY="true" MODIFY="false"'


def read_site(*inputs, stores=None, today=TODAY, embargo_fields=(), databases=()):
    roots = {number: str(root) for number, root in (stores or {}).items()}
    return load_site(list(map(str, inputs)), databases, roots, today, embargo_fields)


def get_files_by_name(site):
    return {file.name: file for item in site.items.values() for file in item.files}


def get_access_by_name(site):
    return {name: file.decision.access for name, file in get_files_by_name(site).items()}


def get_field_values(item, field):
    return [value.value for value in item.metadata if value.field == field]


def _format_attributes(field, schema):
    return " ".join(
        f'{key}="{part}"' for key, part in zip((schema, "element", "qualifier"), field.split("."), strict=False)
    )


def build_dublin_core(values, schema="dc"):
    lines = (f"<dcvalue {_format_attributes(field, 'ignored')}>{escape(text)}</dcvalue>" for field, text in values)
    return f'<dublin_core schema="{schema}">{"".join(lines)}</dublin_core>'.encode()


def build_saf(directory, files=None, contents=None, handle=None, values=(("dc.title", "A title"),)):
    members = {"contents": ("\n".join(files or ()) if contents is None else contents).encode(), **(files or {})}
    for schema in {field.partition(".")[0] for field, _ in values} | {"dc"}:
        schema_values = [pair for pair in values if pair[0].startswith(f"{schema}.")]
        members["dublin_core.xml" if schema == "dc" else f"metadata_{schema}.xml"] = build_dublin_core(
            schema_values, schema
        )
    members |= {"handle": handle.encode()} if handle else {}
    return {f"{directory}/{name}".lstrip("/"): content for name, content in members.items()}


def build_rights_context(context_class="GENERAL PUBLIC", dates="", permissions=READ, group=""):
    body = f"<r:UserName>{group}</r:UserName><r:Permissions {permissions}/>"
    return f'<r:Context CONTEXTCLASS="{context_class}" {dates}>{body}</r:Context>'


PUBLIC = build_rights_context()


def _build_dim(values, kind):
    fields = "".join(
        f"<d:field {_format_attributes(field, 'mdschema')}>{escape(text)}</d:field>" for field, text in values
    )
    return f'<mdWrap OTHERMDTYPE="{kind}"><xmlData><d:dim>{fields}</d:dim></xmlData></mdWrap>'


def _build_amd_section(name, rights, technical, roles=""):
    declared = "" if rights is None else f"<r:RightsDeclarationMD>{rights}</r:RightsDeclarationMD>"
    return f'<amdSec ID="{name}">{declared}{_build_dim(technical, "AIP-TECHMD")}{roles}</amdSec>'


def build_aip(
    handle,
    kind="ITEM",
    files=(),
    rights=PUBLIC,
    technical=(),
    children=(),
    roles="",
    release="6.2",
    title="A title",
    changed="",
):
    """`files` has (bundle, name, content, rights) tuples, and `children` has (kind, handle) tuples."""
    sections, groups, entries = [_build_amd_section("own", rights, technical, roles)], [], {}
    for number, (bundle, name, content, file_rights) in enumerate(files, 1):
        entries[f"bitstream_{number}"] = content
        sections.append(
            _build_amd_section(f"file{number}", file_rights, [("dc.title", name), ("dc.format.medium", "PDF")])
        )
        groups.append(
            f'<fileGrp USE="{bundle}"><file ID="f{number}" ADMID="file{number}" SEQ="{number}" SIZE="{len(content)}" '
            f'MIMETYPE="application/pdf" CHECKSUM="{hashlib.md5(content).hexdigest()}" CHECKSUMTYPE="MD5">'
            f'<FLocat x:href="bitstream_{number}"/></file></fileGrp>'
        )
    links = "".join(
        f'<div><mptr LOCTYPE="HANDLE" x:href="{child}"/>'
        f'<mptr LOCTYPE="URL" x:href="{format_zip_name(child_kind, child)}"/></div>'
        for child_kind, child in children
    )
    manifest = (
        f'<mets xmlns="http://www.loc.gov/METS/" xmlns:d="urn:dim" xmlns:r="urn:rights" xmlns:x="urn:xlink" '
        f'OBJID="hdl:{handle}" TYPE="DSpace {kind}">'
        f'<metsHdr LASTMODDATE="{changed}"><agent><name>DSpace {release}</name></agent></metsHdr>'
        f'<dmdSec ID="about">{_build_dim([("dc.title", title)], "DIM")}</dmdSec>{"".join(sections)}'
        f"<fileSec>{''.join(groups)}</fileSec>"
        f'<structMap><div DMDID="about" ADMID="own">{links}</div></structMap></mets>'
    )
    return {"mets.xml": manifest.encode(), **entries}


def format_zip_name(kind, handle):
    return f"{kind}@{handle.replace('/', '-')}.zip"


def build_aip_zip(handle, kind="ITEM", **parts):
    return {format_zip_name(kind, handle): make_zip(build_aip(handle, kind, **parts))}


def build_bag(handle, content, policy, properties=""):
    stem = "data/ORIGINAL/bitstream_7"
    members = {
        "bagit.txt": "BagIt-Version: 0.97",
        "manifest-md5.txt": f"{hashlib.md5(content).hexdigest()}  {stem}.pdf",
        "data/object.properties": f"objectId  {handle}\nownerId  1/2\nobjectType  item\n{properties}",
        "data/metadata.xml": '<metadata><value schema="dc" element="title" language="en">Bagged</value></metadata>',
        f"{stem}-metadata.xml": '<metadata><value name="name">thesis.pdf</value></metadata>',
    }
    if policy is not None:
        members["data/policy.xml"] = '<policies><policy action="READ" group="Anonymous"/></policies>'
        members[f"{stem}-policy.xml"] = f"<policies>{policy}</policies>"
    return {f"bag/{name}": text.encode() for name, text in members.items()} | {f"bag/{stem}.pdf": content}
