"""The command that scores a model on new audio, or a run on its own test audio in noise."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from earmark.cli.noise_options import NoiseOption, SnrOption
from earmark.cli.options import (
    ColumnsOption,
    CorpusOption,
    JsonOption,
    SeedOption,
    WeightsOption,
    open_corpus,
    parse_key_value_pairs,
)
from earmark.cli.output import TerminalProgress, print_json, print_result, print_table, print_warning
from earmark.core.errors import EarmarkError
lazy from earmark.core.diagnostics import list_messages
lazy from earmark.core.evaluation.noise import NoiseConfig, NoiseTest, parse_noise_config
lazy from earmark.data.corpus import CorpusStore, get_default_directory
lazy from earmark.data.runs import list_run_ids, load_saved_model
lazy from earmark.reporting.evaluation_records import (
    build_evaluation_record,
    build_run_noise_record,
    format_evaluation,
)
lazy from earmark.reporting.noise_records import build_noise_table, format_noise_source
lazy from earmark.services.evaluation import evaluate_model
lazy from earmark.services.noise_testing import evaluate_runs_in_noise
lazy from earmark.services.prediction import load_model_file


@contextmanager
def _exit_on_termination() -> Iterator[None]:
    """Turn SIGTERM into `SystemExit`, so that temporary copies of audio are removed."""
    previous_handler = signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def _parse_run_id(model_path: Path | None, corpus_directory: Path | None) -> int | None:
    """Return the run that the argument MODEL names, the newest if it is absent, or None if it is a file."""
    if model_path is None:
        if run_ids := list_run_ids(open_corpus(corpus_directory)):
            return run_ids[-1]
        raise EarmarkError("There are no runs yet. Make one with `earmark train`, or name a model file.")
    is_run_id = str(model_path).isdecimal() and not model_path.is_file()
    return int(str(model_path)) if is_run_id else None


def _print_noise_test(test: NoiseTest) -> None:
    print_result(format_noise_source(test))
    print_table(build_noise_table(test))


def _test_run_in_noise(
    corpus: CorpusStore,
    run_id: int,
    noise: NoiseConfig,
    seed: int,
    weights_directory: Path | None,
    as_json: bool,
) -> None:
    with TerminalProgress() as progress:
        (test,) = evaluate_runs_in_noise(
            corpus, [run_id], noise, seed=seed, weights_directory=weights_directory, callback=progress
        )
    record = build_run_noise_record(corpus, run_id, test)
    if as_json:
        print_warning(record["warning"], *record["notes"])
        print_json(record)
    else:
        _print_noise_test(test)
        print_result(record["warning"], *record["notes"])


def run_evaluate(
    model_path: Annotated[
        Path | None,
        Argument(metavar="[MODEL|RUN]", help="A model file or a run number; the newest run by default."),
    ] = None,
    source_paths: Annotated[list[Path] | None, Argument(metavar="[SOURCE]...", readable=False)] = None,
    pattern: Annotated[
        str | None, Option("--pattern", help="Read labels from names, as `import` does.")
    ] = None,
    column_items: ColumnsOption = None,
    encoding: Annotated[str | None, Option("--encoding", help="The text encoding of tables.")] = None,
    is_partial: Annotated[
        bool, Option("--partial", help="The annotations omit some events: measure only recall.")
    ] = False,
    noise_path: NoiseOption = None,
    snr_text: SnrOption = None,
    seed: SeedOption = 0,
    weights_directory: WeightsOption = None,
    corpus_directory: CorpusOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a model on new labelled audio, also in noise. Without SOURCE, test a run in noise on its test clips."""
    noise = parse_noise_config(noise_path, snr_text)
    run_id = _parse_run_id(model_path, corpus_directory)
    if run_id is not None and noise and not source_paths:
        _test_run_in_noise(open_corpus(corpus_directory), run_id, noise, seed, weights_directory, as_json)
        return
    with _exit_on_termination(), TerminalProgress() as progress:
        if run_id is None:
            model = load_model_file(model_path or "", weights_directory, progress)
        else:
            model = load_saved_model(open_corpus(corpus_directory), run_id)
        evaluation = evaluate_model(
            model.with_weights_directory(weights_directory),
            source_paths or [],
            corpus_directory or get_default_directory(),
            pattern=pattern,
            columns=parse_key_value_pairs(column_items, "--column"),
            encoding=encoding,
            is_partial=is_partial,
            noise=noise,
            seed=seed,
            callback=progress,
        )
    print_warning(*(f"Skipped {file}: {reason}." for file, reason in evaluation.skipped))
    print_warning(*evaluation.import_notes)
    messages = list_messages(evaluation.diagnostics)
    if as_json:
        print_warning(*messages)
        print_json(build_evaluation_record(evaluation))
        return
    print_result(*format_evaluation(evaluation))
    if evaluation.noise:
        _print_noise_test(evaluation.noise)
    print_result(*messages)
