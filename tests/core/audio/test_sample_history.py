"""The ring buffer of a stream's latest samples."""

import numpy as np

from earmark.core.audio.sample_history import SampleHistory


def test_sample_history_returns_retained_part_of_interval():
    rng = np.random.default_rng(0)
    samples = (rng.integers(-32768, 32768, 2000) / 32768).astype(np.float32)
    history = SampleHistory(50)

    for block in np.split(samples, np.sort(rng.integers(0, len(samples), 60))):
        history.append_samples(block)
        stop = history.stop_sample
        start = stop - rng.integers(80)

        np.testing.assert_array_equal(
            history.read_samples(start, stop + 5), samples[max(0, start, stop - 50) : stop]
        )
