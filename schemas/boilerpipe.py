"""The names of Boilerpipe's extractors and filters."""

import difflib
import re
from collections.abc import Iterable

_PACKAGES = {
    "extractors": "ArticleExtractor ArticleSentencesExtractor CanolaExtractor DefaultExtractor KeepEverythingExtractor "
    "LargestContentExtractor NumWordsRulesExtractor",
    "filters.debug": "PrintDebugFilter",
    "filters.english": "DensityRulesClassifier IgnoreBlocksAfterContentFilter IgnoreBlocksAfterContentFromEndFilter "
    "KeepLargestFulltextBlockFilter MinFulltextWordsFilter NumWordsRulesClassifier TerminatingBlocksFinder",
    "filters.heuristics": "AddPrecedingLabelsFilter ArticleMetadataFilter BlockProximityFusion ContentFusion "
    "ExpandTitleToContentFilter KeepLargestBlockFilter LabelFusion LargeBlockSameTagLevelToContentFilter "
    "ListAtEndFilter SimpleBlockFusionProcessor TrailingHeadlineToBoilerplateFilter",
    "filters.simple": "BoilerplateBlockFilter InvertedFilter LabelToBoilerplateFilter MarkEverythingBoilerplateFilter "
    "MarkEverythingContentFilter MinClauseWordsFilter SplitParagraphBlocksFilter SurroundingToContentFilter",
}
# The static member that a class's bare name stands for, where that is not INSTANCE.
_DEFAULT_MEMBERS = {
    "BlockProximityFusion": "MAX_DISTANCE_1",
    "IgnoreBlocksAfterContentFilter": "DEFAULT_INSTANCE",
    "LabelToBoilerplateFilter": "INSTANCE_STRICTLY_NOT_CONTENT",
    "MinFulltextWordsFilter": "DEFAULT_INSTANCE",
    "SurroundingToContentFilter": "INSTANCE_TEXT",
}
_VARIANTS = {
    "AddPrecedingLabelsFilter": "INSTANCE_PRE",
    "BlockProximityFusion": "MAX_DISTANCE_1_SAME_TAGLEVEL MAX_DISTANCE_1_CONTENT_ONLY "
    "MAX_DISTANCE_1_CONTENT_ONLY_SAME_TAGLEVEL",
    "BoilerplateBlockFilter": "INSTANCE_KEEP_TITLE",
    "CanolaExtractor": "CLASSIFIER",
    "IgnoreBlocksAfterContentFilter": "INSTANCE_200",
    "KeepLargestBlockFilter": "INSTANCE_EXPAND_TO_SAME_TAGLEVEL INSTANCE_EXPAND_TO_SAME_TAGLEVEL_MIN_WORDS",
}
_NEED_ARGUMENTS = (
    "KeepEverythingWithMinKWordsExtractor MinWordsFilter LabelToContentFilter DocumentTitleMatchClassifier"
)

# From the name that Pagequarry uses to the static field in Java.
JAVA_NAMES = {
    f"{name}.{member}".rstrip(
        "."
    ): f"de.l3s.boilerpipe.{package}.{name}.{member or _DEFAULT_MEMBERS.get(name, 'INSTANCE')}"
    for package, names in _PACKAGES.items()
    for name in names.split()
    for member in ("", *_VARIANTS.get(name, "").split())
}


def parse_filter_chain(values: Iterable[str]) -> tuple[str, ...]:
    """Convert Java or short names to keys of `JAVA_NAMES`. Raise ValueError for an invalid chain."""
    chain = tuple(_resolve_name(name) for value in values for name in re.findall(r"[^\s,]+", value))
    if len(extractors := [name for name in chain if name.endswith("Extractor")]) > 1:
        raise ValueError(f"a chain can contain only one extractor, and this one has {' and '.join(extractors)}")
    return chain


def _resolve_name(requested_name: str) -> str:
    unqualified_name = re.sub(r"^de\.l3s\.boilerpipe(\.[a-z]+)+\.|\.get(Default)?Instance(\(\))?$", "", requested_name)
    normalized_name = _normalize_name(unqualified_name.removeprefix("CommonExtractors."))
    for name, java_name in JAVA_NAMES.items():
        short_name = re.sub("(Extractor|Filter)$", "", name)
        if normalized_name in map(_normalize_name, (name, short_name, ".".join(java_name.split(".")[-2:]))):
            return name
    if unqualified_name.partition(".")[0] in _NEED_ARGUMENTS.split():
        raise ValueError(f"{requested_name} needs arguments, so it cannot be named in a chain")
    closest_name = difflib.get_close_matches(unqualified_name, JAVA_NAMES, 1, cutoff=0)[0]
    raise ValueError(f"{requested_name} is not an extractor or filter of Boilerpipe. Did you mean {closest_name}?")


def _normalize_name(name: str) -> str:
    return re.sub("[-_]", "", name).lower()
