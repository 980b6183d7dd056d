"""What lies on each side of a split."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from earmark.core.diagnostics import Diagnostic
from earmark.core.evaluation.splitting import Subset
from earmark.core.evaluation.trainable_labels import select_trainable_clips
from earmark.core.text import format_count, format_quoted_list
from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.data.splits import get_current_split
from earmark.services.splitting import diagnose_split

_MAX_NAMED_GROUP_COUNT = 4


class SubsetSummary(NamedTuple):
    """A subset or a fold of the first repeat, with its clip count by label and its sorted groups."""

    name: str
    label_counts: Counter[str]
    groups: list[str]


@dataclass(frozen=True, kw_only=True)
class SplitSummary:
    """The current split. `unassigned_count` trainable clips have been labeled since it was made."""

    name: str
    uses_folds: bool
    subsets: list[SubsetSummary]
    diagnostics: list[Diagnostic]
    unassigned_count: int

    def list_sides(self) -> list[str]:
        """Return the groups on each side, a line for each, or how the folds are tested."""
        if self.uses_folds:
            return [f"Each of {format_count(len(self.subsets), 'fold')} takes a turn as the test."]
        sentences = [
            f"{subset.name.capitalize()}: {format_quoted_list(subset.groups, _MAX_NAMED_GROUP_COUNT)}."
            for subset in self.subsets
            if subset.groups and subset.name != Subset.UNUSED
        ]
        return sentences or ["The clips have no groups."]

    def build_table(self) -> list[dict[str, Any]]:
        """Return a row for every subset or fold, with its size, its groups and its count of each label."""
        labels = sorted({*subset.label_counts for subset in self.subsets})
        return [
            {
                "fold" if self.uses_folds else "side": subset.name,
                "clips": subset.label_counts.total(),
                "groups": ", ".join(subset.groups),
                **{f"“{label}”": subset.label_counts[label] for label in labels},
            }
            for subset in self.subsets
        ]


@cache_per_revision
def summarize_current_split(corpus: CorpusStore) -> SplitSummary | None:
    """Return the summary of the current split, or None if the corpus has none."""
    split = get_current_split(corpus)
    if split is None:
        return None
    clips = corpus.list_labeled_clips()
    clips_by_subset = defaultdict(list)
    for clip in split.select_used_clips(clips):
        clips_by_subset[split.get_subset(clip)].append(clip)
    subsets = [
        SubsetSummary(
            str(name),
            Counter(clip.label or "" for clip in clips_by_subset[name]),
            sorted({clip.group for clip in clips_by_subset[name] if clip.group}),
        )
        for name in split.count_subsets(clips)
    ]
    return SplitSummary(
        name=split.name,
        uses_folds=split.uses_folds,
        subsets=subsets,
        diagnostics=diagnose_split(split, clips),
        unassigned_count=sum(split.get_subset(clip) is None for clip in select_trainable_clips(clips)),
    )
