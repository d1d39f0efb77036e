"""The version of a document, which differs whenever it has to be extracted again."""

import functools
from importlib import metadata

from schemas.job import Job
from schemas.sources import Source, compute_hash
from transforms import registry

# Raise this when a change alters the rows, so that reruns extract every document again.
EXTRACTOR_VERSION = 3

_ALL_SCOPES = frozenset({registry.SKIPPED, *(component.scope for component in registry.COMPONENTS)})


@functools.cache
def get_library_versions() -> dict[str, str]:
    """Return the installed version of each distribution that a component names."""
    names = {name for component in registry.COMPONENTS for name in component.distributions}
    return {name: metadata.version(name) for name in sorted(names)}


def compute_version(job: Job, source: Source, scopes: frozenset[str] = _ALL_SCOPES) -> str:
    """Hash the source's fingerprint and metadata, and the settings of the components in `scopes`."""
    job = job.apply_overrides(source)
    if scopes not in job.settings_hashes:
        job.settings_hashes[scopes] = _hash_settings(job, scopes)
    problem = source.problem and source.problem.detail
    # An earlier run may have extracted a password file as text, before an option named it.
    is_password_file = source.file_fingerprint in job.password_files.values()
    bitstream = (source.location_id, *map(str, source.bitstream)) if source.bitstream else ()
    settings = job.settings_hashes[scopes]
    return compute_hash(settings, source.fingerprint, source.metadata, problem, is_password_file, *bitstream)


def _hash_settings(job: Job, scopes: frozenset[str]) -> str:
    settings: list[object] = [EXTRACTOR_VERSION, list(registry.FORMATS) if registry.SKIPPED in scopes else None]
    for component in registry.COMPONENTS:
        if component.scope in scopes and component.is_enabled(job.extraction):
            versions = map(job.library_versions.get, component.distributions)
            settings += (component.scope, component.path.rpartition(":")[2], *versions)
            settings += [(name, getattr(job.extraction, name)) for name in component.option_names]
            if "ocr_languages" in component.option_names:
                settings.append(job.language_data and job.language_data.fingerprint)
    return compute_hash(*settings)
