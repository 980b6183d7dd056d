"""The report's section on one group of detectors."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from earmark.core.errors import EarmarkError
from earmark.core.text import format_count
from earmark.core.training.detector_run import DetectorRun
from earmark.data.corpus import CorpusStore
from earmark.reporting.agreement_section import add_agreement
from earmark.reporting.confusion import MAX_LABEL_COUNT, build_event_confusion, select_detector_labels
from earmark.reporting.detection.outcomes import (
    ConfusionMatrix,
    build_confusion_matrix,
    format_pair,
    get_playback_interval,
    list_excerpts,
)
from earmark.reporting.detection.summaries import (
    CONFUSION_TEXT,
    CURVE_TEXT,
    EXCERPT_TEXT,
    diagnose_detector,
    format_event_counts,
)
from earmark.reporting.detection.tables import (
    build_detector_provenance_table,
    build_detector_ranking_table,
    build_event_group_table,
    build_event_label_table,
)
from earmark.reporting.figures.detection import (
    plot_event_confusion,
    plot_excerpt,
    plot_precision_recall,
    plot_recall_against_false_alarms,
)
from earmark.reporting.figures.thresholds import plot_confusion_view, plot_detector_panels
from earmark.reporting.personal_data import MAX_EXAMPLE_DURATION_S, PersonalDataOptions, encode_example_audio
from earmark.reporting.report_blocks import (
    Block,
    Chart,
    Details,
    Example,
    RunPanel,
    Section,
    SideBySide,
    Table,
    Text,
)
from earmark.reporting.report_runs import (
    RunSelection,
    build_overview_charts,
    build_ranking_block,
    build_run_details,
    compute_matrix_width,
    list_warnings,
)
from earmark.reporting.tables import TableRows, build_settings_table
from earmark.reporting.verdicts import build_detector_verdict
from earmark.services.detector_training import load_test_waveform

_MAX_CELL_AUDIO_BYTES = 4_000_000
_MAX_EXCERPT_COUNT = 3
_SLIDER_STEP_COUNT = 50
_SLIDER_CAPTION = (
    "A lower threshold finds more sounds, and raises more false alarms. The slider starts at the first run's "
    "saved threshold; a value picked to look good on this test audio will do a little worse on new audio."
)


def _build_cell_examples(
    corpus: CorpusStore,
    run: DetectorRun,
    matrix: ConfusionMatrix,
    options: PersonalDataOptions,
    max_size: int,
) -> dict[str, dict[str, str]]:
    """Return one event of each cell by "row,column", until their audio exceeds `max_size` bytes."""
    examples = {}
    audio_size = 0
    for key, (pair, *_) in matrix.cells.items():
        # Audio that has been deleted since leaves its cell without an example.
        with suppress(EarmarkError):
            interval = get_playback_interval(pair, MAX_EXAMPLE_DURATION_S)
            wav_base64 = encode_example_audio(
                load_test_waveform(corpus, run, pair.recording_index, *interval)
            )
            audio_size += len(wav_base64)
            if audio_size > max_size:
                break
            name = _format_recording_name(run, pair.recording_index, options)
            row, column = matrix.get_indices(key)
            examples[f"{row},{column}"] = {
                "description": f"{matrix.format_cell(key)}. For example: {name}, {format_pair(pair)}.",
                "audio_url": f"data:audio/wav;base64,{wav_base64}",
            }
    return examples


def _format_recording_name(run: DetectorRun, index: int, options: PersonalDataOptions) -> str:
    recording = run.test.recordings[index]
    return recording.name if options.file_names or recording.sha256 is None else "a test recording"


def _iterate_excerpt_blocks(
    corpus: CorpusStore, run: DetectorRun, options: PersonalDataOptions
) -> Iterator[Block]:
    excerpts = list_excerpts(build_confusion_matrix(run.test))
    excerpts.sort(key=lambda excerpt: (-excerpt.error_count, -len(excerpt.pairs)))
    for number, excerpt in enumerate(excerpts[:_MAX_EXCERPT_COUNT], start=1):
        try:
            waveform = load_test_waveform(
                corpus, run, excerpt.recording_index, excerpt.start_s, excerpt.end_s
            )
        except EarmarkError:
            continue
        title = f"From {_format_recording_name(run, excerpt.recording_index, options)}"
        figure = plot_excerpt(excerpt, waveform)
        yield Chart(f"excerpt-{number}", title, figure, is_wide=True)
        yield Example(description=f"Passage {number}", source="", wav_base64=encode_example_audio(waveform))


def _build_group_table(corpus: CorpusStore, run: DetectorRun, options: PersonalDataOptions) -> TableRows:
    if not (options.per_person or options.group_names):
        return []
    rows = build_event_group_table(corpus, run, includes_names=options.group_names)
    return rows if options.per_person else [{"group": name} for name in sorted(row["group"] for row in rows)]


def _list_run_blocks(
    corpus: CorpusStore, run: DetectorRun, options: PersonalDataOptions, max_audio_size: int
) -> list[Block]:
    matrix = build_confusion_matrix(run.test)
    blocks: list[Block] = [Text(format_event_counts(run))]
    if matrix.cells:
        examples = (
            _build_cell_examples(corpus, run, matrix, options, max_audio_size) if options.examples else {}
        )
        chart = Chart(
            f"full-confusion-run-{run.id}",
            "What it misses and confuses, at its saved threshold",
            plot_event_confusion(matrix),
            f"{CONFUSION_TEXT} Click a cell to hear an example." if examples else CONFUSION_TEXT,
            is_wide=len(matrix.labels) > MAX_LABEL_COUNT,
            min_width_px=compute_matrix_width(len(matrix.labels)),
            cell_examples=examples,
        )
        blocks += [chart, Table(f"labels-run-{run.id}", "Each label", build_event_label_table(run))]
    return [
        *blocks,
        Table(f"method-run-{run.id}", "How it was measured", build_detector_provenance_table(run)),
    ]


def _build_step(run: DetectorRun, labels: Sequence[str], threshold: float) -> dict[str, Any]:
    scores = run.test.compute_scores(threshold)
    false_alarms = format_count(scores.detection_count - scores.match_count, "false alarm")
    return {
        "counts": build_event_confusion(run, labels, threshold).compute_counts().tolist(),
        "summary": f"{scores.match_count:,} of {scores.reference_count:,} found, {false_alarms}",
    }


def _build_panel(corpus: CorpusStore, run: DetectorRun, labels: Sequence[str], threshold: float) -> RunPanel:
    dispersion_figure, curve_figure = plot_detector_panels(run, threshold)
    confusion_figure = plot_confusion_view(build_event_confusion(run, labels, threshold))
    thresholds = [*(index / _SLIDER_STEP_COUNT for index in range(_SLIDER_STEP_COUNT + 1)), threshold]
    return RunPanel(
        run_id=run.id,
        title=run.title,
        score_text=f"{'simulated ' if run.test.is_simulated else ''}event F1 {run.scores.event_f1}",
        notes=run.notes,
        warnings=list_warnings(diagnose_detector(corpus, run)),
        charts=[
            Chart(f"confusion-run-{run.id}", "What it misses and confuses", confusion_figure),
            Chart(f"dispersion-run-{run.id}", "How sure it is", dispersion_figure),
            Chart(f"threshold-run-{run.id}", "What a threshold costs", curve_figure),
        ],
        steps=[_build_step(run, labels, step_threshold) for step_threshold in thresholds],
    )


def _build_side_by_side(corpus: CorpusStore, runs: Sequence[DetectorRun]) -> SideBySide | None:
    labels = select_detector_labels(runs)
    if not labels:
        return None
    threshold = min(runs[0].test.threshold, 1.0)
    caption = _SLIDER_CAPTION
    if (label_count := len({*run.test.labels for run in runs})) > len(labels):
        caption += f" The matrices show the {len(labels)} of {label_count} labels with the most mistakes."
    return SideBySide(
        caption=caption,
        initial_threshold=threshold,
        step_count=_SLIDER_STEP_COUNT,
        has_rejection_column=False,
        panels=[_build_panel(corpus, run, labels, threshold) for run in runs],
        settings=Table("settings-that-differ", "Settings that differ", build_settings_table(runs)),
    )


def _iterate_details(
    corpus: CorpusStore, best_run: DetectorRun, runs: Sequence[DetectorRun], options: PersonalDataOptions
) -> Iterator[Details]:
    if best_run.scores.reference_count:
        curve_blocks: list[Block] = [
            Text(CURVE_TEXT),
            Chart("precision-recall", "Right against found", plot_precision_recall(runs)),
            Chart("false-alarms", "Found against false alarms", plot_recall_against_false_alarms(runs)),
        ]
        yield Details("Misses against false alarms", curve_blocks)
    if options.examples and (blocks := list(_iterate_excerpt_blocks(corpus, best_run, options))):
        introduction = (
            f"These are the passages where {best_run.title} makes the most mistakes. {EXCERPT_TEXT}"
        )
        yield Details("Annotations beside detections", [Text(introduction), *blocks])
    if rows := _build_group_table(corpus, best_run, options):
        yield Details(f"By group, for {best_run.title}", [Table("groups", "Groups tested", rows)])


def build_detector_section(
    corpus: CorpusStore, runs: Sequence[DetectorRun], selection: RunSelection, options: PersonalDataOptions
) -> Section:
    """Return the section on the ranked `runs`, which share their test audio."""
    verdict = build_detector_verdict(corpus, runs)
    panel_runs = selection.select_panel_runs(runs)
    detailed_runs = selection.select_detailed_runs(runs)
    # Each run gets half the audio of the run before it, which bounds the total.
    run_details = [
        build_run_details(
            run,
            diagnose_detector(corpus, run),
            _list_run_blocks(corpus, run, options, _MAX_CELL_AUDIO_BYTES // 2**index),
            is_first=index == 0,
            is_newest=run.id == selection.newest_id,
        )
        for index, run in enumerate(detailed_runs)
    ]
    section = Section(
        title=f"Finding sounds in long recordings · {runs[0].split_name} · {format_count(len(runs), 'run')}",
        is_detection=True,
        verdict=verdict,
        findings=[],
        charts=build_overview_charts(verdict) if runs[0].scores.reference_count else [],
        ranking=build_ranking_block(build_detector_ranking_table(corpus, runs), runs),
        side_by_side=_build_side_by_side(corpus, panel_runs),
        details=list(_iterate_details(corpus, runs[0], panel_runs, options)),
        run_details=run_details,
        omitted_run_count=len(runs) - len(detailed_runs),
    )
    score_name = "simulated event F1" if runs[0].test.is_simulated else "event F1"
    score_text = f"The {score_name} of {runs[0].title} is {runs[0].scores.event_f1}."
    return add_agreement(corpus, section, score_text, options)
