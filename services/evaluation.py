"""Scoring of a saved model on new labeled clips, annotated recordings and negative audio."""

import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import override

from earmark.core.annotation import is_background_label
from earmark.core.diagnostics import Diagnostic, Severity
from earmark.core.errors import EarmarkError
from earmark.core.evaluation.composition import diagnose_test_set
from earmark.core.evaluation.detection_result import DetectionResult
from earmark.core.evaluation.leakage import diagnose_gaps
from earmark.core.evaluation.metrics import compute_accuracy
from earmark.core.evaluation.noise import NoiseConfig, NoiseTest, select_background_clips
from earmark.core.inference.model import AnyModel, Model, list_known_labels
from earmark.core.progress import NULL_CALLBACK, ForwardingCallback, ProgressCallback
from earmark.core.text import format_count, format_quoted_list
from earmark.data.corpus import CorpusStore
from earmark.data.formats.sources import SkippedFile, list_path_sources
from earmark.data.importing.planner import plan_import
from earmark.data.labels import get_positive_label
from earmark.data.runs import list_run_ids
from earmark.data.snapshot import create_corpus_snapshot
from earmark.data.staging_directories import create_staging_directory, is_abandoned, remove_path
from earmark.services.evaluation_audio import EvaluationAudio, load_evaluation_audio
from earmark.services.evaluation_scoring import (
    ClipEvaluation,
    evaluate_clips,
    evaluate_recordings,
    score_in_noise,
)
from earmark.services.noise_scoring import NoiseScorer
from earmark.services.noise_sources import SelectedNoise, TrainingAudio, select_noise
from earmark.services.run_audio import collect_training_audio
from earmark.services.scanning import scan_files
from earmark.services.training import validate_seed
from earmark.services.training_overlap import TrainingOverlap, find_training_overlap

_WORKSPACE_PREFIX = "earmark-evaluation-"
_MAX_LABELS_IN_MESSAGE = 8


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """The result of `evaluate_model`. `clips` and `detection` are None without audio of their kind.

    Attributes:
        is_partial: Whether some recordings are partly annotated, which leaves precision and F1 undefined.
        unknown_labels: The labels that the model lacks. They count as errors and as misses.
        diagnostics: Every qualification of the scores, warnings first.
        noise: The scores of the same audio in noise, if they were requested.
    """

    model: AnyModel
    clips: ClipEvaluation | None
    detection: DetectionResult | None
    is_partial: bool
    positive_label: str | None
    unknown_labels: list[str]
    overlap: TrainingOverlap
    skipped: list[SkippedFile]
    import_notes: list[str]
    diagnostics: list[Diagnostic]
    elapsed_s: float
    noise: NoiseTest | None = None


class _UnnamedScanCallback(ForwardingCallback):
    """Omits the file name from a scan's progress, since the temporary copies are named by hash."""

    @override
    def on_progress(self, task: str, completed: float, total: float) -> None:
        super().on_progress("Scanning", completed, total)


@contextmanager
def _create_workspace() -> Iterator[Path]:
    """Create a temporary directory, and remove any that a killed evaluation left behind."""
    parent = Path(tempfile.gettempdir())
    for directory in parent.glob(f"{_WORKSPACE_PREFIX}*"):
        if is_abandoned(directory):
            remove_path(directory, ignore_errors=True)
    with create_staging_directory(parent, _WORKSPACE_PREFIX) as directory:
        yield directory


