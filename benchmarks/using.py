"""A trained model on distorted clips and in long recordings."""

import os
import wave
from functools import cache
from pathlib import Path

import event_tasks
import numpy as np
from common import get_task_corpora, make_directory, print_header, print_row, run_earmark, run_sections
from detection import get_child_cpu_s
from helpers.factories import add_room_noise, encode_with_codec, make_recording

from earmark.core.annotation import Annotation
from earmark.core.audio.decoding import decode_audio
from earmark.core.audio.encoding import encode_pcm16, encode_wav
from earmark.core.audio.waveform import Waveform
from earmark.core.evaluation.event_metrics import match_events
from earmark.core.inference.methods import create_recipe
from earmark.core.inference.model import Model
from earmark.data.runs import load_run_model
from earmark.services.prediction import list_audio_files
from earmark.services.scanning import scan_files
from earmark.services.training import train_recipe

METHODS = ("quick", "pretrained")
DISTORTIONS = {
    "8 kHz": lambda waveform: waveform.with_rate(8000),
    "44.1 kHz": lambda waveform: waveform.with_rate(44_100),
    "48 kHz": lambda waveform: waveform.with_rate(48_000),
    "MP3, 64 kbit/s": lambda waveform: decode_audio(
        encode_with_codec(waveform.with_rate(44_100), "mp3", "libmp3lame", 64_000)
    ),
    "Opus, 24 kbit/s": lambda waveform: decode_audio(
        encode_with_codec(waveform.with_rate(48_000), "ogg", "libopus", 24_000)
    ),
    "Peak at 3%, 16 bits": lambda waveform: decode_audio(
        encode_wav(Waveform(waveform.samples * 0.03 / np.abs(waveform.samples).max(), waveform.rate_hz))
    ),
    "12 dB louder, clipping": lambda waveform: decode_audio(
        encode_wav(Waveform(waveform.samples * 4, waveform.rate_hz))
    ),
    "1 s of room either side, 30 dB down": lambda waveform: add_room_noise(waveform, 30),
    "The same, 20 dB down": lambda waveform: add_room_noise(waveform, 20),
}


@cache
def train_model(method: str, task: str = "commands") -> tuple[Model, list[Waveform], list[str]]:
    corpus = get_task_corpora(task)[0]
    run = train_recipe(corpus, create_recipe(method))
    clips = [corpus.get_clips_by_id()[id_] for id_ in np.random.default_rng(0).permutation(run.test.clip_ids)]
    return load_run_model(corpus, run), list(map(corpus.load_waveform, clips)), [clip.label for clip in clips]


def measure_distortions() -> None:
    pairs = [(method, task) for task in ("commands", "digits-official") for method in METHODS]
    print_header("Same label after", *(f"`{method}`, {task}" for method, task in pairs))

    @cache
    def predict_labels(method: str, task: str, distortion: str) -> np.ndarray:
        model, waveforms, _ = train_model(method, task)
        return np.array(
            [
                answer.label
                for answer in model.classify_waveforms(
                    [
                        DISTORTIONS.get(distortion, lambda waveform: waveform)(waveform)
                        for waveform in waveforms[:300]
                    ]
                )
            ]
        )

    for distortion in DISTORTIONS:
        print_row(
            distortion,
            *(
                f"{np.mean(predict_labels(*pair, distortion) == predict_labels(*pair, '')):.1%}"
                for pair in pairs
            ),
        )


