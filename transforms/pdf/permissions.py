"""The permissions of an encrypted PDF, and the options that refuse a file."""

from collections.abc import Sequence

from schemas.codes import Code, InputError
from schemas.extraction import ExtractionOptions
from transforms.pdf import objects
from transforms.pdf.attachments import embedded_files
from transforms.pdf.opening import OpenPdf

# Each permission's 1-based bit position: (in later revisions of the security handler, in revision 2).
_BITS = {
    "print": (3, 3),
    "modify": (4, 4),
    "extract": (5, 5),
    "annotate": (6, 6),
    "fill_forms": (9, 6),
    "accessibility": (10, 5),
    "assemble": (11, 4),
    "print_high_quality": (12, 3),
}


def list_permissions(pdf: OpenPdf) -> list[str]:
    """Return the permissions that apply without the owner password."""
    is_revision_2 = pdf.encryption_revision == 2
    return [name for name, bits in _BITS.items() if pdf.permission_bits >> (bits[is_revision_2] - 1) & 1]


def check_permissions(pdf: OpenPdf, options: ExtractionOptions, passwords: Sequence[str]) -> None:
    """Raise InputError if `options` forbid extracting `pdf`."""
    if options.permissions != "record":
        sufficient = {"extract", "accessibility"} if options.permissions == "accessibility" else {"extract"}
        if sufficient.isdisjoint(list_permissions(pdf)) and not pdf.has_owner_password(passwords):
            raise InputError(Code.FORBIDDEN, "The file's permissions forbid extracting its content.")
    if options.refuse_encrypted_payload and pdf.objects is not None and "/Collection" in pdf.objects.Root:
        for specification in embedded_files.find_catalog_specifications(pdf.objects.Root):
            if objects.get_name(specification.get("/AFRelationship")) == b"/EncryptedPayload":
                raise InputError(Code.ENCRYPTED_PAYLOAD, "The file is only a cover page around an encrypted document.")
