"""Find the exports among the listed inputs, and parse each with the reader for its kind."""

import gc
import os
from collections import deque
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time

from schemas.codes import TRANSIENT_CODES, Code, InputError, Problem, Stage, UsageError, to_input_error
from schemas.sources import Source, escape_invalid_utf8
from transforms.dspace.assetstore import Assetstores
from transforms.dspace.database.dumps import read_dump
from transforms.dspace.database.server import read_server
from transforms.dspace.merging import Site
from transforms.dspace.model import ExportTimes, Item, Kind, ReadFailure, Repository
from transforms.dspace.orphan_files import UNLISTED, UNOWNED, claim_unlisted_files, exclude_files
from transforms.dspace.packages import saf
from transforms.dspace.packages.bagit import read_bag
from transforms.dspace.packages.mets import read_mets
from transforms.dspace.packages.package import get_export_directory, has_package_directory
from transforms.dspace.sheet_access import SheetEvidence
from transforms.dspace.sheets import read_sheets
from transforms.dspace.tree import Tree, get_directory, get_full_path, list_parent_archives
from transforms.sources.export_detection import MARKERS, PACKAGE_NAME, TYPES_WITHOUT_RECORD, ExportType, is_export_type
from transforms.sources.members import expand_source
from transforms.sources.walking import is_within

_BATCH_SIZE = 64
_DUMP_TYPES = (ExportType.DUMP, ExportType.DUMP_ARCHIVE)
_PACKAGE_TYPES = (ExportType.BAG, ExportType.ITEM_DIRECTORY, ExportType.METS)


