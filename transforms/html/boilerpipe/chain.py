"""The implementation of each Boilerpipe filter and extractor name."""

from collections.abc import Callable, Sequence
from functools import partial

from transforms.html.boilerpipe import classifiers, fusion, labels
from transforms.html.boilerpipe.blocks import TextBlock

_TITLE_MATCH = "DocumentTitleMatchClassifier"

FILTERS: dict[str, Callable[[list[TextBlock]], None]] = {
    "AddPrecedingLabelsFilter": labels.add_preceding_labels,
    "AddPrecedingLabelsFilter.INSTANCE_PRE": partial(labels.add_preceding_labels, prefix="^"),
    "ArticleMetadataFilter": labels.promote_dates_and_bylines,
    "BlockProximityFusion": fusion.fuse_by_proximity,
    "BlockProximityFusion.MAX_DISTANCE_1_SAME_TAGLEVEL": partial(fusion.fuse_by_proximity, same_depth=True),
    "BlockProximityFusion.MAX_DISTANCE_1_CONTENT_ONLY": partial(fusion.fuse_by_proximity, content_only=True),
    "BlockProximityFusion.MAX_DISTANCE_1_CONTENT_ONLY_SAME_TAGLEVEL": partial(
        fusion.fuse_by_proximity, content_only=True, same_depth=True
    ),
    "BoilerplateBlockFilter": fusion.remove_boilerplate,
    "BoilerplateBlockFilter.INSTANCE_KEEP_TITLE": partial(fusion.remove_boilerplate, keep_title=True),
    "CanolaExtractor.CLASSIFIER": partial(classifiers.classify_blocks, rule=classifiers.is_content_by_canola),
    "ContentFusion": fusion.fuse_after_content,
    "DensityRulesClassifier": partial(classifiers.classify_blocks, rule=classifiers.is_content_by_density),
    "ExpandTitleToContentFilter": classifiers.expand_to_title,
    "IgnoreBlocksAfterContentFilter": partial(classifiers.drop_after_end, min_word_count=60),
    "IgnoreBlocksAfterContentFilter.INSTANCE_200": partial(classifiers.drop_after_end, min_word_count=200),
    "IgnoreBlocksAfterContentFromEndFilter": classifiers.drop_trailing_end_markers,
    "InvertedFilter": partial(classifiers.mark_content, is_content=lambda block: not block.is_content),
    "KeepLargestBlockFilter": classifiers.keep_largest_block,
    "KeepLargestBlockFilter.INSTANCE_EXPAND_TO_SAME_TAGLEVEL": partial(
        classifiers.keep_largest_block, min_sibling_words=0
    ),
    "KeepLargestBlockFilter.INSTANCE_EXPAND_TO_SAME_TAGLEVEL_MIN_WORDS": partial(
        classifiers.keep_largest_block, min_sibling_words=150
    ),
    "KeepLargestFulltextBlockFilter": classifiers.keep_largest_dense_block,
    "LabelFusion": fusion.fuse_by_label,
    "LabelToBoilerplateFilter": partial(
        classifiers.filter_content, predicate=lambda block: labels.STRICTLY_NOT_CONTENT not in block.labels
    ),
    "LargeBlockSameTagLevelToContentFilter": classifiers.restore_large_blocks,
    "ListAtEndFilter": classifiers.restore_trailing_list,
    "MarkEverythingBoilerplateFilter": partial(classifiers.mark_content, is_content=lambda _: False),
    "MarkEverythingContentFilter": partial(classifiers.mark_content, is_content=lambda _: True),
    "MinClauseWordsFilter": partial(classifiers.filter_content, predicate=classifiers.has_clause),
    "MinFulltextWordsFilter": partial(classifiers.filter_content, predicate=lambda block: block.dense_word_count >= 30),
    "NumWordsRulesClassifier": partial(classifiers.classify_blocks, rule=classifiers.is_content_by_word_count),
    "SimpleBlockFusionProcessor": fusion.fuse_by_density,
    "SplitParagraphBlocksFilter": fusion.split_paragraphs,
    "SurroundingToContentFilter": classifiers.fill_gaps,
    "TerminatingBlocksFinder": labels.label_ends,
    "TrailingHeadlineToBoilerplateFilter": classifiers.drop_trailing_headings,
}

CHAINS = {
    "ArticleExtractor": (
        "TerminatingBlocksFinder",
        _TITLE_MATCH,
        "NumWordsRulesClassifier",
        "IgnoreBlocksAfterContentFilter",
        "BlockProximityFusion",
        "BoilerplateBlockFilter",
        "BlockProximityFusion.MAX_DISTANCE_1_CONTENT_ONLY",
        "KeepLargestBlockFilter",
        "ExpandTitleToContentFilter",
    ),
    "ArticleSentencesExtractor": ("ArticleExtractor", "SplitParagraphBlocksFilter", "MinClauseWordsFilter"),
    "CanolaExtractor": ("CanolaExtractor.CLASSIFIER",),
    "DefaultExtractor": ("SimpleBlockFusionProcessor", "BlockProximityFusion", "DensityRulesClassifier"),
    "KeepEverythingExtractor": ("MarkEverythingContentFilter",),
    "LargestContentExtractor": ("NumWordsRulesClassifier", "BlockProximityFusion", "KeepLargestBlockFilter"),
    "NumWordsRulesExtractor": ("NumWordsRulesClassifier",),
    "PrintDebugFilter": (),  # A no-op, because document text must not be logged.
}


def apply_filters(names: Sequence[str], blocks: list[TextBlock], title: str) -> None:
    """Apply the filters `names`, as normalized by `schemas.boilerpipe`, to `blocks` in order."""
    for name in names:
        if name in CHAINS:
            apply_filters(CHAINS[name], blocks, title)
        elif name == _TITLE_MATCH:
            labels.label_titles(blocks, title)
        else:
            FILTERS[name](blocks)
