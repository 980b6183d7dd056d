"""Commands that save a model and apply it to audio files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from earmark.cli.options import (
    CorpusOption,
    FilesArgument,
    JsonOption,
    ModelArgument,
    OutputArgument,
    PerLabelOption,
    TargetErrorOption,
    WeightsOption,
    open_corpus,
)
from earmark.cli.output import TerminalProgress, print_records, print_warning, write_output_file
from earmark.core.errors import DecodeError, EarmarkError
lazy from earmark.core.diagnostics import list_messages
lazy from earmark.core.inference.export_support import require_exportable
lazy from earmark.core.inference.model import STORED_EXAMPLES_WARNING, AnyModel, Model, is_onnx_path
lazy from earmark.data.corpus import DATABASE_NAME, CorpusStore, get_default_directory
lazy from earmark.data.formats.csv_writer import format_records_csv
lazy from earmark.data.runs import load_detector_run, load_saved_model
lazy from earmark.data.scans import ScanSettings
lazy from earmark.reporting.evaluation_records import build_diagnostic_fields
lazy from earmark.reporting.records import build_prediction_record
lazy from earmark.reporting.scan_summaries import (
    build_operating_point_record,
    diagnose_operating_point,
    format_scan_summary,
    format_test_scores,
)
lazy from earmark.reporting.score_summaries import attach_score_summaries
lazy from earmark.services.prediction import classify_files, list_audio_files, load_model_file, prepare_model
lazy from earmark.services.scan_export import build_detection_records, format_detections
lazy from earmark.services.scanning import ScanResult, apply_scan_threshold, find_similar_segments, scan_files
lazy from earmark.services.stored_scans import build_example_settings, build_model_settings, store_local_scan

_DETECTOR_HINT = (
    "A detector usually does better: train one with `earmark train --task detection`. `earmark evaluate` measures a "
    "scan's misses and false alarms."
)
_THRESHOLD_HINT = "A lower --threshold finds more, with more false alarms."


def _report_skipped_files(skipped: Sequence[tuple[Path, str]], file_count: int) -> None:
    """Print each (path, reason), and raise `EarmarkError` if all `file_count` files were skipped."""
    lines = [f"Skipped {path}: {reason}." for path, reason in skipped]
    if len(lines) == file_count:
        print_warning(*lines[:-1])
        raise EarmarkError(lines[-1])
    print_warning(*lines)


def run_model(
    run_id: Annotated[int, Argument(metavar="RUN")],
    output_path: OutputArgument,
    target_error: TargetErrorOption = None,
    per_label: PerLabelOption = False,
    false_alarms_per_hour: Annotated[
        float | None,
        Option("--false-alarms-per-hour", help="Set the detector's threshold for this rate.", metavar="N"),
    ] = None,
    recall: Annotated[
        float | None,
        Option("--recall", help="Set the detector's threshold to find this fraction of events.", metavar="R"),
    ] = None,
    task: Annotated[
        Literal["classification", "detection"] | None,
        Option("--task", help="Of a run with both, save only the classifier or only the detector."),
    ] = None,
    weights_directory: WeightsOption = None,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """Save a run's model as one file, or as an ONNX graph if OUT ends in .onnx."""
    corpus = open_corpus(corpus_directory)
    # Without --per-label, None keeps the run's own setting.
    model = load_saved_model(corpus, run_id, target_error, per_label or None)
    model = model.with_operating_point(false_alarms_per_hour=false_alarms_per_hour, recall=recall)
    model = attach_score_summaries(corpus, run_id, model)
    if task:
        model = model.with_task(task)
    if is_onnx_path(output_path):
        require_exportable(model)  # Before any download.
        with TerminalProgress() as progress:
            data = prepare_model(model, weights_directory, progress).to_onnx_bytes()
    else:
        data = model.to_bytes()
    if isinstance(model, Model):
        print_warning(model.thresholds.note)
    if model.stores_training_examples:
        print_warning(STORED_EXAMPLES_WARNING)
    details = {}
    if (detector := model.detector) and (detector_run := load_detector_run(corpus, run_id)):
        diagnostics = diagnose_operating_point(detector, false_alarms_per_hour)
        print_warning(*list_messages(diagnostics), format_test_scores(detector_run, detector.threshold))
        details = {"operating_point": build_operating_point_record(detector)}
        details |= build_diagnostic_fields(diagnostics)
    write_output_file(output_path, data, as_json, details)