def evaluate_model(
    model: AnyModel,
    paths: Sequence[Path],
    corpus_directory: Path,
    *,
    pattern: str | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    is_partial: bool = False,
    noise: NoiseConfig | None = None,
    seed: int = 0,
    callback: ProgressCallback = NULL_CALLBACK,
) -> Evaluation:
    """Score `model`, at its saved thresholds, on sources that are read as `import_paths` reads them.

    Args:
        corpus_directory: The corpus whose training audio the sources are checked against. It is never changed.
        noise: Also score the sources with this noise mixed in. `seed` determines the excerpts.
    """
    validate_seed(seed)
    if not paths:
        raise EarmarkError(
            "There is nothing to score. Name labelled audio after the model, or test a run in noise on its own "
            "test clips: `earmark evaluate RUN --noise FILE --snr 20,10,0`."
        )
    start_time = time.perf_counter()
    sources = list_path_sources(paths, corpus_directory.expanduser().resolve())
    plan = plan_import(sources, pattern, columns, encoding=encoding, is_partial=is_partial)
    model_labels = list_known_labels(model)
    with _create_workspace() as workspace:
        corpus = CorpusStore(workspace / "sources")
        audio = load_evaluation_audio(corpus, plan, model_labels, isinstance(model, Model), callback)
        recording_paths = [recording.path for recording in audio.recordings]
        scans = list(scan_files(model, recording_paths, None, _UnnamedScanCallback(callback)))
        scanned = [pair for pair in zip(audio.recordings, scans, strict=True) if not pair[1].error]
        skipped = audio.skipped + [
            SkippedFile(recording.name, scan.error)
            for recording, scan in zip(audio.recordings, scans, strict=True)
            if scan.error
        ]
        if not audio.clips and not scanned:
            raise EarmarkError(_format_empty_message(paths, skipped))
        clips = evaluate_clips(model, corpus, audio.clips, callback) if audio.clips else None
        snapshot = create_corpus_snapshot(corpus_directory, workspace / "snapshot")
        overlap = find_training_overlap(snapshot, model, audio, callback)
        positive_label = get_positive_label(snapshot) if snapshot else None
        noise_test = None
        if noise:
            selected = _select_test_noise(snapshot, overlap.run_id, noise, audio)
            scorer = NoiseScorer(source=selected.source, snrs_db=noise.snrs_db, seed=seed, callback=callback)
            clip_scores, event_scores = score_in_noise(model, scorer, audio, clips, scanned)
            if not clip_scores and not event_scores:
                raise EarmarkError(
                    "An SNR needs a signal, and these sources hold no labelled clip or annotated event. Add some, "
                    "or leave out the noise."
                )
            noise_test = NoiseTest(
                title=model.recipe.name if isinstance(model, Model) else "detector",
                config=noise,
                seed=seed,
                noise_duration_s=selected.source.duration_s,
                clip_scores=clip_scores,
                event_scores=event_scores,
                diagnostics=selected.diagnostics,
            )
    detection = evaluate_recordings(scanned) if scanned else None
    unknown_counts = _count_unknown_labels(model, audio)
    has_partial_recordings = any(recording.is_partial for recording, _ in scanned)
    diagnostics = [
        *overlap.diagnostics,
        *(noise_test.diagnostics if noise_test else ()),
        *audio.diagnostics,
        *_diagnose_unknown_labels(unknown_counts, model_labels),
        *(_diagnose_clips(model, clips) if clips else ()),
        *(_diagnose_detection(model, detection, has_partial_recordings) if detection else ()),
    ]
    if skipped:
        message = f"The scores leave out {format_count(len(skipped), 'file')} that could not be used."
        diagnostics.append(Diagnostic("skipped_files", Severity.NOTE, message))
    return Evaluation(
        model=model,
        clips=clips,
        detection=detection,
        is_partial=has_partial_recordings,
        positive_label=positive_label,
        unknown_labels=sorted(unknown_counts),
        overlap=overlap,
        skipped=skipped,
        import_notes=audio.import_notes,
        diagnostics=diagnostics,
        elapsed_s=time.perf_counter() - start_time,
        noise=noise_test,
    )


