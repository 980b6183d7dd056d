"""Result tables as rows of formatted text, shared by the app, the CLI and the report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from earmark.core.components.parameters import format_setting_name
from earmark.core.evaluation.metrics import (
    compute_dispersion_statistics,
    compute_precision,
    compute_recall,
    estimate_auc,
)
from earmark.core.training.detector_run import DetectorRun
from earmark.core.training.ranking import ComparisonGroup
from earmark.core.training.run import Run
from earmark.data.corpus import CorpusStore
from earmark.data.runs import is_run_stale
lazy from earmark.reporting.figures.performance import get_dispersion_values

type TableRows = list[dict[str, str]]


def build_label_table(run: Run) -> TableRows:
    """Return each label's test clip count, recall and precision."""
    return [
        {
            "label": label,
            "test clips": str(run.test.select_rows(run.test.targets == target).clip_count),
            "found (recall)": str(compute_recall(run.test, target)),
            "right when named (precision)": str(compute_precision(run.test, target)),
        }
        for target, label in enumerate(run.labels)
    ]


def _format_statistic(statistics: Mapping[str, float], name: str) -> str:
    if name not in statistics:
        return "–"
    return f"{statistics[name]:,}" if name == "count" else f"{statistics[name]:.3f}"


def build_dispersion_table(run: Run, uses_target: bool = False) -> TableRows:
    """Return statistics of `get_dispersion_values` for correct and for incorrect predictions."""
    values = get_dispersion_values(run, uses_target)
    correct_statistics = compute_dispersion_statistics(values[run.test.is_correct])
    error_statistics = compute_dispersion_statistics(values[~run.test.is_correct])
    return [
        {
            "statistic": name,
            "right": _format_statistic(correct_statistics, name),
            "wrong": _format_statistic(error_statistics, name),
        }
        for name in correct_statistics | error_statistics
    ]


def build_threshold_table(run: Run) -> TableRows:
    """Return each label's threshold, and its test recall when rejected predictions count as misses."""
    is_accepted = run.compute_acceptance_mask()
    thresholds = run.select_thresholds().by_label
    return [
        {
            "label": label,
            "threshold": "never accepted" if threshold > 1 else f"{threshold:.4f}",
            "found and accepted": str(compute_recall(run.test, target, is_accepted)),
        }
        for target, (label, threshold) in enumerate(zip(run.labels, thresholds, strict=True))
    ]


def select_roc_class(run: Run) -> int | None:
    """Return the class to plot against the rest: the positive one, else the first of two, else None."""
    if run.binary_scores and run.positive_label:
        return run.labels.index(run.positive_label)
    return 0 if len(run.labels) == len(np.unique(run.test.targets)) == 2 else None


def build_binary_table(runs: Sequence[Run]) -> TableRows:
    """Return sensitivity and specificity or, for two labels without a positive one, each label's recall."""
    rows = []
    for run in runs:
        if scores := run.binary_scores:
            cells = {
                f"sensitivity: “{run.positive_label}” found": str(scores.sensitivity),
                f"specificity: others not taken for “{run.positive_label}”": str(scores.specificity),
            }
        else:
            cells = {
                f"“{label}” found (recall)": str(compute_recall(run.test, target))
                for target, label in enumerate(run.labels)
            }
        auc = scores.auc if scores else estimate_auc(run.test, 0)
        rows.append({"run": run.title, **cells, "area under the ROC curve": str(auc)})
    return rows


def format_component(component_json: Mapping[str, Any]) -> str:
    """Return the name and settings of a stored component."""
    settings = ", ".join(f"{name}={value}" for name, value in component_json["settings"].items())
    return f"{component_json['name']} ({settings})"


def _format_recipe(recipe_json: Mapping[str, Any]) -> str:
    """Return every component with its settings. It reads the JSON, so no component needs to be installed."""
    descriptions: list[str] = []
    for role, value in recipe_json.items():
        if role == "name":
            continue
        descriptions += map(format_component, value if role == "views" else [value])
    return ", ".join(descriptions)