def run_predict(
    model_path: ModelArgument,
    input_paths: FilesArgument,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    weights_directory: WeightsOption = None,
    corpus_directory: CorpusOption = None,  # Unused; every command accepts --corpus.
    as_json: JsonOption = False,
) -> None:
    """Classify files, or the files in folders."""
    paths = list_audio_files(input_paths)
    with TerminalProgress() as progress:
        model = load_model_file(model_path, weights_directory, progress)
        results = list(zip(paths, classify_files(model, paths, progress), strict=True))
    skipped = [(path, result.reason) for path, result in results if isinstance(result, DecodeError)]
    _report_skipped_files(skipped, len(paths))
    if not isinstance(model, Model):
        print_warning(
            "This model has only a detector, so each answer is the most confident event in its file. "
            "`earmark scan` lists every event."
        )
    records = [
        build_prediction_record(str(path), result, includes_probabilities=as_json) for path, result in results
    ]
    if as_csv:
        print(format_records_csv(records), end="")
    else:
        print_records(records, as_json)


def _load_scan_model(
    model_path: Path,
    corpus_directory: Path | None,
    weights_directory: Path | None,
    progress: TerminalProgress,
) -> tuple[AnyModel, int | None]:
    """Return the model in a file, or else that of the run whose number is `model_path`, with that number."""
    if model_path.exists() or not str(model_path).isdecimal():
        return load_model_file(model_path, weights_directory, progress), None
    run_id = int(model_path.name)
    return prepare_model(
        load_saved_model(open_corpus(corpus_directory), run_id), weights_directory, progress
    ), run_id


def _store_scan(directory: Path, settings: ScanSettings, scans: Sequence[ScanResult], summary: str) -> None:
    """Keep the results for the Review page. They are already printed, so a failure is only a warning."""
    try:
        store_local_scan(CorpusStore(directory), settings, scans, summary)
    except (EarmarkError, OSError) as error:
        print_warning(f"The scan was not stored for review: {error}")


def run_scan(
    model_path: ModelArgument,
    input_paths: FilesArgument,
    output_format: Annotated[Literal["table", "csv", "audacity", "raven"], Option("--format")] = "table",
    threshold: Annotated[
        float | None,
        Option("--threshold", help="The lowest confidence to report, instead of the model's.", metavar="T"),
    ] = None,
    is_example: Annotated[
        bool, Option("--example", help="MODEL is a sound: find the segments most like it.")
    ] = False,
    weights_directory: WeightsOption = None,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find known sounds in long recordings. Run again, it continues where it stopped.

    MODEL is a model file or the number of a run. The results are also kept in the corpus, for the Review page.
    """
    paths = list_audio_files(input_paths)
    if is_example and threshold is not None:
        raise EarmarkError(f"--threshold applies to a model, and not to --example; got {threshold}.")
    model = None
    run_id = None
    with TerminalProgress() as progress:
        if is_example:
            scans = find_similar_segments(model_path, paths, model_path.stem, callback=progress)
        else:
            model, run_id = _load_scan_model(model_path, corpus_directory, weights_directory, progress)
            if threshold is not None:
                model = apply_scan_threshold(model, threshold)
            scans = list(scan_files(model, paths, open_corpus(corpus_directory).cache_directory, progress))
    _report_skipped_files([(scan.path, scan.error) for scan in scans if scan.error], len(paths))
    print_warning(*(f"{scan.path}: {note}." for scan in scans for note in scan.notes))
    if as_json or output_format == "table":
        print_records(build_detection_records(scans), as_json)
    else:
        print(format_detections(scans, output_format), end="")
    summary = format_scan_summary(model, scans) if model else ""
    if model and summary:
        print_warning(summary, _THRESHOLD_HINT if model.detector else _DETECTOR_HINT)
    directory = (corpus_directory or get_default_directory()).expanduser()
    # Someone who only applies a model file has no corpus, and gets none.
    if corpus_directory is None and not (directory / DATABASE_NAME).exists():
        return
    if model:
        settings = build_model_settings(model, f"Run {run_id}" if run_id else model_path.name, run_id=run_id)
    else:
        settings = build_example_settings(model_path.name, model_path.read_bytes())
    _store_scan(directory, settings, scans, summary)
