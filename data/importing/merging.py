"""Merging of the specs that paths, tables and annotation files give for one recording."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from earmark.core.opinions import Opinion, resolve_opinions, sort_labels
from earmark.data.formats.clip_spec import ClipSpec


class ResolvedLabels(NamedTuple):
    """The sorted labels of one interval. `disputed_labels` are those that are left for a person to decide."""

    labels: tuple[str, ...] = ()
    is_confirmed: bool = True
    disputed_labels: tuple[str, ...] = ()


def fill_missing_fields(spec: ClipSpec, fallback: ClipSpec) -> ClipSpec:
    """Return `spec` with the label, group, split and metadata that it lacks copied from `fallback`.

    A blank cell in a label column means "no label", and is not filled.
    """
    if spec.has_label_field:
        label = spec.label
        is_confirmed = spec.confirmed or not spec.label
    else:
        label = fallback.label
        is_confirmed = fallback.confirmed
    split_source = spec if spec.has_split else fallback
    return replace(
        spec,
        label=label,
        confirmed=is_confirmed,
        has_label_field=spec.has_label_field or fallback.has_label_field,
        group=spec.group or fallback.group,
        subset=split_source.subset,
        folds=split_source.folds,
        metadata=fallback.metadata | spec.metadata,
    )


def group_by_interval(specs: Iterable[ClipSpec]) -> list[list[ClipSpec]]:
    """Return the specs of each interval and channel, which describe one clip."""
    specs_by_interval = defaultdict(list)
    for spec in specs:
        specs_by_interval[spec.start, spec.end, spec.channel].append(spec)
    return list(specs_by_interval.values())


def resolve_labels(specs: Sequence[ClipSpec]) -> ResolvedLabels:
    """Return the labels that `specs` give one interval. A person's labels have priority over a model's.

    Several labels are all true, unless they are the opinions of several annotators or a model's alternatives.
    """
    if len(specs) == 1:
        label = specs[0].label
        return ResolvedLabels((label,), specs[0].confirmed) if label else ResolvedLabels()
    named_specs = [spec for spec in specs if spec.annotator and spec.label and spec.confirmed]
    if len(names := {spec.annotator for spec in named_specs}) > 1:
        opinions = [
            Opinion(name, sort_labels(spec.label for spec in named_specs if spec.annotator == name))
            for name in names
        ]
        return ResolvedLabels(resolve_opinions(opinions).labels)
    is_confirmed = any(spec.label and spec.confirmed for spec in specs)
    labels = tuple(sorted({spec.label for spec in specs if spec.label and spec.confirmed == is_confirmed}))
    if not is_confirmed and len(labels) > 1:
        return ResolvedLabels(disputed_labels=labels)
    return ResolvedLabels(labels, is_confirmed or not labels)


def _merge_equal_intervals(specs: Iterable[ClipSpec]) -> list[ClipSpec]:
    """Return the labeled specs of each interval, completed by its other specs, or one spec if none is labeled."""
    merged_specs = []
    for interval_specs in group_by_interval(specs):
        combined_spec = reduce(fill_missing_fields, interval_specs)
        labeled_specs = [spec for spec in interval_specs if spec.label]
        if len(interval_specs) > 1 and labeled_specs:
            merged_specs += [fill_missing_fields(spec, combined_spec) for spec in labeled_specs]
        else:
            merged_specs.append(combined_spec)
    return merged_specs


def merge_specs(specs: Sequence[ClipSpec], path_spec: ClipSpec) -> list[ClipSpec]:
    """Return a spec for each label of each annotated interval of a recording, or of all of it if there is none.

    A spec with an interval has priority over one without, which has priority over `path_spec`.

    Args:
        specs: The recording's specs from tables and annotation files.
        path_spec: The label, group and split that the recording's path implies.
    """
    if not specs:
        return [path_spec]
    if len(specs) == 1 and not specs[0].has_interval:  # The typical row of a table of clips.
        return [fill_missing_fields(specs[0], path_spec)]
    recording_level = _merge_equal_intervals(spec for spec in specs if not spec.has_interval)
    recording_specs = [fill_missing_fields(spec, path_spec) for spec in recording_level] or [path_spec]
    interval_level = _merge_equal_intervals(spec for spec in specs if spec.has_interval)
    fallback = recording_specs[0]
    if len({spec.label for spec in recording_specs}) > 1:  # Any of them can be the label of an interval.
        fallback = replace(fallback, label=None)
    return [fill_missing_fields(spec, fallback) for spec in interval_level] or recording_specs
