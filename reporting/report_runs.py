"""Which of a section's runs a report shows side by side and in detail, and what it shows of any run."""

from collections.abc import Sequence
from dataclasses import dataclass

from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.training.detector_run import DetectorRun
from earmark.core.training.run import Run
from earmark.reporting.figures.ranking import MAX_ROW_COUNT, plot_run_intervals, plot_score_against_time
from earmark.reporting.report_blocks import Block, Chart, Details, Table, Text
from earmark.reporting.tables import TableRows
from earmark.reporting.verdicts import Verdict

MAX_PANEL_COUNT = 6
_DEFAULT_PANEL_COUNT = 3
_DETAILED_RUN_COUNT = 8


@dataclass(frozen=True, kw_only=True)
class RunSelection:
    """The runs to emphasize.

    Attributes:
        chosen_ids: The runs that the user set side by side; empty for the default.
        newest_id: The newest run in the report, which is always shown in detail.
    """

    chosen_ids: Sequence[int]
    newest_id: int

    def select_panel_runs[R: Run | DetectorRun](self, ranked_runs: Sequence[R]) -> list[R]:
        """Return the chosen runs or, by default, the best few and the newest, in ranking order."""
        if chosen_runs := [run for run in ranked_runs if run.id in self.chosen_ids]:
            return self._select_leading_runs(chosen_runs, MAX_PANEL_COUNT)
        return self._select_leading_runs(ranked_runs, _DEFAULT_PANEL_COUNT)

    def select_detailed_runs[R: Run | DetectorRun](self, ranked_runs: Sequence[R]) -> list[R]:
        """Return the best runs, the newest and those side by side, in ranking order."""
        runs = {
            *self._select_leading_runs(ranked_runs, _DETAILED_RUN_COUNT),
            *self.select_panel_runs(ranked_runs),
        }
        return [run for run in ranked_runs if run in runs]

    def _select_leading_runs[R: Run | DetectorRun](self, runs: Sequence[R], count: int) -> list[R]:
        newest_runs = [run for run in runs[count:] if run.id == self.newest_id]
        return [*runs[: count - len(newest_runs)], *newest_runs]


def list_warnings(diagnostics: Sequence[Diagnostic]) -> list[str]:
    """Return the messages which say that a score may be too high."""
    return [item.message for item in diagnostics if item.severity is Severity.WARNING]


def compute_matrix_width(label_count: int) -> int:
    """Return the width in pixels at which a confusion matrix's counts are still legible."""
    return 100 + 15 * label_count


def build_overview_charts(verdict: Verdict) -> list[Chart]:
    """Return every run's interval and, if there are several runs, their scores against training time."""
    has_columns = len(verdict.runs) > MAX_ROW_COUNT
    interval_chart = Chart(
        "intervals",
        "Every run, with its 95% interval",
        plot_run_intervals(verdict),
        is_wide=has_columns,
        min_width_px=100 + 18 * len(verdict.runs) if has_columns else 0,
    )
    charts = [interval_chart]
    if len(verdict.runs) > 1:
        charts.append(Chart("score-against-time", "Score against time", plot_score_against_time(verdict)))
    return charts


def build_ranking_block(rows: TableRows, runs: Sequence[Run | DetectorRun]) -> Table:
    """Return the ranking `rows` of `runs`, with the user's notes if there are any."""
    if any(run.notes for run in runs):
        rows = [row | {"notes": run.notes} for row, run in zip(rows, runs, strict=True)]
    return Table("ranking", "Every run's scores, in order of rank", rows)


def build_run_details(
    run: Run | DetectorRun,
    diagnostics: Sequence[Diagnostic],
    blocks: Sequence[Block],
    *,
    is_first: bool,
    is_newest: bool,
) -> Details:
    """Return the user's notes on `run` and its `diagnostics`, followed by `blocks`."""
    texts = [Text(run.notes, "quote")] if run.notes else []
    texts += [
        Text(item.message, "warning" if item.severity is Severity.WARNING else "") for item in diagnostics
    ]
    badges = {
        "ranked first": is_first,
        "newest": is_newest,
        "has a warning": bool(list_warnings(diagnostics)),
    }
    return Details(
        run.title,
        [*texts, *blocks],
        is_printed=is_first,
        badges=[badge for badge, applies in badges.items() if applies],
    )
