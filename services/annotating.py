"""Addition of recordings to annotate, and changes of their boxes."""

import math
from collections.abc import Iterable, Sequence

from earmark.core.annotation import AnnotationStatus, Box, BoxChange
from earmark.core.clip import Decoding
from earmark.core.dsp.fingerprint import compute_fingerprints
from earmark.core.dsp.signal_statistics import compute_signal_statistics
from earmark.core.errors import EarmarkError
from earmark.core.progress import NULL_CALLBACK, ProgressCallback
from earmark.core.text import normalize_label
from earmark.data.box_clips import update_placeholder
from earmark.data.box_edits import BoxWriter, SpanMeasurements
from earmark.data.cache.audio_access import AudioFile, open_audio
from earmark.data.corpus import CorpusStore, translate_audio_errors
from earmark.data.formats.clip_spec import ClipSpec
from earmark.data.formats.sources import SourceFile
from earmark.data.importing.importer import ImportResult, execute_import_plan
from earmark.data.importing.measurement import MIN_CLIP_DURATION_S, MeasuredClip
from earmark.data.importing.planner import ImportPlan, PlannedFile
from earmark.data.recording_list import RecordingEntry, find_recording

MAX_BOX_SAMPLES = 1 << 25  # 11 minutes at 48 kHz.
CONFLICT_MESSAGE = "A box was changed in another window, so your change to it was not applied."


def add_recording_files(
    corpus: CorpusStore,
    files: Iterable[SourceFile],
    group: str | None = None,
    callback: ProgressCallback = NULL_CALLBACK,
) -> ImportResult:
    """Store recordings of any length to be annotated. They get no clip, and no interval of them is complete."""
    spec = ClipSpec(group=normalize_label(group))
    plan = ImportPlan([PlannedFile(file, [], event_free_spec=spec) for file in files])
    return execute_import_plan(corpus, plan, callback)


def open_recording_audio(
    corpus: CorpusStore, recording: RecordingEntry, channel: int | None = None
) -> AudioFile:
    """Return a zero-based channel of a stored recording, or the mix if `channel` is None."""
    with translate_audio_errors(recording.name):
        path = corpus.audio_directory / recording.sha256
        return open_audio(corpus, path, Decoding(recording.decoder_version, channel))


def normalize_box(box: Box, duration_s: float) -> Box:
    """Return `box` with its label as stored and its end within `duration_s`. Raise `EarmarkError` if it is invalid."""
    end_s = min(box.end, duration_s)
    if not (box.start >= 0 and end_s - box.start >= MIN_CLIP_DURATION_S):
        raise EarmarkError(
            f"A box must lie within the recording's {duration_s:g} s and last at least {MIN_CLIP_DURATION_S:g} s; "
            f"got start={box.start:g}, end={box.end:g}."
        )
    low_hz = 0.0 if box.low_hz is None else box.low_hz
    if not 0 <= low_hz <= (math.inf if box.high_hz is None else box.high_hz):
        raise EarmarkError(f"A box must satisfy 0 <= low_hz <= high_hz; got {box.low_hz} and {box.high_hz}.")
    label = normalize_label(box.label) or ""
    if not label and box.status != AnnotationStatus.ACCEPTED:
        raise EarmarkError(f"A box with status={box.status} requires a label.")
    return box._replace(end=end_s, label=label)


def normalize_changes(changes: Iterable[BoxChange], duration_s: float) -> list[BoxChange]:
    """Return `changes` with `normalize_box` applied to each new box."""
    return [BoxChange(before, after and normalize_box(after, duration_s)) for before, after in changes]


def measure_boxes(corpus: CorpusStore, recording: RecordingEntry, boxes: Iterable[Box]) -> SpanMeasurements:
    """Return the clip columns of the span of each accepted box, as an import measures them."""
    measurements = {}
    for box in boxes:
        if box.status != AnnotationStatus.ACCEPTED or box.span in measurements:
            continue
        audio = open_recording_audio(corpus, recording, box.channel)
        if (box.end - box.start) * audio.rate_hz > MAX_BOX_SAMPLES:
            raise EarmarkError(
                f"A box may last at most {MAX_BOX_SAMPLES / audio.rate_hz:,.0f} s at {audio.rate_hz:,} Hz; "
                f"got {box.end - box.start:,.0f} s. Draw several shorter boxes."
            )
        with translate_audio_errors(recording.name):
            waveform = audio.read_interval(box.start, box.end)
        if not len(waveform.samples) or waveform.samples.min() == waveform.samples.max():
            raise EarmarkError(f"The box from {box.start:g} to {box.end:g} s holds pure silence.")
        clip = MeasuredClip(
            interval_index=0,
            start=box.start,
            end=box.end,
            decoding=Decoding(recording.decoder_version, box.channel),
            statistics=compute_signal_statistics(waveform),
            fingerprint=compute_fingerprints([waveform])[0],
        )
        measurements[box.span] = clip.to_columns()
    return measurements


def change_boxes(corpus: CorpusStore, recording_sha256: str, changes: Sequence[BoxChange]) -> None:
    """Create, replace and delete boxes of a stored recording, all or none.

    Raises:
        EarmarkError: If a box is invalid, or one that is to be replaced no longer exists.
    """
    recording = find_recording(corpus, recording_sha256)
    if recording is None:
        raise EarmarkError(f"recording_sha256 must name a recording of the corpus; got {recording_sha256}.")
    changes = normalize_changes(changes, recording.duration_s)
    measurements = measure_boxes(corpus, recording, (change.after for change in changes if change.after))
    with corpus.open_transaction() as db:
        if not BoxWriter(db, recording_sha256, measurements).apply_changes(changes):
            raise EarmarkError(CONFLICT_MESSAGE)
        update_placeholder(db, recording_sha256)
