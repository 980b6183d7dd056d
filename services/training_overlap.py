"""Overlap between the audio of an evaluation and the audio that a corpus trained a model on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from earmark.core.clip import Clip, compute_group_key
from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.evaluation.leakage import diagnose_leaks
from earmark.core.inference.model import AnyModel
from earmark.core.progress import ProgressCallback
from earmark.core.tensor_file import deserialize_tensor_file
from earmark.core.text import format_quoted_list
from earmark.data.annotated_recordings import EventFreeRecording, list_event_free_recordings
from earmark.data.clips import read_all_clips
from earmark.data.corpus import CorpusStore
from earmark.data.importing.overlap import find_copied_clips
from earmark.data.runs import get_model_path, has_classifier, list_run_ids, load_detector_run, load_run
from earmark.services.evaluation_audio import EvaluationAudio

_MAX_HEADER_DIFFERENCE_BYTES = 1 << 16  # Files of one run differ only in their thresholds.
_MAX_NAMES_IN_MESSAGE = 3


@dataclass(frozen=True, kw_only=True)
class TrainingOverlap:
    """The result of comparing evaluation audio with training audio.

    Attributes:
        run_id: The run that produced the model; None if it is not in the corpus.
        counts: The shared groups, recordings and clips, keyed as by `count_overlaps`; None if unchecked.
    """

    run_id: int | None
    counts: dict[str, int] | None
    diagnostics: list[Diagnostic]


def _read_fitted_arrays(model_bytes: bytes) -> dict[str, bytes]:
    return {name: array.tobytes() for name, array in deserialize_tensor_file(model_bytes)[1].items()}


def _find_model_runs(corpus: CorpusStore, model: AnyModel) -> list[int]:
    """Return the IDs of the runs whose model equals `model`, apart from its thresholds."""
    model_bytes = model.to_bytes()
    arrays = _read_fitted_arrays(model_bytes)
    paths = {run_id: get_model_path(corpus, run_id) for run_id in list_run_ids(corpus)}
    return [
        run_id
        for run_id, path in paths.items()
        if path.exists()
        and abs(path.stat().st_size - len(model_bytes)) < _MAX_HEADER_DIFFERENCE_BYTES
        and _read_fitted_arrays(path.read_bytes()) == arrays
    ]


def collect_trained_ids(corpus: CorpusStore, run_ids: Iterable[int]) -> set[int]:
    """Return the IDs of the clips and event-free recordings that the runs' models were fitted or tuned on."""
    trained_ids: set[int] = set()
    for run_id in run_ids:
        if has_classifier(corpus, run_id):
            run = load_run(corpus, run_id)
            trained_ids.update(run.clip_arrays["id"][run.clip_arrays["learnt"]].tolist())
            trained_ids.update(run.final_held_out.clip_ids.tolist())
        if detector_run := load_detector_run(corpus, run_id):
            trained_ids.update(detector_run.trained_clip_ids)
    return trained_ids


def find_training_overlap(
    corpus: CorpusStore | None, model: AnyModel, audio: EvaluationAudio, callback: ProgressCallback
) -> TrainingOverlap:
    """Compare `audio` with what `model` was trained on or, if `corpus` lacks it, with what any run was."""
    if corpus is None or not list_run_ids(corpus):
        message = (
            "This audio was not checked against the training audio. Name the corpus that trained the model with "
            "--corpus."
        )
        diagnostic = Diagnostic("overlap_unchecked", Severity.NOTE, message)
        return TrainingOverlap(run_id=None, counts=None, diagnostics=[diagnostic])
    run_ids = _find_model_runs(corpus, model)
    trained_ids = collect_trained_ids(corpus, run_ids or list_run_ids(corpus))
    counts, names = _count_overlaps(corpus, trained_ids, audio, callback)
    examples_text = f" See {format_quoted_list(names, _MAX_NAMES_IN_MESSAGE)}."
    diagnostics = [replace(leak, message=leak.message + examples_text) for leak in diagnose_leaks(counts)]
    if not run_ids:
        message = (
            "The model is not from this corpus, so this audio was checked only against what the corpus's own runs "
            "trained on. Name the model's corpus with --corpus."
        )
        diagnostics.append(Diagnostic("overlap_unchecked", Severity.NOTE, message))
    return TrainingOverlap(run_id=max(run_ids, default=None), counts=counts, diagnostics=diagnostics)


def _count_overlaps(
    corpus: CorpusStore, trained_ids: set[int], audio: EvaluationAudio, callback: ProgressCallback
) -> tuple[dict[str, int], Sequence[str]]:
    """Return the overlap counts, and the names of the shared files or else of the shared groups."""
    with corpus.open_database() as db:
        clips = [clip for clip in read_all_clips(db) if clip.id in trained_ids]
        event_free = [item for item in list_event_free_recordings(corpus) if item.id in trained_ids]
    trained_items: list[Clip | EventFreeRecording] = [*clips, *event_free]
    trained_hashes = {*(item.recording_sha256, item.source_recording_sha256) for item in trained_items}
    trained_groups = {compute_group_key(item.group) for item in trained_items if item.group}

    # The last hash of each item is that of the recording it was first cut from.
    named_hashes: list[tuple[str, tuple[str, ...]]] = [
        (clip.name, (clip.recording_sha256, clip.source_recording_sha256)) for clip in audio.clips
    ]
    named_hashes += [(item.name, item.hashes) for item in audio.recordings]
    shared_names_by_hash = {
        hashes[-1]: name for name, hashes in named_hashes if not trained_hashes.isdisjoint(hashes)
    }
    groups = {clip.group for clip in audio.clips if clip.group} | {*item.groups for item in audio.recordings}
    shared_groups = sorted(group for group in groups if compute_group_key(group) in trained_groups)

    scored_group_ids = {clip.duplicate_group_id for clip in audio.clips}
    scored_group_ids |= {*item.duplicate_group_ids for item in audio.recordings}
    copied_ids = find_copied_clips(audio.corpus, corpus, trained_ids, callback)
    copied_names = [
        clip.name
        for clip in audio.corpus.list_clips()
        if clip.id in copied_ids and clip.duplicate_group_id in scored_group_ids
    ]
    # A recording without clips has no fingerprint, so only an identical file is recognized.
    trained_file_hashes = {item.recording_sha256 for item in trained_items}
    copied_names += [
        item.name
        for item in audio.recordings
        if not item.duplicate_group_ids and item.hashes[0] in trained_file_hashes
    ]
    counts = {"group": len(shared_groups), "recording": len(shared_names_by_hash), "copy": len(copied_names)}
    return counts, list(dict.fromkeys([*copied_names, *shared_names_by_hash.values()])) or shared_groups
