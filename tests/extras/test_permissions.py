"""Permissions are recorded, and enforced only on request."""

import pikepdf

from tests.extras.builders import build_attachment_pdf, build_raw_pdf, format_stream
from tests.support.files import write_files
from tests.support.tables import read_rows_by_file, read_statuses, read_texts


def build_restricted_pdf(revision=4, **permissions):
    allowed = pikepdf.Permissions(**dict.fromkeys(pikepdf.Permissions._fields, False) | permissions)
    is_modern = revision >= 4
    encryption = pikepdf.Encryption(owner="boss", R=revision, allow=allowed, aes=is_modern, metadata=is_modern)
    return build_attachment_pdf({}, encryption=encryption)


def build_wrapper_pdf():
    listed = "<< /F (real.pdf) /AFRelationship /EncryptedPayload /EF << /F 10 0 R >> >>"
    return build_raw_pdf(f"/Collection << >> /AF [{listed}]", extra_objects={10: format_stream(b"\0\1")})


def test_each_permissions_option_refuses_the_expected_files(
    run_local_ingest, input_directory, output_directory, tmp_path
):
    files = {
        "open.pdf": build_restricted_pdf(extract=True, accessibility=True, print_lowres=True),
        "accessible.pdf": build_restricted_pdf(accessibility=True),
        "forbidden.pdf": build_restricted_pdf(3),
        "oldest.pdf": build_restricted_pdf(2),
        "repaired.pdf": build_restricted_pdf(3).replace(b"/Count 1", b"/Count 7"),
        "wrapper.pdf": build_wrapper_pdf(),
    }
    write_files(input_directory, files)

    def list_refused(**options):
        run_local_ingest(input_directory, output_directory, **options)
        return {
            name: status
            for name, status in read_statuses(output_directory, input_directory).items()
            if name in files and status != "ok"
        }

    assert list_refused() == {}
    documents = read_rows_by_file(output_directory, "documents")
    assert {name: documents[name][0]["permissions"] for name in files if name != "wrapper.pdf"} == {
        "open.pdf": ["print", "extract", "accessibility"],
        "accessible.pdf": ["accessibility"],
        "forbidden.pdf": [],
        "oldest.pdf": [],
        "repaired.pdf": [],
    }
    assert documents["repaired.pdf"][0]["repaired"] and documents["repaired.pdf"][0]["encrypted"]
    forbidden = dict.fromkeys(("forbidden.pdf", "oldest.pdf", "repaired.pdf"), "extraction_forbidden")
    assert list_refused(permissions="accessibility") == forbidden
    forbidden |= {"accessible.pdf": "extraction_forbidden", "wrapper.pdf": "encrypted_payload"}
    assert list_refused(permissions="enforce", refuse_encrypted_payload=True) == forbidden
    assert read_texts(output_directory) == ["cover page 1"]
    (tmp_path / "passwords").write_text("wrong\nboss\n")
    assert list_refused(password_file=tmp_path / "passwords") == {"wrapper.pdf": "encrypted_payload"}
