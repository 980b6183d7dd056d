"""The paths and tables of an exported corpus.

    metadata.csv                     every clip, with paths relative to the root; `earmark import` reads it
    audio/train-set/                 likewise `validation-set` and `test-set`
    audio/train-set/metadata.parquet the clips of that directory; Hugging Face `datasets` reads it

`datasets` forms a split from each directory whose name starts with a subset, and then ignores file names and the
root table. It infers the types of a CSV table, so `007` and `NA` stay text only in Parquet. The suffix `-set`
keeps an import from taking a directory for the subset of a clip that has none.
"""

import json
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from earmark.core.audio.decoding import AUDIO_SUFFIXES
from earmark.core.clip import Clip
from earmark.core.evaluation.splitting import Subset
from earmark.core.opinions import Opinion
from earmark.data.formats.csv_writer import format_records_csv
from earmark.data.formats.parquet_writer import format_records_parquet
from earmark.data.splits import Split

AUDIO_DIRECTORY_NAME = "audio"
TABLE_STEM = "metadata"
TABLE_NAME = f"{TABLE_STEM}.csv"
_SUBSET_TABLE_NAME = f"{TABLE_STEM}.parquet"
_EXPORTED_SUBSETS = (Subset.TRAIN, Subset.VALIDATION, Subset.TEST)
_MAX_STEM_LENGTH = 50
# Under these names, a metadata column would cut the clip again or take a column role on reimport.
_RESERVED_COLUMNS = frozenset({"start", "end", "fold", "split", "file_name", "label", "group"})
# Columns that `datasets` opens as audio, or that the Parquet table has already.
_RESERVED_PARQUET_COLUMN = re.compile(r".*_file_names?|file_names|audio|labels", re.DOTALL)


class ExportedClip(NamedTuple):
    """A clip, the path of its audio file relative to the root, and its other cells by heading."""

    clip: Clip
    path: PurePosixPath
    cells: dict[str, str | None]


def _list_dependency_keys(clip: Clip) -> list[Hashable]:
    keys: list[Hashable] = [clip.recording_sha256, clip.source_recording_sha256, clip.duplicate_group_id]
    return [*keys, ("group", clip.group)] if clip.group else keys


def select_directory_subsets(clips: Sequence[Clip], split: Split | None) -> dict[int, str]:
    """Return the subset whose directory holds each clip, by clip ID.

    `datasets` loads no other directory. A clip without a subset therefore joins the clips of its group, recording
    or near-duplicates, so that nothing held out leaks into training. It defaults to the training set.
    """
    assignments = split.assignments[0] if split and not split.uses_folds else {}
    subsets_by_key = defaultdict(set)
    for clip in clips:
        for key in _list_dependency_keys(clip):
            subsets_by_key[key].add(assignments.get(clip.id))
    subsets: dict[int, str] = {}
    for clip in clips:
        candidates = {assignments.get(clip.id)}
        if candidates.isdisjoint(_EXPORTED_SUBSETS):
            candidates = {*subsets_by_key[key] for key in _list_dependency_keys(clip)}
        subsets[clip.id] = next((name for name in _EXPORTED_SUBSETS if name in candidates), Subset.TRAIN)
    return subsets


def _build_path(clip: Clip, directory_subset: str, is_whole_recording: bool) -> PurePosixPath:
    """Return a relative path that is unique and valid on every file system."""
    path = PurePosixPath(clip.name)
    suffix = path.suffix.lower()
    if not (is_whole_recording and suffix in AUDIO_SUFFIXES):
        suffix = ".wav"
    stem = re.sub(r"[^\w.-]+", "_", path.stem)[:_MAX_STEM_LENGTH]
    return PurePosixPath(AUDIO_DIRECTORY_NAME, f"{directory_subset}-set", f"{clip.id:06d}-{stem}{suffix}")


def _build_split_cells(clip: Clip, split: Split) -> dict[str, str | None]:
    cells = {"fold" if split.uses_folds else "split": split.get_subset(clip)}
    for repeat_number, subsets_by_id in enumerate(split.assignments[1:], start=2):
        cells[f"fold_repeat_{repeat_number}"] = subsets_by_id.get(clip.id)
    return cells


def build_exported_clip(
    clip: Clip, split: Split | None, directory_subset: str, is_whole_recording: bool
) -> ExportedClip:
    """Return the path and the cells of `clip`. `directory_subset` comes from `select_directory_subsets`."""
    cells = {"label": clip.label, "group": clip.group}
    if split:
        cells |= _build_split_cells(clip, split)
    cells["original_name"] = clip.name
    is_own_source = is_whole_recording and clip.source_recording_sha256 == clip.recording_sha256
    if clip.source_recording_sha256 and not is_own_source:
        cells["source_recording"] = clip.source_recording_sha256
    if not clip.confirmed:
        cells["label_confirmed"] = "false"
    if clip.synthetic:
        cells["synthetic"] = "true"
    for name, value in clip.metadata.items():
        cells[f"original_{name}" if name.lower() in _RESERVED_COLUMNS else name] = value
    return ExportedClip(clip, _build_path(clip, directory_subset, is_whole_recording), cells)


def _format_parquet_heading(heading: str) -> str:
    return f"{heading}_text" if _RESERVED_PARQUET_COLUMN.fullmatch(heading) else heading


def _build_opinion_cells(opinions: Sequence[Opinion]) -> dict[str, str]:
    """Return the column of opinions, without their boxes, whose times do not apply to a clip that is cut out."""
    records = [opinion._replace(boxes=()).to_dict() for opinion in opinions]
    return {"label_opinions": json.dumps(records, ensure_ascii=False)} if records else {}


def iterate_tables(
    exported_clips: Sequence[ExportedClip], opinions: Mapping[int, Sequence[Opinion]]
) -> Iterator[tuple[PurePosixPath, bytes]]:
    """Yield the relative path and the content of each table; the root table is last.

    A multi-label clip has a row for each label in the root table. In Parquet it has one row, with `labels` only.
    Only the root table has `opinions`, which are keyed by clip ID.
    """
    # `datasets` requires the same columns in every split.
    headings = {heading: _format_parquet_heading(heading) for row in exported_clips for heading in row.cells}
    records_by_directory = defaultdict(list)
    for clip, path, cells in exported_clips:
        record = {headings[heading]: value for heading, value in cells.items()}
        records_by_directory[path.parent].append({"file_name": path.name, **record, "labels": clip.labels})
    for directory, records in records_by_directory.items():
        content = format_records_parquet(records, ["file_name", *headings.values()], ["labels"])
        yield directory / _SUBSET_TABLE_NAME, content
    root_records = [
        {"file_name": str(path), **cells, "label": label, **_build_opinion_cells(opinions.get(clip.id, ()))}
        for clip, path, cells in exported_clips
        for label in clip.labels or (None,)
    ]
    yield PurePosixPath(TABLE_NAME), format_records_csv(root_records).encode()
