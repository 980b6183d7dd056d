"""Commands that split the corpus, train methods and compare the runs."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from earmark.cli.noise_options import NoiseOption, SnrOption
from earmark.cli.options import (
    CorpusOption,
    DaskOption,
    JsonOption,
    MethodOption,
    OutputArgument,
    OverridesOption,
    PerLabelOption,
    RunsArgument,
    SeedOption,
    TargetErrorOption,
    WeightsOption,
    open_corpus,
    parse_key_value_pairs,
    parse_recipe,
)
from earmark.cli.output import (
    TerminalProgress,
    print_json,
    print_output_path,
    print_result,
    print_table,
    print_warning,
    write_output_file,
)
from earmark.core.defaults import DEFAULT_METHOD, DEFAULT_TARGET_ERROR, DEFAULT_TEST_FRACTION
from earmark.core.training.task import Task
lazy from earmark.core.diagnostics import list_messages
lazy from earmark.core.evaluation.noise import parse_noise_config
lazy from earmark.core.evaluation.splitting import SplitConfig
lazy from earmark.core.files import write_atomically
lazy from earmark.core.parallel import use_dask_cluster
lazy from earmark.core.training.detector_run import DetectorRun
lazy from earmark.core.training.run import Run
lazy from earmark.core.training.trials import Trial
lazy from earmark.data.corpus import CorpusStore
lazy from earmark.data.labels import set_positive_label
lazy from earmark.data.runs import (
    is_detector_run_stale,
    is_run_stale,
    load_comparison_groups,
    load_detector_groups,
)
lazy from earmark.reporting.personal_data import PersonalDataOptions
lazy from earmark.reporting.records import (
    build_comparison_records,
    build_method_records,
    format_detection_summary,
)
lazy from earmark.reporting.report_file import build_report_file
lazy from earmark.reporting.search_summaries import format_search_outcome
lazy from earmark.reporting.summaries import (
    diagnose_comparison,
    format_binary_scores,
    format_coverage_summary,
)
lazy from earmark.reporting.tables import build_ranking_table
lazy from earmark.services.exporting import write_features_tsv
lazy from earmark.services.model_selection import search_methods, sweep_setting
lazy from earmark.services.splitting import create_split, diagnose_split
lazy from earmark.services.tasks import create_components, train_task

_SEARCH_MINUTES = 3
_TRIAL_SCORE_HEADING = "on held-out training clips"


def _print_detector_run(run: DetectorRun) -> None:
    print_result(
        f"{run.title}, {run.split_name}.", format_detection_summary(run.test), run.caveat, *run.doubts
    )


def _print_detector_ranking(corpus: CorpusStore, runs: Sequence[DetectorRun]) -> None:
    rows = [
        {
            "detector": run.title,
            "F1 on held-out training audio": "–" if run.held_out_f1 is None else f"{run.held_out_f1:.1%}",
            "simulated event F1" if run.test.is_simulated else "test event F1": run.scores.event_f1,
            "false alarms per hour": run.scores.false_alarms_per_hour,
            "annotations": "changed since" if is_detector_run_stale(corpus, run) else "current",
        }
        for run in runs
    ]
    print_table(rows)
    print_result(runs[0].caveat)


def _print_run(run: Run) -> None:
    if run.detector_run:
        _print_detector_run(run.detector_run)
        print_result(
            " ", "The scores below are for classifying cut clips with `earmark predict`, not for scans."
        )
    print_result(
        f"{run.title}: {run.score_name} {run.score} on {run.test.clip_count:,} test clips, {run.split_name}.",
        run.caveat,
        *run.doubts,
        format_binary_scores(run),
        format_coverage_summary(run),
        "Band: {band}. Duration: {duration}. Loudness: {loudness}.".format(**run.input_description),
    )


def _build_trial_record(trial: Trial) -> dict[str, Any]:
    score = trial.score
    return {
        "method": trial.recipe.name,
        "title": trial.title,
        "cross_validation": None if math.isnan(score.value) else score.value,
        "cross_validation_interval": [score.low, score.high],
        "seconds": trial.elapsed_s,
    }


def run_split(
    test_fraction: Annotated[
        float, Option("--test", help="Fraction of the clips to test on.")
    ] = DEFAULT_TEST_FRACTION,
    validation_fraction: Annotated[
        float, Option("--validation", help="Fraction of the clips to calibrate on.")
    ] = 0.0,
    fold_count: Annotated[int, Option("--folds", help="Test every clip in turn, in this many folds.")] = 0,
    repeat_count: Annotated[int, Option("--repeats", help="Assign the folds this many times.")] = 1,
    leave_group_out: Annotated[bool, Option("--leave-group-out", help="One fold for each group.")] = False,
    clips_per_label: Annotated[
        int, Option("--per-label", help="Train on this many clips a label, and test the rest.")
    ] = 0,
    ignore_groups: Annotated[bool, Option("--ignore-groups", help="Let a group be on both sides.")] = False,
    seed: SeedOption = 0,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a split, and make it the current one."""
    corpus = open_corpus(corpus_directory)
    config = SplitConfig(
        test_fraction=test_fraction,
        validation_fraction=validation_fraction,
        fold_count=fold_count,
        repeat_count=repeat_count,
        leave_group_out=leave_group_out,
        clips_per_label=clips_per_label,
        ignore_groups=ignore_groups,
        seed=seed,
    )
    with TerminalProgress() as progress:
        split = create_split(corpus, config, callback=progress)
    clips = corpus.list_labeled_clips()
    clip_counts = split.count_subsets(clips)
    diagnostics = diagnose_split(split, clips)
    messages = list_messages(diagnostics)
    print_warning(*messages)
    if as_json:
        print_json(
            {
                "name": split.name,
                "counts": clip_counts,
                "notes": messages,
                "diagnostics": [diagnostic.to_json() for diagnostic in diagnostics],
            }
        )
    else:
        counts_text = ", ".join(f"{subset}: {count:,}" for subset, count in clip_counts.items())
        print_result(f"{split.name}: {counts_text}")


