"""Summarize content streams without parsing them, and detect damage that PDFium ignores."""

import os
import re
from dataclasses import dataclass, field

from pikepdf import Dictionary, Object, Stream

from schemas import limits
from schemas.codes import Code, InputError
from transforms.pdf import objects, streams
from transforms.pdf.font_defects import FontDefect, find_font_defects

_DO = re.compile(rb"(/[^\s/\[\]()<>%]*+)(?:\s|%[^\r\n]*+)++Do(?![^\s/\[(<%])")
_INLINE_IMAGE = re.compile(rb"BI(?<![A-Za-z0-9(<]BI)\s*/")


@dataclass(slots=True)
class ContentSummary:
    """`images` are the image XObjects in paint order. If `needs_parsing`, only a content parser can locate all images.

    `ends_with_images` is True if the images are nearer to the end of the content than to its start.
    """

    images: list[Stream] = field(default_factory=list)
    needs_parsing: bool = False
    is_damaged: bool = False
    font_defects: set[FontDefect] = field(default_factory=set)
    content_bytes: int = 0
    ends_with_images: bool = False

    def merge_summary(self, other: ContentSummary) -> None:
        self.images += other.images
        self.needs_parsing |= other.needs_parsing
        self.is_damaged |= other.is_damaged
        self.font_defects |= other.font_defects
        self.content_bytes += other.content_bytes
        if len(self.images) > limits.IMAGES_PER_PAGE:
            raise InputError(Code.LIMIT, f"The page draws over {limits.IMAGES_PER_PAGE:,} images.")


def get_form_resources(form: Object, parent_resources: Object) -> Object:
    resources = form.get("/Resources")
    return resources if isinstance(resources, Dictionary) else parent_resources


class ContentScanner:
    """Scans each form XObject once. If `was_repaired`, a font that is used but missing counts as damage."""

    def __init__(self, was_repaired: bool) -> None:
        self._was_repaired = was_repaired
        self._forms: dict[tuple[int, int], ContentSummary] = {}
        self._font_defects: dict[tuple[int, int], list[FontDefect]] = {}

    def summarize_page(self, page: Object) -> ContentSummary:
        return self._summarize_streams(objects.list_content_streams(page), objects.get_resources(page), 0)

    def summarize_form(self, form: Stream, parent_resources: Object, depth: int = 0) -> ContentSummary:
        key = form.objgen
        if key not in self._forms:
            # Ends the recursion of a self-referencing form. PDFium repeats it, so the image counts would differ.
            self._forms[key] = ContentSummary(needs_parsing=True)
            if depth < limits.FORM_DEPTH:
                resources = get_form_resources(form, parent_resources)
                self._forms[key] = self._summarize_streams([form], resources, depth + 1)
        return self._forms[key] if "/Resources" in form else self._forms.pop(key)

    def _summarize_streams(self, parts: list[Stream | None], resources: Object, depth: int) -> ContentSummary:
        summary, decoded, remaining_bytes = ContentSummary(), [], limits.PAGE_CONTENT_BYTES
        for part in parts:
            data, is_complete = (b"", False) if part is None else streams.decode_stream(part, remaining_bytes)
            decoded.append(data)
            summary.is_damaged |= not is_complete
            remaining_bytes -= len(data)
            if remaining_bytes <= 0:
                raise InputError(Code.LIMIT, f"The page's content is over {limits.PAGE_CONTENT_BYTES >> 20} MiB.")
        content = b"\n".join(decoded)
        summary.content_bytes = len(content)
        summary.needs_parsing = b"I" in content and _INLINE_IMAGE.search(content) is not None
        fonts = objects.get_dictionary(resources, "/Font")
        summary.font_defects = self._find_font_defects(fonts)
        for font in objects.list_dangling_keys(fonts) if self._was_repaired else ():
            summary.is_damaged |= re.search(re.escape(os.fsencode(font)) + rb"\s", content) is not None
        if isinstance(xobjects := resources.get("/XObject"), Dictionary):
            summaries: dict[bytes, ContentSummary] = {}
            first_offset = len(content)
            for call in _DO.finditer(content, 0, content.rfind(b"Do") + 3):
                if (name := call[1]) not in summaries:
                    summaries[name] = self._summarize_xobject(xobjects, name, resources, depth)
                summary.merge_summary(summaries[name])
                if summaries[name].images:
                    first_offset = min(first_offset, call.start())
                    summary.ends_with_images = first_offset > len(content) - call.end()
        if isinstance(patterns := resources.get("/Pattern"), Dictionary) and b"scn" in content:
            for pattern in patterns.values():
                if isinstance(pattern, Stream):
                    tile = self.summarize_form(pattern, resources, depth)
                    summary.needs_parsing |= tile.needs_parsing or bool(tile.images)
        return summary

    def _find_font_defects(self, fonts: Object) -> set[FontDefect]:
        defects: set[FontDefect] = set()
        for font in fonts.values():
            if isinstance(font, Dictionary):
                if (key := font.objgen) not in self._font_defects or not key[0]:
                    self._font_defects[key] = find_font_defects(font)
                defects.update(self._font_defects[key])
        return defects

    def _summarize_xobject(self, xobjects: Object, name: bytes, resources: Object, depth: int) -> ContentSummary:
        if b"#" in name or not name.isascii() or name == b"/":
            return ContentSummary(needs_parsing=True)
        target = xobjects.get(name.decode())
        if not isinstance(target, Stream):
            is_damaged = target is not None or name.decode() in objects.list_dangling_keys(xobjects)
            return ContentSummary(is_damaged=is_damaged)
        if objects.get_name(target.get("/Subtype")) == b"/Form":
            return self.summarize_form(target, resources, depth)
        # A stencil is painted in the current fill colour, which only parsing can determine.
        return ContentSummary([target], needs_parsing=target.get_bool("/ImageMask", False))
