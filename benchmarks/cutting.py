"""Cutting of takes into clips, on the `report` subset of takes.py, which no threshold was tuned on."""

import numpy as np
from common import print_header, print_row, run_sections
from takes import (
    RATES_HZ,
    SOUND_CONDITIONS,
    WORD_CONDITIONS,
    Take,
    count_cuts,
    iterate_pause_takes,
    iterate_takes,
)

from earmark.core.detection.stream_segmenter import iterate_segments
from earmark.core.dsp.segmentation import segment_recording

SUBSET = "report"
MARGIN_S = 0.07


def cut_whole_take(take: Take) -> list[tuple[float, float]]:
    return [(interval.start, interval.end) for interval in segment_recording([take.waveform])]


def cut_stream(take: Take) -> list[tuple[float, float]]:
    steps = iterate_segments([take.waveform], typical_duration_s=0.6)
    return [(segment.start - MARGIN_S, segment.end + MARGIN_S) for step in steps for segment in step]


def format_counts(results: list[tuple[np.ndarray, int]]) -> tuple[str, str]:
    is_exact = np.concatenate([is_exact for is_exact, _ in results])
    return f"{is_exact.mean():.1%}", f"{sum(count for _, count in results) / len(is_exact):.1%}"


def measure_words() -> None:
    print_header(
        "Takes of words", "Words", "Exactly one clip", "Extra clips", "Exactly one segment of a scan"
    )
    for condition in WORD_CONDITIONS:
        takes = list(iterate_takes(condition, SUBSET, 32))
        print_row(
            condition,
            sum(len(take.cores) for take in takes),
            *format_counts([count_cuts(take, cut_whole_take(take)) for take in takes]),
            format_counts([count_cuts(take, cut_stream(take)) for take in takes])[0],
        )


def measure_other_sounds() -> None:
    print_header("Takes of other sounds", "Sounds", "Exactly one clip", "Extra clips")
    for condition in SOUND_CONDITIONS:
        results = [count_cuts(take, cut_whole_take(take)) for take in iterate_takes(condition, SUBSET, 12)]
        print_row(condition, sum(len(is_exact) for is_exact, _ in results), *format_counts(results))


def measure_pauses() -> None:
    print_header("Rate (Hz)", "False cuts in 14 pauses of 30 s, in 7 kinds of steady noise")
    for rate_hz in RATES_HZ:
        takes = iterate_pause_takes(SUBSET, rate_hz)
        print_row(f"{rate_hz:,}", sum(count_cuts(take, cut_whole_take(take))[1] for take in takes))


if __name__ == "__main__":
    run_sections([measure_words, measure_other_sounds, measure_pauses])