def _select_test_noise(
    corpus: CorpusStore | None, run_id: int | None, config: NoiseConfig, audio: EvaluationAudio
) -> SelectedNoise:
    """Avoid the noise of run `run_id`, or of any run if it is None. The sources' own background is a fallback."""
    if not config.path and not (corpus and select_background_clips(corpus.list_labeled_clips())):
        return select_noise(audio.corpus, config, TrainingAudio())
    if corpus is None:
        return select_noise(None, config, TrainingAudio())
    run_ids = list_run_ids(corpus) if run_id is None else [run_id]
    return select_noise(corpus, config, collect_training_audio(corpus, run_ids))


def _format_empty_message(paths: Sequence[Path], skipped: Sequence[SkippedFile]) -> str:
    reasons = [f"Skipped {file}: {reason}." for file, reason in skipped[:_MAX_LABELS_IN_MESSAGE]]
    problem = (
        f"There is nothing to score in {', '.join(map(str, paths))}. Name labelled clips, annotated recordings, "
        "or recordings without events."
    )
    return " ".join([problem, *reasons])


def _count_unknown_labels(model: AnyModel, audio: EvaluationAudio) -> Counter[str]:
    """Return, for each label that the scored part of `model` lacks, its number of clips or else of events."""
    scan_labels = model.detector.labels if model.detector else model.labels
    clip_counts = Counter(clip.label for clip in audio.clips if clip.label and clip.label not in model.labels)
    references = (*recording.references for recording in audio.recordings)
    return clip_counts | Counter(item.label for item in references if item.label not in scan_labels)


def _diagnose_unknown_labels(counts: Counter[str], model_labels: Sequence[str]) -> Iterator[Diagnostic]:
    if counts:
        message = (
            f"The model never learnt {format_quoted_list(sorted(counts), _MAX_LABELS_IN_MESSAGE)}, so "
            f"{format_count(counts.total(), 'sound')} can only count as wrong or missed. Its labels are "
            f"{format_quoted_list(model_labels, _MAX_LABELS_IN_MESSAGE)}."
        )
        yield Diagnostic("unknown_labels", Severity.NOTE, message)


def _diagnose_clips(model: AnyModel, clips: ClipEvaluation) -> Iterator[Diagnostic]:
    predictions = clips.predictions
    is_known = predictions.targets < len(model.labels)
    if is_known.any() and not is_known.all():
        message = (
            f"On the {format_count(int(is_known.sum()), 'clip')} with the model's own labels, accuracy is "
            f"{compute_accuracy(predictions.select_rows(is_known))}. It rejected "
            f"{(~clips.is_accepted[~is_known]).sum():,} of the other {(~is_known).sum():,}."
        )
        yield Diagnostic("known_label_accuracy", Severity.INFO, message)
    tested_labels = {clips.labels[target] for target in predictions.targets}
    untested_labels = [label for label in model.labels if label not in tested_labels]
    yield from diagnose_gaps(0, [label for label in untested_labels if not is_background_label(label)])
    yield from (
        item for item in diagnose_test_set(predictions, clips.labels) if item.code != "unlearnt_labels"
    )
    if not isinstance(model, Model):
        message = "The model has no classifier, so each clip was given the label of its most confident event."
        yield Diagnostic("detector_on_clips", Severity.NOTE, message)


def _diagnose_detection(model: AnyModel, result: DetectionResult, is_partial: bool) -> Iterator[Diagnostic]:
    if is_partial:
        message = (
            "Some annotations are partial, so precision and F1 can't be measured. False alarms are counted only "
            "where the audio is completely annotated or background."
        )
        yield Diagnostic("partial_annotations", Severity.NOTE, message)
    if result.cluster_count == 1:
        message = (
            "All event scores come from one recording or source, so their ranges hold only for more of it."
        )
        yield Diagnostic("single_recording", Severity.NOTE, message)
    if model.detector is None:
        message = (
            "The model has no detector, so its event scores come from classifying the sounds between pauses. "
            "Train a detector with `earmark train --task detection`."
        )
        yield Diagnostic("classifier_scan", Severity.NOTE, message)
