"""Read the document-level extras and the attachments."""

import functools
import itertools
from collections.abc import Iterator

from pikepdf import Object

from schemas.document import Document
from schemas.extras import Attachment, Extra, ExtraKind
from schemas.monitoring import Step
from schemas.protocols import Context
from transforms.pdf.annotation_index import AnnotationIndex
from transforms.pdf.attachments.embedded_files import find_embedded_files, find_revision_ends
from transforms.pdf.attachments.limits import AttachmentLimits
from transforms.pdf.extras import actions, bookmarks, fields, xfa
from transforms.pdf.extras.collector import ExtrasCollector
from transforms.pdf.extras.fonts import read_fonts
from transforms.pdf.opening import OpenPdf


def read_document_extras(pdf: OpenPdf, document: Document, context: Context) -> str | None:
    """Add the extras and attachments to `document`. Return the text of its XFA form if that replaces the pages."""
    if pdf.objects is None:
        return None
    source, options, root = context.source, context.options, pdf.objects.Root
    index, limits = AnnotationIndex(pdf.objects, pdf.page_count), AttachmentLimits(source)
    step_indexes = itertools.count(0, -1)  # Positive indexes are page numbers.

    def collect_extras(is_enabled: bool, description: str, rows: Iterator[Extra]) -> ExtrasCollector:
        """`rows` must be a generator, so that it does no work unless `is_enabled`."""
        collector, step_index = ExtrasCollector(), next(step_indexes)
        if is_enabled:
            with collector.record_errors(description):
                context.monitor.begin_step(Step.EXTRAS, step_index, source.size)
                collector.add_rows(rows)
        return collector

    xfa_form = xfa.XfaForm(root)
    form = collect_extras(options.form_fields or options.xfa_only, "The XFA form", xfa_form.read_rows())
    if options.xfa_only and form.rows:
        document.extras = form.rows
        document.problems += form.problems
        return xfa.format_form_text(form.rows)
    reads_revisions = options.revisions and not any(attachment.revision for attachment in source.attachment_chain)
    collectors = (
        form,
        collect_extras(options.form_fields, "The form's fields", _read_pageless_fields(root, index)),
        collect_extras(options.bookmarks, "The bookmarks", bookmarks.read_bookmarks(root, pdf.destinations)),
        collect_extras(options.actions, "The actions", _read_actions(root, xfa_form)),
        collect_extras(options.font_names, "The fonts", read_fonts(index.iterate_pages())),
        collect_extras(options.incremental_updates, "The updates", _count_updates(pdf)),
        collect_extras(options.attachments, "The attachments", _add_attachments(root, index, limits)),
        collect_extras(reads_revisions, "The revisions", _add_revisions(pdf, options.max_revisions, limits)),
    )
    document.extras = [row for collector in collectors for row in collector.rows]
    document.problems += dict.fromkeys(problem for collector in collectors for problem in collector.problems)
    document.attachments = limits.distribute_remainder()
    return None


def _read_pageless_fields(root: Object, index: AnnotationIndex) -> Iterator[Extra]:
    if "/AcroForm" in root:
        yield from fields.read_pageless_fields(root, index.widgets)


def _read_actions(root: Object, xfa_form: xfa.XfaForm) -> Iterator[Extra]:
    yield from actions.read_document_actions(root)
    for bookmark, _ in bookmarks.walk_outline(root):
        yield from actions.read_bookmark_actions(bookmark)
    for ancestry in fields.walk_fields(root):
        yield from actions.read_field_actions(ancestry[0])
    yield from xfa_form.read_scripts()


def _count_updates(pdf: OpenPdf) -> Iterator[Extra]:
    yield Extra(ExtraKind.INCREMENTAL_UPDATES, text=str(len(find_revision_ends(pdf.original))))


def _add_attachments(root: Object, index: AnnotationIndex, limits: AttachmentLimits) -> Iterator[Extra]:
    for file in find_embedded_files(root, index.attachment_owners):
        limits.add_attachment(file.attachment, file.measure_size)
        yield Extra(ExtraKind.ATTACHMENT, file.attachment.name, file.description, page_number=file.page_number)


def _add_revisions(pdf: OpenPdf, max_count: int, limits: AttachmentLimits) -> Iterator[Extra]:
    for number, end in enumerate(find_revision_ends(pdf.original)[:max_count], 1):
        limits.add_attachment(Attachment(f"revision-{number}.pdf", revision=number), functools.partial(min, end))
    yield from ()  # A revision has no row in `extras`.