def measure_scan() -> None:
    print_header(
        "Method", "Event F1", "Precision", "Recall", "Detections in 10 min of white noise", "Of room noise"
    )
    files = [make_directory() / name for name in ("words.wav", "white.wav", "room.wav")]
    _, waveforms, labels = train_model("quick")
    recording, intervals = make_recording(waveforms)
    rng = np.random.default_rng(0)
    noises = (
        Waveform(rng.normal(0, 0.02, 600 * 16_000).astype(np.float32), 16_000),
        add_room_noise(waveforms[0], 20, 300),
    )
    room = Waveform(np.delete(noises[1].samples, np.s_[300 * 16_000 : -300 * 16_000]), 16_000)
    for file, waveform in zip(files, (recording, noises[0], room), strict=True):
        file.write_bytes(encode_wav(waveform))
    for method in METHODS:
        words, *noise_results = scan_files(train_model(method)[0], files, None)
        hit_count = sum(
            match_events(
                words.detections,
                [Annotation(*interval, label) for interval, label in zip(intervals, labels, strict=True)],
            )
        )
        detection_count = len(words.detections)
        print_row(
            f"`{method}`",
            *(
                f"{score:.3f}"
                for score in (
                    2 * hit_count / (detection_count + len(intervals)),
                    hit_count / detection_count,
                    hit_count / len(intervals),
                )
            ),
            *(len(result.detections) for result in noise_results),
        )


def write_repeated_wav(path: Path, pcm16: bytes, rate_hz: int, repeat_count: int) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate_hz, 0, "NONE", ""))
        for _ in range(repeat_count):
            file.writeframes(pcm16)


def measure_detector_speed() -> None:
    """Scan on one core, start-up included. The shorter the events, the more frames a second needs."""
    print_header(
        "Detector", "Recording", "Seconds", "CPU s", "Times real time, by CPU", "Peak MB", "Detections"
    )
    all_cores = os.sched_getaffinity(0)
    for task in ("finch", "keywords"):
        directory = make_directory() / task
        event_tasks.TASKS[task](directory)
        corpus = make_directory()
        run_earmark(corpus, "import", directory / "train")
        # The number of steps does not change the network's size.
        run_earmark(corpus, "train", "--task", "detection", "--set", "detector.steps=200")
        run_earmark(corpus, "model", 1, directory / "model")
        paths = list_audio_files([directory / "test"])[:10]
        samples = np.concatenate([decode_audio(path).with_rate(48_000).samples for path in paths])
        six_minutes = encode_pcm16(np.resize(samples, 360 * 48_000))
        for minutes in (6, 60):
            write_repeated_wav(directory / "long.wav", six_minutes, 48_000, minutes // 6)
            start_cpu_s = get_child_cpu_s()
            os.sched_setaffinity(0, {min(all_cores)})
            result = run_earmark(make_directory(), "scan", directory / "model", directory / "long.wav")
            os.sched_setaffinity(0, all_cores)
            cpu_s = get_child_cpu_s() - start_cpu_s
            print_row(
                task,
                f"{minutes} min at 48 kHz",
                f"{result.elapsed_s:.1f}",
                f"{cpu_s:.1f}",
                f"{60 * minutes / cpu_s:.0f}",
                f"{result.peak_mb:.0f}",
                len(result.value),
            )


def measure_long_recordings() -> None:
    print_header("Model", "Recording", "Seconds", "Times real time", "Peak MB", "Detections")
    for task, rate_hz in (("commands", 48_000), ("esc10", 44_100)):
        model, waveforms, _ = train_model("quick", task)
        directory = make_directory()
        model.save(directory / "model")
        six_minutes = encode_pcm16(
            make_recording(waveforms[: 200 if task == "commands" else 70])[0]
            .slice_interval(0, 360)
            .with_rate(rate_hz)
            .samples
        )
        for minutes in (6, 60):
            write_repeated_wav(directory / "long.wav", six_minutes, rate_hz, minutes // 6)
            result = run_earmark(make_directory(), "scan", directory / "model", directory / "long.wav")
            print_row(
                f"`quick`, {task}",
                f"{minutes} min at {rate_hz / 1000:g} kHz",
                f"{result.elapsed_s:.1f}",
                f"{60 * minutes / result.elapsed_s:.0f}",
                f"{result.peak_mb:.0f}",
                len(result.value),
            )


run_sections([measure_distortions, measure_scan, measure_long_recordings, measure_detector_speed])
