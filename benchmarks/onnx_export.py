"""Exported ONNX graphs against Earmark on real audio: agreement, file size, and latency under onnxruntime-node.

Usage: onnx_export.py [measure_words] [measure_environment] [measure_detector]
"""

import json
import math
from collections.abc import Callable, Sequence

import event_tasks
import numpy as np
import onnx
from common import SCRATCH_DIRECTORY, get_task_corpora, make_directory, print_header, print_row, run_sections
from helpers.onnx_runtimes import run_model, time_model
from scipy.signal import resample_poly
from tasks import CORPORA

from earmark.core.audio.decoding import decode_audio
from earmark.core.audio.waveform import Waveform
from earmark.core.frame_detection.decoding import decode_events
from earmark.core.inference.export_support import EXPORTABLE_METHODS
from earmark.core.inference.methods import create_recipe
from earmark.core.training.task import Task
from earmark.data.corpus import CorpusStore
from earmark.data.runs import load_saved_model
from earmark.services.importing import import_paths
from earmark.services.prediction import list_audio_files
from earmark.services.tasks import train_task
from earmark.services.training import train_recipe

MAX_CLIP_COUNT = 400
LATENCY_RUN_COUNT = 50


def resample_with_soxr(waveform: Waveform, rate_hz: int) -> np.ndarray:
    return waveform.with_rate(rate_hz).samples


def resample_with_scipy(waveform: Waveform, rate_hz: int) -> np.ndarray:
    return resample_poly(waveform.samples, rate_hz, waveform.rate_hz)


def read_rate_hz(graph: bytes) -> int:
    metadata = {entry.key: entry.value for entry in onnx.load_from_string(graph).metadata_props}
    return json.loads(metadata["sample_rate_hz"])


def format_size_and_latency(graph: bytes, waveforms: Sequence[Waveform]) -> tuple[str, str]:
    """Return the file size, and the median time for the first second of `waveforms` on one thread."""
    rate_hz = read_rate_hz(graph)
    inputs = [np.resize(resample_with_soxr(waveform, rate_hz), rate_hz) for waveform in waveforms]
    durations_s = [duration_s for _, duration_s in time_model(graph, inputs[:LATENCY_RUN_COUNT])]
    return f"{len(graph) / 1e6:.2f} MB", f"{1000 * np.median(durations_s):.1f} ms"


def measure_classifiers(task: str, methods: Sequence[str], unknown_waveforms: Sequence[Waveform]) -> None:
    """Earmark gets each clip at its own rate, and the graph gets it from a resampler."""
    print_header(
        task, "Rate", "Clips", "Same label, `accepted`", "With SciPy's resampler", "Size", "1 s clip"
    )
    corpus = get_task_corpora(task)[0]
    clips_by_id = corpus.get_clips_by_id()
    for method in methods:
        run = train_recipe(corpus, create_recipe(method))
        model = load_saved_model(corpus, run.id)
        graph = model.to_onnx_bytes()
        rate_hz = read_rate_hz(graph)
        clip_ids = run.test.clip_ids[:: math.ceil(len(run.test.clip_ids) / MAX_CLIP_COUNT)]
        waveforms = [
            *(corpus.load_waveform(clips_by_id[clip_id]) for clip_id in clip_ids),
            *unknown_waveforms,
        ]
        expected = model.predict_waveforms(waveforms)
        agreements = []
        resamplers: list[Callable[[Waveform, int], np.ndarray]] = [resample_with_soxr, resample_with_scipy]
        for resample in resamplers:
            results = run_model(graph, [resample(waveform, rate_hz) for waveform in waveforms])
            classes = [outputs["probabilities"].argmax() for outputs in results]
            label_agreement = np.mean(expected.probabilities.argmax(axis=1) == classes)
            accepted_agreement = np.mean(expected.accepted == [outputs["accepted"] for outputs in results])
            agreements.append(f"{label_agreement:.1%}, {accepted_agreement:.1%}")
        print_row(
            f"`{method}`",
            f"{rate_hz:,} Hz",
            len(waveforms),
            *agreements,
            *format_size_and_latency(graph, waveforms),
        )


def load_other_words() -> list[Waveform]:
    return [decode_audio(path) for path in list_audio_files([CORPORA / "other-words"])]


def measure_words() -> None:
    noises = [decode_audio(path) for path in list_audio_files([CORPORA / "esc10"])[::20]]
    measure_classifiers("commands", EXPORTABLE_METHODS, [*load_other_words(), *noises])


def measure_environment() -> None:
    measure_classifiers("esc10", ("quick", "mfcc"), load_other_words())


def measure_detector() -> None:
    """Events are the same if their labels are equal and their ends differ by at most one frame."""
    directory = SCRATCH_DIRECTORY / "finch"
    event_tasks.TASKS["finch"](directory)
    corpus = CorpusStore(make_directory())
    import_paths(corpus, [directory / "train"])
    model = load_saved_model(corpus, train_task(corpus, create_recipe("quick"), task=Task.DETECTION).id)
    graph = model.to_onnx_bytes()
    settings = model.detector.state.decoder_settings
    waveforms = [decode_audio(path) for path in list_audio_files([directory / "test"])]
    results = run_model(graph, [resample_with_soxr(waveform, read_rate_hz(graph)) for waveform in waveforms])
    counts = np.zeros(3, int)
    for waveform, outputs in zip(waveforms, results, strict=True):
        expected = model.scan(waveform.samples, waveform.rate_hz)
        probabilities = np.stack([outputs["frame_probabilities"], outputs["onset_probabilities"]], axis=1)
        events = [
            item
            for item in decode_events(probabilities, settings)
            if item.confidence >= model.detector.threshold
        ]
        same_count = sum(
            any(
                first.label == second.label
                and max(abs(first.start - second.start), abs(first.end - second.end)) < 1.5 * settings.hop_s
                for second in events
            )
            for first in expected
        )
        counts += len(expected), len(events), same_count
    print_header("finch", "Earmark's events", "The graph's", "Same", "Size", "1 s of audio")
    print_row("detector", *counts, *format_size_and_latency(graph, waveforms))


if __name__ == "__main__":
    run_sections([measure_words, measure_environment, measure_detector])