def build_provenance_table(run: Run) -> TableRows:
    """Return the data, settings and software versions that produced `run`."""
    clip_counts = f"{int(run.clip_arrays['learnt'].sum()):,} learnt from, {run.test.clip_count:,} tested"
    values = {
        "trained": run.created,
        "split": run.split_name,
        "clips": f"{clip_counts} in turn" if run.uses_folds else clip_counts,
        "seed": str(run.seed),
        **run.input_description,
        "recipe": _format_recipe(run.recipe_json),
        "versions": ", ".join(f"{name} {version}" for name, version in run.versions.items()),
    }
    return [{"what": name, "value": value} for name, value in values.items()]


def _list_ranking_warnings(corpus: CorpusStore, group: ComparisonGroup, run: Run) -> list[str]:
    warnings = []
    if shared_levels := [level for level, count in run.overlap_counts.items() if count]:
        warnings.append(f"same {' and '.join(shared_levels)} on both sides")
    warnings += [f"{confounder.name} predicts the label" for confounder in run.confounders or ()]
    if is_run_stale(corpus, run):
        warnings.append("clips changed since")
    if not group.is_comparable(run):
        warnings.append("not ranked against the first")
    return warnings


def build_ranking_table(corpus: CorpusStore, group: ComparisonGroup) -> TableRows:
    """Return the scores of each run, best first. The warning column is omitted if it is empty."""
    rows = []
    for run in group.runs:
        scores = {"accuracy": str(run.accuracy), "balanced accuracy": str(run.balanced_accuracy)}
        primary_score = scores.pop(run.score_name)
        row = {
            "run": run.title,
            run.score_name: primary_score,
            "warning": "; ".join(_list_ranking_warnings(corpus, group, run)),
            "inside the training clips": str(group.ranking_scores[run.id]),
            **scores,
            "macro F1": str(run.macro_f1),
            "seconds": f"{run.timings['features'] + run.timings['learning']:.1f}",
        }
        rows.append(row)
    return drop_empty_warning_column(rows)


def drop_empty_warning_column(rows: TableRows) -> TableRows:
    """Return `rows`, without the "warning" column if it is empty in all of them."""
    if not any(row["warning"] for row in rows):
        return [{heading: cell for heading, cell in row.items() if heading != "warning"} for row in rows]
    return rows


def _list_component_settings(component_json: Mapping[str, Any]) -> dict[tuple[str, str], str]:
    return {(component_json["name"], name): str(value) for name, value in component_json["settings"].items()}


def _list_run_settings(run: Run | DetectorRun) -> dict[tuple[str, str], str]:
    """Return the values by component name and setting name. The choice of a component has no component name."""
    if isinstance(run, DetectorRun):
        choices = {"detector": run.detector_json["name"]}
        components = [run.detector_json]
    else:
        components_by_role = {
            role: value for role, value in run.recipe_json.items() if isinstance(value, dict)
        }
        views = run.recipe_json.get("views", [])
        noise = run.training_noise
        choices = {
            "method": run.method,
            **{role: component["name"] for role, component in components_by_role.items()},
            "views": ", ".join(view["name"] for view in views) or "none",
            "training_noise": f"{noise['source']}, {noise['snr_db']} dB" if noise else "none",
            "split": run.split_name,
        }
        components = [*components_by_role.values(), *views]
    settings = {("", name): value for name, value in (choices | {"seed": str(run.seed)}).items()}
    return settings | {**_list_component_settings(component) for component in components}


def build_settings_table(runs: Sequence[Run | DetectorRun]) -> TableRows:
    """Return a row for each setting in which `runs` differ, and a column for each run.

    The choices of components come first. A component's setting is compared only among the runs that use it.
    """
    settings_by_title = {run.title: _list_run_settings(run) for run in runs}
    keys = dict.fromkeys(key for settings in settings_by_title.values() for key in settings)
    rows = []
    for component_name, name in sorted(keys, key=lambda key: bool(key[0])):
        values = {
            title: settings.get((component_name, name), "–") for title, settings in settings_by_title.items()
        }
        if len(set(values.values()) - ({"–"} if component_name else set())) > 1:
            suffix = f", in {component_name}" if component_name else ""
            rows.append({"setting": format_setting_name(name) + suffix, **values})
    return rows
