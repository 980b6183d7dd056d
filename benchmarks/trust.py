"""Whether thresholds, confidence and "not one of these" keep their promises on test clips."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from common import get_task_corpora, make_directory, print_header, print_row, run_earmark, run_sections
from scipy.signal import lfilter
from scipy.signal.windows import tukey
from tasks import CORPORA

from earmark.core.audio.waveform import Waveform
from earmark.core.inference.methods import create_recipe
from earmark.core.inference.thresholds import compute_error_curve
from earmark.data.runs import load_run_model
from earmark.services.prediction import classify_files, list_audio_files
from earmark.services.training import train_recipe

TARGETS = {"quick": 0.05, "pretrained": 0.02}
# The first three formants of ten American English vowels (Peterson and Barney 1952).
VOWEL_FORMANTS_HZ = (
    (270, 2290, 3010),
    (390, 1990, 2550),
    (530, 1840, 2480),
    (660, 1720, 2410),
    (730, 1090, 2440),
    (570, 840, 2410),
    (440, 1020, 2240),
    (300, 870, 2240),
    (640, 1190, 2390),
    (490, 1350, 1690),
)


def measure_thresholds() -> None:
    print_header(
        "Method",
        "Task",
        "Target",
        "Error among accepted",
        "ECE",
        "Coverage",
        "Without the novelty rule (error)",
        "Hindsight",
    )
    for method, target in TARGETS.items():
        for task in ("commands", "esc10", "digits-new-speaker"):
            run = train_recipe(get_task_corpora(task)[0], create_recipe(method), target_error=target)
            summary = run.summary()
            test, held_out = (
                replace(predictions, familiar=np.ones(len(predictions), bool))
                for predictions in (run.test, run.held_out)
            )
            accepted_without_novelty = replace(run, test=test, held_out=held_out).compute_acceptance_mask()
            _, accepted, error_counts = compute_error_curve(test.confidence, test.is_correct)
            hindsight = accepted[error_counts <= target * accepted].max() / len(test)
            print_row(
                f"`{method}`",
                task,
                f"{target:.0%}",
                f"{summary['accepted_error']:.1%}",
                f"{run.ece:.3f}",
                f"{summary['coverage']:.1%}",
                f"{accepted_without_novelty.mean():.1%} ({1 - test.is_correct[accepted_without_novelty].mean():.1%})",
                f"{hindsight:.1%}",
            )


def iterate_vowels() -> Iterator[Waveform]:
    """Yield 210 synthetic steady vowels: a pulse train through three formant resonators, in faint noise."""
    rate_hz = 16_000
    rng = np.random.default_rng(0)
    for formants_hz, pitch_hz, duration_s in product(VOWEL_FORMANTS_HZ, range(90, 260, 28), (0.3, 0.5, 0.7)):
        times_s = np.arange(round(duration_s * rate_hz)) / rate_hz
        cycles = np.cumsum(pitch_hz * (1 - 0.1 * times_s / duration_s)) / rate_hz
        samples = lfilter([1], [1, -0.9], np.diff(np.floor(cycles), prepend=0))
        for formant_hz in formants_hz:
            radius = np.exp(-np.pi * (50 + formant_hz / 25) / rate_hz)
            samples = lfilter(
                [1], [1, -2 * radius * np.cos(2 * np.pi * formant_hz / rate_hz), radius**2], samples
            )
        samples = np.pad((samples - samples.mean()) * tukey(len(samples), 0.3), rate_hz // 7)
        samples = 0.3 * samples / np.abs(samples).max() + rng.normal(0, 1e-3, len(samples))
        yield Waveform(samples.astype(np.float32), rate_hz)


def measure_unknown_sounds() -> None:
    print_header(
        "Trained on commands",
        "Test clips accepted",
        "Other words turned away",
        "ESC-10 sounds turned away",
        "Answers to 210 vowels",
    )
    corpus = get_task_corpora("commands")[0]
    unknown_paths = [
        list_audio_files([CORPORA / "other-words"]),
        list_audio_files([CORPORA / "esc10"])[::4],
    ]
    vowels = list(iterate_vowels())
    for method in TARGETS:
        run = train_recipe(corpus, create_recipe(method))
        model = load_run_model(corpus, run)
        rejection_rates = [
            np.mean([not answer.accepted for answer in classify_files(model, files)])
            for files in unknown_paths
        ]
        print_row(
            f"`{method}`",
            *(f"{rate:.1%}" for rate in (run.compute_acceptance_mask().mean(), *rejection_rates)),
            sum(answer.accepted for answer in model.classify_waveforms(vowels)),
        )


def measure_report() -> None:
    corpus = get_task_corpora("digits-new-speaker")[0]
    output_path = make_directory() / "report.html"
    run_ids = [
        train_recipe(corpus, create_recipe(name)).id
        for name in ("quick", "mfcc", "cascade", "hfcc-knn", "normal-transform")
    ]
    result = run_earmark(
        corpus.directory,
        "report",
        output_path,
        *run_ids,
        "--examples",
        "--file-names",
        "--group-names",
        "--per-person",
    )
    print(
        f"\nFive runs on 3,000 test clips, with everything included: {output_path.stat().st_size / 1e6:.1f} MB in "
        f"{result.elapsed_s:.1f} s"
    )


if __name__ == "__main__":
    run_sections([measure_thresholds, measure_unknown_sounds, measure_report])
