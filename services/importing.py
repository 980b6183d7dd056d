"""Import of paths, in-memory files and the synthetic demo recordings."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from earmark.core.audio.encoding import encode_wav
from earmark.core.audio.synthesis import generate_demo_waveforms
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.data.corpus import CorpusStore
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.formats.sources import list_path_sources, wrap_bytes
from earmark.data.importing.importer import ImportResult, execute_import_plan
from earmark.data.importing.planner import ImportPlan, PlannedFile, plan_import


def import_paths(
    corpus: CorpusStore,
    paths: Sequence[Path],
    pattern: str | None = None,
    columns: Mapping[str, str] | None = None,
    callback: ProgressCallback = NULL_CALLBACK,
    *,
    encoding: str | None = None,
    is_partial: bool = False,
) -> ImportResult:
    """Import files, directories and zip archives.

    Args:
        pattern: Reads fields from paths, as in "{label}_{group}_{take}".
        columns: The table heading of each role, such as {"label": "species"}.
        encoding: The text encoding of tables and annotation files; None to detect it.
        is_partial: The annotations omit some events, so no recording is marked as completely annotated.
    """
    sources = list_path_sources(paths, corpus.directory)
    plan = plan_import(sources, pattern, columns, encoding=encoding, is_partial=is_partial, corpus=corpus)
    return execute_import_plan(corpus, plan, callback)


def import_recordings(
    corpus: CorpusStore,
    recordings: Sequence[tuple[str, bytes, Sequence[ClipSpec]]],
    callback: ProgressCallback = NULL_CALLBACK,
    *,
    defers_linking: bool = False,
) -> ImportResult:
    """Import in-memory audio files, each given as (file name, content, clip specifications)."""
    planned_files = [PlannedFile(wrap_bytes(name, data), list(specs)) for name, data, specs in recordings]
    return execute_import_plan(corpus, ImportPlan(planned_files), callback, defers_linking=defers_linking)


def import_demo(corpus: CorpusStore, callback: ProgressCallback = NULL_CALLBACK) -> ImportResult:
    """Generate and import the synthetic demo recordings."""
    recordings = [
        (
            f"synthetic {label} {group} take {recording_number}.wav",
            encode_wav(waveform),
            [ClipSpec(label=label, group=group, synthetic=True)],
        )
        for label, group, recording_number, waveform in generate_demo_waveforms()
    ]
    return import_recordings(corpus, recordings, callback)
