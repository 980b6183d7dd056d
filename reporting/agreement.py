"""The agreement between annotators as JSON, sentences, tables, a figure and a part of the report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
lazy import plotly.graph_objects as go

from earmark.core.evaluation.agreement import Agreement, Category, ConfusionCounts, PairAgreement
from earmark.core.text import format_count
from earmark.services.agreement import CorpusAgreement
lazy from earmark.reporting.figures.count_matrix import plot_count_matrix
lazy from earmark.reporting.figures.style import escape_plot_text
lazy from earmark.reporting.verdicts import KeyFigure

MAX_MATRIX_SIZE = 40
NO_OVERLAP_TEXT = "No clip has been labelled, and no stretch marked complete, by two people independently."


def build_agreement_record(agreement: CorpusAgreement) -> dict[str, Any]:
    """Return the JSON object of `earmark agreement`. Rates are fractions, and undefined values are None."""
    statistics = agreement.statistics
    return {
        "item_count": statistics.item_count,
        "percent_agreement": statistics.percent_agreement,
        "krippendorff_alpha": statistics.krippendorff_alpha,
        "event_f1": statistics.events.event_f1,
        "unsettled_count": agreement.unsettled_count,
        "tie_count": agreement.tie_count,
        "pairs": [
            {
                "annotators": list(pair.annotators),
                "item_count": pair.item_count,
                "percent_agreement": pair.percent_agreement,
                "cohen_kappa": pair.cohen_kappa,
                "event_count": pair.events.event_count,
                "event_f1": pair.events.event_f1,
            }
            for pair in statistics.pairs
        ],
    }


def _format_rate(rate: float | None) -> str:
    return "–" if rate is None else f"{rate:.1%}"


def _format_coefficient(coefficient: float | None) -> str:
    return "–" if coefficient is None else f"{coefficient:.2f}"


def format_label_agreement(statistics: Agreement) -> str:
    """Return a sentence on the clips that were labeled twice, or "" if there are none."""
    if not statistics.item_count:
        return ""
    alpha = statistics.krippendorff_alpha
    alpha_text = "undefined, since only one label occurs" if alpha is None else f"{alpha:.2f}"
    return (
        f"On {format_count(statistics.item_count, 'clip')} labelled independently, two annotators agree "
        f"{_format_rate(statistics.percent_agreement)} of the time; Krippendorff's alpha is {alpha_text}."
    )


def format_event_agreement(statistics: Agreement) -> str:
    """Return a sentence on the stretches that were annotated twice, or "" if they have no event."""
    events = statistics.events
    if not events.event_count:
        return ""
    return (
        f"Where two annotators marked the same stretch complete, their event F1 is {_format_rate(events.event_f1)}: "
        f"{format_count(events.match_count, 'event')} marked by both, and {events.unmatched_count:,} by only one."
    )


def format_disagreements(agreement: CorpusAgreement) -> str:
    """Return a sentence on the clips that await a ruling, or "" if there are none."""
    if not agreement.unsettled_count:
        return ""
    return (
        f"Disagreements to settle: {agreement.unsettled_count:,}. Ties among them, which are neither trained on nor "
        f"tested on: {agreement.tie_count:,}."
    )


def list_label_figures(statistics: Agreement) -> list[KeyFigure]:
    """Return the percent agreement and alpha, if any clip was labeled twice."""
    if not statistics.item_count:
        return []
    return [
        KeyFigure(
            "Annotators agree",
            _format_rate(statistics.percent_agreement),
            f"on {format_count(statistics.item_count, 'clip')} labelled independently",
            "Percent agreement: how often two annotators give a clip the same label.",
        ),
        KeyFigure(
            "Beyond chance",
            _format_coefficient(statistics.krippendorff_alpha),
            "1 is perfect, 0 is guessing",
            "Krippendorff's alpha for nominal data. 0.8 or more is usually taken as reliable.",
        ),
    ]


def list_event_figures(statistics: Agreement) -> list[KeyFigure]:
    """Return the event F1 between annotators, if it is defined."""
    events = statistics.events
    if not events.event_count:
        return []
    caption = f"on {format_count(events.event_count, 'event')}"
    tooltip = "Event F1 between annotators, at an IoU of 0.3, where both marked the stretch complete."
    return [KeyFigure("Annotators' boxes agree", _format_rate(events.event_f1), caption, tooltip)]


def build_pair_table(
    statistics: Agreement, aliases: Mapping[str, str] = frozendict()
) -> list[dict[str, str]]:
    """Return a row for each pair of annotators. `aliases` replace their names."""
    rows = []
    for pair in statistics.pairs:
        row = {"annotators": " and ".join(sorted(aliases.get(name, name) for name in pair.annotators))}
        if statistics.item_count:
            row["clips"] = str(pair.item_count)
            row["agree"] = _format_rate(pair.percent_agreement)
            row["Cohen's kappa"] = _format_coefficient(pair.cohen_kappa)
        if statistics.events.event_count:
            row["events"] = str(pair.events.event_count)
            row["event F1"] = _format_rate(pair.events.event_f1)
        rows.append(row)
    return sorted(rows, key=lambda row: row["annotators"])


def pool_confusions(pairs: Sequence[PairAgreement]) -> ConfusionCounts:
    """Return the sum of the pairs' confusions, with each disagreement above the diagonal."""
    counts: ConfusionCounts = Counter()
    for pair in pairs:
        for categories, count in pair.confusion.items():
            counts[min(categories), max(categories)] += count
    return counts


def plot_annotator_confusion(confusion: ConfusionCounts, row_title: str, column_title: str) -> go.Figure:
    """Plot how often two annotators gave each pair of labels, for the `MAX_MATRIX_SIZE` most confused labels."""
    disagreement_counts: Counter[Category] = Counter()
    for (first, second), count in confusion.items():
        for category in (first, second):
            disagreement_counts[category] += count * (first != second)
    categories = sorted(category for category, _ in disagreement_counts.most_common(MAX_MATRIX_SIZE))
    names = [" + ".join(category) for category in categories]
    counts = np.array([[confusion[first, second] for second in categories] for first in categories])

    def format_cell(row: int, column: int) -> str:
        return f"{row_title}: {names[row]}; {column_title}: {names[column]}; {counts[row, column]:,} times"

    figure = plot_count_matrix(counts, names, names, "", format_cell)
    return figure.update_layout(
        xaxis_title_text=escape_plot_text(column_title), yaxis_title_text=escape_plot_text(row_title)
    )