def run_methods(
    corpus_directory: CorpusOption = None,  # Unused; every command accepts --corpus.
    as_json: JsonOption = False,
) -> None:
    """List the methods and their settings."""
    records = build_method_records()
    if as_json:
        print_json(records)
        return
    for record in records:
        defaults = " ".join(f"{setting['name']}={setting['default']}" for setting in record["settings"])
        print_result(f"{record['name']} ({record['source']}): {record['summary']}", f"    {defaults}")


def run_train(
    method: MethodOption = DEFAULT_METHOD,
    task: Annotated[
        Task, Option("--task", help="auto trains a classifier and, on annotated recordings, also a detector.")
    ] = Task.AUTO,
    overrides: OverridesOption = None,
    target_error: Annotated[
        float, Option("--target-error", help="The fraction of accepted predictions that may be wrong.")
    ] = DEFAULT_TARGET_ERROR,
    per_label: PerLabelOption = False,
    positive_label: Annotated[
        str | None,
        Option("--positive-label", help="The label to detect. It is stored with the corpus; '' clears it."),
    ] = None,
    noise_path: NoiseOption = None,
    snr_text: SnrOption = None,
    seed: SeedOption = 0,
    dask_address: DaskOption = None,
    weights_directory: WeightsOption = None,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train and score on the current split."""
    recipe, detector = create_components(
        task, method, parse_key_value_pairs(overrides, "--set"), weights_directory
    )
    noise = parse_noise_config(noise_path, snr_text)
    corpus = open_corpus(corpus_directory)
    if positive_label is not None:
        set_positive_label(corpus, positive_label)
    with use_dask_cluster(dask_address), TerminalProgress() as progress:
        run = train_task(
            corpus,
            recipe,
            detector,
            task=task,
            seed=seed,
            target_error=target_error,
            per_label=per_label,
            noise=noise,
            callback=progress,
        )
    if as_json:
        print_warning(run.caveat, *run.doubts)
        if isinstance(run, Run) and run.detector_run:
            print_warning(run.detector_run.caveat, *run.detector_run.doubts)
        print_json(run.summary())
    elif isinstance(run, DetectorRun):
        _print_detector_run(run)
    else:
        _print_run(run)


def run_compare(
    run_ids: RunsArgument = None, corpus_directory: CorpusOption = None, as_json: JsonOption = False
) -> None:
    """Rank runs by cross-validation inside the training clips."""
    corpus = open_corpus(corpus_directory)
    if as_json:
        print_json(build_comparison_records(corpus, run_ids or ()))
        return
    comparison_groups = load_comparison_groups(corpus, run_ids or ())
    detector_groups = load_detector_groups(corpus, run_ids or ())
    if not comparison_groups and not detector_groups:
        print_result("There are no runs yet. Make one with `earmark train`.")
    for index, comparison_group in enumerate(comparison_groups):
        if index > 0:
            print_result(
                " ", "These runs had other test clips or labels, and don't compare with those above."
            )
        print_table(build_ranking_table(corpus, comparison_group))
        is_stale = is_run_stale(corpus, comparison_group.best_run)
        print_result(*list_messages(diagnose_comparison(comparison_group, is_stale)))
    for index, detector_runs in enumerate(detector_groups):
        if index > 0:
            print_result(" ", "These detectors had other test audio, and don't compare with those above.")
        elif comparison_groups:
            print_result(" ", "Those scores are for classifying cut clips. A scan uses the detector:")
        _print_detector_ranking(corpus, detector_runs)


def run_search(
    methods: Annotated[
        list[str] | None,
        Option("--method", help="Try only this method. Repeat it to give a list.", metavar="NAME"),
    ] = None,
    minutes: Annotated[
        float | None,
        Option(
            "--minutes", help=f"The time to spend: {_SEARCH_MINUTES} by default, or with --method no limit."
        ),
    ] = None,
    seed: SeedOption = 0,
    dask_address: DaskOption = None,
    weights_directory: WeightsOption = None,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """Choose a method inside the training clips, and test only the choice: with folds, nested cross-validation."""
    if minutes is None and not methods:
        minutes = _SEARCH_MINUTES
    with use_dask_cluster(dask_address), TerminalProgress() as progress:
        run, trials = search_methods(
            open_corpus(corpus_directory),
            minutes,
            methods=methods or (),
            weights_directory=weights_directory,
            seed=seed,
            callback=progress,
            on_trial=lambda trial: print_warning(f"{trial.title}: {trial.score}"),
        )
    if as_json:
        print_warning(run.caveat, *run.doubts)
        best_record = _build_trial_record(trials[0]) | run.summary() | {"tried": len(trials)}
        best_record |= {"nested": run.uses_folds, "fold_methods": run.fold_methods}
        other_records = [{"run": None, "accuracy": None} | _build_trial_record(trial) for trial in trials[1:]]
        print_json([best_record, *other_records])
    else:
        print_table([{"method": trial.title, _TRIAL_SCORE_HEADING: trial.score} for trial in trials])
        print_result(format_search_outcome(run))
        _print_run(run)


def run_sweep(
    setting: Annotated[str, Argument(metavar="SETTING")],
    values: Annotated[list[str] | None, Argument(metavar="[VALUE]...")] = None,
    method: MethodOption = DEFAULT_METHOD,
    overrides: OverridesOption = None,
    dask_address: DaskOption = None,
    weights_directory: WeightsOption = None,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """Try one setting at several values, inside the training clips."""
    recipe = parse_recipe(method, overrides, weights_directory)
    corpus = open_corpus(corpus_directory)
    results = []
    with use_dask_cluster(dask_address), TerminalProgress() as progress:
        for value, trial in sweep_setting(corpus, recipe, setting, values or (), callback=progress):
            print_warning(f"{setting}={value}: {trial.score}")  # Printed at once, in case of an interrupt.
            results.append((value, trial))
    if as_json:
        print_json([{"value": value} | _build_trial_record(trial) for value, trial in results])
    else:
        print_table([{setting: value, _TRIAL_SCORE_HEADING: trial.score} for value, trial in results])


def run_report(
    output_path: Annotated[Path, Argument(metavar="OUT.html|OUT.zip")],
    run_ids: RunsArgument = None,
    examples: Annotated[bool, Option("--examples", help="Include clips to play.")] = False,
    file_names: Annotated[bool, Option("--file-names", help="Include file names.")] = False,
    group_names: Annotated[
        bool, Option("--group-names", help="Include the names of speakers or sources.")
    ] = False,
    per_person: Annotated[bool, Option("--per-person", help="Include scores for each group.")] = False,
    target_error: TargetErrorOption = None,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write one HTML file to share or, for a paper, a .zip that adds CSV tables, predictions and methods.md.

    Nothing personal goes in unless asked for.
    """
    personal_data = PersonalDataOptions(
        examples=examples, file_names=file_names, group_names=group_names, per_person=per_person
    )
    target = None if target_error is None else (target_error, None)
    corpus = open_corpus(corpus_directory)
    data = build_report_file(corpus, output_path.suffix, run_ids or (), personal_data, target)
    write_output_file(output_path, data, as_json)


def run_features(
    output_path: OutputArgument,
    method: MethodOption = DEFAULT_METHOD,
    overrides: OverridesOption = None,
    weights_directory: WeightsOption = None,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """Save every clip's features as TSV."""
    recipe = parse_recipe(method, overrides, weights_directory)
    with TerminalProgress() as progress, write_atomically(output_path) as file:
        write_features_tsv(open_corpus(corpus_directory), recipe, file, progress)
    print_output_path(output_path, as_json)
