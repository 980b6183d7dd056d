"""Export of the corpus as a Hugging Face audio folder, and of its features as a table."""

import shutil
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from earmark.core.audio.encoding import encode_float_wav
from earmark.core.clip import group_by_recording
from earmark.core.errors import DecodeError, EarmarkError
from earmark.core.files import compute_sha256, fsync_directory, fsync_files
from earmark.core.inference.recipe import Recipe
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.data.annotation_queries import read_exported_opinions
from earmark.data.cache.features import compute_feature_matrix
from earmark.data.corpus import CorpusStore, translate_audio_errors
from earmark.data.formats.csv_writer import format_csv
from earmark.data.importing.reanalysis import link_pending_duplicates
from earmark.data.recordings import read_recording_durations
from earmark.data.splits import get_current_split
from earmark.data.staging_directories import (
    create_staging_directory,
    is_staging_directory_in_use,
    remove_path,
)
from earmark.services.export_layout import (
    AUDIO_DIRECTORY_NAME,
    TABLE_NAME,
    TABLE_STEM,
    ExportedClip,
    build_exported_clip,
    iterate_tables,
    select_directory_subsets,
)

_STAGING_PREFIX = ".exporting-"

# The relative path of a file of an export, and its bytes or the file to copy.
type ExportFile = tuple[PurePosixPath, Path | bytes]


def _iterate_export_files(corpus: CorpusStore, callback: ProgressCallback) -> Iterator[ExportFile]:
    """Yield the relative path and the content of each audio file, and then of the tables.

    A whole recording keeps its bytes. An interval is cut out, so that the audio around it is not exported.
    """
    link_pending_duplicates(corpus, callback)
    with corpus.acquire_lock():
        clips = corpus.list_clips()
        split = get_current_split(corpus)
        with corpus.open_database() as db:
            durations_s = read_recording_durations(db)
            opinions = read_exported_opinions(db, corpus.get_clips_by_id())
    if not clips:
        raise EarmarkError("The corpus has no clips to export.")
    directory_subsets = select_directory_subsets(clips, split)
    exported_by_id: dict[int, ExportedClip] = {}
    for sha256, recording_clips in group_by_recording(clips).items():
        path = corpus.audio_directory / sha256
        first_clip = recording_clips[0]
        with translate_audio_errors(first_clip.name):
            if compute_sha256(path) != sha256:
                raise DecodeError("it is damaged")
        is_whole = len(recording_clips) == 1 and corpus.is_whole_recording(first_clip, durations_s[sha256])
        contents: Iterable[Path | bytes] = (
            [path] if is_whole else map(encode_float_wav, corpus.iterate_waveforms(recording_clips))
        )
        for clip, content in zip(recording_clips, contents, strict=True):
            callback.report_progress("Exporting", len(exported_by_id), len(clips))
            exported_by_id[clip.id] = build_exported_clip(clip, split, directory_subsets[clip.id], is_whole)
            yield exported_by_id[clip.id].path, content
    yield from iterate_tables([exported_by_id[clip.id] for clip in clips], opinions)


def _remove_interrupted_exports(output_directory: Path) -> None:
    for staging_directory in output_directory.glob(f"{_STAGING_PREFIX}*"):
        if is_staging_directory_in_use(staging_directory):
            continue
        staged_table = staging_directory / TABLE_NAME
        # The table is written last and moved last, so a staged table without audio/ means that audio/ was moved.
        if staged_table.exists() and not (staging_directory / AUDIO_DIRECTORY_NAME).exists():
            remove_path(output_directory / AUDIO_DIRECTORY_NAME)
        remove_path(staged_table)
        remove_path(staging_directory)


def write_export_directory(files: Iterable[ExportFile], output_directory: Path) -> list[PurePosixPath]:
    """Write `files` into `output_directory`, which must be new or empty, and return their relative paths.

    Files are staged first, so a failed or killed export does not block the next one.
    """
    _remove_interrupted_exports(output_directory)
    if output_directory.exists() and any(output_directory.iterdir()):
        raise EarmarkError(
            f"{output_directory} is not empty. Name a new folder, so that nothing is overwritten."
        )
    output_directory.mkdir(parents=True, exist_ok=True)
    with create_staging_directory(output_directory, _STAGING_PREFIX) as staging_directory:
        names = []
        for name, content in files:
            staged_path = staging_directory / name
            staged_path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                shutil.copyfile(content, staged_path)
            else:
                staged_path.write_bytes(content)
            names.append(name)
        fsync_files([staging_directory / name for name in names])
        for entry_name in dict.fromkeys(name.parts[0] for name in names):
            (staging_directory / entry_name).replace(output_directory / entry_name)
    fsync_directory(output_directory)
    return names


def write_export_zip(files: Iterable[ExportFile], output_file: IO[bytes]) -> None:
    """Write `files` to `output_file` as a zip archive."""
    with zipfile.ZipFile(output_file, "w", strict_timestamps=False) as archive:
        for name, content in files:
            if isinstance(content, Path):
                archive.write(content, str(name))
            else:
                archive.writestr(str(name), content)


def export_directory(
    corpus: CorpusStore, output_directory: Path, callback: ProgressCallback = NULL_CALLBACK
) -> int:
    """Export the clips into `output_directory`, which must be new or empty, and return their number."""
    names = write_export_directory(_iterate_export_files(corpus, callback), output_directory)
    return sum(1 for name in names if name.stem != TABLE_STEM)


def export_zip(
    corpus: CorpusStore, output_file: IO[bytes], callback: ProgressCallback = NULL_CALLBACK
) -> None:
    """Write the same files as `export_directory` to `output_file`, as a zip archive."""
    write_export_zip(_iterate_export_files(corpus, callback), output_file)


def _iterate_feature_lines(corpus: CorpusStore, recipe: Recipe, callback: ProgressCallback) -> Iterator[str]:
    clips = corpus.list_clips()
    split = get_current_split(corpus)
    matrix = compute_feature_matrix(corpus, recipe, clips, callback)
    feature_names = [f"f{index + 1}" for index in range(matrix.shape[1])]
    yield format_csv(["name", "label", "group", "split", *feature_names], [], "\t")
    number_format = "\t".join(["%.6g"] * matrix.shape[1])
    for clip, row in zip(clips, matrix, strict=True):
        subset = split.get_subset(clip) if split else None
        cells = [clip.name, clip.label or "", clip.group or "", subset or ""]
        text = format_csv(cells, [], "\t")  # Only the text columns need escaping and quoting.
        yield f"{text[:-1]}\t{number_format % tuple(row.tolist())}\n"


def write_features_tsv(
    corpus: CorpusStore, recipe: Recipe, output_file: IO[bytes], callback: ProgressCallback = NULL_CALLBACK
) -> None:
    """Write a UTF-8 TSV table with each clip's name, label, group, subset and features, one row at a time."""
    output_file.writelines(line.encode() for line in _iterate_feature_lines(corpus, recipe, callback))
