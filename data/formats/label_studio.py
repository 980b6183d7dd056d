"""Reader of Label Studio's JSON and JSON-MIN exports."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

from earmark.core.text import normalize_label
from earmark.data.formats.clip_spec import FULL_COVERAGE, ClipSpec, parse_seconds
from earmark.data.formats.headings import HEADINGS, ColumnOverrides, get_candidate_headings, normalize_heading
from earmark.data.formats.json_values import format_json_value, pop_group, translate_json_errors
from earmark.data.formats.reader import Document, ReaderResult
from earmark.data.formats.tables import is_audio_name

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_LABEL_KEYS = ("labels", "choices", "taxonomy")
_DETAIL_KEYS = ("text", "rating", "number")
# Tags that qualify a label, and so are not the label themselves.
_QUALIFIER_TAG = re.compile(r"quality|confiden|certain|comment|note|rating|flag|gender|accent|language")
_MINIMAL_EXPORT_KEYS = frozenset(
    ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")
)


@dataclass(frozen=True, kw_only=True)
class _Result:
    """The values of one tag for one region, or for the whole recording if `interval` is None."""

    tag: str
    kind: str
    values: list[str]
    interval: tuple[float, float] | None


@dataclass(frozen=True, kw_only=True)
class _Task:
    """A recording, and the annotator and the results of each of its annotations."""

    spec: ClipSpec
    annotations: list[tuple[str | None, list[_Result]]]


def normalize_upload_name(name: str) -> str:
    """Return the key that a file name shares with the name under which Label Studio stores its upload.

    `Dawn chorus (1).wav` and `1a2b3c4d-Dawn_chorus_1.wav` both give `dawn_chorus_1.wav`.
    """
    original_name = _UPLOAD_PREFIX.sub("", name.strip())
    return re.sub(r"[^-\w.]", "", original_name.replace(" ", "_")).casefold()


def _parse_audio_url(url: str) -> list[str]:
    """Return the spellings of the recording that Label Studio serves at `url`, best first."""
    if match := re.search(r"[?&]fileuri=([^&]+)", url):  # A link to cloud storage.
        url = base64.urlsafe_b64decode(unquote(match[1]) + "==").decode()
    path = unquote(url.split("?d=")[-1].split("?")[0])
    if "/upload/" not in f"/{path}":
        return [path]
    stored_name = path.rsplit("/", 1)[-1]  # An upload is stored under a random prefix.
    return list(dict.fromkeys([stored_name, _UPLOAD_PREFIX.sub("", stored_name)]))


def _find_audio_field(fields: dict[str, str]) -> str:
    names = [name for name, value in fields.items() if name == "audio" or is_audio_name(value.split("?")[0])]
    if "audio" in names:
        return "audio"
    return [*names, *(name for name, value in fields.items() if "." in value)][0]


def _parse_results(results: Iterable[dict[str, Any]], path: PurePath) -> Iterator[_Result]:
    for result in results:
        value = result.get("value") or {}  # A relation between two regions has no value.
        kind = next((key for key in (*_LABEL_KEYS, *_DETAIL_KEYS) if key in value), None)
        interval = None
        if "start" in value:
            # A region that is dragged to the left edge can start just before zero.
            start_s = 0.0 if value["start"] < 0 else parse_seconds(format_json_value(value["start"]), path)
            interval = (start_s, parse_seconds(format_json_value(value["end"]), path))
        if not kind and not interval:
            continue
        items = value.get(kind) or []
        items = items if isinstance(items, list) else [items]
        texts = [format_json_value(item[-1] if kind == "taxonomy" else item) for item in items]
        tag = format_json_value(result.get("from_name")) or kind or "labels"
        yield _Result(tag=tag, kind=kind or "labels", values=texts, interval=interval)


def _parse_annotator(value: Any) -> str | None:
    if isinstance(value, dict):
        value = value.get("email") or value.get("id")
    return normalize_label(format_json_value(value))


def _expand_minimal_task(task: dict[str, Any]) -> dict[str, Any]:
    """Return a task of the JSON-MIN export in the layout of the full one."""
    fields = {}
    results: list[dict[str, Any]] = []
    for name, value in task.items():
        if isinstance(value, list) and all(isinstance(item, dict) for item in value):
            results += [{"from_name": name, "value": item} for item in value]
        elif isinstance(value, dict) and "choices" in value:
            results.append({"from_name": name, "value": value})
        elif normalize_heading(name) in (*HEADINGS["label"], "choice", "choices"):
            results.append({"from_name": name, "value": {"choices": value}})
        elif name not in _MINIMAL_EXPORT_KEYS:
            fields[name] = value
    return {"data": fields, "annotations": [{"completed_by": task.get("annotator"), "result": results}]}


def _parse_task(task: dict[str, Any], document: Document) -> _Task:
    if "annotations" not in task:
        task = _expand_minimal_task(task)
    fields = {
        format_json_value(name): text
        for name, value in task["data"].items()
        if (text := format_json_value(value))
    }
    files = _parse_audio_url(fields.pop(_find_audio_field(fields)))
    group = pop_group(fields, document.columns)
    annotations = [
        (
            _parse_annotator(annotation.get("completed_by")),
            list(_parse_results(annotation["result"], document.path)),
        )
        for annotation in task["annotations"]
        if not annotation.get("was_cancelled")
    ]
    spec = ClipSpec(file=files[0], alternative_files=tuple(files[1:]), group=group, metadata=fields)
    return _Task(spec=spec, annotations=annotations)


def _select_label_tags(results: Sequence[_Result], columns: ColumnOverrides) -> set[str]:
    """Return the tags whose values are labels. The set is empty if several Choices tags fit equally."""
    tags_by_heading = {normalize_heading(result.tag): result.tag for result in results}
    if (tag := tags_by_heading.get(normalize_heading(columns.get("label", "")))) and columns.get("label"):
        return {tag}
    candidates = [result for result in results if result.kind in _LABEL_KEYS and result.values]
    candidates = [result for result in candidates if result.kind == "labels"] or candidates
    headings = {normalize_heading(result.tag) for result in candidates}
    if len(headings) > 1:
        headings -= set(get_candidate_headings("group", columns))
        default_heading = next((heading for heading in HEADINGS["label"] if heading in headings), None)
        headings = {heading for heading in headings if not _QUALIFIER_TAG.search(heading)}
        has_regions = all(result.kind == "labels" for result in candidates)
        if len(headings) > 1 and not has_regions:  # Several Labels tags mark different regions.
            headings = {default_heading} if default_heading else set()
    return {tags_by_heading[heading] for heading in headings}


def _convert_annotation(
    task_spec: ClipSpec, results: Sequence[_Result], label_tags: set[str], columns: ColumnOverrides
) -> list[ClipSpec]:
    """Return a spec for each label of each region, or else of the recording. Other tags become metadata."""
    labels: dict[tuple[float, float] | None, list[str]] = {}
    details: dict[tuple[float, float] | None, dict[str, str]] = {}
    for result in results:
        interval_labels = labels.setdefault(result.interval, [])
        if result.tag in label_tags:
            interval_labels += result.values
        elif result.values:
            details.setdefault(result.interval, {})[result.tag] = ", ".join(result.values)
    recording_labels = labels.pop(None, [])
    specs = []
    for interval, interval_labels in (labels or {None: []}).items():
        metadata = details.get(None, {}) | details.get(interval, {})
        group = pop_group(metadata, columns) or task_spec.group
        spec = replace(task_spec, group=group, metadata=task_spec.metadata | metadata)
        if interval:
            spec.start, spec.end = interval
        specs += [
            replace(spec, label=normalize_label(label))
            for label in interval_labels or recording_labels or [""]
        ]
    return specs


def _convert_tasks(tasks: Sequence[_Task], columns: ColumnOverrides) -> ReaderResult:
    all_results = [*results for task in tasks for _, results in task.annotations]
    label_tags = _select_label_tags(all_results, columns)
    has_regions = any(result.interval for result in all_results)
    choice_tags = _select_label_tags([result for result in all_results if not result.interval], columns)
    specs = []
    empty_specs = []
    for task in tasks:
        annotations = [(annotator, results) for annotator, results in task.annotations if results]
        task_spec = task.spec
        if len(task.annotations) > 1 and any(
            result.interval for _, results in annotations for result in results
        ):
            # Each annotation covers the whole task, even one without a region.
            task_spec = replace(
                task_spec, coverages={name: FULL_COVERAGE for name, _ in task.annotations if name}
            )
        for annotator, results in annotations:
            # In a project of regions, a recording without any can still be labeled as a whole.
            tags = label_tags if any(result.interval for result in results) else choice_tags
            specs += _convert_annotation(replace(task_spec, annotator=annotator), results, tags, columns)
        if has_regions and task.annotations and not annotations:  # It was submitted without a region.
            empty_specs.append(task.spec)
        elif not annotations:
            specs.append(task.spec)
    return ReaderResult(
        specs=specs,
        empty_specs=tuple(empty_specs),
        headings=tuple(dict.fromkeys(result.tag for result in all_results)),
        has_label_column=bool(label_tags) or not all_results,
    )


def _is_export(content: Any) -> bool:
    if not isinstance(content, list) or not content or not isinstance(content[0], dict):
        return False
    return "annotations" in content[0] or "annotation_id" in content[0]


def read_label_studio(document: Document) -> ReaderResult | None:
    """Return the specs of all tasks, or None if `document` is other JSON. The label column names a tag."""
    with translate_json_errors("it can't be read as Label Studio's JSON export", document.path):
        content = json.loads(document.text)
        if not _is_export(content):
            return None
        tasks = [_parse_task(task, document) for task in content]
    return _convert_tasks(tasks, document.columns)