class Discovery:
    """`exports` are the parsed exports. `tree` records which sources they have claimed."""

    def __init__(
        self,
        sources: Sequence[Source],
        databases: Sequence[str],
        roots: Mapping[int, str],
        default_encoding: str | None = None,
    ) -> None:
        self.tree, self._roots = Tree(sources, default_encoding), roots
        self.sheet_evidence = SheetEvidence()
        self.exports: list[Repository] = []
        self._assets = [source for source in sources if source.export_type == ExportType.ASSET]
        self._stores = Assetstores(self.tree, roots, self._assets)
        self._package_exports: dict[tuple[Kind, str], Repository] = {}
        self._markers: list[tuple[Source, Repository]] = []
        self._children: list[tuple[Source, Repository, dict[str, str]]] = []
        self._handles: set[str] = set()
        records = (source for source in sources if source.export_type not in TYPES_WITHOUT_RECORD)
        self._queue = deque(sorted((file for file in records if is_export_type(file.export_type)), key=_get_read_order))
        self._directory_items: list[tuple[Source, Item]] = []
        self._damaged: set[Source] = set()
        self._unpacked = {source.path for source in sources}
        was_collecting = gc.isenabled()
        gc.disable()  # The collector would repeatedly traverse the growing object graph of a large site.
        try:
            for address in databases:
                self._read_export(Source(address), Kind.DATABASE)
            while self._queue:
                batch = [self._queue.popleft() for _ in range(min(len(self._queue), _BATCH_SIZE))]
                markers = (source for source in batch if not source.members and has_package_directory(source))
                self.tree.prefetch_records([get_directory(marker) for marker in markers if self._should_read(marker)])
                for source in filter(self._should_read, batch):
                    self._read_source(source)
        finally:
            self.tree.close()
            if was_collecting:
                gc.enable()
        if os.name == "nt" and (self.exports or self.sheet_evidence.exports):
            # Files are matched to records by POSIX paths, and an unmatched file would be treated as unrestricted.
            raise UsageError("DSpace exports and databases cannot be read on Windows. Run this command under WSL.")
        self._report_unread_packages(sources)
        self._report_absent_children()
        claim_unlisted_files(self.tree, self._markers, self._damaged, sources)
        if site := next((export for export in self.exports if export.kind == Kind.DATABASE), None):
            exclude_files(self.tree, [*self._assets, *filter(self._is_in_assetstore, sources)], site.excluded, UNOWNED)

    def claim_restricted_subdirectories(self, site: Site) -> None:
        """Claim the subdirectories of each item with a restricted file, since they may contain a copy of that file."""
        for marker, item in self._directory_items:
            merged = site.items.get(item.key)  # None if the item is outdated.
            decisions = [merged.file_decision, *(file.decision for file in merged.files)] if merged else []
            if not merged or any(decision.is_restricted for decision in decisions):
                exclude_files(self.tree, self.tree.walk_files(get_directory(marker)), site.excluded, UNLISTED)

    def _should_read(self, source: Source) -> bool:
        """A file of an item is never parsed as an export, regardless of its content."""
        return not self.tree.is_claimed(source) and not self._is_in_assetstore(source)

    def _read_source(self, source: Source) -> None:
        if source.export_type in _PACKAGE_TYPES:
            self._read_package(source)
        else:
            is_sheet = source.export_type in (ExportType.SHEET, ExportType.NEARBY_SHEET)
            self._read_export(source, Kind.SHEET if is_sheet else Kind.DATABASE)

    def _is_in_assetstore(self, source: Source) -> bool:
        is_in_root = any(is_within(source.path, root) for root in self._roots.values())
        return is_in_root and source.export_type not in _DUMP_TYPES

    def _read_export(self, source: Source, kind: Kind) -> None:
        try:
            if kind == Kind.SHEET:
                export = read_sheets(self.tree, source, self.sheet_evidence)
            elif source.export_type:
                export = read_dump(self.tree, source, self._stores)
            else:
                export = read_server(source.path, self._stores)
        except UsageError:
            raise
        except Exception as error:
            export = Repository(kind, source.address)
            export.add_failure(source, to_input_error(error))
        if export:
            self.tree.mark_claimed([source])
            export.exported_at = _get_export_time(source)
            as_of = max(filter(None, (item.last_modified for item in export.items)), default=None)
            times = ExportTimes(as_of, export.exported_at)
            for item in export.items:
                item.times = times
            self.exports.append(export)

    def _read_package(self, marker: Source) -> None:
        tree, is_saf = self.tree, marker.export_type == ExportType.ITEM_DIRECTORY
        read_aip = read_bag if marker.export_type == ExportType.BAG else read_mets
        try:
            package = saf.read_item(tree, marker, self._stores) if is_saf else read_aip(tree, marker)
        except Exception as error:
            handle = saf.read_handle(tree, marker) if is_saf else _parse_handle_in_path(marker)
            export = self._register_package(marker, Kind.SAF if is_saf else Kind.AIP)
            export.add_failure(marker, to_input_error(error), handle)
            self._handles.add(handle)
            self._damaged.add(marker)
            return
        if package is None:
            return
        export = self._register_package(marker, package.kind)
        package.add_records(export)
        if item := package.item:
            item.times = ExportTimes(item.last_modified or package.bagging_date, _get_export_time(marker))
            if has_package_directory(marker):
                self._directory_items.append((marker, item))
        self._handles.add(package.handle)
        self._children.append((marker, export, package.children))
        for handle, zip_name in package.children.items():
            default_names = (f"{kind}@{handle.replace('/', '-')}.zip" for kind in ("COMMUNITY", "COLLECTION", "ITEM"))
            for name in [zip_name] if zip_name else default_names:
                if child := tree.find_file(get_export_directory(marker), name):
                    self._enqueue_child(child)

    def _register_package(self, marker: Source, kind: Kind) -> Repository:
        """Claim `marker`, and return the export that its package belongs to."""
        key = kind, get_export_directory(marker)
        if key not in self._package_exports:
            self._package_exports[key] = Repository(kind, escape_invalid_utf8(key[1]))
            self.exports.append(self._package_exports[key])
        export = self._package_exports[key]
        export.exported_at = max(export.exported_at, _get_export_time(marker))
        self.tree.mark_claimed([marker])
        self._markers.append((marker, export))
        return export

    def _enqueue_child(self, child: Source) -> None:
        """Expand a package that is not an input, since the inputs may name only the top-level package."""
        if child.path not in self._unpacked:
            self._unpacked.add(child.path)
            sources = [] if child.problem else expand_source(child)
            self.tree.add_sources(sources)
            self._queue += sorted((file for file in sources if file.export_type in _PACKAGE_TYPES), key=_get_read_order)

    def _report_unread_packages(self, sources: Sequence[Source]) -> None:
        """A zip that is named like an AIP, but is damaged or has no mets.xml, may contain restricted files."""
        read_paths = {get_full_path(archive) for marker, _ in self._markers for archive in list_parent_archives(marker)}
        for source in sources:
            package = next(filter(_is_named_as_aip, (*list_parent_archives(source), source)), None)
            if package is None or get_full_path(package) in read_paths or self.tree.is_claimed(source):
                continue
            handle = _parse_handle_in_path(package)
            problem = source.problem or Problem(Stage.FIND, Code.EXPORT_DAMAGED, "The package has no mets.xml.")
            if problem.code not in TRANSIENT_CODES:
                self._register_package(package, Kind.AIP).failures.append(ReadFailure(package, problem, handle))
                self._handles.add(handle)

    def _report_absent_children(self) -> None:
        for marker, export, children in self._children:
            for handle, name in children.items():
                if handle not in self._handles:
                    self._handles.add(handle)
                    detail = f"This package lists {handle}, whose own package {name} is absent or cannot be opened."
                    export.add_failure(marker, InputError(Code.MISSING, " ".join(detail.split())), handle, label=handle)


def _get_read_order(source: Source) -> tuple[int, int, bool, str, int]:
    """Records precede the files that they may claim, and the members of an archive are read sequentially."""
    is_secondary = source.export_type == ExportType.ITEM_DIRECTORY and source.filename.lower() not in MARKERS
    type_rank = list(ExportType).index(ExportType(source.export_type))
    return len(source.members), type_rank, is_secondary, source.path, source.position


def _get_export_time(source: Source) -> datetime:
    """A server gets the end of today, so that it is newer than today's dumps and a second read changes no row."""
    if not source.file_fingerprint:
        return datetime.combine(date.today(), time.max).astimezone(UTC)
    return datetime.fromtimestamp(int(source.file_fingerprint.split(":")[1]) / 1e9, UTC)


def _is_named_as_aip(file: Source) -> bool:
    return "@" in file.filename and file.filename.endswith(".zip") and bool(PACKAGE_NAME.fullmatch(file.filename))


def _parse_handle_in_path(marker: Source) -> str:
    matches = PACKAGE_NAME.findall(get_full_path(marker))
    return "/".join(matches[-1]) if matches else ""
