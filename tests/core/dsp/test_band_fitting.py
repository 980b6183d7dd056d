"""The band limit excludes frequencies that only some labels' recording chains passed."""

import pytest
from helpers.factories import make_clip

from earmark.core.dsp.band_fitting import fit_band_limit_hz

CLIPS_PER_LABEL = 40
NARROW_CUTOFF_HZ = 7600


def make_clips(narrow_counts):
    """Return the clips of one label for each of `narrow_counts`, the number that have the narrow cutoff."""
    wide_clip = make_clip(0, "")._replace(rate_hz=44_100, bandwidth_hz=20_000, cutoff_hz=22_050)
    narrow_clip = wide_clip._replace(cutoff_hz=NARROW_CUTOFF_HZ)
    return [
        (narrow_clip if clip_index < narrow_count else wide_clip)._replace(label=str(label_index))
        for label_index, narrow_count in enumerate(narrow_counts)
        for clip_index in range(CLIPS_PER_LABEL)
    ]


@pytest.mark.parametrize(
    "narrow_counts",
    [(40, 0), (12, 0), (40, 20), (40, *[0] * 9), (0, *[40] * 9), (*[40] * 5, *[0] * 5), (20, 0, 0, 0)],
)
def test_fit_band_limit_excludes_confounded_band(narrow_counts):
    assert 6000 <= fit_band_limit_hz(make_clips(narrow_counts)) <= 0.9 * NARROW_CUTOFF_HZ


@pytest.mark.parametrize("narrow_counts", [(0, 0), (40, 40), (2, 0), (15, 11), (6, 2, 0, 3, 1, 0, 0, 4)])
def test_fit_band_limit_ignores_cutoffs_shared_by_labels(narrow_counts):
    assert fit_band_limit_hz(make_clips(narrow_counts)) == 0
