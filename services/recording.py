"""Analysis and import of pending recordings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from earmark.core.annotation import is_background_label
from earmark.core.audio.decoding import stream_audio
from earmark.core.audio.waveform import count_clipped_samples, measure_peak, remove_offset
from earmark.core.defaults import DEFAULT_PAUSE_S
from earmark.core.dsp.segmentation import segment_recording
from earmark.core.text import normalize_label
from earmark.data.corpus import CorpusStore
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.formats.sources import SourceFile, normalize_path
from earmark.data.importing.importer import ImportResult, execute_import_plan
from earmark.data.importing.planner import ImportPlan, PlannedFile
from earmark.data.pending_recordings import (
    Intervals,
    PendingRecording,
    discard_pending_recording,
    lock_pending_audio,
)
from earmark.services.editor_edits import EditorEdit, EditOutcome

STALE_EDIT_MESSAGE = "The take has been cut differently since, so that change was not applied."
_MAX_CLIPPED_SAMPLE_COUNT = 10
_SILENT_PEAK = 0.002


@dataclass(frozen=True, kw_only=True)
class RecordingAnalysis:
    """What the review of a pending recording displays.

    Attributes:
        intervals: Detected (start, end) times in seconds.
        warning: Advice about the signal level, or "".
    """

    duration_s: float
    intervals: list[tuple[float, float]]
    warning: str


def analyze_recording(recording: PendingRecording, pause_s: float = DEFAULT_PAUSE_S) -> RecordingAnalysis:
    """Segment `recording` at pauses of at least `pause_s` seconds; background noise is cut into seconds."""
    peak = 0.0
    duration_s = 0.0
    clipped_count = 0
    for block in stream_audio(recording.path):
        peak = max(peak, measure_peak(remove_offset(block.samples), min_peak=0))
        duration_s += block.duration_s
        clipped_count += count_clipped_samples(block.samples)
    if recording.label and is_background_label(recording.label):
        intervals = [(float(start), start + 1.0) for start in range(int(duration_s))]
        # Background noise is usable at any level except digital silence.
        warning = "" if peak else describe_level_problem(0, is_clipped=False)
    else:
        segments = segment_recording(stream_audio(recording.path), pause_s)
        intervals = [(segment.start, segment.end) for segment in segments]
        warning = describe_level_problem(peak, clipped_count > _MAX_CLIPPED_SAMPLE_COUNT)
    return RecordingAnalysis(
        duration_s=duration_s,
        intervals=intervals,
        warning=warning,
    )


def apply_interval_edits(
    intervals: Intervals, edit_sequences: Mapping[str, int], edits: Sequence[EditorEdit]
) -> tuple[dict[str, Any], list[EditOutcome]]:
    """Return the fields of a pending recording after those of `edits` that it lacks, and their outcomes."""
    remaining_intervals = set(intervals)
    sequences = dict(edit_sequences)
    outcomes = []
    for edit in edits:
        if edit.sequence <= sequences.get(edit.stream, 0):
            continue
        sequences[edit.stream] = edit.sequence
        removed = {(before.start, before.end) for before, _ in edit.changes if before}
        added = {(float(after.start), float(after.end)) for _, after in edit.changes if after}
        is_current = removed <= remaining_intervals
        if is_current:
            remaining_intervals = (remaining_intervals - removed) | added
        outcomes.append(EditOutcome(edit, "" if is_current else STALE_EDIT_MESSAGE))
    return {
        "intervals": tuple(sorted(remaining_intervals)),
        "edit_sequences": frozendict(sequences),
    }, outcomes


def describe_level_problem(peak: float, is_clipped: bool) -> str:
    """Return advice for a signal with this `peak` level, in [0, 1], or "" if the level is usable."""
    if is_clipped:
        return "Too loud: the sound is clipping. Move back from the microphone, or turn its level down."
    if peak < _SILENT_PEAK:
        return "The microphone seems dead. Check that it is not muted, and that the right one is chosen."
    return ""


def import_pending_recording(
    corpus: CorpusStore,
    recording: PendingRecording,
    intervals: Sequence[tuple[float, float]],
    label: str | None,
    group: str | None,
) -> ImportResult:
    """Import `intervals`, in seconds, as clips, and discard `recording` unless none could be imported."""
    specs = [
        ClipSpec(label=normalize_label(label), group=normalize_label(group), start=start, end=end)
        for start, end in intervals
    ]
    with lock_pending_audio(recording):
        path = recording.path
        source = SourceFile(normalize_path(recording.name), path.stat().st_size, lambda: path.open("rb"))
        result = execute_import_plan(corpus, ImportPlan([PlannedFile(source, specs)]))
        if result.added + result.duplicates:
            discard_pending_recording(recording)
    return result
