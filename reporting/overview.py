"""The state of a corpus in a few numbers, its problems, and the next step."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from earmark.core.diagnostics import Severity
from earmark.core.evaluation.leakage import LEAK_CODE
from earmark.core.evaluation.metrics import IMBALANCE_RATIO
from earmark.core.evaluation.splitting import Subset
from earmark.core.text import format_count, format_duration, format_quoted_list
from earmark.core.training.diagnostics import MIN_TRAINING_CLIP_COUNT
from earmark.data.corpus import CorpusStore, cache_per_revision
from earmark.reporting.split_summaries import SplitSummary, summarize_current_split
from earmark.reporting.summaries import STALE_DIAGNOSTIC
from earmark.reporting.verdicts import MIN_TEST_GROUP_COUNT, KeyFigure, Verdict
from earmark.services.labeling import find_quality_problems

_MAX_NAMED_LABEL_COUNT = 3
_MAX_UNLABELED_FRACTION = 0.5
_MAX_INTERVAL_WIDTH = 0.3


@dataclass(frozen=True, kw_only=True)
class CorpusSummary:
    """Counts of a corpus's clips.

    Attributes:
        clip_counts: By (label, group), either of which may be None. A clip counts once for each of its labels.
        label_counts: The same by label, without unlabeled clips.
    """

    clip_count: int
    unlabeled_count: int
    unconfirmed_count: int
    ungrouped_count: int
    group_count: int
    duration_s: float
    clip_counts: Counter[tuple[str | None, str | None]]
    label_counts: Counter[str]

    @property
    def key_figures(self) -> list[KeyFigure]:
        """The numbers of clips, labels and groups, and the labeled fraction."""
        # Rounded down, so that 100% means all.
        labeled_percent = 100 * (self.clip_count - self.unlabeled_count) // max(self.clip_count, 1)
        sizes = sorted(
            {min(self.label_counts.values(), default=0), max(self.label_counts.values(), default=0)}
        )
        size_text = " to ".join([*(f"{size:,}" for size in sizes[:-1]), format_count(sizes[-1], "clip")])
        return [
            KeyFigure(
                "Clips",
                f"{self.clip_count:,}",
                f"{format_duration(self.duration_s)} of sound",
                "A clip is a file, or a marked part of one.",
            ),
            KeyFigure(
                "Labelled",
                f"{labeled_percent}%",
                f"{format_count(self.unlabeled_count, 'clip')} to go"
                if self.unlabeled_count
                else "every clip",
                "The share of the clips that have a label.",
            ),
            KeyFigure(
                "Labels",
                f"{len(self.label_counts):,}",
                f"{size_text} each" if self.label_counts else "none yet",
                "The classes.",
            ),
            KeyFigure(
                "Groups",
                f"{self.group_count:,}",
                f"{format_count(self.ungrouped_count, 'clip')} without"
                if self.ungrouped_count
                else "speakers or sources",
                "A split keeps each group on one side.",
            ),
        ]


class Problem(NamedTuple):
    """Something wrong with a corpus, and the page on which `action` puts it right."""

    code: str
    severity: Severity
    text: str
    page_title: str
    action: str


class NextStep(NamedTuple):
    """The one thing to do next, why, and on which page."""

    title: str
    reason: str
    page_title: str


@cache_per_revision
def summarize_corpus(corpus: CorpusStore) -> CorpusSummary:
    """Return the counts of the clips that are not deleted."""
    clips = corpus.list_clips()
    clip_counts = Counter((label, clip.group) for clip in clips for label in clip.labels or (None,))
    label_counts: Counter[str] = Counter()
    for (label, _), count in clip_counts.items():
        if label is not None:
            label_counts[label] += count
    return CorpusSummary(
        clip_count=len(clips),
        unlabeled_count=clip_counts.total() - label_counts.total(),
        unconfirmed_count=sum(not clip.confirmed for clip in clips),
        ungrouped_count=sum(not clip.group for clip in clips),
        group_count=len(corpus.list_groups()),
        duration_s=sum(clip.duration for clip in clips),
        clip_counts=clip_counts,
        label_counts=label_counts,
    )


def _find_label_problems(summary: CorpusSummary) -> Iterator[Problem]:
    if summary.unlabeled_count:
        text = f"No label: {format_count(summary.unlabeled_count, 'clip')}."
        yield Problem("unlabeled_clips", Severity.NOTE, text, "Label", "Label them")
    if summary.unconfirmed_count:
        text = f"Only a model's suggestion as label: {format_count(summary.unconfirmed_count, 'clip')}."
        yield Problem("unconfirmed_clips", Severity.NOTE, text, "Label", "Confirm them")
    counts = summary.label_counts.most_common()
    if rare_labels := [label for label, count in reversed(counts) if count < MIN_TRAINING_CLIP_COUNT]:
        names = format_quoted_list(rare_labels, _MAX_NAMED_LABEL_COUNT)
        text = f"Fewer than {MIN_TRAINING_CLIP_COUNT} clips of {names}."
        yield Problem("rare_labels", Severity.NOTE, text, "Record", "Record more")
    elif counts and counts[0][1] >= IMBALANCE_RATIO * counts[-1][1]:
        (largest_label, largest_count), *_, (smallest_label, smallest_count) = counts
        text = (
            f"Uneven: {largest_count:,} clips of “{largest_label}”, {smallest_count:,} of “{smallest_label}”."
        )
        yield Problem("imbalanced_labels", Severity.NOTE, text, "Clips", "Add clips")
    if summary.ungrouped_count:
        text = (
            f"No group: {format_count(summary.ungrouped_count, 'clip')}. A speaker or source may be both learnt from "
            "and tested."
        )
        yield Problem("ungrouped_clips", Severity.NOTE, text, "Label", "Set groups")


def _find_small_test_set(split_summary: SplitSummary) -> Iterator[Problem]:
    for subset in split_summary.subsets:
        if subset.name == Subset.TEST and 0 < len(subset.groups) < MIN_TEST_GROUP_COUNT:
            text = f"Only {format_count(len(subset.groups), 'group')} in the test, which is little evidence."
            yield Problem("few_test_groups", Severity.NOTE, text, "Split", "Test every group, with folds")


@cache_per_revision
def _list_corpus_problems(corpus: CorpusStore) -> list[Problem]:
    split_summary = summarize_current_split(corpus)
    problems = [
        Problem(diagnostic.code, diagnostic.severity, diagnostic.message, "Split", "Make a new split")
        for diagnostic in (split_summary.diagnostics if split_summary else ())
        if diagnostic.severity is Severity.WARNING or diagnostic.code == "untested_labels"
    ]
    if split_summary:
        problems += _find_small_test_set(split_summary)
    problems += _find_label_problems(summarize_corpus(corpus))
    if faulty_count := len({clip.id for clip, _ in find_quality_problems(corpus.list_clips())}):
        text = f"Copied, too loud or nearly silent: {format_count(faulty_count, 'clip')}."
        problems.append(Problem("faulty_clips", Severity.NOTE, text, "Label", "See “Faulty clips”"))
    return problems


def list_problems(corpus: CorpusStore, verdicts: Sequence[Verdict]) -> list[Problem]:
    """Return the problems of `corpus` and of the best runs, those that can flatter a score first."""
    problems_by_text = {problem.text: problem for problem in _list_corpus_problems(corpus)}
    for verdict in verdicts:
        for warning in verdict.warnings:
            problem = Problem(warning.code, warning.severity, warning.message, "Compare", "See the run")
            if warning == STALE_DIAGNOSTIC:
                text = f"Clips have changed since {verdict.runs[0].title} was trained."
                problem = problem._replace(text=text, page_title="Train", action="Train again")
            problems_by_text.setdefault(problem.text, problem)
        if verdict.score.high - verdict.score.low > _MAX_INTERVAL_WIDTH and verdict.score.value > 0:
            text = (
                f"The {verdict.metric_name} could be anywhere from {verdict.score.low:.0%} to "
                f"{verdict.score.high:.0%}. Testing more groups or clips narrows that."
            )
            problems_by_text[text] = Problem("wide_interval", Severity.NOTE, text, "Compare", "See the run")
    return sorted(problems_by_text.values(), key=lambda problem: problem.severity is not Severity.WARNING)


def select_next_step(
    summary: CorpusSummary, verdicts: Sequence[Verdict], problems: Sequence[Problem], *, is_trainable: bool
) -> NextStep:
    """Return the first stage that is unfinished in a corpus with clips. `verdicts` has the newest first."""
    is_mostly_unlabeled = summary.unlabeled_count > _MAX_UNLABELED_FRACTION * summary.clip_count
    if summary.unlabeled_count and (not is_trainable or (is_mostly_unlabeled and not verdicts)):
        count_text = format_count(summary.unlabeled_count, "clip")
        return NextStep("label your clips", f"{count_text} to go, at one key press each.", "Label")
    if not is_trainable:
        return NextStep(
            "add more sounds", "Learning takes at least two labels, with a few clips of each.", "Clips"
        )
    if not verdicts:
        return NextStep(
            "train a first model", "The default method needs no settings and no download.", "Train"
        )
    page_titles = {problem.code: problem.page_title for problem in problems}
    if page_titles.get(LEAK_CODE) == "Split":
        reason = "Training and test clips share a source, so the scores may not hold for new ones."
        return NextStep("make a split that keeps sources apart", reason, "Split")
    if STALE_DIAGNOSTIC.code in page_titles or LEAK_CODE in page_titles:
        return NextStep("train again", "The clips or the split have changed since the best run.", "Train")
    verdict = verdicts[0]
    is_undecided = "wide_interval" in page_titles or any(run.is_tied for run in verdict.runs)
    if is_undecided and "few_test_groups" in page_titles and verdict.baseline is not None:
        reason = "So few groups are in the test that its scores are uncertain. With folds, each takes a turn."
        return NextStep("test on every group", reason, "Split")
    if not verdict.score.low > (verdict.baseline or 0):
        reason = "No run is clearly better than guessing yet. More clips, from more sources, help most."
        return NextStep("add more sounds", reason, "Clips")
    if verdict.warnings:
        return NextStep("check the warning on your best run", "Its score may be too high.", "Compare")
    if len(verdict.runs) == 1:
        return NextStep(
            "listen to its mistakes", "They show which clips to add, or which labels to fix.", "Compare"
        )
    return NextStep("try your model on new sounds", f"{verdict.headline} {verdict.reason}", "Use")
