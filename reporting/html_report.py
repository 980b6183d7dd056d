"""A self-contained HTML report that tells a non-programmer which method to use."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import jinja2
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from earmark.core.errors import EarmarkError
from earmark.core.inference.thresholds import validate_target_error
from earmark.core.training.detector_run import DetectorRun
from earmark.core.training.ranking import ComparisonGroup
from earmark.data.corpus import CorpusStore
from earmark.data.formats.csv_writer import format_records_csv
from earmark.data.runs import list_run_ids, load_comparison_groups, load_detector_groups
from earmark.reporting.classifier_section import build_classifier_section
from earmark.reporting.detection.report_section import build_detector_section
from earmark.reporting.personal_data import NO_PERSONAL_DATA, PersonalDataOptions
from earmark.reporting.report_blocks import Section
from earmark.reporting.report_runs import MAX_PANEL_COUNT, RunSelection
from earmark.reporting.summaries import CLIP_SCOPE_TEXT
from earmark.reporting.tables import TableRows

type Target = tuple[float, bool | None]


@dataclass(frozen=True, kw_only=True)
class ReportContent:
    """The runs of a report, and its sections by the prefix of their file names."""

    groups: list[ComparisonGroup]
    detector_runs: list[DetectorRun]
    sections: dict[str, Section]


def collect_report_content(
    corpus: CorpusStore,
    run_ids: Sequence[int],
    options: PersonalDataOptions,
    target: Target | None,
    chosen_ids: Sequence[int],
) -> ReportContent:
    """Return a section for each group of comparable runs. The arguments are those of `build_report`."""
    groups = load_comparison_groups(corpus, run_ids)
    detector_groups = load_detector_groups(corpus, run_ids)
    if not (groups or detector_groups):
        raise EarmarkError("There are no runs to report on yet. Train one first.")
    if target:
        validate_target_error(target[0])
        groups = [group.with_target_error(*target) for group in groups]
    selection = RunSelection(
        chosen_ids=chosen_ids or (run_ids if len(run_ids) <= MAX_PANEL_COUNT else ()),
        newest_id=max(run_ids or list_run_ids(corpus)),
    )
    classifier_sections = {
        f"comparison-{number}-" if number > 1 else "": build_classifier_section(
            corpus, group, selection, options
        )
        for number, group in enumerate(groups, start=1)
    }
    detector_sections = {
        f"detectors-{number}-" if number > 1 else "detectors-": build_detector_section(
            corpus, runs, selection, options
        )
        for number, runs in enumerate(detector_groups, start=1)
    }
    detector_runs = [*runs for runs in detector_groups]
    # As on Compare, the detectors come first if the newest run has one.
    if any(run.id == selection.newest_id for run in detector_runs):
        sections = detector_sections | classifier_sections
    else:
        sections = classifier_sections | detector_sections
    return ReportContent(groups=groups, detector_runs=detector_runs, sections=sections)


def encode_csv(rows: Sequence[dict[str, Any]]) -> bytes:
    """Return `rows` as CSV that a spreadsheet reads as UTF-8, and in which it evaluates no formula."""
    return format_records_csv(rows).encode("utf-8-sig")


def _encode_csv_base64(rows: TableRows) -> str:
    return base64.b64encode(encode_csv(rows)).decode()


def _serialize_figure(figure: go.Figure) -> Any:
    return json.loads(figure.to_json())


def render_report(content: ReportContent) -> str:
    """Return the HTML of `content`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("earmark.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["serialize_figure"] = _serialize_figure
    environment.filters["encode_csv_base64"] = _encode_csv_base64
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("report.html").render(
        sections=content.sections,
        has_classifiers=bool(content.groups),
        has_detectors=bool(content.detector_runs),
        clip_scope_text=CLIP_SCOPE_TEXT,
        creation_date=date.today().isoformat(),
        plotly_source=get_plotlyjs(),
    )


def build_report(
    corpus: CorpusStore,
    run_ids: Sequence[int] = (),
    personal_data_options: PersonalDataOptions = NO_PERSONAL_DATA,
    target: Target | None = None,
    chosen_ids: Sequence[int] = (),
) -> str:
    """Return the HTML report, with one section for each group of comparable classifiers or detectors.

    Args:
        run_ids: The runs to include; all of them if empty.
        target: The arguments of `Run.with_target_error`; None keeps each run's target error.
        chosen_ids: The runs to set side by side; by default, a short `run_ids`, or else the best and the newest.
    """
    return render_report(collect_report_content(corpus, run_ids, personal_data_options, target, chosen_ids))
