"""Report options that have no effect. They are not rejected, since an earlier run may have persisted them."""

from collections.abc import Collection, Iterator

from schemas.job import Job
from schemas.options import list_variants
from schemas.sources import Source


def describe_unused_options(job: Job, sources: Collection[Source]) -> Iterator[str]:
    variants = list_variants(job.extraction, job.overrides)
    for name in ("ocr_images", "ocr_redo"):
        enabled = [options for options in variants if getattr(options, name)]
        if enabled and all(options.ocr == "never" for options in enabled):
            yield f"--{name.replace('_', '-')} had no effect, since --ocr is never. Use --ocr auto."
    for override in job.overrides:
        if not any(source.match_overrides([override]) for source in sources):
            yield f"The override for {', '.join(override.pattern)} matches no file of this run."
