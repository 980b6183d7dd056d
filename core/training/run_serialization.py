"""Serialization of runs. Each map goes from a stored key, which never changes, to an attribute name."""

from collections.abc import Mapping
from typing import Any

from earmark.core.diagnostics import Diagnostic
from earmark.core.evaluation.confounders import Confounder
from earmark.core.evaluation.predictions import PredictionSet
from earmark.core.progress import EpochMetrics
from earmark.core.tensor_file import deserialize_tensor_file, select_section, serialize_tensor_file
from earmark.core.training.run import Run

_RUN_KEYS = frozendict(
    created="created",
    method="method",
    changes="overrides",
    recipe_json="recipe_json",
    hears="input_description",
    seed="seed",
    split="split_name",
    uses_folds="uses_folds",
    labels="labels",
    shared="overlap_counts",
    shared_inside="has_inner_overlap",
    has_groups="has_groups",
    ungrouped="ungrouped_count",
    suggested="unconfirmed_count",
    synthetic="synthetic",
    target_error="target_error",
    per_label="per_label",
    train_accuracy="train_accuracy",
    timings="timings",
    versions="versions",
    fingerprint="label_hash",
    tried="candidate_count",
    fold_methods="fold_methods",
    requested_recipe_json="requested_recipe_json",
    inner_fold_key="inner_fold_key",
    confounders="confounders",
    excluded_labels="excluded_labels",
    split_diagnostics="split_diagnostics",
    fold_recipe_jsons="fold_recipe_jsons",
    training_noise="training_noise",
    search_trials="search_trials",
)
_PREDICTION_KEYS = frozendict(
    clip="clip_ids",
    fold="fold_ids",
    unit="cluster_ids",
    truth="targets",
    probabilities="probabilities",
    familiar="familiar",
)
_EPOCH_KEYS = frozendict(
    epoch="epoch",
    error="error",
    accuracy="accuracy",
    validation_error="validation_error",
    validation_accuracy="validation_accuracy",
)


def _get_stored_values(instance: object, keys: Mapping[str, str]) -> dict[str, Any]:
    return {key: getattr(instance, attribute) for key, attribute in keys.items()}


def _get_attribute_values(stored_values: Mapping[str, Any], keys: Mapping[str, str]) -> dict[str, Any]:
    return {keys[key]: value for key, value in stored_values.items()}


def serialize_run(run: Run) -> bytes:
    """Return `run` as a tensor file, without its ID, name, notes and positive label, which belong to the corpus."""
    header = _get_stored_values(run, _RUN_KEYS)
    if run.confounders:
        header["confounders"] = [confounder.to_json() for confounder in run.confounders]
    header["split_diagnostics"] = [diagnostic.to_json() for diagnostic in run.split_diagnostics]
    curve = [_get_stored_values(metrics, _EPOCH_KEYS) for metrics in run.learning_curve]
    sections = {
        "test": _get_stored_values(run.test, _PREDICTION_KEYS),
        "held_out": _get_stored_values(run.held_out, _PREDICTION_KEYS),
        "clips": run.clip_arrays,
        "exhibits": run.artifacts,
    }
    arrays = {
        f"{section}.{name}": array for section, members in sections.items() for name, array in members.items()
    }
    return serialize_tensor_file({"run": header, "curve": curve}, arrays)


def deserialize_run(run_id: int, data: bytes) -> Run:
    """Return the run in `data`. Keys that its format lacks get the defaults of `Run`."""
    header, arrays = deserialize_tensor_file(data)
    values = _get_attribute_values(header["run"], _RUN_KEYS)
    if values.get("confounders"):
        values["confounders"] = list(map(Confounder.from_json, values["confounders"]))
    values["split_diagnostics"] = list(map(Diagnostic.from_json, values.get("split_diagnostics", ())))
    return Run(
        id=run_id,
        learning_curve=[EpochMetrics(**_get_attribute_values(row, _EPOCH_KEYS)) for row in header["curve"]],
        test=PredictionSet(**_get_attribute_values(select_section(arrays, "test"), _PREDICTION_KEYS)),
        held_out=PredictionSet(**_get_attribute_values(select_section(arrays, "held_out"), _PREDICTION_KEYS)),
        clip_arrays=select_section(arrays, "clips"),
        artifacts=select_section(arrays, "exhibits"),
        **values,
    )
