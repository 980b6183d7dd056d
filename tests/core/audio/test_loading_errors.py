"""The errors of `load_waveform` are single sentences."""

import numpy as np
import pytest

from earmark.core.audio.loading import load_waveform
from earmark.core.errors import DecodeError, EarmarkError


def test_load_waveform_names_undecodable_file_once(tmp_path):
    path = tmp_path / "empty.wav"
    path.touch()

    with pytest.raises(DecodeError) as error_info:
        load_waveform(path, None)

    assert str(error_info.value) == f"{path} can't be used: it is empty and holds no sound."


@pytest.mark.parametrize("samples", [np.zeros(0), np.zeros((2, 2, 2)), np.array([np.nan])])
def test_load_waveform_states_constraint_on_array(samples):
    with pytest.raises(EarmarkError, match=r"^The samples must be .*; got "):
        load_waveform(samples, 8000)
